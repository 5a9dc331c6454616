//! What has happened in a pool.

mod line;
mod reader;
mod recorder;
mod summary;

use serde::{Deserialize, Serialize};

#[cfg(fuzzing)]
pub(crate) use line::parse;
pub(crate) use line::{Line, encode, parse_line};
pub use reader::{HistoryReader, Summary};
pub(crate) use recorder::{EventRecorder, held_so_far};
pub use summary::GpuHours;
#[cfg(fuzzing)]
pub(crate) use summary::Tally;

use crate::{LeaseId, StopCause};

/// A pool's recent past.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    /// Oldest first.
    pub events: Vec<Event>,
    /// What each user held in that time, running leases included. The largest comes first.
    pub users: Vec<GpuHours>,
    /// The same for each queue.
    pub queues: Vec<GpuHours>,
}

/// One thing that happened. Its JSON is a line of `gpudibs history --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Unix seconds.
    pub time: u64,
    /// What happened.
    #[serde(rename = "event")]
    pub kind: EventKind,
    /// None for a drain or an undrain.
    pub lease: Option<LeaseId>,
    /// Counts from 1, and is 0 without a lease.
    pub attempt: u32,
    /// Whom the lease was charged to, or who drained.
    pub user: String,
    /// Whose quota it used.
    pub queue: Option<String>,
    /// The name of its owner or command.
    pub program: Option<String>,
    /// The lease's name.
    pub name: Option<String>,
    /// Its application.
    pub app: Option<String>,
    /// The request's note, or the drain's reason.
    pub note: Option<String>,
    /// UUIDs.
    pub devices: Vec<String>,
    /// How many GPUs it was charged. A share or a MIG instance is a fraction, and an inner lease is 0.
    pub gpus: f64,
    /// For the end of an attempt, how long it was held.
    pub held_ms: Option<u64>,
    /// For a release, whether the lease gave back only these devices and went on. JSON has it only if true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// For an eviction, why.
    pub cause: Option<StopCause>,
    /// For an eviction, the request that it made room for.
    pub preemptor: Option<LeaseId>,
    /// For a forced release, who forced it.
    pub by: Option<String>,
    /// For the end of a `run` or a job, the status that its command exited with.
    pub exit_code: Option<u32>,
    /// Or the signal that killed it.
    pub signal: Option<u32>,
}

/// What an [`Event`] records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EventKind {
    /// A lease was granted.
    #[default]
    Grant,
    /// It ended after its release, or when the time that it was held for was up.
    Release,
    /// Its processes were found gone, and none had released it.
    Crash,
    /// It ended after it was asked to stop.
    Evict,
    /// It was ended by a forced release.
    Force,
    /// Devices were drained.
    Drain,
    /// Devices were put back in use.
    Undrain,
}

impl EventKind {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Grant => "grant",
            Self::Release => "release",
            Self::Crash => "crash",
            Self::Evict => "evict",
            Self::Force => "force",
            Self::Drain => "drain",
            Self::Undrain => "undrain",
        }
    }
}
