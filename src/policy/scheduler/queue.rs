//! The order in which waiters are served. Each offer changes a user's usage, and so the order of the
//! rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::plan::Waiter;
use super::quota::QuotaUsage;
use crate::config::Order;
use crate::ledger::{Account, LeaseId};

/// What ranks a waiter ahead of its user's usage and its arrival. The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    has_evicted: bool,
    /// True until the waiter reaches the front, where it is checked.
    is_within_quota: bool,
    priority: i32,
}

/// One user's waiters of one class. They are always served by arrival.
type UserQueue = (Class, Account);
/// The least goes first: by class, by what the user holds, and by arrival.
type Rank = (Reverse<Class>, u64, LeaseId);

pub(crate) struct WaitQueue<'a> {
    is_fair: bool,
    lanes: BTreeMap<UserQueue, VecDeque<Waiter<'a>>>,
    /// Each user's list, under the rank of its first waiter. That rank may have worsened since.
    fronts: BTreeMap<Rank, UserQueue>,
    /// Queues with a request that fits the quota but would have to borrow now. Their later requests
    /// count as borrowing too, so that small ones cannot starve it.
    full_queues: BTreeSet<&'a str>,
}

impl<'a> WaitQueue<'a> {
    /// `waiters` come in order of arrival.
    pub fn new(waiters: impl Iterator<Item = Waiter<'a>>, order: Order) -> Self {
        let mut wait_queue = Self {
            is_fair: order == Order::Fair,
            lanes: BTreeMap::new(),
            fronts: BTreeMap::new(),
            full_queues: BTreeSet::new(),
        };
        waiters.for_each(|waiter| wait_queue.join(waiter, true));
        wait_queue
    }

    fn join(&mut self, (entry, ticket): Waiter<'a>, is_within_quota: bool) {
        let class = Class {
            has_evicted: ticket.has_evicted,
            is_within_quota,
            priority: entry.terms.priority,
        };
        let lane = self.lanes.entry((class, entry.account())).or_default();
        if lane.is_empty() {
            self.fronts
                .insert((Reverse(class), 0, entry.id), (class, entry.account()));
        }
        lane.push_back((entry, ticket));
    }

    /// The next waiter to serve. A waiter that is not schedulable never marks its queue as full.
    pub fn next(
        &mut self,
        usage: &QuotaUsage<'_>,
        is_schedulable: impl Fn(Waiter<'a>) -> bool,
    ) -> Option<Waiter<'a>> {
        loop {
            let (class, (entry, ticket)) = self.pop(usage)?;
            let Some(quota) = usage.quota(entry).filter(|_| class.is_within_quota) else {
                return Some((entry, ticket));
            };
            let (ask, queue) = (usage.ask(entry, ticket), entry.terms.queue());
            if ask == 0 || !(usage.borrows(entry, ask) || self.full_queues.contains(queue)) {
                return Some((entry, ticket));
            }
            if ask <= quota && !self.full_queues.contains(queue) && is_schedulable((entry, ticket))
            {
                self.full_queues.insert(queue);
            }
            self.join((entry, ticket), false);
        }
    }

    fn pop(&mut self, usage: &QuotaUsage<'_>) -> Option<(Class, Waiter<'a>)> {
        loop {
            let ((class, held_before, id), lane) = self.fronts.pop_first()?;
            let waiters = self.lanes.get_mut(&lane)?;
            let first = *waiters.front()?;
            let held = if self.is_fair {
                usage.held_by_user(first.0)
            } else {
                0
            };
            if held != held_before {
                self.fronts.insert((class, held, id), lane);
                continue;
            }
            waiters.pop_front();
            if let Some((second, _)) = waiters.front() {
                self.fronts.insert((class, held, second.id), lane);
            }
            return Some((class.0, first));
        }
    }
}
