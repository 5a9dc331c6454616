//! One scheduling cycle, which goes through the queue in order. It does not change the ledger.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::pending::{Blocker, Occupant, PendingReason, shortages};
use super::placeholders::OpenPlaceholders;
use super::plan::{Plan, Reservation, Waiter, is_unresponsive};
use super::preemption::Preemption;
use super::queue::WaitQueue;
use super::quota::{Limit, QuotaUsage};
use crate::config::{Config, Order};
use crate::ledger::{Booking, Entry, LeaseId, Ledger, Now, PORTS, State, Ticket};
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;
use crate::policy::resources::drain;

/// The properties of a request that decide which reservations count against it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Visibility<'a> {
    within: Option<LeaseId>,
    /// A holder of the same app, if there is one.
    app_holder: Option<LeaseId>,
    /// Its queue, if it asks only for quota that the queue does not lend.
    unlent_of: Option<&'a str>,
}

pub(crate) struct Cycle<'a> {
    pub ledger: &'a Ledger,
    pub config: &'a Config,
    pub now: Now,
    pub holders: Vec<&'a Entry>,
    pub usage: QuotaUsage<'a>,
    /// The usage once the victims chosen so far have stopped. Further victims are judged by it.
    pub projected: QuotaUsage<'a>,
    /// Computed on first use by `owed_queues`.
    pub owed: OnceCell<BTreeSet<&'a str>>,
    /// Stopping leases whose resources an earlier waiter counts on.
    pub counted_on: BTreeSet<LeaseId>,
    /// What those waiters will have once their victims are gone.
    promised: BTreeMap<LeaseId, (&'a Entry, Vec<Booking>)>,
    /// Waiters that reserve GPUs while waiting to borrow quota.
    awaiting_loans: BTreeSet<LeaseId>,
    /// What is free after the holders and the reservations so far.
    allocators: BTreeMap<Visibility<'a>, Allocator<'a>>,
    /// Waiters blocked by a limit, which later requests must not use up. Only the first for each user
    /// and queue is listed.
    at_limit: Vec<(&'a Entry, Limit)>,
    places: OpenPlaceholders<'a>,
    /// Whether to work out shortages, which only a report needs.
    explains: bool,
    plan: Plan,
}

impl<'a> Cycle<'a> {
    pub fn plan(ledger: &'a Ledger, config: &'a Config, now: Now, explains: bool) -> Plan {
        if ledger.waiters().next().is_none() {
            return Plan::default();
        }
        let usage = QuotaUsage::of(ledger, config);
        let mut cycle = Self {
            ledger,
            config,
            now,
            holders: ledger.holders().map(|(entry, _)| entry).collect(),
            projected: usage.clone(),
            usage,
            owed: OnceCell::new(),
            counted_on: BTreeSet::new(),
            promised: BTreeMap::new(),
            awaiting_loans: BTreeSet::new(),
            allocators: BTreeMap::new(),
            at_limit: Vec::new(),
            places: OpenPlaceholders::of(ledger),
            explains,
            plan: Plan::default(),
        };
        let mut queue = WaitQueue::new(ledger.waiters(), config.order);
        // The previous waiter, if it got nothing. A sweep's requests are all alike, so the next gets
        // the same answer without a search.
        let mut last_unserved: Option<Waiter<'_>> = None;
        while let Some((entry, ticket)) = queue.next(&cycle.usage, |one| cycle.is_schedulable(one))
        {
            cycle.plan.queue.push(entry.id);
            if is_unresponsive(ticket, now) {
                cycle
                    .plan
                    .pending
                    .insert(entry.id, PendingReason::Unresponsive);
                continue;
            }
            if let Some((twin, _)) = last_unserved.filter(|&last| are_alike(last, (entry, ticket)))
            {
                let reason = cycle.plan.pending.get(&twin.id).cloned();
                cycle
                    .plan
                    .pending
                    .extend(reason.map(|same| (entry.id, same)));
                continue;
            }
            let before = cycle.progress_made();
            cycle.serve(entry, ticket);
            last_unserved = (cycle.progress_made() == before).then_some((entry, ticket));
        }
        cycle.plan
    }

    /// A count that grows whenever a waiter is offered or reserves anything.
    fn progress_made(&self) -> usize {
        self.plan.reservations.len() + self.at_limit.len() + self.promised.len()
    }

    /// Whether the waiter responds, and is held back by neither its launcher nor a drain.
    pub fn is_schedulable(&self, (entry, ticket): Waiter<'_>) -> bool {
        !is_unresponsive(ticket, self.now)
            && self.ledger.awaited_launcher(entry).is_none()
            && drain::in_the_way(self.ledger, self.config, entry, ticket).is_none()
    }

    fn serve(&mut self, entry: &'a Entry, ticket: &'a Ticket) {
        let reason = self.decide(entry, ticket);
        self.plan
            .pending
            .extend(reason.map(|reason| (entry.id, reason)));
    }

    /// Makes the waiter an offer, or says why not.
    fn decide(&mut self, entry: &'a Entry, ticket: &'a Ticket) -> Option<PendingReason> {
        if let Some(outage) = &ticket.outage
            && (outage.error.is_some() && ticket.all_candidates().next().is_none()
                || (ticket.takes_over && entry.held_slots().any(|slot| outage.affects(slot))))
        {
            return Some(PendingReason::Outage);
        }
        if let State::Restarting { previous, .. } = entry.state() {
            if !(ticket.takes_over && self.ledger.is_vacated(entry)) {
                return Some(PendingReason::PreviousAttempt);
            }
            return self.offer_booked(entry, previous.booking.clone(), None);
        }
        if let Some(launcher) = self.ledger.awaited_launcher(entry) {
            return Some(PendingReason::Launcher(launcher.id));
        }
        if let Some((place, booking)) = self.places.take(entry, ticket) {
            return self.offer_booked(entry, booking, Some(place));
        }
        if let Some(slots) = drain::in_the_way(self.ledger, self.config, entry, ticket) {
            return Some(PendingReason::Drains(slots));
        }
        let ask = self.usage.ask(entry, ticket);
        let binds = |&&(ahead, limit): &&(&Entry, Limit)| self.binds(ahead, limit, entry, ask);
        if let Some((ahead, _)) = self.at_limit.iter().filter(|_| ask > 0).find(binds) {
            return Some(PendingReason::Behind(ahead.id));
        }
        self.allocate(entry, ticket, ask)
    }

    /// Offers what is booked and charged already: a previous attempt's resources, or a placeholder.
    fn offer_booked(
        &mut self,
        entry: &Entry,
        booking: Booking,
        placeholder: Option<(LeaseId, usize)>,
    ) -> Option<PendingReason> {
        self.plan.reservations.push(Reservation {
            by: entry.id,
            within: entry.within,
            bookings: vec![booking],
            is_offer: true,
            placeholder,
        });
        None
    }

    /// Offers free resources. Failing that, it chooses victims and reserves what there is.
    fn allocate(
        &mut self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        ask: u64,
    ) -> Option<PendingReason> {
        let view = self.view(entry, ticket);
        if !self.allocators.contains_key(&view) {
            self.allocators
                .insert(view, self.allocator(Horizon::Now, view, |_| false));
        }
        let allocator = &self.allocators[&view];
        let fit = self.usage.fit(allocator, entry, ticket);
        let charge = fit.as_ref().map_or(ask, |it| self.ledger.charge(entry, it));
        let (fits, limit) = (fit.is_some(), self.usage.limit(entry, charge));
        if let (Some(bookings), None) = (fit, limit) {
            self.usage.add(entry, charge);
            self.projected.add(entry, charge);
            self.add_reservation(entry, bookings, true);
            return None;
        }
        // On a full host all that is lent is in use too, but what the request lacks is devices.
        let binding_limit = limit.filter(|&limit| limit != Limit::Lent || fits);
        let reason = match binding_limit {
            Some(limit) => {
                let (held, bound) = self.usage.figures(entry, limit);
                Some(PendingReason::Quota { limit, held, bound })
            }
            None => self.explains.then(|| {
                let occupants = self.occupants(view, |_| false);
                PendingReason::Shortages(shortages(
                    self.ledger,
                    allocator,
                    &occupants,
                    (entry, ticket),
                ))
            }),
        };
        let reserves = self.config.order != Order::BestEffort || ticket.has_evicted;
        let reserved = reserves.then(|| allocator.reserve_all(entry, ticket, self.now));
        note_polling(&mut self.plan, allocator, entry, ticket);
        self.plan.host_resources_are_scarce |=
            allocator.may_lack_only_host_resources(entry, ticket);
        let victims = self.preempt(entry, ticket, limit.is_some());
        if let Some(reserved) = reserved.flatten() {
            let awaits_loan = limit == Some(Limit::Lent) && victims.is_none();
            self.reserve(entry, binding_limit, awaits_loan, reserved);
        }
        victims.map(PendingReason::Victims).or(reason)
    }

    /// The leases that are to stop for a blocked request, if there are any.
    fn preempt(
        &mut self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        is_limited: bool,
    ) -> Option<Vec<LeaseId>> {
        let Preemption { victims, bookings } = self.find_preemption(entry, ticket, is_limited)?;
        victims
            .iter()
            .for_each(|victim| self.projected.remove(victim));
        self.projected
            .add(entry, self.ledger.charge(entry, &bookings));
        self.promised.insert(entry.id, (entry, bookings));
        let ids: Vec<LeaseId> = victims.iter().map(|victim| victim.id).collect();
        self.counted_on.extend(&ids);
        (!ids.is_empty()).then_some(ids)
    }

    /// A request blocked by a limit reserves what is left of that limit. Any other reserves resources.
    fn reserve(
        &mut self,
        entry: &'a Entry,
        limit: Option<Limit>,
        awaits_loan: bool,
        reserved: Vec<Booking>,
    ) {
        let is_new = |&limit: &Limit| {
            !self.at_limit.iter().any(|&(ahead, known)| {
                known == limit
                    && ahead.account() == entry.account()
                    && ahead.terms.queue() == entry.terms.queue()
                    && ahead.has_evicted() == entry.has_evicted()
            })
        };
        self.at_limit
            .extend(limit.filter(is_new).map(|limit| (entry, limit)));
        if (limit.is_none() || entry.has_evicted()) && !reserved.iter().all(Booking::is_empty) {
            self.awaiting_loans.extend(awaits_loan.then_some(entry.id));
            self.add_reservation(entry, reserved, false);
        }
    }

    fn view(&self, asker: &'a Entry, ticket: &Ticket) -> Visibility<'a> {
        let draws_nothing = || {
            let ask = self.usage.ask(asker, ticket);
            ask > 0 && self.usage.draws(asker, ask) == 0
        };
        let app_holder = self.holders.iter().find(|held| held.is_of_same_app(asker));
        Visibility {
            within: asker.within,
            app_holder: app_holder.map(|held| held.id),
            unlent_of: (!self.awaiting_loans.is_empty() && draws_nothing())
                .then(|| asker.terms.queue()),
        }
    }

    /// Whether a reservation counts against a request. It does not if its waiter is waiting for that
    /// request's app to end, or if its waiter wants to borrow and the request needs only its own
    /// queue's unlent quota.
    fn is_bound_by(
        &self,
        view: Visibility<'_>,
        reservation: &Reservation,
        claimant: &Entry,
    ) -> bool {
        let passes =
            |queue| queue != claimant.terms.queue() && self.awaiting_loans.contains(&claimant.id);
        let is_awaited = |app_holder| {
            self.leases_that_hold_up(claimant, app_holder)
                .any(|held| claimant.competes_with(held))
        };
        let yields = || {
            view.unlent_of.is_some_and(passes)
                || view
                    .app_holder
                    .and_then(|app_holder| self.ledger.get(app_holder))
                    .is_some_and(is_awaited)
        };
        reservation.binds(view.within) && (reservation.is_offer || !yields())
    }

    fn add_reservation(&mut self, entry: &Entry, bookings: Vec<Booking>, is_offer: bool) {
        let reservation = Reservation {
            by: entry.id,
            within: entry.within,
            bookings,
            is_offer,
            placeholder: None,
        };
        let mut allocators = std::mem::take(&mut self.allocators);
        for (&view, allocator) in &mut allocators {
            if self.is_bound_by(view, &reservation, entry) {
                allocator.take(reservation.within, &reservation.bookings);
            }
        }
        self.allocators = allocators;
        self.plan.reservations.push(reservation);
    }

    /// What will be left for `asker` once these victims, and those of earlier waiters, have given way.
    /// Memory that lingers after one victim is no reason to take another.
    pub fn allocator_after(
        &self,
        asker: &'a Entry,
        ticket: &Ticket,
        victims: &BTreeSet<LeaseId>,
    ) -> Allocator<'a> {
        let is_gone = |id| {
            victims.contains(&id)
                || self.counted_on.contains(&id)
                || self.promised.contains_key(&id)
        };
        let mut allocator = self.allocator(
            Horizon::AfterLinger(self.now),
            self.view(asker, ticket),
            is_gone,
        );
        for (waiter, bookings) in self.promised.values() {
            allocator.take(waiter.within, bookings);
        }
        allocator
    }

    /// What would be free if some holders and waiters were gone.
    fn allocator(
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
    fn occupants(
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
        let counts = |reservation: &&Reservation| {
            let waiter = self
                .ledger
                .get(reservation.by)
                .filter(|it| it.hold.is_none());
            reservation.placeholder.is_none()
                && !is_gone(reservation.by)
                && waiter.is_some_and(|waiter| self.is_bound_by(view, reservation, waiter))
        };
        let reservations = self
            .plan
            .reservations
            .iter()
            .filter(counts)
            .map(|reservation| Occupant {
                blocker: Blocker::Waiter(reservation.by),
                within: reservation.within,
                bookings: reservation.bookings.iter().collect(),
            });
        holders.chain(reservations).collect()
    }

    /// The holders in the asker's app. A waiter that reserved against an app while waiting for it to
    /// end would deadlock. The list is empty for a waiter that has evicted, which waits only for its
    /// victims.
    fn leases_that_hold_up(
        &self,
        waiter: &Entry,
        asker: &Entry,
    ) -> impl Iterator<Item = &'a Entry> {
        let has_evicted = waiter.has_evicted();
        self.holders
            .iter()
            .copied()
            .filter(move |held| !has_evicted && held.is_of_same_app(asker))
    }

    /// Whether `entry` must wait behind `ahead`, which is blocked by `limit`.
    fn binds(&self, ahead: &Entry, limit: Limit, entry: &Entry, ask: u64) -> bool {
        let shares_limit = |other: &Entry| match limit {
            Limit::Lent => Limit::Queue.joins(ahead, entry) || self.usage.draws(entry, ask) > 0,
            _ => limit.joins(ahead, other),
        };
        shares_limit(entry) && !self.leases_that_hold_up(ahead, entry).any(shares_limit)
    }
}

fn note_polling(plan: &mut Plan, allocator: &Allocator<'_>, entry: &Entry, ticket: &Ticket) {
    for part in entry.parts(ticket).filter(|part| part.need.gpus > 0) {
        for &slot in part
            .candidates
            .iter()
            .filter(|&&slot| allocator.devices.is_blocked_by_use(slot, part))
        {
            plan.awaited.entry(Some(slot)).or_insert(entry.id);
        }
    }
    let ports = entry
        .parts(ticket)
        .filter_map(|part| part.need.counts.get(PORTS))
        .map(|&count| count as usize)
        .sum();
    if !ticket.busy_ports.is_empty()
        && allocator
            .free_addresses(PORTS, &ticket.busy_ports, ports)
            .len()
            < ports
    {
        plan.awaited.entry(None).or_insert(entry.id);
    }
}

/// Whether the scheduler would treat two requests the same. Never true of gangs or restarts.
fn are_alike((one, first): Waiter<'_>, (other, second): Waiter<'_>) -> bool {
    let is_plain =
        |entry: &Entry| entry.hold.is_none() && entry.gang.is_empty() && entry.group.is_none();
    is_plain(one)
        && is_plain(other)
        && (&one.need, &one.terms, one.within) == (&other.need, &other.terms, other.within)
        && (one.uid, &one.user, &one.app) == (other.uid, &other.user, &other.app)
        && (&first.candidates, &first.prefer) == (&second.candidates, &second.prefer)
        && (&first.tolerates, &first.busy_ports) == (&second.tolerates, &second.busy_ports)
        && (first.has_evicted, first.tries_once) == (second.has_evicted, second.tries_once)
}
