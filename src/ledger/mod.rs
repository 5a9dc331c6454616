//! What the allocation file holds. Every record carries the fields it does not know through a
//! rewrite, because several versions share one ledger.

mod continuity;
mod device;
mod entry;
mod fair_share;
mod hold;
mod id;
mod size;
mod state;
mod terms;
mod ticket;
mod unknown;

use serde::{Deserialize, Serialize};

pub(crate) use crate::units::WHOLE;
pub(crate) use continuity::Continuity;
pub(crate) use device::{DeviceRecord, Drain};
pub(crate) use entry::Entry;
pub(crate) use fair_share::{FairShare, UserUsage};
pub(crate) use hold::{Attached, Hold, IdleSpan, Process, Scope};
pub use id::LeaseId;
pub(crate) use size::{
    Amount, Amounts, Booking, Kind, Need, PORTS, Share, fraction, millionths, resource_name,
};
pub(crate) use state::State;
pub use terms::StopCause;
pub(crate) use terms::{Account, DEFAULT_QUEUE, Filters, Group, Placeholder, Stop, Terms};
pub(crate) use ticket::{Outage, Part, Ticket};
pub(crate) use unknown::{Stored, Unknown};

/// Milliseconds since the host booted.
pub(crate) type Millis = u64;
/// A position in the ledger's table of devices.
pub(crate) type Slot = usize;
/// A lease, and which of its owners is meant.
pub(crate) type OwnerToken = (LeaseId, u32);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    pub millis: Millis,
    pub unix_micros: u64,
}

impl Now {
    pub fn unix_seconds(self) -> u64 {
        self.unix_micros / 1_000_000
    }

    /// A moment on the boot clock, in Unix milliseconds.
    pub fn unix_millis_at(self, moment: Millis) -> u64 {
        (self.unix_micros / 1000)
            .saturating_add(moment)
            .saturating_sub(self.millis)
    }

    /// Whether `span` has passed since `start`. A start in the future is from an earlier boot.
    pub fn is_past(self, start: Millis, span: Millis) -> bool {
        self.millis.abs_diff(start) >= span
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// Features without which the content would be misread. This version knows of none.
    #[serde(default)]
    pub requires: Vec<String>,
    pub last_id: LeaseId,
    pub devices: Vec<DeviceRecord>,
    /// What the host has, for where the config does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacity: Amounts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fair_share: FairShare,
    #[serde(default, skip_serializing_if = "is_default")]
    pub continuity: Continuity,
    /// In order of id, which is the order of arrival.
    pub leases: Vec<Entry>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Ledger {
    pub fn position(&self, id: LeaseId) -> Option<usize> {
        self.leases.binary_search_by_key(&id, |entry| entry.id).ok()
    }

    pub fn get(&self, id: LeaseId) -> Option<&Entry> {
        self.position(id).map(|at| &self.leases[at])
    }

    pub fn get_mut(&mut self, id: LeaseId) -> Option<&mut Entry> {
        self.position(id).map(|at| &mut self.leases[at])
    }

    /// The lease, unless it has since passed to another owner.
    pub fn owned(&self, (id, tenure): OwnerToken) -> Option<&Entry> {
        self.get(id).filter(|entry| entry.tenure == tenure)
    }

    pub fn holders(&self) -> impl Iterator<Item = (&Entry, &Hold)> {
        self.leases
            .iter()
            .filter_map(|entry| Some((entry, entry.hold.as_ref()?)))
    }

    /// The leases in the queue, which leaves out suspended ones.
    pub fn waiters(&self) -> impl Iterator<Item = (&Entry, &Ticket)> {
        self.leases
            .iter()
            .filter_map(|entry| Some((entry, entry.state().queued()?)))
    }

    pub fn inner(&self, outer: LeaseId) -> impl Iterator<Item = &Entry> {
        self.leases
            .iter()
            .filter(move |entry| entry.within == Some(outer))
    }

    /// Whether two devices are the same, or a GPU and one of its MIG instances.
    pub fn overlap(&self, a: Slot, b: Slot) -> bool {
        a == b || self.devices[a].overlaps(&self.devices[b])
    }

    /// The other MIG instances with the same memory.
    pub fn siblings(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        let own = &self.devices[slot];
        let count = own.gpu_instance.map_or(0, |_| self.devices.len());
        (0..count).filter(move |&other| {
            let record = &self.devices[other];
            other != slot
                && (&record.parent, record.gpu_instance) == (&own.parent, own.gpu_instance)
        })
    }

    pub fn uuids(&self, slots: impl IntoIterator<Item = Slot>) -> Vec<String> {
        let uuid = |slot: Slot| self.devices[slot].uuid.clone();
        slots.into_iter().map(uuid).collect()
    }

    /// A MIG instance is drained when its GPU is.
    pub fn drain_of(&self, slot: Slot) -> Option<&Drain> {
        let record = &self.devices[slot];
        record.drain.as_ref().or_else(|| {
            let parent = record.parent.as_ref()?;
            let gpu = self.devices.iter().find(|gpu| gpu.uuid == *parent)?;
            gpu.drain.as_ref()
        })
    }

    /// The lease that a request `within` draws this kind from, or None for the pool.
    pub fn source(&self, within: Option<LeaseId>, kind: Kind<'_>) -> Option<LeaseId> {
        let first = within.and_then(|id| self.get(id));
        let mut outers = std::iter::successors(first, |entry| self.get(entry.within?));
        let outer = outers.find(|outer| {
            outer
                .hold
                .as_ref()
                .is_some_and(|hold| hold.booking.has(kind))
        });
        outer.map(|outer| outer.id)
    }

    pub fn outer_booking(&self, within: Option<LeaseId>, kind: Kind<'_>) -> Option<&Booking> {
        Some(&self.get(self.source(within, kind)?)?.hold.as_ref()?.booking)
    }

    /// In millionths of a GPU. An inner lease is part of its outer one, so it is not charged again.
    pub fn charge<'b>(
        &self,
        entry: &Entry,
        bookings: impl IntoIterator<Item = &'b Booking>,
    ) -> u64 {
        if self.source(entry.within, Kind::Gpus).is_some() {
            return 0;
        }
        let parts = bookings.into_iter().flat_map(Booking::parts);
        parts
            .map(|(slot, bytes)| self.devices[slot].charge(bytes))
            .sum()
    }

    /// Whether the processes and inner leases of the attempt that has the resources are all gone.
    pub fn is_vacated(&self, entry: &Entry) -> bool {
        entry
            .hold
            .as_ref()
            .is_some_and(|hold| hold.deserted_at.is_some())
            && self.inner_keepers(entry.id).next().is_none()
    }

    /// The inner leases that keep their outer one. A suspended request does not, as it may never be
    /// resumed.
    pub fn inner_keepers(&self, outer: LeaseId) -> impl Iterator<Item = &Entry> {
        self.inner(outer)
            .filter(|inner| !matches!(inner.state(), State::Suspended { previous: None, .. }))
    }

    /// A requeued member's launcher, while that has yet to book the gang's next attempt.
    pub fn awaited_launcher(&self, member: &Entry) -> Option<&Entry> {
        self.get(member.launcher?).filter(|launcher| {
            let comes_back = launcher.terms.requeue && !launcher.owner_gone;
            launcher.state().is_pending() || (launcher.stop().is_some() && comes_back)
        })
    }

    /// Whether this version may do more than read the ledger and release its own leases.
    pub fn has_only_known_features(&self) -> bool {
        self.requires.is_empty()
    }

    /// Whether every index and reference in the ledger is valid. Anyone may have written the file.
    pub fn is_sound(&self) -> bool {
        // A resource's name becomes part of a variable's name, which a shell evaluates.
        let is_plain = |name: &str| name == PORTS || resource_name(name).is_ok();
        let sound = |entry: &Entry| {
            entry.id <= self.last_id
                && entry.within.is_none_or(|outer| outer < entry.id)
                && entry
                    .gang
                    .iter()
                    .map(|group| group.members as usize)
                    .sum::<usize>()
                    <= crate::limits::MEMBERS
                && entry
                    .bookings()
                    .flat_map(|booking| booking.addresses.keys())
                    .all(|name| is_plain(name))
                && entry.slots().all(|slot| slot < self.devices.len())
        };
        // A displaced entry comes back if its restart gives up, so it is checked too.
        let with_displaced = |entry: &Entry| {
            std::iter::successors(Some(entry), |entry| entry.displaced.as_deref()).all(sound)
        };
        self.leases.is_sorted_by(|a, b| a.id < b.id) && self.leases.iter().all(with_displaced)
    }
}
