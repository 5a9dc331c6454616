//! Which leases each waiter watches, and which waiters are woken. With no daemon, the waiters notice
//! exits themselves.
//!
//! Any transaction serves the whole queue, so one watcher for each lease is enough. The oldest waiter
//! leads: it watches the holders and the waiters with reservations. Every other waiter watches the one
//! that arrived before it. So a hand-over wakes two or three processes, however long the queue is. Each
//! PID namespace with holders has its own lead, since only that can see their pids.

use std::collections::{BTreeMap, BTreeSet};

use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now, Slot, Ticket};
use crate::limits;
use crate::policy::pings;
use crate::policy::scheduler::pending::PendingReason;
use crate::policy::scheduler::plan::{ANSWER_MILLIS, Plan, is_unresponsive};

const WATCHER_MILLIS: Millis = 1000;
const LINGER_POLL_MILLIS: Millis = 100;
/// While a GPU is drained, NVML stays closed for long enough that a reset gets through.
const DRAINED_POLL_MILLIS: Millis = 10_000;
/// A transaction costs more in a longer queue, so the lead checks in less often there.
const MILLIS_PER_WAITER: Millis = 10;

/// What a waiter watches until its next transaction.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct WatchAssignment {
    pub watch: Vec<LeaseId>,
    /// How soon to check in even if nothing happens.
    pub period: Millis,
    /// Only the lead checks in on its timer. The others just check that the heartbeat goes on.
    pub is_lead: bool,
    /// How often to ask NVML, if it waits for unmanaged use or a fault to end.
    pub poll: Option<Millis>,
    /// How often to sample the holders' GPUs for idleness.
    pub sample: Option<Millis>,
    /// Whether to list the devices at each check-in on the timer, to find those that come and go.
    pub lists_devices: bool,
    /// No GPU is drained and none of its own is faulty, so nobody is likely to need a reset.
    pub may_keep_driver: bool,
}

impl WatchAssignment {
    /// Whether it checks in at each period, and not only once the heartbeat has stopped.
    pub fn has_own_timer(&self) -> bool {
        self.is_lead || self.lists_devices || self.poll.is_some() || self.sample.is_some()
    }

    fn poll_every(&mut self, period: Millis) {
        self.poll = Some(self.poll.map_or(period, |poll| poll.min(period)));
        self.period = self.period.min(period);
    }
}

/// Records that a waiter has checked in.
pub(crate) fn answer(ledger: &mut Ledger, id: LeaseId, now: Now) {
    if let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) {
        ticket.was_late = pings::is_late(ticket, now);
        (ticket.seen_at, ticket.rung_at) = (now.millis, None);
    }
}

/// Treats a waiter as if it had been woken and had not answered.
pub(crate) fn pass_over(ticket: &mut Ticket, now: Now) {
    ticket.rung_at = Some(now.millis.saturating_sub(ANSWER_MILLIS));
}

/// Returns the caller's assignment, and the waiters to wake: those with an offer, a new assignment or
/// an outdated ticket, and those that are due a ping.
pub(crate) fn assign_watches(
    ledger: &mut Ledger,
    plan: &Plan,
    caller: Option<LeaseId>,
    now: Now,
) -> (WatchAssignment, Vec<LeaseId>) {
    if ledger.waiters().next().is_none() {
        return Default::default();
    }
    let assignments = assignments(ledger, plan, now);
    let mut wanted = pings::due(ledger, plan, &assignments, now);
    let offers = plan.reservations.iter().filter(|it| it.is_offer);
    wanted.extend(offers.map(|offer| offer.by));
    wanted.extend(plan.outdated.iter().take(pings::BATCH));
    let mut own = WatchAssignment::default();
    let mut to_wake = Vec::new();
    for (id, assignment) in assignments {
        let digest = digest(ledger, &assignment, plan.pending.get(&id));
        let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) else {
            continue;
        };
        let is_caller = Some(id) == caller;
        let is_news = std::mem::replace(&mut ticket.duty, digest) != digest && !is_caller;
        if is_news || wanted.contains(&id) {
            // Woken again even if it has not responded, since the last wake-up may have been lost.
            ticket.rung_at.get_or_insert(now.millis);
            to_wake.push(id);
        }
        if is_caller {
            own = assignment;
        }
    }
    (own, to_wake)
}

fn lead_period(waiters: u64) -> Millis {
    WATCHER_MILLIS.max(waiters.min(limits::LEASES as u64) * MILLIS_PER_WAITER)
}

/// The timer of every waiter but the lead. It is longer than the lead's, so a heartbeat always comes in
/// between.
pub(crate) fn standby_period(waiters: u64) -> Millis {
    lead_period(waiters) * 3 / 2
}

fn assignments(ledger: &Ledger, plan: &Plan, now: Now) -> Vec<(LeaseId, WatchAssignment)> {
    let waiters = plan.queue.len() as u64;
    let period = lead_period(waiters);
    let scopes_of_holders: BTreeSet<_> = ledger
        .holders()
        .map(|(entry, _)| entry.owner.scope)
        .collect();
    let mut latest_in_scope = BTreeMap::new();
    let (mut polled, mut listing_scopes) = (BTreeSet::new(), BTreeSet::new());
    let has_drain = ledger.devices.iter().any(|record| record.drain.is_some());
    let wants_gpus = ledger.waiters().any(|(entry, _)| entry.gpus_asked() > 0);
    let answering = ledger
        .waiters()
        .filter(|(_, ticket)| !is_unresponsive(ticket, now));
    let assignments = answering.map(|(entry, ticket)| {
        let scope = scopes_of_holders.get(&entry.owner.scope);
        let mut assignment = match latest_in_scope.insert(scope, entry.id) {
            Some(previous) => WatchAssignment {
                watch: vec![previous],
                period: standby_period(waiters),
                ..WatchAssignment::default()
            },
            None => lead_assignment(ledger, plan, entry, period.min(ANSWER_MILLIS)),
        };
        let least = if has_drain { DRAINED_POLL_MILLIS } else { 0 };
        for (&slot, _) in plan.awaited.iter().filter(|&(_, &id)| id == entry.id) {
            let lingers = slot.is_some_and(|slot| ledger.devices[slot].may_linger(now));
            assignment.poll_every(match lingers {
                true => LINGER_POLL_MILLIS * period / WATCHER_MILLIS,
                false => period.min(ANSWER_MILLIS).max(least),
            });
        }
        let outage = ticket.outage.as_ref();
        let is_undrained = |&&slot: &&Slot| ledger.drain_of(slot).is_none();
        if let Some(outage) = outage
            && outage.candidates.iter().filter(is_undrained).count() >= entry.need.gpus as usize
            && let Some(poll) = outage.poll_period(entry.owner.scope, &mut polled, now)
        {
            assignment.poll_every((poll * period / WATCHER_MILLIS).max(least));
        }
        assignment.may_keep_driver = !has_drain && outage.is_none();
        // A lead of version 0.1.0 lists no devices, so the first waiter that can does it instead.
        let is_first_that_can = !ticket.is_legacy() && listing_scopes.insert(scope);
        assignment.lists_devices = is_first_that_can && assignment.may_keep_driver && wants_gpus;
        assignment.sample = plan
            .sample_period
            .filter(|_| is_first_that_can && wants_gpus);
        assignment.period = assignment
            .period
            .min(assignment.sample.unwrap_or(Millis::MAX));
        (entry.id, assignment)
    });
    assignments.collect()
}

fn lead_assignment(ledger: &Ledger, plan: &Plan, me: &Entry, period: Millis) -> WatchAssignment {
    let running = ledger
        .holders()
        .filter(|(_, hold)| hold.deserted_at.is_none());
    let claimants = plan
        .blocking_reservations()
        .map(|reservation| reservation.by)
        .filter(|&id| id != me.id);
    let watch: BTreeSet<LeaseId> = running
        .map(|(entry, _)| entry.id)
        .chain(claimants)
        .collect();
    WatchAssignment {
        watch: watch.into_iter().collect(),
        period,
        is_lead: true,
        ..WatchAssignment::default()
    }
}

/// Changes whenever the waiter would have to watch other descriptors, or report other drains.
fn digest(ledger: &Ledger, assignment: &WatchAssignment, reason: Option<&PendingReason>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[assignment.is_lead.into(), assignment.poll.is_some().into()]);
    for entry in assignment.watch.iter().filter_map(|&id| ledger.get(id)) {
        let hold = entry
            .hold
            .as_ref()
            .map(|hold| [hold.released.into(), hold.deserted_at.is_some().into()]);
        hasher.update(&entry.id.0.to_le_bytes());
        hasher.update(&[entry.owner_gone.into(), entry.state().is_pending().into()]);
        hasher.update(&hold.unwrap_or([2, 2]));
    }
    if let Some(PendingReason::Drains(slots)) = reason {
        for &slot in slots {
            let reason = ledger
                .drain_of(slot)
                .and_then(|drain| drain.reason.as_deref());
            hasher.update(&(slot as u64).to_le_bytes());
            hasher.update(reason.unwrap_or_default().as_bytes());
        }
    }
    hasher.finalize()
}
