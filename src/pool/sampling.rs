//! Samples of what the holders' GPUs are doing. A waiter takes them, and so does any snapshot.

use super::Shared;
use super::transaction::Transaction;
use crate::Result;
use crate::inventory::{Detail, LinkCheck, Machine};
use crate::policy::idle;

impl Transaction<'_> {
    /// `machine` must have just been read in full.
    pub fn note_sample(&mut self, machine: &Machine) {
        if let Ok(config) = &self.config
            && self.ledger.has_only_known_features()
        {
            self.grows |= idle::sample(&mut self.ledger, config, machine, self.now);
        }
    }
}

pub(super) fn take_sample(pool: &Shared) -> Result<()> {
    let machine = pool.machine(Detail::Display, LinkCheck::None)?;
    let mut transaction = Transaction::open(pool, true)?;
    transaction.reap_front(&[]);
    transaction.note_sample(&machine);
    transaction.finish().map(drop)
}
