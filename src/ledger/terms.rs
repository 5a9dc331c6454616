//! A lease's queue, priority and limits, its gang, and requests that it stop.

use serde::{Deserialize, Serialize};

use super::{Booking, LeaseId, Millis, Need, Stored, Unknown, is_default};

pub(crate) const DEFAULT_QUEUE: &str = "default";
const DEFAULT_GRACE: Millis = 30_000;
const DEFAULT_CLAIM_WITHIN: Millis = 15 * 60_000;

/// Whom a lease is charged to. A scheduler may launch for users that the host does not know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Account {
    Uid(u32),
    Name(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preemptible: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requeue: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub grace: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_limit: Option<Millis>,
    /// The owner releases the lease this long after its grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub term: Option<Millis>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim_within: Option<Millis>,
    /// 0 switches off the config's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle_timeout: Option<Millis>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Terms {
    pub fn queue(&self) -> &str {
        self.queue.as_deref().unwrap_or(DEFAULT_QUEUE)
    }

    pub fn grace(&self) -> Millis {
        self.grace.unwrap_or(DEFAULT_GRACE)
    }

    pub fn claim_within(&self) -> Millis {
        self.claim_within.unwrap_or(DEFAULT_CLAIM_WITHIN)
    }
}

/// Which devices a request accepts and prefers. They are named by UUID, as indices differ between
/// containers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Filters {
    pub devices: Option<Vec<String>>,
    pub prefer: Vec<String>,
    pub model: Option<String>,
    pub min_gpu_mem: Option<u64>,
    pub ignore_unmanaged: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Members of a gang that are all of one size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub name: String,
    pub members: u32,
    pub need: Need,
    #[serde(default, skip_serializing_if = "is_default")]
    pub filters: Filters,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// What is booked for one member that has not come yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placeholder {
    pub group: String,
    pub booking: Booking,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A request that a lease stop. It stays charged until its processes are gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub cause: Stored<StopCause>,
    pub deadline: Millis,
    /// The request that it makes room for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preemptor: Option<LeaseId>,
    /// A cause that version 0.1.0 does not know. `cause` is then `Evicted`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later_cause: Option<Stored<StopCause>>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Stop {
    pub fn new(cause: StopCause, deadline: Millis, preemptor: Option<LeaseId>) -> Self {
        let mut stop = Self {
            cause: Stored::Known(StopCause::Evicted),
            deadline,
            preemptor,
            later_cause: None,
            unknown: Unknown::default(),
        };
        stop.set_cause(cause);
        stop
    }

    /// An unknown cause counts as an eviction.
    pub fn cause(&self) -> StopCause {
        let mut causes = self.later_cause.iter().chain([&self.cause]);
        causes.find_map(Stored::known).unwrap_or(StopCause::Evicted)
    }

    pub fn set_cause(&mut self, cause: StopCause) {
        (self.cause, self.later_cause) = match cause {
            StopCause::Cancelled | StopCause::Idle => (
                Stored::Known(StopCause::Evicted),
                Some(Stored::Known(cause)),
            ),
            _ => (Stored::Known(cause), None),
        };
    }
}

/// Why a lease is asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StopCause {
    /// Another request has a better claim to its resources.
    Preempted,
    /// Its user or root evicted it.
    Evicted,
    /// Its user or root suspended it.
    Suspended,
    /// It has been held for its `time-limit`.
    TimeLimit,
    /// Its user or root cancelled it.
    Cancelled,
    /// Its GPUs have been idle for its `idle-timeout`, and another request waits for them.
    Idle,
}

impl StopCause {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Preempted => "preempted",
            Self::Evicted => "evicted",
            Self::Suspended => "suspended",
            Self::TimeLimit => "time-limit",
            Self::Cancelled => "cancelled",
            Self::Idle => "idle",
        }
    }
}
