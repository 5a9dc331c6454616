//! The records of a snapshot. Their JSON is what `gpudibs status --json` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ledger::{Amount, Booking, PORTS};
use crate::{LeaseId, StopCause};

/// A pool at one moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// GPUs in index order, then MIG instances, then held devices that this process cannot see.
    pub devices: Vec<DeviceStatus>,
    /// Holders, then waiters in the order served.
    pub leases: Vec<LeaseStatus>,
    /// The named resources of the config.
    pub resources: Vec<ResourceStatus>,
    /// The state directory.
    pub dir: String,
    /// The simulated machine, if the GPUs are not real.
    pub simulated: Option<String>,
    /// Trouble with NVML or the config.
    pub warnings: Vec<String>,
}

impl Snapshot {
    /// The snapshot as one JSON document.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain records always serialise")
    }
}

/// One device in a [`Snapshot`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// As nvidia-smi prints it. None if this process cannot see the device.
    pub index: Option<u32>,
    /// What CUDA calls it in this process, if that is known.
    pub ordinal: Option<u32>,
    /// Its identity in every process.
    pub uuid: String,
    /// Its model.
    pub name: String,
    /// Whether it can be had.
    pub state: DeviceState,
    /// Whether it is drained or excluded, which `state` does not say of an unhealthy device.
    #[serde(skip)]
    pub drained: bool,
    /// Why it cannot be had, unless leases are why.
    pub reason: Option<String>,
    /// Bytes.
    pub memory_total: Option<u64>,
    /// Bytes.
    pub memory_used: Option<u64>,
    /// Bytes booked as shares.
    pub memory_booked: u64,
    /// For a MIG instance, its profile.
    pub mig: Option<String>,
    /// Percent.
    pub utilization: Option<u32>,
    /// The leases that hold it, inner ones included.
    pub leases: Vec<LeaseId>,
    /// The compute processes that the driver sees on it.
    pub processes: Vec<DeviceProcess>,
}

/// A process that uses a device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceProcess {
    /// As the driver gives it, which may be for another PID namespace.
    pub pid: u32,
    /// Its program, if this process can see it.
    pub name: Option<String>,
    /// Its user, likewise.
    pub user: Option<String>,
    /// Bytes of the device's memory.
    pub memory_used: Option<u64>,
    /// The lease whose owner or attached process it descends from, which may not have this device.
    pub lease: Option<LeaseId>,
}

/// Whether a device can be had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceState {
    /// Nobody has it.
    #[default]
    Free,
    /// One lease has all of it.
    Held,
    /// It is divided.
    Shared,
    /// It is in use without a lease.
    Unmanaged,
    /// An operator took it out of use. Leases may still hold it.
    Drained,
    /// The driver reports a fault.
    Unhealthy,
}

impl DeviceState {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Held => "held",
            Self::Shared => "shared",
            Self::Unmanaged => "unmanaged",
            Self::Drained => "drained",
            Self::Unhealthy => "unhealthy",
        }
    }
}

/// One lease in a [`Snapshot`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LeaseStatus {
    /// Its id.
    pub id: LeaseId,
    /// Where it is in its life.
    pub state: LeaseState,
    /// Whom it is charged to.
    pub user: String,
    /// The owner's pid, in the owner's PID namespace.
    pub pid: u32,
    /// The name of the owner, or of the command that it runs.
    pub program: String,
    /// The script that `program` runs, if that is an interpreter.
    pub script: Option<String>,
    /// The name that it can be restarted under.
    pub name: Option<String>,
    /// The application that it is part of.
    pub app: Option<String>,
    /// The group of its gang that it is a member of.
    pub group: Option<String>,
    /// Whose quota it uses.
    pub queue: String,
    /// Higher goes first.
    pub priority: i32,
    /// Whether it may be evicted for other requests.
    pub preemptible: bool,
    /// Why and by when it should stop.
    pub stop: Option<StopNotice>,
    /// The request's note.
    pub note: Option<String>,
    /// Counts from 1.
    pub attempt: u32,
    /// The lease that it draws on.
    pub within: Option<LeaseId>,
    /// How many devices it asked for. Until a gang is granted, that includes its members'.
    pub gpus: u32,
    /// What counts against its user and queue. A share is a fraction, and an inner lease is 0.
    pub charged_gpus: f64,
    /// In a pool's status only: none of its GPUs is computing at this moment.
    pub idle: bool,
    /// How long every sample has shown its GPUs idle. None if they are busy or nobody has sampled lately.
    pub idle_for_ms: Option<u64>,
    /// Its own `idle-timeout`, or else the config's.
    pub idle_timeout_ms: Option<u64>,
    /// In a pool's status only: it uses more of a device's memory than its share.
    pub over_booking: bool,
    /// The UUIDs of the devices that it holds, and then of its placeholders'.
    pub devices: Vec<String>,
    /// What it has booked besides whole devices.
    pub booked: Booked,
    /// Places that it keeps for members of its gang.
    pub placeholders: u32,
    /// Unix seconds, of its grant or else of its arrival.
    pub since: u64,
    /// How long it may be held: its `time-limit`, or the term of an `acquire --for` if that is less.
    pub time_limit_ms: Option<u64>,
    /// Unix seconds: when that time is up and its grace begins, or when a stopping lease's grace ends.
    pub ends_by: Option<u64>,
    /// Unix seconds: when the limits of the leases in its way promise a waiting lease its start.
    pub starts_by: Option<u64>,
    /// Its place in the queue, from 1.
    pub position: Option<u32>,
    /// Why it waits or lingers, in one line that is stable while nothing changes.
    pub reason: Option<String>,
    /// One line for each thing in a waiting lease's way.
    pub obstacles: Vec<String>,
    /// The attached processes that still run.
    pub survivors: Vec<Survivor>,
    /// It is a requeued member, whose launcher asks for its devices too.
    #[serde(skip)]
    pub(crate) awaits_launcher: bool,
}

impl LeaseStatus {
    pub(crate) fn ended(id: LeaseId, attempt: u32) -> Self {
        Self {
            id,
            attempt,
            state: LeaseState::Ended,
            ..Self::default()
        }
    }
}

/// Where a lease is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LeaseState {
    /// In the queue.
    #[default]
    Waiting,
    /// Granted.
    Held,
    /// The owner is gone or has let go, and other processes keep it.
    Orphaned,
    /// No longer in the ledger.
    Ended,
    /// Nobody is left, and its devices wait for a restart under its name.
    Reserved,
    /// Asked to stop, and still charged.
    Stopping,
    /// Parked until it is resumed.
    Suspended,
}

impl LeaseState {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Held => "held",
            Self::Orphaned => "orphaned",
            Self::Ended => "ended",
            Self::Reserved => "reserved",
            Self::Stopping => "stopping",
            Self::Suspended => "suspended",
        }
    }
}

/// A request that a lease stop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StopNotice {
    /// Why.
    pub cause: StopCause,
    /// When its grace ends, in milliseconds on this process's `CLOCK_BOOTTIME`.
    pub deadline_ms: u64,
    /// How much of its grace was left when this was read.
    pub remaining_ms: u64,
    /// The request that it makes room for.
    pub preemptor: Option<LeaseId>,
    /// Whether its owner should requeue it once it has stopped, rather than release it.
    pub requeue: bool,
}

/// A process that keeps a lease.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Survivor {
    /// In the PID namespace that attached it.
    pub pid: u32,
    /// Its program's name.
    pub name: String,
}

/// A named resource in a [`Snapshot`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ResourceStatus {
    /// As in `config.toml`.
    pub name: String,
    /// All that it has.
    pub addresses: Vec<String>,
    /// Those that no lease holds.
    pub free: Vec<String>,
}

/// What a lease has booked, overhead included. In JSON, what it did not ask for has no entry.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Booked {
    /// Its share of each of its devices, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_mem_bytes: Vec<u64>,
    /// Thousandths of a CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millicpus: Option<u64>,
    /// Bytes of the host's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_mem_bytes: Option<u64>,
    /// Bytes of disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
    /// TCP ports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// The addresses of each named resource.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Vec<String>>,
}

impl Booked {
    pub(crate) fn of(booking: &Booking) -> Self {
        let mut resources = booking.addresses.clone();
        let ports = resources.remove(PORTS).unwrap_or_default();
        let [millicpus, host_mem_bytes, disk_bytes] =
            Amount::ALL.map(|amount| booking.amounts.get(&amount).copied());
        let ports = ports.iter().filter_map(|port| port.parse().ok()).collect();
        Self {
            gpu_mem_bytes: booking.bytes.clone(),
            millicpus,
            host_mem_bytes,
            disk_bytes,
            ports,
            resources,
        }
    }
}
