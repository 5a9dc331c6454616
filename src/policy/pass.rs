//! One pass over the queue, in order. It reads the ledger and changes nothing.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::drain;
use super::gang::Places;
use super::line::Line;
use super::pending::{Blocker, Hindrance, Occupant, shortages};
use super::room::Room;
use super::schedule::{Claim, Plan, Waiter, is_silent};
use super::shelf::Outlook;
use super::standings::{Limit, Standings};
use super::victims::Way;
use crate::config::{Config, Order};
use crate::ledger::{Booking, Entry, LeaseId, Ledger, Now, PORTS, State, Ticket};

/// All about a request that decides which claims bind it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct View<'a> {
    within: Option<LeaseId>,
    /// One of the holders of its app.
    kin: Option<LeaseId>,
    /// Its queue, if it asks only for quota that the queue does not lend.
    unlent_of: Option<&'a str>,
}

pub(super) struct Pass<'a> {
    pub ledger: &'a Ledger,
    pub config: &'a Config,
    pub now: Now,
    pub holders: Vec<&'a Entry>,
    pub standings: Standings<'a>,
    /// The standings once the victims so far have given way, by which further victims are judged.
    pub projected: Standings<'a>,
    /// See `owed_queues`, which few passes need.
    pub owed: OnceCell<BTreeSet<&'a str>>,
    /// Stopping leases whose room an earlier waiter counts on.
    pub spoken_for: BTreeSet<LeaseId>,
    /// What those waiters will have once their victims are gone.
    promised: BTreeMap<LeaseId, (&'a Entry, Vec<Booking>)>,
    /// Those who keep devices while they wait for a loan.
    awaiting_loans: BTreeSet<LeaseId>,
    /// What is left after the holders and the claims so far.
    rooms: BTreeMap<View<'a>, Room<'a>>,
    /// Waiters held up by a limit, which later ones must not use up. One stands for all like it.
    at_limit: Vec<(&'a Entry, Limit)>,
    places: Places<'a>,
    /// Whether to work out shortages, which only a report needs.
    explains: bool,
    plan: Plan,
}

impl<'a> Pass<'a> {
    pub fn plan(ledger: &'a Ledger, config: &'a Config, now: Now, explains: bool) -> Plan {
        if ledger.waiters().next().is_none() {
            return Plan::default();
        }
        let standings = Standings::of(ledger, config);
        let mut pass = Self {
            ledger,
            config,
            now,
            holders: ledger.holders().map(|(entry, _)| entry).collect(),
            projected: standings.clone(),
            standings,
            owed: OnceCell::new(),
            spoken_for: BTreeSet::new(),
            promised: BTreeMap::new(),
            awaiting_loans: BTreeSet::new(),
            rooms: BTreeMap::new(),
            at_limit: Vec::new(),
            places: Places::of(ledger),
            explains,
            plan: Plan::default(),
        };
        let mut line = Line::new(ledger.waiters(), config.order);
        // The last waiter served, if that changed nothing. A sweep's are all alike, and fare the same.
        let mut fruitless: Option<Waiter<'_>> = None;
        while let Some((entry, ticket)) = line.next(&pass.standings, |one| pass.is_in_earnest(one))
        {
            pass.plan.queue.push(entry.id);
            if is_silent(ticket, now) {
                pass.plan
                    .hindrances
                    .insert(entry.id, Hindrance::Unresponsive);
                continue;
            }
            if let Some((twin, _)) = fruitless.filter(|&last| are_alike(last, (entry, ticket))) {
                let hindrance = pass.plan.hindrances.get(&twin.id).cloned();
                pass.plan
                    .hindrances
                    .extend(hindrance.map(|same| (entry.id, same)));
                continue;
            }
            let before = pass.footprint();
            pass.serve(entry, ticket);
            fruitless = (pass.footprint() == before).then_some((entry, ticket));
        }
        pass.plan
    }

    /// Grows whenever a waiter is given or keeps anything.
    fn footprint(&self) -> usize {
        self.plan.claims.len() + self.at_limit.len() + self.promised.len()
    }

    /// Whether it answers, and neither its launcher nor a drain holds it back.
    pub fn is_in_earnest(&self, (entry, ticket): Waiter<'_>) -> bool {
        !is_silent(ticket, self.now)
            && self.ledger.awaited_launcher(entry).is_none()
            && drain::in_the_way(self.ledger, self.config, entry, ticket).is_none()
    }

    fn serve(&mut self, entry: &'a Entry, ticket: &'a Ticket) {
        let reason = self.decide(entry, ticket);
        self.plan
            .hindrances
            .extend(reason.map(|reason| (entry.id, reason)));
    }

    /// Makes the waiter an offer, or says why not.
    fn decide(&mut self, entry: &'a Entry, ticket: &'a Ticket) -> Option<Hindrance> {
        if let Some(outage) = &ticket.outage
            && (outage.error.is_some() && ticket.all_candidates().next().is_none()
                || (ticket.takes_over && entry.held_slots().any(|slot| outage.affects(slot))))
        {
            return Some(Hindrance::Outage);
        }
        if let State::Restarting { previous, .. } = entry.state() {
            if !(ticket.takes_over && self.ledger.is_vacated(entry)) {
                return Some(Hindrance::PreviousAttempt);
            }
            return self.offer_booked(entry, previous.booking.clone(), None);
        }
        if let Some(launcher) = self.ledger.awaited_launcher(entry) {
            return Some(Hindrance::Launcher(launcher.id));
        }
        if let Some((place, booking)) = self.places.take(entry, ticket) {
            return self.offer_booked(entry, booking, Some(place));
        }
        if let Some(slots) = drain::in_the_way(self.ledger, self.config, entry, ticket) {
            return Some(Hindrance::Drains(slots));
        }
        let ask = self.standings.ask(entry, ticket);
        let binds = |&&(ahead, limit): &&(&Entry, Limit)| self.binds(ahead, limit, entry, ask);
        if let Some((ahead, _)) = self.at_limit.iter().filter(|_| ask > 0).find(binds) {
            return Some(Hindrance::Behind(ahead.id));
        }
        self.allocate(entry, ticket, ask)
    }

    /// Offers what is booked and charged already: a previous attempt's resources, or a placeholder.
    fn offer_booked(
        &mut self,
        entry: &Entry,
        booking: Booking,
        placeholder: Option<(LeaseId, usize)>,
    ) -> Option<Hindrance> {
        self.plan.claims.push(Claim {
            by: entry.id,
            within: entry.within,
            bookings: vec![booking],
            is_offer: true,
            placeholder,
        });
        None
    }

    /// Offers free resources. Failing that, it chooses victims and reserves what there is.
    fn allocate(&mut self, entry: &'a Entry, ticket: &'a Ticket, ask: u64) -> Option<Hindrance> {
        let view = self.view(entry, ticket);
        if !self.rooms.contains_key(&view) {
            self.rooms
                .insert(view, self.room(Outlook::Now, view, |_| false));
        }
        let room = &self.rooms[&view];
        let fit = self.standings.fit(room, entry, ticket);
        let charge = fit.as_ref().map_or(ask, |it| self.ledger.charge(entry, it));
        let (fits, limit) = (fit.is_some(), self.standings.limit(entry, charge));
        if let (Some(bookings), None) = (fit, limit) {
            self.standings.add(entry, charge);
            self.projected.add(entry, charge);
            self.claim(entry, bookings, true);
            return None;
        }
        // On a full host all that is lent is in use too, but what the request lacks is devices.
        let binding_limit = limit.filter(|&limit| limit != Limit::Lent || fits);
        let reason = match binding_limit {
            Some(limit) => {
                let (held, bound) = self.standings.figures(entry, limit);
                Some(Hindrance::Quota { limit, held, bound })
            }
            None => self.explains.then(|| {
                let occupants = self.occupants(view, |_| false);
                Hindrance::Shortages(shortages(self.ledger, room, &occupants, (entry, ticket)))
            }),
        };
        let reserves = self.config.order != Order::BestEffort || ticket.has_evicted;
        let reserved = reserves.then(|| room.keep_all(entry, ticket, self.now));
        note_what_only_polling_tells(&mut self.plan, room, entry, ticket);
        self.plan.host_resources_are_scarce |= room.may_lack_only_host_resources(entry, ticket);
        let victims = self.make_way(entry, ticket, limit.is_some());
        if let Some(reserved) = reserved.flatten() {
            let awaits_loan = limit == Some(Limit::Lent) && victims.is_none();
            self.keep(entry, binding_limit, awaits_loan, reserved);
        }
        victims.map(Hindrance::Victims).or(reason)
    }

    /// The leases that are to stop for a blocked request, if there are any.
    fn make_way(
        &mut self,
        entry: &'a Entry,
        ticket: &'a Ticket,
        is_limited: bool,
    ) -> Option<Vec<LeaseId>> {
        let Way { victims, bookings } = self.find_way(entry, ticket, is_limited)?;
        victims
            .iter()
            .for_each(|victim| self.projected.remove(victim));
        self.projected
            .add(entry, self.ledger.charge(entry, &bookings));
        self.promised.insert(entry.id, (entry, bookings));
        let ids: Vec<LeaseId> = victims.iter().map(|victim| victim.id).collect();
        self.spoken_for.extend(&ids);
        (!ids.is_empty()).then_some(ids)
    }

    /// A request at a limit keeps what is left under that limit, and any other keeps resources.
    fn keep(
        &mut self,
        entry: &'a Entry,
        limit: Option<Limit>,
        awaits_loan: bool,
        kept: Vec<Booking>,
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
        if (limit.is_none() || entry.has_evicted()) && !kept.iter().all(Booking::is_empty) {
            self.awaiting_loans.extend(awaits_loan.then_some(entry.id));
            self.claim(entry, kept, false);
        }
    }

    fn view(&self, asker: &'a Entry, ticket: &Ticket) -> View<'a> {
        let draws_nothing = || {
            let ask = self.standings.ask(asker, ticket);
            ask > 0 && self.standings.draws(asker, ask) == 0
        };
        let kin = self.holders.iter().find(|held| held.is_of_same_app(asker));
        View {
            within: asker.within,
            kin: kin.map(|held| held.id),
            unlent_of: (!self.awaiting_loans.is_empty() && draws_nothing())
                .then(|| asker.terms.queue()),
        }
    }

    /// What is kept does not hold against the app that the keeper waits for. Nor does what is kept
    /// for a loan hold against another queue's quota that is not lent.
    fn is_bound_by(&self, view: View<'_>, claim: &Claim, claimant: &Entry) -> bool {
        let passes =
            |queue| queue != claimant.terms.queue() && self.awaiting_loans.contains(&claimant.id);
        let is_awaited = |kin| {
            self.leases_that_hold_up(claimant, kin)
                .any(|held| claimant.competes_with(held))
        };
        let yields = || {
            view.unlent_of.is_some_and(passes)
                || view
                    .kin
                    .and_then(|kin| self.ledger.get(kin))
                    .is_some_and(is_awaited)
        };
        claim.binds(view.within) && (claim.is_offer || !yields())
    }

    fn claim(&mut self, entry: &Entry, bookings: Vec<Booking>, is_offer: bool) {
        let claim = Claim {
            by: entry.id,
            within: entry.within,
            bookings,
            is_offer,
            placeholder: None,
        };
        let mut rooms = std::mem::take(&mut self.rooms);
        for (&view, room) in &mut rooms {
            if self.is_bound_by(view, &claim, entry) {
                room.take(claim.within, &claim.bookings);
            }
        }
        self.rooms = rooms;
        self.plan.claims.push(claim);
    }

    /// What will be left for `asker` once these victims, and those of earlier waiters, have given way.
    /// Memory that lingers after one victim is no reason to take another.
    pub fn room_to_come(
        &self,
        asker: &'a Entry,
        ticket: &Ticket,
        victims: &BTreeSet<LeaseId>,
    ) -> Room<'a> {
        let is_gone = |id| {
            victims.contains(&id)
                || self.spoken_for.contains(&id)
                || self.promised.contains_key(&id)
        };
        let mut room = self.room(Outlook::Soon(self.now), self.view(asker, ticket), is_gone);
        for (waiter, bookings) in self.promised.values() {
            room.take(waiter.within, bookings);
        }
        room
    }

    /// What is left, supposing that some holders and claimants were gone.
    fn room(
        &self,
        outlook: Outlook,
        view: View<'_>,
        is_gone: impl Fn(LeaseId) -> bool,
    ) -> Room<'a> {
        let mut room = Room::empty(self.ledger, self.config, view.within, outlook);
        for occupant in self.occupants(view, is_gone) {
            room.take(occupant.within, occupant.bookings);
        }
        room
    }

    /// The holders, and the claims that count against requests with this view.
    fn occupants(&self, view: View<'_>, is_gone: impl Fn(LeaseId) -> bool) -> Vec<Occupant<'_>> {
        let holders = self.holders.iter().filter(|holder| !is_gone(holder.id));
        let holders = holders.map(|holder| Occupant {
            blocker: Blocker::Holder(holder.id),
            within: holder.within,
            bookings: holder.bookings().collect(),
        });
        let counts = |claim: &&Claim| {
            let waiter = self.ledger.get(claim.by).filter(|it| it.hold.is_none());
            claim.placeholder.is_none()
                && !is_gone(claim.by)
                && waiter.is_some_and(|waiter| self.is_bound_by(view, claim, waiter))
        };
        let claims = self
            .plan
            .claims
            .iter()
            .filter(counts)
            .map(|claim| Occupant {
                blocker: Blocker::Waiter(claim.by),
                within: claim.within,
                bookings: claim.bookings.iter().collect(),
            });
        holders.chain(claims).collect()
    }

    /// The leases of the asker's app. Keeping from an app while waiting for its leases to end would
    /// be a deadlock, but one who has evicted waits only for its victims, and yields to nobody.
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

    /// Whether `entry` must wait behind one that is at a limit.
    fn binds(&self, ahead: &Entry, limit: Limit, entry: &Entry, ask: u64) -> bool {
        let shares_limit = |other: &Entry| match limit {
            Limit::Lent => Limit::Queue.joins(ahead, entry) || self.standings.draws(entry, ask) > 0,
            _ => limit.joins(ahead, other),
        };
        shares_limit(entry) && !self.leases_that_hold_up(ahead, entry).any(shares_limit)
    }
}

fn note_what_only_polling_tells(plan: &mut Plan, room: &Room<'_>, entry: &Entry, ticket: &Ticket) {
    for part in entry.parts(ticket).filter(|part| part.need.gpus > 0) {
        for &slot in part
            .candidates
            .iter()
            .filter(|&&slot| room.shelf.is_spoiled(slot, part))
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
        && room.free_addresses(PORTS, &ticket.busy_ports, ports).len() < ports
    {
        plan.awaited.entry(None).or_insert(entry.id);
    }
}

/// Whether two plain requests differ in nothing that serving them looks at.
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
