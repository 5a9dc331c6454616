//! Which devices are free, whole or in part, and which a request should get.

use super::observe::NVLINK_STRENGTH;
use super::placement::Choice;
use crate::ledger::{Booking, Ledger, Now, Part, Slot};

#[derive(Clone, Copy, Default, PartialEq)]
struct DeviceLoad {
    /// Bytes booked as shares.
    booked: u64,
    /// Held or reserved whole.
    closed: bool,
    /// Bytes booked through other MIG instances with the same memory.
    beside: u64,
}

impl DeviceLoad {
    fn is_vacant(self) -> bool {
        !self.closed && self.booked == 0
    }
}

/// Which drains and unmanaged use an allocator takes into account.
#[derive(Clone, Copy)]
pub(crate) enum Horizon {
    Now,
    /// As `Now`, but without the memory that lingers for a moment after a lease ends.
    AfterLinger(Now),
    /// Drains, but no unmanaged use.
    Idle,
    /// Neither.
    Unlimited,
}

/// The devices of the pool, or of one outer lease.
#[derive(Clone)]
pub(crate) struct DeviceAllocator<'a> {
    ledger: &'a Ledger,
    outer: Option<&'a Booking>,
    horizon: Horizon,
    loads: Vec<DeviceLoad>,
    /// Shares go to the emptiest devices, not the fullest.
    pub spreads: bool,
}

impl<'a> DeviceAllocator<'a> {
    pub fn new(ledger: &'a Ledger, outer: Option<&'a Booking>, horizon: Horizon) -> Self {
        Self {
            ledger,
            outer,
            horizon,
            loads: vec![DeviceLoad::default(); ledger.devices.len()],
            spreads: false,
        }
    }

    pub fn take(&mut self, booking: &Booking) {
        for (slot, bytes) in booking.parts() {
            self.take_part(slot, bytes);
        }
        // MIG mode may have been switched under a lease.
        if self.ledger.devices.iter().any(|it| it.parent.is_some()) {
            for (other, load) in self.loads.iter_mut().enumerate() {
                let overlaps = |&slot: &Slot| other != slot && self.ledger.overlap(slot, other);
                load.closed |= booking.devices.iter().any(overlaps);
            }
        }
    }

    fn take_part(&mut self, slot: Slot, bytes: Option<u64>) {
        let load = &mut self.loads[slot];
        load.booked = load.booked.saturating_add(bytes.unwrap_or(0));
        load.closed |= bytes.is_none();
        // An outer lease has its own part of the memory for each of its instances.
        let bytes = bytes.or(self.ledger.devices[slot].memory_part);
        for sibling in self.ledger.siblings(slot).filter(|_| self.outer.is_none()) {
            let beside = &mut self.loads[sibling].beside;
            *beside = beside.saturating_add(bytes.unwrap_or(0));
        }
    }

    /// The outer lease's share of a device, if it has only that.
    fn outer_share(&self, slot: Slot) -> Option<u64> {
        self.outer?.parts().find(|&(held, _)| held == slot)?.1
    }

    pub fn capacity(&self, slot: Slot) -> u64 {
        let record = &self.ledger.devices[slot];
        self.outer_share(slot)
            .or(self.outer.and(record.memory_part))
            .or(record.memory)
            .unwrap_or(0)
    }

    /// The bytes that a part takes of a device, or None for all of it.
    fn bytes(&self, slot: Slot, part: Part<'_>) -> Option<u64> {
        part.need.share().map(|share| share.of(self.capacity(slot)))
    }

    /// A drain does not apply to requests within a lease.
    pub fn is_drained(&self, slot: Slot) -> bool {
        !matches!(self.horizon, Horizon::Unlimited)
            && self.outer.is_none()
            && self.ledger.drain_of(slot).is_some()
    }

    /// Within a lease, any use of its devices is the lease's own.
    fn counts_unbooked_use(&self, slot: Slot, part: Part<'_>) -> bool {
        let counts = match self.horizon {
            Horizon::Now => true,
            Horizon::AfterLinger(now) => !self.ledger.devices[slot].may_linger(now),
            Horizon::Idle | Horizon::Unlimited => false,
        };
        counts && self.outer.is_none() && !part.ticket.tolerates.contains(&slot)
    }

    /// What is left for a share with these bookings, after the use that they do not cover.
    fn free_bytes(&self, slot: Slot, load: DeviceLoad, part: Part<'_>) -> u64 {
        let unbooked = if self.counts_unbooked_use(slot, part) {
            self.ledger.devices[slot].unbooked
        } else {
            0
        };
        self.bookable_bytes(slot, load).saturating_sub(unbooked)
    }

    fn bookable_bytes(&self, slot: Slot, load: DeviceLoad) -> u64 {
        let booked = load.booked.saturating_add(load.beside);
        let left = self.capacity(slot).saturating_sub(booked);
        if load.closed { 0 } else { left }
    }

    /// Whether these bookings leave room for the part, whatever use there is without one.
    fn bookings_allow(&self, slot: Slot, load: DeviceLoad, part: Part<'_>) -> bool {
        let whole = self.ledger.devices[slot].memory_part;
        let whole = whole.filter(|_| self.outer.is_none()).unwrap_or(0);
        let bytes = self.bytes(slot, part);
        !self.is_drained(slot)
            && (load.is_vacant() || (bytes.is_some() && !load.closed))
            && bytes.unwrap_or(whole) <= self.bookable_bytes(slot, load)
    }

    fn fits(&self, slot: Slot, load: DeviceLoad, part: Part<'_>) -> bool {
        self.bookings_allow(slot, load, part)
            && match self.bytes(slot, part) {
                Some(bytes) => bytes <= self.free_bytes(slot, load, part),
                None => {
                    !(self.counts_unbooked_use(slot, part) && self.ledger.devices[slot].unmanaged)
                }
            }
    }

    pub fn is_free(&self, slot: Slot, part: Part<'_>) -> bool {
        self.fits(slot, self.loads[slot], part)
    }

    /// Whether enough devices are free, whatever their links.
    pub fn has_enough(&self, part: Part<'_>) -> bool {
        self.free(part).len() >= part.need.gpus as usize
    }

    pub fn has_shared_memory(&self, part: Part<'_>) -> bool {
        let mut candidates = part.candidates.iter();
        candidates.any(|&slot| self.ledger.devices[slot].memory_part.is_some())
    }

    /// The free candidates. Of MIG instances that share memory, only as many as fit in it together.
    fn free(&self, part: Part<'_>) -> Vec<Slot> {
        let mut free: Vec<Slot> = Vec::with_capacity(part.candidates.len());
        for &slot in part.candidates {
            let siblings = self.ledger.siblings(slot);
            let chosen = siblings.filter(|other| self.outer.is_none() && free.contains(other));
            let bytes = |other| {
                self.bytes(other, part)
                    .or(self.ledger.devices[other].memory_part)
            };
            let mut load = self.loads[slot];
            if part.need.gpus > 1 {
                load.beside = chosen
                    .filter_map(bytes)
                    .fold(load.beside, u64::saturating_add);
            }
            free.extend(self.fits(slot, load, part).then_some(slot));
        }
        free
    }

    /// Whether only unmanaged use keeps the part off the device.
    pub fn is_blocked_by_use(&self, slot: Slot, part: Part<'_>) -> bool {
        self.bookings_allow(slot, self.loads[slot], part) && !self.is_free(slot, part)
    }

    /// The best devices that are free now.
    pub fn fit(&self, part: Part<'_>) -> Option<Booking> {
        let free = self.free(part);
        let chosen = self.choose(part, &free, &part.ticket.last_had, |slot| {
            let record = &self.ledger.devices[slot];
            let preference = part
                .ticket
                .prefer
                .iter()
                .position(|&preferred| preferred == slot);
            let fit = match part.need.share() {
                Some(_) if self.spreads => (
                    false,
                    u64::MAX - self.free_bytes(slot, self.loads[slot], part),
                ),
                // Packed: onto a device that is shared already, and the fullest of those.
                Some(_) => (
                    self.loads[slot].booked == 0,
                    self.free_bytes(slot, self.loads[slot], part),
                ),
                None => (record.unmanaged, record.touched.into()),
            };
            (preference.unwrap_or(usize::MAX), fit)
        })?;
        let share = |&slot: &Slot| self.bytes(slot, part).or(self.outer_share(slot));
        Some(Booking {
            bytes: chosen.iter().filter_map(share).collect(),
            devices: chosen,
            ..Booking::default()
        })
    }

    /// Reserves what is free of the devices on which a blocked part is nearest to fitting. A shared
    /// device is reserved whole, which stops new shares so that it empties. None if the part would not
    /// fit even with every lease ended.
    pub fn reserve(&self, part: Part<'_>, now: Now) -> Option<Booking> {
        let could_fit_later = |&slot: &Slot| {
            self.fits(slot, DeviceLoad::default(), part)
                || (self.ledger.devices[slot].may_linger(now) && !self.is_drained(slot))
        };
        let in_reach: Vec<Slot> = part
            .candidates
            .iter()
            .copied()
            .filter(could_fit_later)
            .collect();
        let is_full = |slot: Slot| {
            let DeviceLoad { booked, closed, .. } = self.loads[slot];
            closed || (part.need.share().is_some() && booked >= self.capacity(slot))
        };
        // Admission has made sure that there is a linked set among all its candidates.
        let links_allow = !part.need.nvlink || in_reach.len() == part.candidates.len();
        if links_allow && in_reach.iter().all(|&slot| is_full(slot)) {
            return (in_reach.len() >= part.need.gpus as usize).then(Booking::default);
        }
        let mut chosen = self.choose(part, &in_reach, &[], |slot| {
            let load = self.loads[slot];
            let is_free = self.is_free(slot, part);
            (
                is_full(slot),
                !is_free,
                if is_free { 0 } else { load.booked },
            )
        })?;
        chosen.retain(|&slot| !is_full(slot));
        let share = |&slot: &Slot| self.bytes(slot, part);
        Some(Booking {
            bytes: chosen.iter().filter_map(share).collect(),
            devices: chosen,
            ..Booking::default()
        })
    }

    /// Whether something is booked on the device here that is not in `later`.
    pub fn is_freed_in(&self, later: &Self, slot: Slot) -> bool {
        self.loads[slot] != later.loads[slot]
    }

    /// Cuts bookings that fit in `later` down to what the leases that end by then will not provide.
    pub fn leave_out_freed(&self, later: &Self, bookings: &mut [Booking]) {
        let loads = self.loads.iter().zip(&later.loads);
        let mut freed =
            Vec::from_iter(loads.map(|(now, then)| now.booked.saturating_sub(then.booked)));
        for booking in bookings {
            let open = booking
                .parts()
                .filter(|&(slot, _)| !self.loads[slot].closed);
            let rest = open.map(|(slot, bytes)| (slot, bytes.map(|it| draw(&mut freed[slot], it))));
            let rest = Vec::from_iter(rest.filter(|&(_, bytes)| bytes != Some(0)));
            booking.devices = rest.iter().map(|&(slot, _)| slot).collect();
            booking.bytes = rest.iter().filter_map(|&(_, bytes)| bytes).collect();
        }
    }

    /// The best of `among`, where a lower `rank` outweighs any link, and `favoured` only breaks ties.
    fn choose<R: Ord>(
        &self,
        part: Part<'_>,
        among: &[Slot],
        favoured: &[Slot],
        rank: impl Fn(Slot) -> R,
    ) -> Option<Vec<Slot>> {
        let count = part.need.gpus as usize;
        if count == 0 || among.len() < count {
            return (count == 0).then(Vec::new);
        }
        let ranks: Vec<R> = among.iter().map(|&slot| rank(slot)).collect();
        let is_favoured = Vec::from_iter(among.iter().map(|slot| favoured.contains(slot)));
        let mut by_rank = Vec::from_iter(0..among.len());
        by_rank.sort_by_key(|&at| (&ranks[at], !is_favoured[at]));
        let has_links = |&slot: &Slot| !self.ledger.devices[slot].links.is_empty();
        if !part.need.nvlink && !among.iter().any(has_links) {
            by_rank.truncate(count);
            by_rank.sort_unstable();
            return Some(by_rank.into_iter().map(|at| among[at]).collect());
        }
        let link = |a: Slot, b: Slot| {
            self.ledger.devices[a]
                .links
                .get(b)
                .map_or(0, |&link| u32::from(link))
        };
        let is_ours = |slot: &Slot| self.outer.is_none_or(|outer| outer.devices.contains(slot));
        let is_idle = |&slot: &Slot| {
            self.loads[slot].is_vacant()
                && !self.ledger.devices[slot].unmanaged
                && !self.is_drained(slot)
        };
        let idle: Vec<Slot> = (0..self.loads.len())
            .filter(is_ours)
            .filter(is_idle)
            .collect();
        let choice = Choice {
            costs: ranks
                .iter()
                .map(|own| by_rank.partition_point(|&at| ranks[at] < *own) as u64)
                .collect(),
            links: among
                .iter()
                .flat_map(|&a| among.iter().map(move |&b| link(a, b)))
                .collect(),
            ties_to_free: among
                .iter()
                .map(|&a| idle.iter().map(|&b| u64::from(link(a, b))).sum())
                .collect(),
            is_favoured,
            least_link: if part.need.nvlink {
                NVLINK_STRENGTH.into()
            } else {
                0
            },
        };
        Some(
            choice
                .best(count)?
                .into_iter()
                .map(|at| among[at])
                .collect(),
        )
    }
}

/// Takes as much of `wanted` from `stock` as there is, and returns what is still wanted.
pub(super) fn draw(stock: &mut u64, wanted: u64) -> u64 {
    let drawn = wanted.min(*stock);
    *stock -= drawn;
    wanted - drawn
}
