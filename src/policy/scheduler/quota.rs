//! How much each queue and user holds, and may hold.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::ledger::{
    Account, Booking, DEFAULT_QUEUE, DeviceRecord, Entry, Kind, Ledger, Part, Slot, Ticket, WHOLE,
};
use crate::policy::resources::allocator::Allocator;

/// A bound that a request would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    /// `max-gpus-per-user`.
    User,
    /// Its queue's quota and `borrow-limit`.
    Queue,
    /// All that the queues lend to each other is in use.
    Lent,
}

impl Limit {
    /// Whether the two leases count towards the same limit.
    pub fn joins(self, one: &Entry, other: &Entry) -> bool {
        match self {
            Self::User => one.account() == other.account(),
            Self::Queue => one.terms.queue() == other.terms.queue(),
            Self::Lent => true,
        }
    }
}

/// A queue's bounds, in millionths of a GPU.
#[derive(Clone, Copy, Default)]
struct Bounds {
    quota: u64,
    most: u64,
    lends: u64,
}

/// What each user and queue holds, in millionths of a GPU.
#[derive(Clone)]
pub(crate) struct QuotaUsage<'a> {
    ledger: &'a Ledger,
    config: &'a Config,
    /// Empty if the config has no queues.
    bounds: BTreeMap<&'a str, Bounds>,
    by_user: BTreeMap<Account, u64>,
    by_queue: BTreeMap<&'a str, u64>,
}

impl<'a> QuotaUsage<'a> {
    pub fn empty(ledger: &'a Ledger, config: &'a Config) -> Self {
        let mut bounds = BTreeMap::new();
        if !config.queues.is_empty() {
            let counts = |record: &&DeviceRecord| {
                record.parent.is_none()
                    && !config.excludes_gpu(&record.uuid, record.bus_id.as_deref())
            };
            let total = ledger.devices.iter().filter(counts).count() as u64 * WHOLE;
            let left_over =
                total.saturating_sub(config.queues.values().filter_map(|queue| queue.quota).sum());
            bounds.insert(
                DEFAULT_QUEUE,
                Bounds {
                    quota: left_over,
                    most: u64::MAX,
                    lends: left_over,
                },
            );
            for (name, queue) in &config.queues {
                let quota =
                    queue
                        .quota
                        .unwrap_or(if name == DEFAULT_QUEUE { left_over } else { 0 });
                let most = queue.borrow_limit.map_or(u64::MAX, |limit| quota + limit);
                bounds.insert(
                    name,
                    Bounds {
                        quota,
                        most,
                        lends: queue.lend_limit.unwrap_or(quota).min(quota),
                    },
                );
            }
        }
        Self {
            ledger,
            config,
            bounds,
            by_user: BTreeMap::new(),
            by_queue: BTreeMap::new(),
        }
    }

    pub fn of(ledger: &'a Ledger, config: &'a Config) -> Self {
        let mut usage = Self::empty(ledger, config);
        for (entry, hold) in ledger.holders() {
            usage.add(entry, ledger.charge(entry, hold.bookings()));
        }
        usage
    }

    /// The least that a request could be charged.
    pub fn ask(&self, entry: &Entry, ticket: &Ticket) -> u64 {
        if self.ledger.source(entry.within, Kind::Gpus).is_some() {
            return 0;
        }
        let least = |part: Part<'_>| -> u64 {
            let prices = self.prices(part).into_iter();
            prices.take(part.need.gpus as usize).sum()
        };
        entry.parts(ticket).map(least).sum()
    }

    /// The charge for a part on one device. A share in bytes costs more of a small device than of a
    /// large one.
    fn price(&self, part: Part<'_>, slot: Slot) -> u64 {
        let record = &self.ledger.devices[slot];
        let share = part.need.share();
        record.charge(share.map(|share| share.of(record.memory.unwrap_or(0))))
    }

    /// The part's charge on each of its candidates, lowest first.
    fn prices(&self, part: Part<'_>) -> Vec<u64> {
        let candidates = part.candidates.iter();
        let mut prices: Vec<u64> = candidates.map(|&slot| self.price(part, slot)).collect();
        prices.sort_unstable();
        prices
    }

    /// The best fit or, if that would pass a limit, a fit on the devices that are charged least.
    pub fn fit(
        &self,
        allocator: &Allocator<'_>,
        entry: &Entry,
        ticket: &Ticket,
    ) -> Option<Vec<Booking>> {
        let best = allocator.fit_all(entry, ticket)?;
        let passes_limit = |charge| self.limit(entry, charge).is_some();
        if !passes_limit(self.ledger.charge(entry, &best)) || passes_limit(self.ask(entry, ticket))
        {
            return Some(best);
        }
        let cheapest = |need, candidates: &[Slot]| {
            let part = Part {
                need,
                candidates,
                ticket,
            };
            let most = self.prices(part).into_iter().take(need.gpus as usize).max();
            let is_cheap = |&slot: &Slot| Some(self.price(part, slot)) <= most;
            candidates.iter().copied().filter(is_cheap).collect()
        };
        let groups = entry.gang.iter().zip(&ticket.groups);
        let cheapest_ticket = Ticket {
            candidates: cheapest(&entry.need, &ticket.candidates),
            groups: groups
                .map(|(group, all)| cheapest(&group.need, all))
                .collect(),
            ..ticket.clone()
        };
        allocator.fit_all(entry, &cheapest_ticket).or(Some(best))
    }

    pub fn add(&mut self, entry: &'a Entry, charge: u64) {
        *self.by_user.entry(entry.account()).or_default() += charge;
        *self.by_queue.entry(entry.terms.queue()).or_default() += charge;
    }

    pub fn remove(&mut self, holder: &'a Entry) {
        self.subtract(holder, self.ledger.charge(holder, holder.bookings()));
    }

    pub fn subtract(&mut self, entry: &'a Entry, charge: u64) {
        *self.by_user.entry(entry.account()).or_default() -= charge;
        *self.by_queue.entry(entry.terms.queue()).or_default() -= charge;
    }

    pub fn held_by_user(&self, entry: &Entry) -> u64 {
        self.by_user.get(&entry.account()).copied().unwrap_or(0)
    }

    pub fn held_by_queue(&self, entry: &Entry) -> u64 {
        self.by_queue.get(entry.terms.queue()).copied().unwrap_or(0)
    }

    /// None if the config has no queues. A queue that was removed from it has a quota of 0.
    fn bounds(&self, queue: &str) -> Option<Bounds> {
        let unlisted = Bounds {
            most: u64::MAX,
            ..Bounds::default()
        };
        (!self.bounds.is_empty()).then(|| self.bounds.get(queue).copied().unwrap_or(unlisted))
    }

    pub fn quota(&self, entry: &Entry) -> Option<u64> {
        self.bounds(entry.terms.queue()).map(|bounds| bounds.quota)
    }

    /// The quota of the lease's queue, plus all that the queue could borrow.
    pub fn ceiling(&self, entry: &Entry) -> Option<u64> {
        let lent: u64 = self.bounds.values().map(|bounds| bounds.lends).sum();
        self.bounds(entry.terms.queue())
            .map(|own| own.most.min(own.quota - own.lends + lent))
    }

    /// Whether the lease's queue would be over its quota with this much more.
    pub fn borrows(&self, entry: &Entry, more: u64) -> bool {
        self.quota(entry)
            .is_some_and(|quota| self.held_by_queue(entry) + more > quota)
    }

    /// How much of `held` comes from the stock that all queues lend. A queue first uses the part of its
    /// quota that it does not lend.
    fn drawn(&self, queue: &str, held: u64) -> u64 {
        self.bounds(queue)
            .map_or(0, |bounds| held.saturating_sub(bounds.quota - bounds.lends))
    }

    /// How much of `more` would come from the lent stock.
    pub fn draws(&self, entry: &Entry, more: u64) -> u64 {
        let (queue, held) = (entry.terms.queue(), self.held_by_queue(entry));
        self.drawn(queue, held + more) - self.drawn(queue, held)
    }

    /// What counts towards a limit so far, and the bound to name with it.
    pub fn figures(&self, entry: &Entry, limit: Limit) -> (u64, u64) {
        let (held, bound) = match limit {
            Limit::User => (self.held_by_user(entry), self.config.max_gpus_per_user),
            Limit::Queue => (self.held_by_queue(entry), self.ceiling(entry)),
            Limit::Lent => (self.held_by_queue(entry), self.quota(entry)),
        };
        (held, bound.unwrap_or(0))
    }

    pub fn limit(&self, entry: &Entry, more: u64) -> Option<Limit> {
        if more == 0 {
            return None;
        }
        if self
            .config
            .max_gpus_per_user
            .is_some_and(|most| self.held_by_user(entry) + more > most)
        {
            return Some(Limit::User);
        }
        let held = self.held_by_queue(entry);
        if held + more > self.ceiling(entry)? {
            return Some(Limit::Queue);
        }
        let draws = self.draws(entry, more);
        let out: u64 = self
            .by_queue
            .iter()
            .map(|(queue, &held)| self.drawn(queue, held))
            .sum();
        let stock: u64 = self.bounds.values().map(|bounds| bounds.lends).sum();
        (draws > 0 && out + draws > stock).then_some(Limit::Lent)
    }
}
