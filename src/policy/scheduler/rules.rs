//! Which scheduling rules apply.

use super::plan::is_unresponsive;
use crate::config::{Config, Order};
use crate::ledger::{Ledger, Now, Ticket};

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub order: Order,
    /// A waiter of version 0.1.0 is in the queue. It confirms an offer only if its own rules make the
    /// same one, so everyone follows those: `fair` ranks users by the GPUs that they hold, every
    /// blocked request reserves at once, and an app's requests always pass a waiter that it holds up.
    pub is_legacy: bool,
}

impl Rules {
    pub fn of(ledger: &Ledger, config: &Config, now: Now) -> Self {
        let is_legacy = |ticket: &Ticket| ticket.is_legacy() && !is_unresponsive(ticket, now);
        Self {
            order: config.order,
            is_legacy: ledger.waiters().any(|(_, ticket)| is_legacy(ticket)),
        }
    }

    /// Whether recent use decides the order, and later requests may pass a blocked one.
    pub fn is_fair_share(self) -> bool {
        self.order == Order::Fair && !self.is_legacy
    }
}
