//! Whom to evict for a request that does not fit.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::cycle::Cycle;
use super::plan::Waiter;
use super::quota::QuotaUsage;
use crate::ledger::{Booking, Entry, LeaseId, Ticket};
use crate::policy::lifecycle::deadlines;
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;

/// The victims that make room for a request, and what it will then get.
pub(crate) struct Preemption<'a> {
    /// Each is needed. Empty if the victims of earlier requests already free enough.
    pub victims: Vec<&'a Entry>,
    pub bookings: Vec<Booking>,
}

impl<'a> Cycle<'a> {
    /// None if no eviction would let the request fit.
    pub fn find_preemption(
        &self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        is_limited: bool,
    ) -> Option<Preemption<'a>> {
        let ask = self.usage.ask(entry, ticket);
        let siblings = self
            .holders
            .iter()
            .copied()
            .filter(|holder| holder.within == entry.within);
        let may_take = |holder| self.may_take(entry, ask, holder, &self.projected);
        if ticket.tries_once || !siblings.clone().any(may_take) {
            return None;
        }
        let mut candidates: Vec<&Entry> = siblings.collect();
        candidates.sort_by_cached_key(|holder| {
            (
                holder.stop().is_none(),
                !self.projected.borrows(holder, 0),
                holder.terms.priority,
                Reverse(holder.id),
            )
        });
        let is_relevant = |holder: &'a Entry| {
            is_limited || self.gang_of(holder).any(|one| entry.competes_with(one))
        };
        let mut taken: Vec<Vec<&Entry>> = Vec::new();
        let mut bookings = loop {
            if let Some(bookings) = self.fit_without(entry, ticket, &taken) {
                break bookings;
            }
            // Each victim taken may bring its queue, or the request's, back within its quota.
            let usage = self.standings_without(&taken);
            let victim = candidates
                .iter()
                .copied()
                .find(|holder| self.may_take(entry, ask, holder, &usage) && is_relevant(holder))?;
            let goes = |one: &&Entry| {
                self.will_free_resources(one) && candidates.iter().any(|left| left.id == one.id)
            };
            let gang: Vec<&Entry> = self.gang_of(victim).filter(goes).collect();
            candidates.retain(|left| gang.iter().all(|one| one.id != left.id));
            taken.push(gang);
        };
        for at in (0..taken.len()).rev() {
            let spared = taken.remove(at);
            match self.fit_without(entry, ticket, &taken) {
                Some(fit) => bookings = fit,
                None => taken.insert(at, spared),
            }
        }
        Some(Preemption {
            victims: taken.concat(),
            bookings,
        })
    }

    pub fn may_take(
        &self,
        entry: &Entry,
        ask: u64,
        holder: &Entry,
        usage: &QuotaUsage<'_>,
    ) -> bool {
        let is_outranked = || {
            if holder.terms.queue() == entry.terms.queue() {
                return holder.terms.priority < entry.terms.priority;
            }
            // An offer that takes a queue over its quota must not cost that queue an older lease.
            let held = usage
                .held_by_queue(holder)
                .saturating_sub(self.offered_to_queue(holder));
            let has_borrowed = usage.quota(holder).is_some_and(|quota| held > quota)
                && self.ledger.charge(holder, holder.bookings()) > 0;
            has_borrowed && ask > 0 && !usage.borrows(entry, ask)
        };
        let is_evictable =
            || holder.terms.preemptible && !holder.is_of_same_app(entry) && is_outranked();
        (holder.stop().is_some() || is_evictable()) && self.will_free_resources(holder)
    }

    fn offered_to_queue(&self, holder: &Entry) -> u64 {
        let offers = self.new_reservations().filter(|(_, it)| it.is_offer);
        let own = offers.filter(|(waiter, _)| waiter.terms.queue() == holder.terms.queue());
        own.map(|(waiter, offer)| self.ledger.charge(waiter, &offer.bookings))
            .sum()
    }

    fn will_free_resources(&self, holder: &Entry) -> bool {
        let is_overdue = holder
            .stop()
            .is_some_and(|stop| deadlines::is_missed(stop.deadline, self.now));
        !is_overdue && !self.counted_on.contains(&holder.id) && !self.backfill.relies_on(holder)
    }

    /// The leases that are evicted with `holder`: its whole gang, unless it is stopping already.
    fn gang_of(&self, holder: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let goes_too = move |one: &&Entry| {
            one.id == holder.id || (holder.stop().is_none() && one.gang_id() == holder.gang_id())
        };
        self.holders.iter().copied().filter(goes_too)
    }

    fn standings_without(&self, victims: &[Vec<&'a Entry>]) -> QuotaUsage<'a> {
        let mut usage = self.projected.clone();
        victims
            .iter()
            .flatten()
            .for_each(|victim| usage.remove(victim));
        usage
    }

    /// What will be left for `asker` once these victims, and those of earlier waiters, have given way.
    /// Memory that lingers after one victim is no reason to take another.
    fn allocator_after(
        &self,
        asker: &'a Entry,
        ticket: &Ticket,
        victims: &BTreeSet<LeaseId>,
    ) -> Allocator<'a> {
        let is_gone = |id| {
            victims.contains(&id)
                || self.counted_on.contains(&id)
                || self.nominated.contains_key(&id)
        };
        let mut view = self.view(asker, ticket);
        // It starts only once its victims have stopped, so it may end after a promised start.
        view.ends_by = None;
        let mut allocator = self.allocator(Horizon::AfterLinger(self.now), view, is_gone);
        for (waiter, bookings) in self.nominated.values() {
            allocator.take(waiter.within, bookings);
        }
        allocator
    }

    fn fit_without(
        &self,
        entry: &'a Entry,
        ticket: &Ticket,
        victims: &[Vec<&'a Entry>],
    ) -> Option<Vec<Booking>> {
        let ids: BTreeSet<LeaseId> = victims.iter().flatten().map(|victim| victim.id).collect();
        let usage = self.standings_without(victims);
        let bookings = usage.fit(&self.allocator_after(entry, ticket, &ids), entry, ticket)?;
        let charge = self.ledger.charge(entry, &bookings);
        let is_barred = usage.borrows(entry, charge)
            && victims
                .iter()
                .flatten()
                .any(|victim| victim.stop().is_none() && !self.may_take_to_borrow(entry, victim));
        (usage.limit(entry, charge).is_none() && !is_barred).then_some(bookings)
    }

    /// A borrower evicts only in its own queue, and not if another queue could evict it in turn:
    /// two queues that want the same CPUs or devices would go round for ever.
    fn may_take_to_borrow(&self, entry: &Entry, victim: &Entry) -> bool {
        let own = entry.terms.queue();
        let another_is_owed = || self.owed_queues().iter().any(|&queue| queue != own);
        victim.terms.queue() == own && !(entry.terms.preemptible && another_is_owed())
    }

    /// The queues that have a waiter within their quota.
    fn owed_queues(&self) -> &BTreeSet<&'a str> {
        self.owed.get_or_init(|| {
            let is_owed = |&(entry, ticket): &Waiter<'a>| {
                let ask = self.usage.ask(entry, ticket);
                ask > 0 && !self.usage.borrows(entry, ask) && self.is_schedulable((entry, ticket))
            };
            let waiters = self.ledger.waiters().filter(is_owed);
            waiters.map(|(entry, _)| entry.terms.queue()).collect()
        })
    }
}
