//! A device in the ledger.

use serde::{Deserialize, Serialize};

use super::{Account, Millis, Now, Unknown, WHOLE, is_default, millionths};

/// How long after a lease its device's memory is taken to be lingering, not in other use.
const LINGER_MILLIS: u64 = 30_000;

/// What was last read of a device, so that a process without NVML can serve the queue.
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
    /// For a MIG instance, its GPU was cut again under its lease, which now covers all the new instances.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_recut: bool,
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
    /// The users whose latest grant had it, the most recent last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_had_by: Vec<Account>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drain: Option<Drain>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl DeviceRecord {
    /// Whether a lease on this device rules out one on the other, or the other way round.
    pub fn overlaps(&self, other: &Self) -> bool {
        let covers = |a: &Self, b: &Self| {
            b.parent.as_ref() == Some(&a.uuid) || (a.was_recut && a.parent == b.parent)
        };
        covers(self, other) || covers(other, self)
    }

    pub fn may_linger(&self, now: Now) -> bool {
        self.freed_at
            .is_some_and(|freed| !now.is_past(freed, LINGER_MILLIS))
    }

    /// Millionths of a GPU: a share or a MIG instance counts as its fraction of the GPU's memory.
    pub fn charge(&self, bytes: Option<u64>) -> u64 {
        let part = bytes
            .zip(self.memory)
            .map_or(WHOLE, |(bytes, memory)| millionths(bytes, memory));
        let part = part.min(WHOLE);
        // The weight is not clamped itself: that compiles to a jump on None's payload, which Valgrind reports.
        (part.saturating_mul(self.weight.unwrap_or(WHOLE)) / WHOLE).min(part)
    }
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
