//! Who watches whom, and who is rung. With no daemon, the waiters notice deaths themselves.
//!
//! Any transaction serves the whole queue, so one watcher for each lease is enough. The oldest
//! waiter is the sentinel: it watches the holders and whoever has something set aside. Every other
//! waiter watches the one that arrived before it. So a hand-over wakes two or three processes,
//! however long the queue is. A PID namespace with holders has its own sentinel, which alone sees
//! their pids.

use std::collections::{BTreeMap, BTreeSet};

use super::pending::Hindrance;
use super::schedule::{ANSWER_MILLIS, Plan, is_silent};
use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now, Slot};
use crate::limits;

const SENTINEL_MILLIS: Millis = 1000;
const LINGER_POLL_MILLIS: Millis = 100;
const UNMANAGED_POLL_MILLIS: Millis = 1000;
/// While a GPU is drained, NVML stays closed for long enough that a reset gets through.
const DRAINED_POLL_MILLIS: Millis = 10_000;
/// Looking costs more in a longer queue, so it is done less often.
const MILLIS_PER_WAITER: Millis = 10;
/// How long a waiter may keep resources from others before it has to show that it still answers.
const PING_MILLIS: Millis = 2000;

/// What a waiter does until it next calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Duty {
    pub watch: Vec<LeaseId>,
    /// How soon to call even if nothing happens.
    pub period: Millis,
    /// Without this, the timer only checks that someone else has looked lately.
    pub is_sentinel: bool,
    /// How often to ask NVML, if it waits for unmanaged use or a fault to end.
    pub poll: Option<Millis>,
    /// No GPU is drained and none of its own is faulty, so nobody is likely to need a reset.
    pub may_keep_driver: bool,
}

impl Duty {
    fn poll_every(&mut self, period: Millis) {
        self.poll = Some(self.poll.map_or(period, |poll| poll.min(period)));
        self.period = self.period.min(period);
    }
}

/// Notes that a waiter has called.
pub(crate) fn answer(ledger: &mut Ledger, id: LeaseId, now: Now) {
    if let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) {
        (ticket.seen_at, ticket.rung_at) = (now.millis, None);
    }
}

/// Gives the caller's duty, and the waiters to ring: those with an offer or a new duty.
pub(crate) fn assign_duties(
    ledger: &mut Ledger,
    plan: &Plan,
    caller: Option<LeaseId>,
    now: Now,
) -> (Duty, Vec<LeaseId>) {
    if ledger.waiters().next().is_none() {
        return Default::default();
    }
    let offers: BTreeMap<LeaseId, bool> = plan
        .pressing_claims()
        .map(|claim| (claim.by, claim.is_offer))
        .collect();
    let mut in_the_way: BTreeSet<LeaseId> = offers.keys().copied().collect();
    for hindrance in plan.hindrances.values() {
        if let Hindrance::Behind(ahead) = hindrance {
            in_the_way.insert(*ahead);
        }
    }
    let mut own = Duty::default();
    let mut ring = Vec::new();
    for (id, duty) in duties(ledger, plan, now) {
        let digest = digest(ledger, &duty, plan.hindrances.get(&id));
        let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) else {
            continue;
        };
        let is_caller = Some(id) == caller;
        let is_news = std::mem::replace(&mut ticket.duty, digest) != digest && !is_caller;
        let is_overdue = in_the_way.contains(&id) && now.is_past(ticket.seen_at, PING_MILLIS);
        if is_news || is_overdue || offers.get(&id) == Some(&true) {
            // Rung again even if it has not answered, as the last ringer may have failed to.
            ticket.rung_at.get_or_insert(now.millis);
            ring.push(id);
        }
        if is_caller {
            own = duty;
        }
    }
    (own, ring)
}

fn patrol_period(waiters: u64) -> Millis {
    SENTINEL_MILLIS.max(waiters.min(limits::LEASES as u64) * MILLIS_PER_WAITER)
}

/// For all but the sentinel, and longer than its period, so that a heartbeat always comes in between.
pub(crate) fn standby_period(waiters: u64) -> Millis {
    patrol_period(waiters) * 3 / 2
}

fn duties(ledger: &Ledger, plan: &Plan, now: Now) -> Vec<(LeaseId, Duty)> {
    let waiters = plan.queue.len() as u64;
    let period = patrol_period(waiters);
    let scopes_of_holders: BTreeSet<_> = ledger
        .holders()
        .map(|(entry, _)| entry.owner.scope)
        .collect();
    let mut latest_in_scope = BTreeMap::new();
    let mut polled = BTreeSet::new();
    let has_drain = ledger.devices.iter().any(|record| record.drain.is_some());
    let answering = ledger
        .waiters()
        .filter(|(_, ticket)| !is_silent(ticket, now));
    let duties = answering.map(|(entry, ticket)| {
        let scope = scopes_of_holders.get(&entry.owner.scope);
        let mut duty = match latest_in_scope.insert(scope, entry.id) {
            Some(previous) => Duty {
                watch: vec![previous],
                period: standby_period(waiters),
                ..Duty::default()
            },
            None => sentinel(ledger, plan, entry, period.min(ANSWER_MILLIS)),
        };
        let least = if has_drain { DRAINED_POLL_MILLIS } else { 0 };
        for (&slot, _) in plan.awaited.iter().filter(|&(_, &id)| id == entry.id) {
            let lingers = slot.is_some_and(|slot| ledger.devices[slot].may_linger(now));
            duty.poll_every(match lingers {
                true => LINGER_POLL_MILLIS * period / SENTINEL_MILLIS,
                false => UNMANAGED_POLL_MILLIS.max(least),
            });
        }
        let outage = ticket.outage.as_ref();
        let is_undrained = |&&slot: &&Slot| ledger.drain_of(slot).is_none();
        if let Some(outage) = outage
            && outage.candidates.iter().filter(is_undrained).count() >= entry.need.gpus as usize
            && let Some(poll) = outage.poll_period(entry.owner.scope, &mut polled, now)
        {
            duty.poll_every((poll * period / SENTINEL_MILLIS).max(least));
        }
        duty.may_keep_driver = !has_drain && outage.is_none();
        (entry.id, duty)
    });
    duties.collect()
}

fn sentinel(ledger: &Ledger, plan: &Plan, me: &Entry, period: Millis) -> Duty {
    let running = ledger
        .holders()
        .filter(|(_, hold)| hold.deserted_at.is_none());
    let claimants = plan
        .pressing_claims()
        .map(|claim| claim.by)
        .filter(|&id| id != me.id);
    let watch: BTreeSet<LeaseId> = running
        .map(|(entry, _)| entry.id)
        .chain(claimants)
        .collect();
    Duty {
        watch: watch.into_iter().collect(),
        period,
        is_sentinel: true,
        ..Duty::default()
    }
}

/// Changes whenever the waiter would have to watch other descriptors, or report other drains.
fn digest(ledger: &Ledger, duty: &Duty, hindrance: Option<&Hindrance>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[duty.is_sentinel.into(), duty.poll.is_some().into()]);
    for entry in duty.watch.iter().filter_map(|&id| ledger.get(id)) {
        let hold = entry
            .hold
            .as_ref()
            .map(|hold| [hold.released.into(), hold.deserted_at.is_some().into()]);
        hasher.update(&entry.id.0.to_le_bytes());
        hasher.update(&[entry.owner_gone.into(), entry.state().is_pending().into()]);
        hasher.update(&hold.unwrap_or([2, 2]));
    }
    if let Some(Hindrance::Drains(slots)) = hindrance {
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
