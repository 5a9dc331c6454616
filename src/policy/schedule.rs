//! Serving the queue.
//!
//! Only the caller's own request is granted, since only its device facts are fresh. What another
//! waiter would get is set aside and that waiter is rung. Such an offer is not stored: every
//! transaction works it out again, until the waiter confirms it or counts as silent.

use std::collections::BTreeMap;

use super::pass::Pass;
use super::pending::Hindrance;
use super::{gang, lifetime, stop, transitions};
use crate::config::Config;
use crate::ledger::{Booking, Entry, Hold, Kind, LeaseId, Ledger, Now, Slot, StopCause, Ticket};

/// How long a waiter that was rung has to call before it is passed over.
pub(super) const ANSWER_MILLIS: u64 = 5000;

pub(super) type Waiter<'a> = (&'a Entry, &'a Ticket);

/// The outcome of one pass over the queue.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// Every waiter that is not suspended, in the order served.
    pub queue: Vec<LeaseId>,
    /// What is set aside for waiters, in the same order.
    pub claims: Vec<Claim>,
    /// For each device in unmanaged use, and under None for busy ports, the first waiter held up.
    pub awaited: BTreeMap<Option<Slot>, LeaseId>,
    /// Why each waiter has no offer. Only [`explain`] fills in those that simply lack room.
    pub hindrances: BTreeMap<LeaseId, Hindrance>,
    /// Whether any waiter may be held up by host resources alone.
    pub host_resources_are_scarce: bool,
}

impl Plan {
    /// For when nobody's turn can be known.
    pub fn by_arrival(ledger: &Ledger) -> Self {
        Self {
            queue: ledger.waiters().map(|(entry, _)| entry.id).collect(),
            ..Self::default()
        }
    }

    /// The claims that others may be waiting on. A long queue can keep hundreds of ports and CPUs
    /// while it waits for GPUs, and that is in nobody's way.
    pub(super) fn pressing_claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| {
            claim.is_offer
                || self.host_resources_are_scarce
                || claim.bookings.iter().any(|booking| booking.has(Kind::Gpus))
        })
    }
}

#[derive(Debug)]
pub(crate) struct Claim {
    pub by: LeaseId,
    pub within: Option<LeaseId>,
    /// Its own, and then one for each member of its gang.
    pub bookings: Vec<Booking>,
    /// All that it asked for, rather than a part kept while it waits for the rest.
    pub is_offer: bool,
    /// The launcher and the position of the placeholder that it takes.
    pub placeholder: Option<(LeaseId, usize)>,
}

impl Claim {
    /// A blocked request keeps nothing from those within another lease: it may be waiting for that
    /// lease, which waits for them.
    pub fn binds(&self, within: Option<LeaseId>) -> bool {
        self.is_offer || within.is_none() || within == self.within
    }
}

pub(crate) fn is_silent(ticket: &Ticket, now: Now) -> bool {
    ticket
        .rung_at
        .is_some_and(|rung| now.is_past(rung, ANSWER_MILLIS))
}

/// Plans for every waiter, evicts for those that may, and grants `confirming` if its turn has come.
pub(crate) fn schedule(
    ledger: &mut Ledger,
    config: &Config,
    confirming: Option<LeaseId>,
    now: Now,
) -> Plan {
    let mut plan = Pass::plan(ledger, config, now, false);
    while evict_victims(ledger, &plan, now) {
        // Placeholders and reserved leases have no process to wait for.
        lifetime::reap(ledger, &[], now);
        plan = Pass::plan(ledger, config, now, false);
    }
    let offer = plan
        .claims
        .iter()
        .position(|claim| claim.is_offer && Some(claim.by) == confirming);
    let Some(at) = offer else {
        return plan;
    };
    grant(ledger, plan.claims.swap_remove(at), now);
    // A grant can bring placeholders, free a surplus, or be the next victim.
    schedule(ledger, config, None, now)
}

/// The same cycle over a committed ledger, which also records what each waiter lacks and who has it.
pub(crate) fn explain(ledger: &Ledger, config: &Config, now: Now) -> Plan {
    Pass::plan(ledger, config, now, true)
}

/// Says whether anyone was newly asked to stop.
fn evict_victims(ledger: &mut Ledger, plan: &Plan, now: Now) -> bool {
    let mut any = false;
    for (&preemptor, hindrance) in &plan.hindrances {
        let Hindrance::Victims(victims) = hindrance else {
            continue;
        };
        for &victim in victims {
            if stop::ask(ledger, victim, StopCause::Preempted, Some(preemptor), now) {
                any = true;
                let ticket = ledger
                    .get_mut(preemptor)
                    .and_then(|entry| entry.ticket.as_mut());
                ticket
                    .into_iter()
                    .for_each(|ticket| ticket.has_evicted = true);
            }
        }
    }
    any
}

fn grant(ledger: &mut Ledger, claim: Claim, now: Now) {
    for &slot in claim.bookings.iter().flat_map(|booking| &booking.devices) {
        let record = &mut ledger.devices[slot];
        (record.touched, record.unmanaged) = (false, false);
    }
    if let Some((launcher, at)) = claim.placeholder {
        gang::seat(ledger, claim.by, launcher, at, now);
    }
    if let Some(entry) = ledger.get_mut(claim.by) {
        let mut bookings = claim.bookings.into_iter();
        transitions::end_attempt(entry, now);
        entry.ticket = None;
        entry.since = now.unix_seconds();
        entry.hold = Some(Hold {
            attempt: entry.attempt,
            granted_at: now.millis,
            booking: bookings.next().unwrap_or_default(),
            placeholders: gang::placeholders(entry, bookings),
            ..Hold::default()
        });
    }
}
