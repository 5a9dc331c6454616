//! What is reserved for waiters in one cycle, and which later requests that holds back.

use std::collections::{BTreeMap, BTreeSet};

use super::cycle::Cycle;
use super::pending::{Blocker, Occupant};
use super::plan::Reservation;
use super::quota::Limit;
use crate::ledger::{Booking, Entry, LeaseId, Millis, State, Ticket};
use crate::policy::lifecycle::deadlines;
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;

/// The properties of a request that decide which reservations count against it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Visibility<'a> {
    within: Option<LeaseId>,
    /// A holder of the same app, if there is one.
    app_holder: Option<LeaseId>,
    /// Its queue, if it asks only for quota that the queue does not lend.
    unlent_of: Option<&'a str>,
    /// The earliest promised start by which it is sure to have ended.
    pub ends_by: Option<Millis>,
}

#[derive(Default)]
pub(crate) struct Reservations<'a> {
    /// What is free after the holders and the reservations so far.
    pub allocators: BTreeMap<Visibility<'a>, Allocator<'a>>,
    /// Waiters blocked by a limit, which later requests must not use up. Only the first for each user
    /// and queue is listed.
    pub at_limit: Vec<(&'a Entry, Limit)>,
    /// Waiters that reserve GPUs while waiting to borrow quota.
    pub awaiting_loans: BTreeSet<LeaseId>,
    /// Waiters that an app may pass, if it has a lease in their way that was granted by this time.
    /// That lease may be waiting for the app's request, and both would then wait for ever.
    pub yielding_to_apps: BTreeMap<LeaseId, Millis>,
}

impl<'a> Cycle<'a> {
    pub fn view(&self, asker: &'a Entry, ticket: &Ticket) -> Visibility<'a> {
        let draws_nothing = || {
            let ask = self.usage.ask(asker, ticket);
            ask > 0 && self.usage.draws(asker, ask) == 0
        };
        let may_pass = |held: &&&Entry| !self.rules.is_fair_share() && held.is_of_same_app(asker);
        let end = deadlines::end_if_granted(asker, self.now);
        Visibility {
            within: asker.within,
            app_holder: self.holders.iter().find(may_pass).map(|held| held.id),
            unlent_of: (!self.reserved.awaiting_loans.is_empty() && draws_nothing())
                .then(|| asker.terms.queue()),
            ends_by: end.and_then(|end| self.backfill.promises.range(end..).next().copied()),
        }
    }

    /// Whether a reservation counts against a request. It does not if the request ends before its
    /// waiter's promised start, if its waiter is waiting for that request's app to end, or if its
    /// waiter wants to borrow and the request needs only its own queue's unlent quota.
    pub fn is_bound_by(
        &self,
        view: Visibility<'_>,
        reservation: &Reservation,
        claimant: &Entry,
    ) -> bool {
        let passes = |queue| {
            queue != claimant.terms.queue() && self.reserved.awaiting_loans.contains(&claimant.id)
        };
        let is_awaited = |app_holder| {
            self.leases_that_hold_up(claimant, app_holder)
                .any(|held| claimant.competes_with(held))
        };
        let yields = || {
            view.ends_by
                .zip(reservation.until)
                .is_some_and(|(end, start)| end <= start)
                || view.unlent_of.is_some_and(passes)
                || view
                    .app_holder
                    .and_then(|app_holder| self.ledger.get(app_holder))
                    .is_some_and(is_awaited)
        };
        reservation.binds(view.within) && (reservation.is_offer || !yields())
    }

    pub fn add_reservation(&mut self, entry: &Entry, reservation: Reservation) {
        if !reservation.is_offer && reservation.bookings.iter().all(Booking::is_empty) {
            return;
        }
        let mut allocators = std::mem::take(&mut self.reserved.allocators);
        for (&view, allocator) in &mut allocators {
            if self.is_bound_by(view, &reservation, entry) {
                allocator.take(reservation.within, &reservation.bookings);
            }
        }
        self.reserved.allocators = allocators;
        self.plan.reservations.push(reservation);
    }

    /// Keeps what is left of a limit for a request that the limit blocks.
    pub fn reserve_limit(&mut self, entry: &'a Entry, limit: Limit) {
        let is_known = self.reserved.at_limit.iter().any(|&(ahead, known)| {
            known == limit
                && ahead.account() == entry.account()
                && ahead.terms.queue() == entry.terms.queue()
                && ahead.has_evicted() == entry.has_evicted()
        });
        self.reserved
            .at_limit
            .extend((!is_known).then_some((entry, limit)));
    }

    /// A waiter ahead that is blocked by a limit which this request would use too.
    pub fn ahead_at_limit(&self, entry: &Entry, ask: u64) -> Option<LeaseId> {
        let binds = |&&(ahead, limit): &&(&Entry, Limit)| {
            let shares_limit = |other: &Entry| match limit {
                Limit::Lent => Limit::Queue.joins(ahead, entry) || self.usage.draws(entry, ask) > 0,
                _ => limit.joins(ahead, other),
            };
            ask > 0
                && shares_limit(entry)
                && !self.leases_that_hold_up(ahead, entry).any(shares_limit)
        };
        let (ahead, _) = self.reserved.at_limit.iter().find(binds)?;
        Some(ahead.id)
    }

    /// What would be free if some holders and waiters were gone.
    pub fn allocator(
        &self,
        horizon: Horizon,
        view: Visibility<'_>,
        is_gone: impl Fn(LeaseId) -> bool,
    ) -> Allocator<'a> {
        let mut allocator = Allocator::empty(self.ledger, self.config, view.within, horizon);
        for occupant in self.occupants(view, is_gone) {
            allocator.take(occupant.within, occupant.bookings);
        }
        allocator
    }

    /// The holders, and the reservations that count against requests with this visibility.
    pub fn occupants(
        &self,
        view: Visibility<'_>,
        is_gone: impl Fn(LeaseId) -> bool,
    ) -> Vec<Occupant<'_>> {
        let holders = self.holders.iter().filter(|holder| !is_gone(holder.id));
        let holders = holders.map(|holder| Occupant {
            blocker: Blocker::Holder(holder.id),
            within: holder.within,
            bookings: holder.bookings().collect(),
        });
        let reservations = self.new_reservations().filter(|&(waiter, reservation)| {
            !is_gone(waiter.id) && self.is_bound_by(view, reservation, waiter)
        });
        let reservations = reservations.map(|(waiter, reservation)| Occupant {
            blocker: Blocker::Waiter(waiter.id),
            within: reservation.within,
            bookings: reservation.bookings.iter().collect(),
        });
        holders.chain(reservations).collect()
    }

    /// The reservations so far with their waiters, except those that a holder has booked already.
    pub fn new_reservations(&self) -> impl Iterator<Item = (&'a Entry, &Reservation)> {
        self.plan.reservations.iter().filter_map(|reservation| {
            let waiter = self.ledger.get(reservation.by)?;
            (matches!(waiter.state(), State::Waiting(_)) && reservation.placeholder.is_none())
                .then_some((waiter, reservation))
        })
    }

    /// The holders in the asker's app for whose sake the waiter lets it pass.
    fn leases_that_hold_up(
        &self,
        waiter: &Entry,
        asker: &Entry,
    ) -> impl Iterator<Item = &'a Entry> {
        let granted_by = self.reserved.yielding_to_apps.get(&waiter.id).copied();
        let is_old = move |held: &Entry| held.hold.as_ref().map(|it| it.granted_at) <= granted_by;
        let holders = self.holders.iter().copied();
        holders.filter(move |held| is_old(held) && held.is_of_same_app(asker))
    }
}
