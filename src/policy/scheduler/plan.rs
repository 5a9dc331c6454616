//! Serving the queue.
//!
//! Only the caller's own request is granted, since only its device facts are fresh. What another waiter
//! would get is reserved for it as an offer, and that waiter is woken. Offers are not stored: every
//! transaction computes them again, until the waiter confirms or is unresponsive.

use std::collections::{BTreeMap, BTreeSet};

use super::cycle::Cycle;
use super::pending::PendingReason;
use super::placeholders;
use crate::config::Config;
use crate::ledger::{
    Booking, Entry, Hold, Kind, LeaseId, Ledger, Millis, Now, Slot, StopCause, Ticket,
};
use crate::policy::admission::changes;
use crate::policy::fair_share;
use crate::policy::lifecycle::reaper;
use crate::policy::lifecycle::stop;
use crate::policy::lifecycle::transitions;
use crate::policy::resources::affinity;

/// How long a woken waiter has to check in before it is passed over.
pub(crate) const ANSWER_MILLIS: u64 = 5000;

pub(crate) type Waiter<'a> = (&'a Entry, &'a Ticket);

/// The outcome of one scheduling cycle.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// Every waiter that is not suspended, in the order served.
    pub queue: Vec<LeaseId>,
    /// What is reserved for waiters, in the same order.
    pub reservations: Vec<Reservation>,
    /// For each device in unmanaged use, and under None for busy ports, the first waiter held up.
    pub awaited: BTreeMap<Option<Slot>, LeaseId>,
    /// Why each waiter has no offer. Only [`explain`] fills in those that simply lack room.
    pub pending: BTreeMap<LeaseId, PendingReason>,
    /// Whether any waiter may be held up by host resources alone.
    pub host_resources_are_scarce: bool,
    /// Waiters that hold others back by something other than a reservation, such as a quota.
    pub in_the_way: BTreeSet<LeaseId>,
    /// How many of the reservations come before a waiter that could start if there were none.
    pub contested: usize,
    /// The waiters that respond and have yet to work their candidates out again, in the order served.
    pub outdated: Vec<LeaseId>,
    /// The waiters whose turn begins now.
    pub new_turns: Vec<LeaseId>,
    /// The promised starts.
    pub starts_by: BTreeMap<LeaseId, Millis>,
    /// How often the first waiter is to sample the holders' GPUs.
    pub sample_period: Option<Millis>,
    /// From [`explain`]: the waiters that later ones have passed for having used less GPU time.
    pub overtaken: BTreeSet<LeaseId>,
    /// From [`explain`]: the waiters that could start now if they were sure to end by this time.
    pub could_backfill: BTreeMap<LeaseId, Millis>,
}

impl Plan {
    /// For when nobody's turn can be known.
    pub fn by_arrival(ledger: &Ledger) -> Self {
        Self {
            queue: ledger.waiters().map(|(entry, _)| entry.id).collect(),
            ..Self::default()
        }
    }

    /// The reservations that others may be waiting on. A long queue can reserve hundreds of ports and
    /// CPUs while it waits for GPUs, and those block nobody.
    pub fn blocking_reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.reservations.iter().filter(|it| self.may_block(it))
    }

    /// The waiters without which another could start.
    pub fn waiters_in_the_way(&self) -> BTreeSet<LeaseId> {
        let contested = self.reservations.iter().take(self.contested);
        let reservers = contested.filter(|it| self.may_block(it)).map(|it| it.by);
        reservers.chain(self.in_the_way.iter().copied()).collect()
    }

    fn may_block(&self, reservation: &Reservation) -> bool {
        let has_gpus = |booking: &Booking| booking.has(Kind::Gpus);
        reservation.is_offer
            || self.host_resources_are_scarce
            || reservation.bookings.iter().any(has_gpus)
    }
}

#[derive(Debug)]
pub(crate) struct Reservation {
    pub by: LeaseId,
    pub within: Option<LeaseId>,
    /// The waiter's own booking, and then one for each member of its gang.
    pub bookings: Vec<Booking>,
    /// True if this is all that the waiter asked for, and false for a part reserved while it waits.
    pub is_offer: bool,
    /// The waiter's promised start. Requests that are sure to end by then may use what is reserved.
    pub until: Option<Millis>,
    /// The launcher and the position of the placeholder that it takes.
    pub placeholder: Option<(LeaseId, usize)>,
}

impl Reservation {
    pub fn partial(entry: &Entry, bookings: Vec<Booking>) -> Self {
        Self {
            by: entry.id,
            within: entry.within,
            bookings,
            is_offer: false,
            until: None,
            placeholder: None,
        }
    }

    pub fn offer(entry: &Entry, bookings: Vec<Booking>) -> Self {
        Self {
            is_offer: true,
            ..Self::partial(entry, bookings)
        }
    }

    /// Whether it counts against a request `within` a lease. A blocked waiter reserves nothing against
    /// another lease's inner requests: it may be waiting for that lease, which waits for them.
    pub fn binds(&self, within: Option<LeaseId>) -> bool {
        self.is_offer || within.is_none() || within == self.within
    }
}

pub(crate) fn is_unresponsive(ticket: &Ticket, now: Now) -> bool {
    ticket
        .rung_at
        .is_some_and(|woken_at| now.is_past(woken_at, ANSWER_MILLIS))
}

/// Plans for every waiter, evicts for those that may, and grants `confirming` if its turn has come.
pub(crate) fn schedule(
    ledger: &mut Ledger,
    config: &Config,
    confirming: Option<LeaseId>,
    now: Now,
) -> Plan {
    changes::follow_config(ledger, config);
    let mut plan = Cycle::plan(ledger, config, now, false);
    while evict_victims(ledger, &plan, now) {
        // Placeholders and reserved leases have no process to wait for.
        reaper::reap(ledger, &[], now);
        plan = Cycle::plan(ledger, config, now, false);
    }
    for &id in &plan.new_turns {
        if let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) {
            ticket.turn_since = Some(now.millis);
        }
    }
    let offer = plan
        .reservations
        .iter()
        .position(|reservation| reservation.is_offer && Some(reservation.by) == confirming);
    let Some(at) = offer else {
        return plan;
    };
    grant(ledger, plan.reservations.swap_remove(at), now);
    fair_share::note_grant(ledger, config, now);
    // A grant can add placeholders, free part of one, or become a victim, so the plan is stale.
    schedule(ledger, config, None, now)
}

/// The same cycle over a committed ledger, which also records what each waiter lacks and who has it.
pub(crate) fn explain(ledger: &Ledger, config: &Config, now: Now) -> Plan {
    Cycle::plan(ledger, config, now, true)
}

/// Says whether anyone was newly asked to stop.
fn evict_victims(ledger: &mut Ledger, plan: &Plan, now: Now) -> bool {
    let mut any = false;
    for (&preemptor, reason) in &plan.pending {
        let PendingReason::Victims(victims) = reason else {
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

fn grant(ledger: &mut Ledger, reservation: Reservation, now: Now) {
    for &slot in reservation
        .bookings
        .iter()
        .flat_map(|booking| &booking.devices)
    {
        let record = &mut ledger.devices[slot];
        (record.touched, record.unmanaged) = (false, false);
    }
    let launcher = reservation.placeholder.and_then(|(id, _)| ledger.get(id));
    let gang_deadline = launcher.and_then(Entry::time_is_up_at);
    if let Some((launcher, at)) = reservation.placeholder {
        placeholders::take_placeholder(ledger, reservation.by, launcher, at);
    }
    // A restart ends the attempt whose resources it takes over.
    fair_share::charge(ledger, reservation.by, now);
    if let Some(entry) = ledger.get_mut(reservation.by) {
        let mut bookings = reservation.bookings.into_iter();
        transitions::end_attempt(entry, now);
        entry.ticket = None;
        entry.since = now.unix_seconds();
        entry.hold = Some(Hold {
            attempt: entry.attempt,
            granted_at: now.millis,
            gang_deadline,
            until: entry.terms.term.map(|term| now.millis.saturating_add(term)),
            booking: bookings.next().unwrap_or_default(),
            placeholders: placeholders::placeholders(entry, bookings),
            ..Hold::default()
        });
    }
    affinity::note_grant(ledger, reservation.by);
}
