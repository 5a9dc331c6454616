//! What the allocation file holds. Every record carries the fields it does not know through a
//! rewrite, because several versions share one ledger.

mod entry;
mod id;
mod size;
mod terms;
mod unknown;

use serde::{Deserialize, Serialize};

pub(crate) use entry::{Attached, Entry, Hold, Outage, Process, Scope, Ticket};
pub use id::LeaseId;
pub(crate) use size::{
    Amount, Amounts, Booking, Kind, Need, PORTS, Share, WHOLE, fraction, millionths,
};
pub use terms::StopCause;
pub(crate) use terms::{Account, DEFAULT_QUEUE, Group, Placeholder, Stop, Terms};
pub(crate) use unknown::Unknown;

/// Milliseconds since the host booted.
pub(crate) type Millis = u64;
/// A position in the ledger's table of devices.
pub(crate) type Slot = usize;
/// A lease, and which of its owners is meant.
pub(crate) type Title = (LeaseId, u32);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    pub millis: Millis,
    pub unix_micros: u64,
}

impl Now {
    pub fn unix_seconds(self) -> u64 {
        self.unix_micros / 1_000_000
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
    /// In order of id, which is the order of arrival.
    pub leases: Vec<Entry>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// What the last process to look saw of a device, so that one without NVML can serve the queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeviceRecord {
    pub uuid: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bus_id: Option<String>,
    /// The bytes that jobs can have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Option<u64>,
    /// The strength of its link to each slot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: Vec<u16>,
    /// For a MIG instance, its GPU.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<String>,
    /// For a MIG instance, how many millionths of its GPU it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<u64>,
    /// For a MIG compute instance that shares its memory, the GPU instance that has that memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gpu_instance: Option<u32>,
    /// The bytes of that memory which a lease on the whole compute instance books.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_part: Option<u64>,
    /// Bytes in use that no booking covers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unbooked: u64,
    /// The part of those that cannot be traced, and was there before its first share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_use: u64,
    /// In some use without a lease.
    #[serde(default, skip_serializing_if = "is_default")]
    pub touched: bool,
    /// In too much use without a lease to be granted whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmanaged: bool,
    /// When a lease last gave it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freed_at: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drain: Option<Drain>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A device's time out of service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Drain {
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Who drained it.
    pub uid: u32,
    /// Unix seconds.
    pub since: u64,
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
    pub fn owned(&mut self, (id, tenure): Title) -> Option<&mut Entry> {
        self.get_mut(id).filter(|entry| entry.tenure == tenure)
    }

    pub fn holders(&self) -> impl Iterator<Item = (&Entry, &Hold)> {
        self.leases
            .iter()
            .filter_map(|entry| Some((entry, entry.hold.as_ref()?)))
    }

    /// Those in the queue, which leaves out the suspended.
    pub fn waiters(&self) -> impl Iterator<Item = (&Entry, &Ticket)> {
        let unparked = self.leases.iter().filter(|entry| !entry.suspended);
        unparked.filter_map(|entry| Some((entry, entry.ticket.as_ref()?)))
    }

    pub fn inner(&self, outer: LeaseId) -> impl Iterator<Item = &Entry> {
        self.leases
            .iter()
            .filter(move |entry| entry.within == Some(outer))
    }

    /// Whether two devices are the same, or a GPU and one of its MIG instances.
    pub fn overlap(&self, a: Slot, b: Slot) -> bool {
        let is_in = |part: Slot, whole: Slot| {
            self.devices[part].parent.as_ref() == Some(&self.devices[whole].uuid)
        };
        a == b || is_in(a, b) || is_in(b, a)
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

    /// Whether this version may do more than read the ledger and release its own leases.
    pub fn is_understood(&self) -> bool {
        self.requires.is_empty()
    }

    /// Whether all that the code indexes or follows is in order. Anyone may have written the file.
    pub fn is_sound(&self) -> bool {
        // A resource's name becomes a variable's, which a shell evaluates.
        let is_plain = |name: &str| name == PORTS || crate::request::resource_name(name).is_ok();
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
        // What a restart has displaced comes back if it gives up.
        let with_displaced = |entry: &Entry| {
            std::iter::successors(Some(entry), |entry| entry.displaced.as_deref()).all(sound)
        };
        self.leases.is_sorted_by(|a, b| a.id < b.id) && self.leases.iter().all(with_displaced)
    }
}
