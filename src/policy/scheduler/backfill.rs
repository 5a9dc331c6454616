//! What a blocked request reserves under `order = "fair"`, which leaves the rest to later ones.
//!
//! The request picks leases to wait for, and reserves what it will need once they have ended. It picks
//! those that are sure to end first, which promises it a start. Failing that, it picks leases that are
//! young beside its own turn, as a lease that has run long tends to run on. If it cannot fit beside
//! the long-running ones, it reserves nothing yet.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;

use super::cycle::Cycle;
use super::plan::{Reservation, Waiter};
use super::quota::{Limit, QuotaUsage};
use super::reservations::Visibility;
use crate::ledger::{Account, Entry, Kind, LeaseId, Ledger, Millis, Slot, Ticket};
use crate::policy::lifecycle::deadlines::{self, Deadlines};
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;

/// A lease is long-running once its age is this many percent of a waiter's turn.
const LONG_RUNNING: u64 = 30;
/// The same for a waiter that is overdue, or that only an app may pass.
const LONG_RUNNING_WHEN_OVERDUE: u64 = 50;
/// How many turns one cycle searches for, which keeps its cost linear in a queue of many priorities.
const DEPTH: usize = 64;

#[derive(Default)]
pub(crate) struct Backfill<'a> {
    deadlines: OnceCell<Deadlines>,
    /// Each user, outer lease, queue and priority whose oldest blocked request has been met.
    turns: BTreeSet<(Account, Option<LeaseId>, &'a str, i32)>,
    /// What the blocked requests so far could use: each source, kind of resource and device.
    demand: BTreeSet<(Option<LeaseId>, Kind<'a>, Slot)>,
    /// The promised starts for which something is reserved.
    pub promises: BTreeSet<Millis>,
    /// The leases that waiters have picked. A later request must not evict them and take their place.
    relied_on: BTreeSet<LeaseId>,
    pub quota_claims: Vec<QuotaClaim<'a>>,
}

/// A waiter's room under the limits on users and queues.
pub(crate) struct QuotaClaim<'a> {
    waiter: &'a Entry,
    charge: u64,
    /// With no bookings. It says which requests the claim holds back.
    scope: Reservation,
    /// What will be held when the waiter starts.
    usage: QuotaUsage<'a>,
}

/// A holder, or a waiter with an offer, that a blocked request may wait for.
struct Awaited<'a> {
    entry: &'a Entry,
    charge: u64,
    /// The order in which they are picked.
    key: Millis,
}

/// The leases that a request waits for, and how things will stand without them.
pub(crate) struct Forecast<'a> {
    awaited: Vec<&'a Entry>,
    pub promise: Option<Millis>,
    allocator: Allocator<'a>,
    usage: QuotaUsage<'a>,
}

impl<'a> Backfill<'a> {
    pub fn relies_on(&self, holder: &Entry) -> bool {
        self.relied_on.contains(&holder.id)
    }

    /// Whether a blocked request ahead could use anything of a kind that this one lacks.
    pub fn is_contested(&self, allocator: &Allocator<'_>, waiter: Waiter<'a>) -> bool {
        let lacks = |kind| match kind {
            Kind::Gpus => true,
            _ => waiter
                .0
                .parts(waiter.1)
                .any(|it| it.need.kinds().any(|own| own == kind) && allocator.lacks(it, kind)),
        };
        demand_of(waiter).any(|(kind, slot)| {
            self.demand.contains(&(allocator.source(kind), kind, slot)) && lacks(kind)
        })
    }

    pub fn add_demand(&mut self, ledger: &Ledger, waiter: Waiter<'a>) {
        for (kind, slot) in demand_of(waiter) {
            self.demand
                .insert((ledger.source(waiter.0.within, kind), kind, slot));
        }
    }
}

/// Each kind of resource that a request could use, with each device for GPUs.
fn demand_of<'a>((entry, ticket): Waiter<'a>) -> impl Iterator<Item = (Kind<'a>, Slot)> {
    entry.parts(ticket).flat_map(|part| {
        part.need.kinds().flat_map(move |kind| {
            let slots = if kind == Kind::Gpus {
                part.candidates
            } else {
                &[0]
            };
            slots.iter().map(move |&slot| (kind, slot))
        })
    })
}

impl<'a> Cycle<'a> {
    /// The length of a blocked request's turn, or None if it has none or is too far down the queue to
    /// reserve. A request that would not fit with every lease ended leaves the turn to its user's next.
    pub fn take_turn(&mut self, (entry, ticket): Waiter<'a>) -> Option<Millis> {
        let terms = &entry.terms;
        let lane = (entry.account(), entry.within, terms.queue(), terms.priority);
        if ticket.turn_since.is_none() && self.backfill.turns.contains(&lane) {
            return None;
        }
        let horizon = Horizon::AfterLinger(self.now);
        if !Allocator::empty(self.ledger, self.config, entry.within, horizon).can_fit(entry, ticket)
        {
            return None;
        }
        self.backfill.turns.insert(lane);
        let turn = super::queue::turn_length(ticket, self.now);
        self.plan
            .new_turns
            .extend(turn.is_none().then_some(entry.id));
        (self.backfill.turns.len() <= DEPTH).then_some(turn.unwrap_or(0))
    }

    /// The leases that are sure to end soonest, if they alone make room for the request.
    pub fn find_promise(&self, waiter: Waiter<'a>, view: Visibility<'a>) -> Option<Forecast<'a>> {
        let deadlines = self
            .backfill
            .deadlines
            .get_or_init(|| Deadlines::of(self.ledger, self.now));
        let withdrawn_at = deadlines.stop_of_outer(waiter.0).unwrap_or(Millis::MAX);
        // Such a lease may be waiting for a request that the promise would hold back until its limit.
        let others = self
            .ledger
            .waiters()
            .filter(|(one, _)| one.id != waiter.0.id);
        let parents = LazyCell::new(|| BTreeSet::from_iter(others.filter_map(|(_, it)| it.under)));
        let may_be_passed_for = |other: &Entry| {
            parents.contains(&other.id) || (other.app.is_some() && !self.rules.is_fair_share())
        };
        let sure_end = |other: &Entry| {
            let end = match other.hold {
                Some(_) => deadlines.end(other.id),
                None => deadlines::end_if_granted(other, self.now),
            };
            end.filter(|&end| end < withdrawn_at && !may_be_passed_for(other))
        };
        self.forecast(waiter, view, sure_end)
            .filter(|it| it.promise.is_some())
    }

    /// The latest grant time at which a lease counts as long-running for a turn of this length.
    pub fn long_running_until(&self, turn: Millis) -> Millis {
        let percent = match self.rules.is_fair_share() && turn < self.config.overdue_after {
            true => LONG_RUNNING,
            false => LONG_RUNNING_WHEN_OVERDUE,
        };
        self.now
            .millis
            .saturating_sub(turn.saturating_mul(percent).div_ceil(100))
    }

    /// The leases to wait for, if the request fits beside the long-running ones. Those that it may evict
    /// come first, and then the oldest, so that new leases never put its start off.
    pub fn find_room(
        &self,
        waiter: Waiter<'a>,
        view: Visibility<'a>,
        turn: Millis,
    ) -> Option<Forecast<'a>> {
        let (entry, ask) = (waiter.0, self.usage.ask(waiter.0, waiter.1));
        let key = |other: &Entry| match &other.hold {
            Some(_)
                if other.within == entry.within
                    && self.may_take(entry, ask, other, &self.projected) =>
            {
                Some(0)
            }
            hold => {
                let granted_at = hold.as_ref().map_or(self.now.millis, |it| it.granted_at);
                (granted_at > self.long_running_until(turn)).then_some(granted_at)
            }
        };
        // These keys are not ends, so they promise nothing.
        self.forecast(waiter, view, key).map(|forecast| Forecast {
            promise: None,
            ..forecast
        })
    }

    /// Ends the fewest leases that let the request fit, in the order of `key`, and promises the last key.
    fn forecast(
        &self,
        (entry, ticket): Waiter<'a>,
        view: Visibility<'a>,
        key: impl Fn(&Entry) -> Option<Millis>,
    ) -> Option<Forecast<'a>> {
        let holders = self
            .holders
            .iter()
            .map(|&it| (it, self.ledger.charge(it, it.bookings())));
        let offers = self.new_reservations().filter(|(_, it)| it.is_offer);
        let offers = offers.map(|(it, offer)| (it, self.ledger.charge(it, &offer.bookings)));
        let others = holders
            .chain(offers)
            .filter(|(it, _)| !self.counted_on.contains(&it.id));
        let awaited = others.filter_map(|(entry, charge)| {
            Some(Awaited {
                key: key(entry)?,
                entry,
                charge,
            })
        });
        let mut awaited = Vec::from_iter(awaited);
        awaited.sort_by_key(|one| one.key);

        let ask = self.usage.ask(entry, ticket);
        let without = |count: usize| {
            let gone = BTreeSet::from_iter(awaited[..count].iter().map(|one| one.entry.id));
            let allocator = self.allocator(Horizon::AfterLinger(self.now), view, |id| {
                gone.contains(&id)
            });
            let mut usage = self.usage.clone();
            awaited[..count]
                .iter()
                .for_each(|one| usage.subtract(one.entry, one.charge));
            let fits = usage.limit(entry, ask).is_none() && allocator.can_fit(entry, ticket);
            fits.then_some((allocator, usage))
        };
        without(awaited.len())?;
        // Leases with the same key end together.
        let counts = (0..=awaited.len()).filter(|&count| {
            count == 0
                || awaited
                    .get(count)
                    .is_none_or(|next| next.key != awaited[count - 1].key)
        });
        let counts = Vec::from_iter(counts);
        let count = *counts.get(counts.partition_point(|&count| without(count).is_none()))?;
        let (allocator, usage) = without(count)?;
        Some(Forecast {
            awaited: awaited[..count].iter().map(|one| one.entry).collect(),
            promise: awaited[..count].last().map(|one| one.key),
            allocator,
            usage,
        })
    }

    /// With a promise, the request reserves only what its leases will not give back. Without one, any
    /// of them may be the first to end, so it reserves all that it can. A request that is blocked by a
    /// `limit` reserves only its room under the limits, so that other users and queues go on.
    pub fn reserve_for(
        &mut self,
        (entry, ticket): Waiter<'a>,
        view: Visibility<'a>,
        forecast: Forecast<'a>,
        limit: Option<Limit>,
    ) {
        let Forecast {
            awaited,
            promise,
            allocator: later,
            usage,
        } = forecast;
        let now = &self.reserved.allocators[&view];
        let is_preferred =
            |&slot: &Slot| now.devices.is_freed_in(&later.devices, slot) == promise.is_some();
        let choosy = Ticket {
            prefer: (0..self.ledger.devices.len())
                .filter(is_preferred)
                .collect(),
            ..ticket.clone()
        };
        let Some(bookings) = usage.fit(&later, entry, &choosy) else {
            return;
        };
        let charge = self.ledger.charge(entry, &bookings);
        if let (Some(limit), None) = (limit, promise) {
            self.reserve_limit(entry, limit);
        } else if limit.is_none() {
            let kept = now.reserve_for(promise.map_or(now, |_| &later), bookings);
            self.add_reservation(
                entry,
                Reservation {
                    until: promise,
                    ..Reservation::partial(entry, kept)
                },
            );
            for victim in awaited
                .iter()
                .filter(|it| it.terms.preemptible && entry.competes_with(it))
            {
                self.backfill.relied_on.insert(victim.id);
                self.plan.in_the_way.insert(entry.id);
            }
        }
        self.backfill.promises.extend(promise);
        self.claim_quota(entry, charge, promise, usage);
    }

    /// Keeps room under the limits for a waiter that will start when `usage` is held.
    pub fn claim_quota(
        &mut self,
        waiter: &'a Entry,
        charge: u64,
        until: Option<Millis>,
        usage: QuotaUsage<'a>,
    ) {
        if charge > 0 && self.config.has_limits() && !self.rules.is_legacy {
            let scope = Reservation {
                until,
                ..Reservation::partial(waiter, Vec::new())
            };
            self.backfill.quota_claims.push(QuotaClaim {
                waiter,
                charge,
                scope,
                usage,
            });
        }
    }

    /// Counts a charge against the quota claims that it would outlast. If it would leave a waiter no
    /// room under a limit, nothing is counted and that waiter is returned.
    pub fn charge_quota_claims(
        &mut self,
        entry: &'a Entry,
        view: Visibility<'a>,
        charge: u64,
    ) -> Option<LeaseId> {
        let mut claims = std::mem::take(&mut self.backfill.quota_claims);
        let displaced = self.displaced(&claims, entry, view, charge);
        for claim in claims.iter_mut().filter(|_| displaced.is_none()) {
            if self.is_bound_by(view, &claim.scope, claim.waiter) {
                claim.usage.add(entry, charge);
            }
        }
        self.backfill.quota_claims = claims;
        displaced
    }

    fn displaced(
        &self,
        claims: &[QuotaClaim<'a>],
        entry: &'a Entry,
        view: Visibility<'a>,
        charge: u64,
    ) -> Option<LeaseId> {
        let is_displaced = |claim: &&QuotaClaim<'a>| {
            let mut usage = claim.usage.clone();
            usage.add(entry, charge);
            usage.limit(claim.waiter, claim.charge).is_some()
        };
        let binds = |claim: &&QuotaClaim<'a>| {
            charge > 0 && self.is_bound_by(view, &claim.scope, claim.waiter)
        };
        claims
            .iter()
            .filter(binds)
            .find(is_displaced)
            .map(|claim| claim.waiter.id)
    }

    /// The latest promised start by which a blocked request would have to end, to start now.
    pub fn backfill_window(&self, (entry, ticket): Waiter<'a>) -> Option<Millis> {
        let ask = self.usage.ask(entry, ticket);
        let would_start = |&start: &Millis| {
            let mut view = self.view(entry, ticket);
            view.ends_by = Some(start);
            self.allocator(Horizon::Now, view, |_| false)
                .can_fit(entry, ticket)
                && self.usage.limit(entry, ask).is_none()
                && self.ahead_at_limit(entry, ask).is_none()
                && self
                    .displaced(&self.backfill.quota_claims, entry, view, ask)
                    .is_none()
        };
        let promises = self.backfill.promises.iter().rev().copied();
        promises
            .filter(|_| deadlines::is_enforced(entry))
            .find(would_start)
    }
}
