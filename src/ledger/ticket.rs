//! A request's place in the queue.

use serde::{Deserialize, Serialize};

use super::{Kind, LeaseId, Millis, Need, Slot, Unknown, is_default};

/// A place in the queue, with all that another process needs to serve it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// The devices that would do, in the order in which the payload is to see them.
    pub candidates: Vec<Slot>,
    /// The candidates of each group of its gang.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<Vec<Slot>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefer: Vec<Slot>,
    /// The devices that its user last had. They only break ties, and need not be in the table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_had: Vec<Slot>,
    /// Devices whose unmanaged use is the owner's own, or is accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerates: Vec<Slot>,
    /// Ports that something listens on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_ports: Vec<u16>,
    /// Why some devices that would do are not among its candidates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<Outage>,
    /// A digest of the config that its candidates follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: u32,
    /// The devices that this config excludes. They are only hints, and need not be in the table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excluded: Vec<Slot>,
    /// A digest of the owner's list of devices, and then of each other list that it was asked about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device_lists: Vec<u32>,
    /// The host has changed, so its candidates are a guess until the owner has checked in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_outdated: bool,
    /// The request gets what the previous attempt has, without queueing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_over: bool,
    /// The request has evicted others. It goes first, so that nobody else takes what they free.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_evicted: bool,
    /// The request will not wait, so it evicts nobody and is never stored.
    #[serde(skip)]
    pub tries_once: bool,
    /// The revision of the scheduling rules that the owner follows. Version 0.1.0 follows 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: u32,
    /// The lease whose job made the request, and so may be waiting for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub under: Option<LeaseId>,
    /// When it became its user's oldest waiting request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn_since: Option<Millis>,
    /// When the owner last checked in.
    pub seen_at: Millis,
    /// When the owner was woken, if it has not checked in since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rung_at: Option<Millis>,
    /// Whether the owner's last check-in was a late answer to a wake-up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_late: bool,
    /// A digest of the owner's latest watch assignment.
    #[serde(default)]
    pub duty: u32,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Ticket {
    /// The revision of the scheduling rules that this version follows.
    pub const RULES: u32 = 1;

    /// Whether version 0.1.0 owns the request.
    pub fn is_legacy(&self) -> bool {
        self.rules == 0
    }

    /// Whether the owner last found that the request could not be served at all.
    pub fn is_stalled(&self) -> bool {
        self.outage.as_ref().is_some_and(|it| it.error.is_some())
    }

    /// The request's own candidates, and then those of its groups.
    pub fn all_candidates(&self) -> impl Iterator<Item = Slot> {
        self.candidates
            .iter()
            .chain(self.groups.iter().flatten())
            .copied()
    }
}

/// Trouble with GPUs, the driver or the config, as one waiter last found it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub since: Millis,
    /// The unhealthy devices, each with its reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Vec<(Slot, String)>,
    /// Why it cannot be served at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The ticket's lists as they would be without the trouble.
    pub candidates: Vec<Slot>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<Vec<Slot>>,
    /// Another process has found one of the devices healthy, and has restored those lists once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_retried: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Outage {
    pub fn affects(&self, slot: Slot) -> bool {
        self.error.is_some() || self.faults.iter().any(|(faulty, _)| *faulty == slot)
    }

    /// Every device that it refers to.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let lists = self.candidates.iter().chain(self.groups.iter().flatten());
        lists
            .chain(self.faults.iter().map(|(slot, _)| slot))
            .copied()
    }
}

/// Something to place: a size, and where it may go.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub need: &'a Need,
    pub candidates: &'a [Slot],
    pub ticket: &'a Ticket,
}

impl Part<'_> {
    pub fn needs_host_resources(self) -> bool {
        self.need.kinds().any(|kind| kind != Kind::Gpus)
    }
}
