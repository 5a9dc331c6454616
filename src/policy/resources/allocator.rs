//! What is free for one request, and which of it the request gets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::devices::{DeviceAllocator, Horizon, draw};
use crate::config::Config;
use crate::ledger::{
    Amount, Amounts, Booking, Entry, Kind, LeaseId, Ledger, Now, PORTS, Part, Ticket,
};

/// The free resources of the pool, or of the lease that a request is `within`.
#[derive(Clone)]
pub(crate) struct Allocator<'a> {
    ledger: &'a Ledger,
    config: &'a Config,
    within: Option<LeaseId>,
    pub devices: DeviceAllocator<'a>,
    used: Amounts,
    taken: BTreeMap<String, Taken>,
}

/// The addresses of one kind that are not free.
#[derive(Clone, Default)]
struct Taken {
    addresses: BTreeSet<String>,
    /// How many from the start of the list are among them, and need not be searched.
    leading: usize,
}

impl<'a> Allocator<'a> {
    /// An allocator with nothing taken out.
    pub fn empty(
        ledger: &'a Ledger,
        config: &'a Config,
        within: Option<LeaseId>,
        horizon: Horizon,
    ) -> Self {
        let devices =
            DeviceAllocator::new(ledger, ledger.outer_booking(within, Kind::Gpus), horizon);
        Self {
            ledger,
            config,
            within,
            devices,
            used: Amounts::default(),
            taken: BTreeMap::new(),
        }
    }

    pub fn of(ledger: &'a Ledger, config: &'a Config, within: Option<LeaseId>) -> Self {
        let mut allocator = Self::empty(ledger, config, within, Horizon::Now);
        ledger
            .holders()
            .for_each(|(entry, hold)| allocator.take(entry.within, hold.bookings()));
        allocator
    }

    /// The lease that this kind of resource comes from, or None for the pool.
    pub fn source(&self, kind: Kind<'_>) -> Option<LeaseId> {
        self.ledger.source(self.within, kind)
    }

    /// Whether a lease `within` another draws this kind of resource from the same source.
    pub fn is_shared_with(&self, within: Option<LeaseId>, kind: Kind<'_>) -> bool {
        within == self.within || self.ledger.source(within, kind) == self.source(kind)
    }

    /// Marks as used whatever part of the bookings comes from this allocator's sources.
    pub fn take<'b>(
        &mut self,
        within: Option<LeaseId>,
        bookings: impl IntoIterator<Item = &'b Booking>,
    ) {
        bookings
            .into_iter()
            .for_each(|booking| self.take_one(within, booking));
    }

    fn take_one(&mut self, within: Option<LeaseId>, booking: &Booking) {
        if self.is_shared_with(within, Kind::Gpus) {
            self.devices.take(booking);
        }
        for (&amount, &size) in booking.amounts.iter() {
            if self.is_shared_with(within, Kind::Amount(amount)) {
                let used = self.used.entry(amount).or_default();
                *used = used.saturating_add(size);
            }
        }
        for (name, addresses) in &booking.addresses {
            if self.is_shared_with(within, Kind::Addresses(name)) {
                let mut taken = self.taken.remove(name).unwrap_or_default();
                taken.addresses.extend(addresses.iter().cloned());
                taken.leading += self
                    .addresses(name, taken.leading)
                    .take_while(|address| taken.addresses.contains(address))
                    .count();
                self.taken.insert(name.clone(), taken);
            }
        }
    }

    pub fn free_amount(&self, amount: Amount) -> u64 {
        let capacity = match self.ledger.outer_booking(self.within, Kind::Amount(amount)) {
            Some(outer) => outer.amounts.get(&amount).copied(),
            None => self
                .config
                .capacity
                .of(amount)
                .or(self.ledger.capacity.get(&amount).copied()),
        };
        capacity
            .unwrap_or(0)
            .saturating_sub(*self.used.get(&amount).unwrap_or(&0))
    }

    fn addresses(&self, name: &str, skip: usize) -> Box<dyn Iterator<Item = String> + 'a> {
        match self
            .ledger
            .outer_booking(self.within, Kind::Addresses(name))
        {
            Some(outer) => Box::new(outer.addresses[name].iter().skip(skip).cloned()),
            None => self.config.addresses(name, skip),
        }
    }

    /// Up to `most` free addresses of a kind.
    pub fn free_addresses(&self, name: &str, busy_ports: &[u16], most: usize) -> Vec<String> {
        let taken = self.taken.get(name);
        let all = self.addresses(name, taken.map_or(0, |taken| taken.leading));
        let is_taken =
            |address: &String| taken.is_some_and(|taken| taken.addresses.contains(address));
        let is_busy = |port: &String| {
            name == PORTS && port.parse().is_ok_and(|port| busy_ports.contains(&port))
        };
        all.filter(|address| !is_taken(address) && !is_busy(address))
            .take(most)
            .collect()
    }

    pub fn lacks(&self, part: Part<'_>, kind: Kind<'_>) -> bool {
        match kind {
            Kind::Gpus => self.devices.fit(part).is_none(),
            Kind::Amount(amount) => self.free_amount(amount) < part.need.amounts[&amount],
            Kind::Addresses(name) => {
                let count = part.need.counts[name] as usize;
                self.free_addresses(name, &part.ticket.busy_ports, count)
                    .len()
                    < count
            }
        }
    }

    /// The best booking that is free now.
    pub fn fit(&self, part: Part<'_>) -> Option<Booking> {
        if self.lacks_host_resources(part) {
            return None;
        }
        Some(self.with_host_resources(part, self.devices.fit(part)?))
    }

    /// A booking for each of the request's parts, or None.
    pub fn fit_all(&self, entry: &Entry, ticket: &Ticket) -> Option<Vec<Booking>> {
        self.arrange(entry, ticket).map(|(bookings, _)| bookings)
    }

    /// Whether `fit_all` would succeed. It skips the search for the best devices where any will do.
    pub fn can_fit(&self, entry: &Entry, ticket: &Ticket) -> bool {
        if !entry.gang.is_empty() || entry.need.nvlink {
            return self.fit_all(entry, ticket).is_some();
        }
        let fits = |part| self.devices.has_enough(part) && !self.lacks_host_resources(part);
        entry.parts(ticket).all(fits)
    }

    /// What must be reserved now, so that `bookings` still fit once this allocator has become `later`.
    pub fn reserve_for(&self, later: &Self, mut bookings: Vec<Booking>) -> Vec<Booking> {
        self.devices.leave_out_freed(&later.devices, &mut bookings);
        let mut freed =
            Amount::ALL.map(|it| later.free_amount(it).saturating_sub(self.free_amount(it)));
        for booking in &mut bookings {
            booking.amounts.retain(|&amount, size| {
                *size = draw(&mut freed[amount as usize], *size);
                *size > 0
            });
            booking.addresses.retain(|name, addresses| {
                let taken = self.taken.get(name);
                addresses.retain(|it| taken.is_none_or(|taken| !taken.addresses.contains(it)));
                !addresses.is_empty()
            });
        }
        bookings
    }

    /// Places a gang with its shares packed or, if its last shares then do not fit, spread. Also says
    /// whether they were spread.
    fn arrange(&self, entry: &Entry, ticket: &Ticket) -> Option<(Vec<Booking>, bool)> {
        let has_shares = entry.gang.iter().any(|group| group.need.share().is_some());
        let attempt = |spreads| {
            let bookings = self.place(entry, ticket, spreads, |allocator, part| {
                allocator.fit(part)
            });
            Some((bookings?, spreads))
        };
        attempt(false).or_else(|| has_shares.then(|| attempt(true))?)
    }

    /// What a blocked request reserves against later ones. None if it would not fit even with every
    /// lease ended, as it may then wait for a very long time.
    pub fn reserve_all(&self, entry: &Entry, ticket: &Ticket, now: Now) -> Option<Vec<Booking>> {
        let idle = || {
            Self::empty(
                self.ledger,
                self.config,
                self.within,
                Horizon::AfterLinger(now),
            )
        };
        // Without a gang, `DeviceAllocator::reserve` does this check for the devices more cheaply.
        let spreads = if entry.gang.is_empty() {
            let lacks =
                |part: Part<'_>| part.needs_host_resources() && idle().lacks_host_resources(part);
            if entry.parts(ticket).any(lacks) {
                return None;
            }
            false
        } else {
            idle().arrange(entry, ticket)?.1
        };
        self.place(entry, ticket, spreads, |allocator, part| {
            let devices = allocator
                .devices
                .fit(part)
                .or_else(|| allocator.devices.reserve(part, now))?;
            Some(allocator.with_host_resources(part, devices))
        })
    }

    /// The first part that finds no room once those before it have theirs, and what it lacks.
    pub fn lacking<'e>(
        &self,
        entry: &'e Entry,
        ticket: &'e Ticket,
    ) -> Option<(Part<'e>, Vec<Kind<'e>>)> {
        let mut found = None;
        self.place(entry, ticket, false, |allocator, part| {
            let fit = allocator.fit(part);
            if fit.is_none() {
                let kinds = part
                    .need
                    .kinds()
                    .filter(|&kind| allocator.lacks(part, kind));
                found = Some((part, kinds.collect()));
            }
            fit
        });
        found
    }

    /// Books part after part, the hardest to place first, and gives the bookings in the parts' order.
    fn place<'e>(
        &self,
        entry: &'e Entry,
        ticket: &'e Ticket,
        spreads: bool,
        mut book: impl FnMut(&Self, Part<'e>) -> Option<Booking>,
    ) -> Option<Vec<Booking>> {
        if entry.gang.is_empty() {
            return entry.parts(ticket).map(|part| book(self, part)).collect();
        }
        let mut parts: Vec<_> = entry.parts(ticket).enumerate().collect();
        parts.sort_by_key(|(_, part)| {
            let bytes = part
                .need
                .share()
                .zip(part.candidates.first())
                .map(|(share, &slot)| share.of(self.devices.capacity(slot)));
            (
                part.candidates.len(),
                Reverse((part.need.nvlink, bytes.unwrap_or(u64::MAX), part.need.gpus)),
            )
        });
        let (mut allocator, mut bookings) = (self.clone(), vec![Booking::default(); parts.len()]);
        allocator.devices.spreads = spreads;
        for (at, part) in parts {
            bookings[at] = book(&allocator, part)?;
            allocator.take_one(self.within, &bookings[at]);
        }
        Some(bookings)
    }

    /// Whether a request that does not fit has enough devices, and so may lack something else.
    pub fn may_lack_only_host_resources(&self, entry: &Entry, ticket: &Ticket) -> bool {
        entry.parts(ticket).any(Part::needs_host_resources)
            && entry
                .parts(ticket)
                .all(|part| self.devices.has_enough(part))
    }

    fn lacks_host_resources(&self, part: Part<'_>) -> bool {
        part.need
            .kinds()
            .any(|kind| kind != Kind::Gpus && self.lacks(part, kind))
    }

    /// Adds to `devices` as much of each host resource as is free, up to the need.
    fn with_host_resources(&self, part: Part<'_>, devices: Booking) -> Booking {
        let amounts = part
            .need
            .amounts
            .iter()
            .map(|(&amount, &size)| (amount, size.min(self.free_amount(amount))));
        let addresses = part.need.counts.iter().map(|(name, &count)| {
            (
                name.clone(),
                self.free_addresses(name, &part.ticket.busy_ports, count as usize),
            )
        });
        Booking {
            amounts: amounts.filter(|&(_, size)| size > 0).collect(),
            addresses: addresses
                .filter(|(_, addresses)| !addresses.is_empty())
                .collect(),
            ..devices
        }
    }
}
