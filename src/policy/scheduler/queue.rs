//! The order in which waiters are served. Each offer changes a user's usage, and so the order of the
//! rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::plan::Waiter;
use super::quota::QuotaUsage;
use super::rules::Rules;
use crate::config::{Config, Order};
use crate::ledger::{Account, Entry, LeaseId, Ledger, Millis, Now, Ticket};
use crate::policy::fair_share;

/// How long a request has been its user's oldest waiting one.
pub(crate) fn turn_length(ticket: &Ticket, now: Now) -> Option<Millis> {
    Some(now.millis.saturating_sub(ticket.turn_since?))
}

/// What ranks a waiter ahead of its user's usage and its arrival. The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    has_evicted: bool,
    /// True until the waiter reaches the front, where it is checked.
    is_within_quota: bool,
    priority: i32,
    /// The length of its turn, if that is overdue.
    overdue: Option<Millis>,
}

/// A user's recent GPU time, and then the GPUs that they hold.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Usage {
    /// The bits of a float, which sort as it does since it is never negative.
    recent: u64,
    held: u64,
}

/// One user's waiters of one class. They are always served by arrival.
type UserQueue = (Class, Account);
/// The least goes first.
type Rank = (Reverse<Class>, Usage, LeaseId);

pub(crate) struct WaitQueue<'a> {
    rules: Rules,
    recent_use: BTreeMap<Account, f64>,
    lanes: BTreeMap<UserQueue, VecDeque<Waiter<'a>>>,
    /// Each user's list, under the rank of its first waiter. That rank may have worsened since.
    fronts: BTreeMap<Rank, UserQueue>,
    /// Queues with a request that fits the quota but would have to borrow now. Their later requests
    /// count as borrowing too, so that small ones cannot starve it.
    full_queues: BTreeSet<&'a str>,
    /// The latest arrival of each class that has been served, with its user's recent GPU time.
    latest: BTreeMap<Class, (LeaseId, u64)>,
    /// Whether the waiter served last came after a later one, for its user's recent GPU time.
    pub was_overtaken: bool,
}

impl<'a> WaitQueue<'a> {
    pub fn new(ledger: &'a Ledger, config: &Config, rules: Rules, now: Now) -> Self {
        let recent_use = rules
            .is_fair_share()
            .then(|| fair_share::recent_use(ledger, config, now));
        let mut wait_queue = Self {
            rules,
            recent_use: recent_use.unwrap_or_default(),
            lanes: BTreeMap::new(),
            fronts: BTreeMap::new(),
            full_queues: BTreeSet::new(),
            latest: BTreeMap::new(),
            was_overtaken: false,
        };
        for (entry, ticket) in ledger.waiters() {
            let is_overdue = |&turn: &Millis| rules.is_fair_share() && turn >= config.overdue_after;
            let class = Class {
                has_evicted: ticket.has_evicted,
                is_within_quota: true,
                priority: entry.terms.priority,
                overdue: turn_length(ticket, now).filter(is_overdue),
            };
            wait_queue.join((entry, ticket), class);
        }
        wait_queue
    }

    fn join(&mut self, (entry, ticket): Waiter<'a>, class: Class) {
        let lane = self.lanes.entry((class, entry.account())).or_default();
        if lane.is_empty() {
            let rank = (Reverse(class), Usage::default(), entry.id);
            self.fronts.insert(rank, (class, entry.account()));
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
            if let Some(quota) = usage.quota(entry).filter(|_| class.is_within_quota) {
                let (ask, queue) = (usage.ask(entry, ticket), entry.terms.queue());
                let is_full = self.full_queues.contains(queue);
                if ask > 0 && (is_full || usage.borrows(entry, ask)) {
                    if ask <= quota && !is_full && is_schedulable((entry, ticket)) {
                        self.full_queues.insert(queue);
                    }
                    let is_within_quota = false;
                    self.join(
                        (entry, ticket),
                        Class {
                            is_within_quota,
                            ..class
                        },
                    );
                    continue;
                }
            }
            let own = (entry.id, self.recent_use(entry));
            let latest = self.latest.entry(class).or_insert(own);
            self.was_overtaken = latest.0 > own.0 && latest.1 < own.1;
            *latest = own.max(*latest);
            return Some((entry, ticket));
        }
    }

    fn recent_use(&self, entry: &Entry) -> u64 {
        self.recent_use
            .get(&entry.account())
            .map_or(0, |it| it.to_bits())
    }

    fn pop(&mut self, usage: &QuotaUsage<'_>) -> Option<(Class, Waiter<'a>)> {
        loop {
            let ((class, usage_before, id), lane) = self.fronts.pop_first()?;
            let first = *self.lanes.get(&lane)?.front()?;
            let usage = match self.rules.order {
                Order::Fair => Usage {
                    recent: self.recent_use(first.0),
                    held: usage.held_by_user(first.0),
                },
                Order::Fifo | Order::BestEffort => Usage::default(),
            };
            if usage != usage_before {
                self.fronts.insert((class, usage, id), lane);
                continue;
            }
            let waiters = self.lanes.get_mut(&lane)?;
            waiters.pop_front();
            if let Some((second, _)) = waiters.front() {
                self.fronts.insert((class, usage, second.id), lane);
            }
            return Some((class.0, first));
        }
    }
}
