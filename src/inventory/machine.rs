//! A host's GPUs as one process sees them. In JSON, this is a machine file.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Detail;

/// Starts the made-up UUID of a GPU that does not answer and was never seen well.
pub(crate) const UNIDENTIFIED: &str = "unknown-";

/// A host's GPUs, in NVML's order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Machine {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub devices: Vec<Gpu>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gpu {
    pub index: u32,
    pub uuid: String,
    pub name: String,
    /// As nvidia-smi prints it: `00000000:1A:00.0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bus_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_total: Option<u64>,
    /// The part of the total that the driver keeps for itself.
    #[serde(default, skip_serializing_if = "is_nothing")]
    pub memory_reserved: Option<u64>,
    /// The operating system manages the memory, so what it shows as used may be only caches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub system_memory: bool,
    /// Without what the driver reserves for itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_used: Option<u64>,
    /// Percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub utilization: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub numa_nodes: Vec<u32>,
    /// A CPU list such as `0-19,40-59`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpus: Option<String>,
    /// One for each GPU of the machine, or none at all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Present in MIG mode, even with no instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mig: Option<Vec<MigInstance>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<GpuProcess>,
    /// In exclusive-process compute mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exclusive: bool,
    /// Why it must not be granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<Unreachable>,
    #[serde(skip)]
    pub fault_kind: FaultKind,
    #[serde(skip)]
    pub detail: Detail,
}

fn is_nothing(bytes: &Option<u64>) -> bool {
    bytes.unwrap_or(0) == 0
}

/// Whether a fault ends by itself, from the likeliest to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FaultKind {
    /// The host is still bringing the GPU up.
    Starting,
    /// A call failed in a way that may pass within seconds.
    Transient,
    #[default]
    Lasting,
}

/// Why NVML lists a GPU that CUDA may not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unreachable {
    /// Off the bus.
    Lost,
    /// Not this process's to use.
    Forbidden,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MigInstance {
    pub uuid: String,
    pub profile: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_total: Option<u64>,
    #[serde(default, skip_serializing_if = "is_nothing")]
    pub memory_reserved: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_used: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<GpuProcess>,
    /// Compute instances of one GPU instance share its memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_instance: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compute_instance: Option<u32>,
    #[serde(skip)]
    pub detail: Detail,
}

impl MigInstance {
    /// For two instances of one GPU. It is true of an instance and itself.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        self.uuid == other.uuid
            || (self.gpu_instance.is_some() && self.gpu_instance == other.gpu_instance)
    }
}

/// A process that NVML sees on a device. Its pid may belong to another PID namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GpuProcess {
    pub pid: u32,
    #[serde(default)]
    pub kind: ProcessKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ProcessKind {
    #[default]
    Compute,
    Graphics,
    /// It stands ready for clients, which are compute processes of their own.
    MpsServer,
}

/// A cell of `nvidia-smi topo -m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Link {
    Itself,
    /// This many bonded NVLinks, direct or through NVSwitch.
    Nv(u8),
    Pix,
    Pxb,
    Phb,
    Node,
    Sys,
}

impl fmt::Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Itself => out.pad("X"),
            Self::Nv(count) => out.pad(&format!("NV{count}")),
            Self::Pix => out.pad("PIX"),
            Self::Pxb => out.pad("PXB"),
            Self::Phb => out.pad("PHB"),
            Self::Node => out.pad("NODE"),
            Self::Sys => out.pad("SYS"),
        }
    }
}

impl From<Link> for String {
    fn from(link: Link) -> Self {
        link.to_string()
    }
}

impl TryFrom<String> for Link {
    type Error = String;

    fn try_from(cell: String) -> Result<Self, String> {
        Ok(match cell.trim() {
            "X" => Self::Itself,
            "PIX" => Self::Pix,
            "PXB" => Self::Pxb,
            "PHB" => Self::Phb,
            "NODE" => Self::Node,
            "SYS" => Self::Sys,
            other => match other.strip_prefix("NV").map(str::parse) {
                Some(Ok(count @ 1..)) => Self::Nv(count),
                _ => {
                    return Err(format!(
                        "{cell:?} is not a link; use X, NV<n>, PIX, PXB, PHB, NODE or SYS"
                    ));
                }
            },
        })
    }
}
