//! One scheduling cycle, which goes through the queue in order. It does not change the ledger.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::backfill::Backfill;
use super::pending::{PendingReason, shortages};
use super::placeholders::OpenPlaceholders;
use super::plan::{Plan, Reservation, Waiter, is_unresponsive};
use super::preemption::Preemption;
use super::queue::WaitQueue;
use super::quota::{Limit, QuotaUsage};
use super::reservations::{Reservations, Visibility};
use super::rules::Rules;
use crate::config::{Config, Order};
use crate::ledger::{Booking, Entry, LeaseId, Ledger, Millis, Now, PORTS, State, Ticket};
use crate::policy::idle;
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;
use crate::policy::resources::drain;

pub(crate) struct Cycle<'a> {
    pub ledger: &'a Ledger,
    pub config: &'a Config,
    pub rules: Rules,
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
    pub nominated: BTreeMap<LeaseId, (&'a Entry, Vec<Booking>)>,
    pub reserved: Reservations<'a>,
    pub backfill: Backfill<'a>,
    places: OpenPlaceholders<'a>,
    /// For each outer lease, what is free if nothing is reserved and every preemptible lease stops.
    unreserved: BTreeMap<Option<LeaseId>, Allocator<'a>>,
    /// Whether to work out what only a report needs.
    explains: bool,
    pub plan: Plan,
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
            rules: Rules::of(ledger, config, now),
            now,
            holders: ledger.holders().map(|(entry, _)| entry).collect(),
            projected: usage.clone(),
            usage,
            owed: OnceCell::new(),
            counted_on: BTreeSet::new(),
            nominated: BTreeMap::new(),
            reserved: Reservations::default(),
            backfill: Backfill::default(),
            places: OpenPlaceholders::of(ledger),
            unreserved: BTreeMap::new(),
            explains,
            plan: Plan {
                sample_period: idle::sample_period(ledger, config),
                ..Plan::default()
            },
        };
        let mut queue = WaitQueue::new(ledger, config, cycle.rules, now);
        // The previous waiter, if it got nothing. A sweep's requests are all alike, so the next gets
        // the same answer without a search.
        let mut last_unserved: Option<Waiter<'_>> = None;
        while let Some(waiter) = queue.next(&cycle.usage, |one| cycle.is_schedulable(one)) {
            let (id, plan) = (waiter.0.id, &mut cycle.plan);
            plan.queue.push(id);
            if is_unresponsive(waiter.1, now) {
                plan.pending.insert(id, PendingReason::Unresponsive);
                continue;
            }
            plan.outdated.extend(waiter.1.is_outdated.then_some(id));
            plan.overtaken
                .extend((explains && queue.was_overtaken).then_some(id));
            if let Some((twin, _)) = last_unserved.filter(|&last| are_alike(last, waiter)) {
                copy(&mut plan.pending, twin.id, id);
                copy(&mut plan.could_backfill, twin.id, id);
                continue;
            }
            let before = cycle.progress_made();
            cycle.serve(waiter);
            last_unserved = (cycle.progress_made() == before).then_some(waiter);
        }
        cycle.plan
    }

    /// A count that grows whenever a waiter is offered or reserves anything.
    fn progress_made(&self) -> usize {
        let limits = self.reserved.at_limit.len() + self.backfill.quota_claims.len();
        self.plan.reservations.len() + limits + self.nominated.len()
    }

    /// Whether the waiter responds, and is held back by neither its launcher nor a drain.
    pub fn is_schedulable(&self, (entry, ticket): Waiter<'_>) -> bool {
        !is_unresponsive(ticket, self.now)
            && self.ledger.awaited_launcher(entry).is_none()
            && drain::in_the_way(self.ledger, self.config, entry, ticket).is_none()
    }

    fn serve(&mut self, waiter: Waiter<'a>) {
        let Some(reason) = self.decide(waiter) else {
            return;
        };
        if let PendingReason::Behind(ahead) = reason {
            if !self.plan.in_the_way.contains(&ahead) && self.could_start_alone(waiter) {
                self.plan.in_the_way.insert(ahead);
            }
            self.take_turn(waiter);
            self.backfill.add_demand(self.ledger, waiter);
        }
        let may_backfill = matches!(
            reason,
            PendingReason::Behind(_) | PendingReason::Shortages(_)
        );
        if self.explains
            && may_backfill
            && let Some(end) = self.backfill_window(waiter)
        {
            self.plan.could_backfill.insert(waiter.0.id, end);
        }
        self.plan.pending.insert(waiter.0.id, reason);
    }

    /// Whether the request might start if no other waited. It may be wrong only in saying yes.
    fn could_start_alone(&mut self, (entry, ticket): Waiter<'a>) -> bool {
        let may_stop = |holder: &&Entry| holder.terms.preemptible;
        let allocator = self.unreserved.entry(entry.within).or_insert_with(|| {
            let mut free = Allocator::empty(self.ledger, self.config, entry.within, Horizon::Now);
            let staying = self.holders.iter().filter(|holder| !may_stop(holder));
            staying.for_each(|holder| free.take(holder.within, holder.bookings()));
            free
        });
        let is_within_limits = || {
            self.usage
                .limit(entry, self.usage.ask(entry, ticket))
                .is_none()
        };
        allocator.can_fit(entry, ticket)
            && (is_within_limits() || self.holders.iter().any(may_stop))
    }

    /// Makes the waiter an offer, or says why not.
    fn decide(&mut self, (entry, ticket): Waiter<'a>) -> Option<PendingReason> {
        if let Some(outage) = &ticket.outage
            && (ticket.is_stalled() && ticket.all_candidates().next().is_none()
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
        if let Some(ahead) = self.ahead_at_limit(entry, ask) {
            return Some(PendingReason::Behind(ahead));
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
            placeholder,
            ..Reservation::offer(entry, vec![booking])
        });
        None
    }

    /// Offers free resources. Failing that, it chooses victims and reserves.
    fn allocate(
        &mut self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        ask: u64,
    ) -> Option<PendingReason> {
        let view = self.view(entry, ticket);
        if !self.reserved.allocators.contains_key(&view) {
            let allocator = self.allocator(Horizon::Now, view, |_| false);
            self.reserved.allocators.insert(view, allocator);
        }
        let allocator = &self.reserved.allocators[&view];
        let fit = self.usage.fit(allocator, entry, ticket);
        let charge = fit.as_ref().map_or(ask, |it| self.ledger.charge(entry, it));
        let (fits, limit) = (fit.is_some(), self.usage.limit(entry, charge));
        if let (Some(bookings), None) = (fit, limit) {
            if let Some(ahead) = self.charge_quota_claims(entry, view, charge) {
                return Some(PendingReason::Behind(ahead));
            }
            self.usage.add(entry, charge);
            self.projected.add(entry, charge);
            self.add_reservation(entry, Reservation::offer(entry, bookings));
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
        note_polling(&mut self.plan, allocator, entry, ticket);
        self.plan.host_resources_are_scarce |=
            allocator.may_lack_only_host_resources(entry, ticket);
        let reserved = self.plan.reservations.len();
        if !fits && reserved > self.plan.contested && self.could_start_alone((entry, ticket)) {
            self.plan.contested = reserved;
        }
        let victims = self.make_room((entry, ticket), view, limit, binding_limit);
        victims.map(PendingReason::Victims).or(reason)
    }

    /// Reserves for a blocked request, and gives the leases that are to stop for it if there are any.
    fn make_room(
        &mut self,
        waiter @ (entry, ticket): Waiter<'a>,
        view: Visibility<'a>,
        limit: Option<Limit>,
        binding_limit: Option<Limit>,
    ) -> Option<Vec<LeaseId>> {
        let reserves = self.rules.order != Order::BestEffort || ticket.has_evicted;
        let turn = self
            .take_turn(waiter)
            .filter(|_| reserves && !self.rules.is_legacy);
        let is_limited = binding_limit.is_some();
        let is_first = |_: &Millis| {
            is_limited
                || !self
                    .backfill
                    .is_contested(&self.reserved.allocators[&view], waiter)
        };
        let promise = turn
            .filter(is_first)
            .and_then(|_| self.find_promise(waiter, view));
        self.backfill.add_demand(self.ledger, waiter);
        let start = promise
            .as_ref()
            .filter(|_| !is_limited)
            .and_then(|it| it.promise);
        self.plan
            .starts_by
            .extend(start.map(|start| (entry.id, start)));

        let victims = self.preempt(entry, ticket, limit.is_some());
        if limit == Some(Limit::Lent) && victims.is_none() {
            self.reserved.awaiting_loans.insert(entry.id);
        }
        let evicts = ticket.has_evicted || self.nominated.contains_key(&entry.id);
        if self.rules.is_fair_share() && !evicts {
            let forecast = promise.or_else(|| self.find_room(waiter, view, turn?));
            forecast
                .into_iter()
                .for_each(|it| self.reserve_for(waiter, view, it, binding_limit));
        } else if reserves {
            self.reserve_all(waiter, view, binding_limit, turn);
        }
        victims
    }

    /// A request blocked by a limit reserves what is left of that limit. Any other reserves all the
    /// free resources that it could use.
    fn reserve_all(
        &mut self,
        waiter @ (entry, ticket): Waiter<'a>,
        view: Visibility<'a>,
        limit: Option<Limit>,
        turn: Option<Millis>,
    ) {
        let Some(bookings) = self.reserved.allocators[&view].reserve_all(entry, ticket, self.now)
        else {
            return;
        };
        if !ticket.has_evicted
            && self.holders.iter().any(|holder| holder.app.is_some())
            && turn.is_none_or(|turn| self.find_room(waiter, view, turn).is_none())
        {
            let granted_by = turn.map_or(Millis::MAX, |turn| self.long_running_until(turn));
            self.reserved.yielding_to_apps.insert(entry.id, granted_by);
        }
        limit
            .into_iter()
            .for_each(|limit| self.reserve_limit(entry, limit));
        if limit.is_none() || ticket.has_evicted {
            self.add_reservation(entry, Reservation::partial(entry, bookings));
        }
    }

    /// The leases that are to stop for a blocked request, if there are any.
    fn preempt(
        &mut self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        is_limited: bool,
    ) -> Option<Vec<LeaseId>> {
        // Nobody is evicted on a guess.
        if ticket.is_outdated {
            return None;
        }
        let Preemption { victims, bookings } = self.find_preemption(entry, ticket, is_limited)?;
        victims
            .iter()
            .for_each(|victim| self.projected.remove(victim));
        let charge = self.ledger.charge(entry, &bookings);
        self.claim_quota(entry, charge, None, self.projected.clone());
        self.projected.add(entry, charge);
        self.nominated.insert(entry.id, (entry, bookings));
        let ids: Vec<LeaseId> = victims.iter().map(|victim| victim.id).collect();
        self.counted_on.extend(&ids);
        (!ids.is_empty()).then_some(ids)
    }
}

fn copy<T: Clone>(values: &mut BTreeMap<LeaseId, T>, from: LeaseId, to: LeaseId) {
    let value = values.get(&from).cloned();
    values.extend(value.map(|value| (to, value)));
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
    let is_plain = |entry: &Entry| {
        matches!(entry.state(), State::Waiting(_)) && entry.gang.is_empty() && entry.group.is_none()
    };
    is_plain(one)
        && is_plain(other)
        && (&one.need, &one.terms, one.within) == (&other.need, &other.terms, other.within)
        && (one.supervised, one.restart_window) == (other.supervised, other.restart_window)
        && (one.held_before, first.turn_since) == (other.held_before, second.turn_since)
        && (one.uid, &one.user, &one.app) == (other.uid, &other.user, &other.app)
        && (&first.candidates, &first.prefer) == (&second.candidates, &second.prefer)
        && (&first.tolerates, &first.busy_ports) == (&second.tolerates, &second.busy_ports)
        && (first.has_evicted, first.tries_once) == (second.has_evicted, second.tries_once)
}
