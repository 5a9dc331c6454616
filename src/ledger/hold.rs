//! What a granted lease has, and the processes that keep it.

use serde::{Deserialize, Serialize};

use super::{Booking, Millis, Placeholder, Stop, Unknown, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The attempt that was granted, which names its keep FIFO.
    pub attempt: u32,
    #[serde(default)]
    pub granted_at: Millis,
    pub booking: Booking,
    /// The stamp of its mark outside the state directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stamp: Option<u64>,
    /// The inode of its keep FIFO.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fifo: Option<u64>,
    /// Its keep FIFO was made again, so processes may hold the first one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fifo_was_remade: bool,
    /// A process that only the keep FIFO shows has outlived the owner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_unmarked_heirs: bool,
    /// For a gang's member, when its launcher's time limit is reached. The launcher may end first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gang_deadline: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub placeholders: Vec<Placeholder>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<Stop>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: Vec<Attached>,
    /// Released, and waiting only for attached processes and inner leases.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub released_at: Option<Millis>,
    /// Kept until then with no process at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Millis>,
    /// When its last process was first seen gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deserted_at: Option<Millis>,
    /// The samples that have shown its GPUs idle, with no gap between them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle: Option<IdleSpan>,
    /// How its command ended, for the history: with this status, or by this signal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub signal: Option<u32>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct IdleSpan {
    pub first: Millis,
    pub last: Millis,
}

impl Hold {
    pub fn has_attached(&self, process: &Process) -> bool {
        self.attached.iter().any(|one| one.process == *process)
    }

    /// Its own, and then its placeholders'.
    pub fn bookings(&self) -> impl Iterator<Item = &Booking> {
        std::iter::once(&self.booking).chain(
            self.placeholders
                .iter()
                .map(|placeholder| &placeholder.booking),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attached {
    pub process: Process,
    pub name: String,
    /// The process had the keep descriptor, so other PID namespaces can judge it by that FIFO.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_descriptor: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A process's identity. Its shape is fixed for this format, so it has no room for other fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub pid: u32,
    /// Clock ticks since boot, or 0 if /proc could not say.
    pub start: u64,
    pub scope: Scope,
}

/// Where a pid and a start time have their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// A digest of the boot id.
    pub boot: u32,
    /// The PID namespace's inode, or 0 if /proc could not say.
    pub pids: u64,
    /// The time namespace's offset in milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clock: i64,
}
