//! Which waiters must show that they still respond. A stopped process can be found only by waking it,
//! and each answer costs a transaction, so only those that others depend on are woken.

use std::collections::{BTreeMap, BTreeSet};

use super::scheduler::plan::{ANSWER_MILLIS, Plan};
use super::wakeups::{WatchAssignment, standby_period};
use crate::ledger::{LeaseId, Ledger, Millis, Now, Slot, Ticket};

/// How long a waiter that others depend on may go without checking in.
const PING_MILLIS: Millis = 2000;
/// The time between two pings grows by this for each waiter, as the cost of an answer does.
const MILLIS_PER_WAITER: Millis = 5;
/// A woken waiter that has not answered by then may be stopped.
const LATE_MILLIS: Millis = 1000;
/// A successor is not woken again until the whole queue could have answered. Otherwise the answers
/// could keep each other late.
const REST_PER_WAITER: Millis = 30;
/// The same after a late answer, which may mean that the host is overloaded.
const LONG_REST_PER_WAITER: Millis = 300;
/// How many waiters are woken together. All of them must get the lock well within `ANSWER_MILLIS`.
pub(super) const BATCH: usize = 16;

pub(super) fn due(
    ledger: &Ledger,
    plan: &Plan,
    assignments: &[(LeaseId, WatchAssignment)],
    now: Now,
) -> BTreeSet<LeaseId> {
    let ticket = |id| Some((id, ledger.get(id)?.ticket.as_ref()?));
    let queue = Vec::from_iter(plan.queue.iter().copied().filter_map(ticket));
    if queue.len() < 2 {
        return BTreeSet::new();
    }
    let mut intervals = intervals_in_the_way(plan);
    // A waiter that leads or polls checks in by itself, so it is pinged only once it has failed to.
    for (id, assignment) in assignments {
        if assignment.has_own_timer() {
            let interval = intervals.entry(*id).or_insert(Millis::MAX);
            *interval = (assignment.period + PING_MILLIS).min(*interval);
        }
    }
    let overdue = queue.iter().filter_map(|&(id, ticket)| {
        now.is_past(ticket.seen_at, *intervals.get(&id)?)
            .then_some(id)
    });
    overdue.chain(successors(&queue, now)).collect()
}

/// How often to ping each waiter that holds another back. All but the first share one rate.
fn intervals_in_the_way(plan: &Plan) -> BTreeMap<LeaseId, Millis> {
    let in_the_way = plan.waiters_in_the_way();
    let others = in_the_way.len().saturating_sub(1);
    let shared = PING_MILLIS.max((others * plan.queue.len()) as Millis * MILLIS_PER_WAITER);
    let intervals = std::iter::once(PING_MILLIS).chain(std::iter::repeat(shared));
    let in_order = plan.queue.iter().filter(|id| in_the_way.contains(id));
    in_order.copied().zip(intervals).collect()
}

/// Whether a woken waiter has taken so long that it may be stopped.
pub(super) fn is_late(ticket: &Ticket, now: Now) -> bool {
    ticket
        .rung_at
        .is_some_and(|woken_at| now.is_past(woken_at, LATE_MILLIS))
}

/// The waiters that could be next if the late ones are passed over, so that their times to answer run
/// together. Each late waiter adds a batch, so a few rounds reach the end of any run of stopped ones.
fn successors(queue: &[(LeaseId, &Ticket)], now: Now) -> Vec<LeaseId> {
    let waiters = queue.len() as u64;
    // In a long queue, a waiter may be passed over before any transaction has found it late.
    let forgotten_after = ANSWER_MILLIS + 2 * standby_period(waiters);
    let rest = rest(queue, now);
    let (mut budget, mut since, mut successors) = (0, 0, Vec::new());
    let mut wanted: BTreeSet<Option<Slot>> = BTreeSet::new();
    for &(id, ticket) in queue {
        let none = ticket.all_candidates().next().is_none().then_some(None);
        let mut devices = ticket.all_candidates().map(Some).chain(none);
        match ticket.rung_at {
            Some(woken_at) if now.is_past(woken_at, forgotten_after) => {}
            Some(woken_at) if is_late(ticket, now) => {
                (budget, since) = (budget + BATCH, since.max(woken_at));
                wanted.extend(devices);
            }
            _ if budget > 0 && devices.any(|device| wanted.contains(&device)) => {
                budget -= 1;
                let is_unheard = ticket.seen_at <= since && now.is_past(ticket.seen_at, rest);
                successors.extend(is_unheard.then_some(id));
            }
            _ => {}
        }
    }
    successors
}

/// How long a successor is left alone after it has checked in.
fn rest(queue: &[(LeaseId, &Ticket)], now: Now) -> Millis {
    let long_rest = queue.len() as Millis * LONG_REST_PER_WAITER;
    let mut late_answers = queue.iter().filter(|(_, ticket)| ticket.was_late);
    match late_answers.any(|(_, ticket)| !now.is_past(ticket.seen_at, long_rest)) {
        true => long_rest,
        false => queue.len() as Millis * REST_PER_WAITER,
    }
}
