//! What GPUs there are, from NVML or from a machine file.

pub(crate) mod cuda;
mod device;
mod machine;
mod names;
mod nvml;
mod query;
mod simulated;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use device::Device;
pub(crate) use machine::{
    FaultKind, Gpu, GpuProcess, Link, Machine, MigInstance, ProcessKind, UNIDENTIFIED, Unreachable,
};
pub(crate) use names::{BusId, bare_uuid};
pub use nvml::DriverTimings;
pub(crate) use nvml::{Driver, Reader};
pub(crate) use query::{Detail, LinkCheck, Query};

use crate::Result;

/// Where facts that change only with the hardware or the driver are kept between processes.
/// Both calls are best effort, and what comes back is untrusted.
pub(crate) trait FixedFactsCache {
    fn load(&self) -> Option<Vec<u8>>;
    fn save(&self, content: &[u8]);
}

/// Where a pool learns of its GPUs.
#[derive(Debug)]
pub(crate) enum Inventory {
    Nvml,
    BuiltIn(String, Arc<Machine>),
    /// Read again every time, so that a test can change it.
    File(PathBuf),
}

impl Inventory {
    /// A built-in machine's name, or the path of a machine file.
    pub fn simulate(name: &str) -> Result<Self> {
        let lower = name.trim().to_lowercase();
        if let Some(machine) = simulated::built_in(&lower)
            && (lower == name || !Path::new(name).exists())
        {
            return Ok(Self::BuiltIn(lower, Arc::new(machine?)));
        }
        match std::path::absolute(name) {
            Ok(path) if path.exists() => Ok(Self::File(path)),
            _ => Err(simulated::no_such_machine(name)),
        }
    }

    /// What to pass as `simulate` for the same machine, from any working directory.
    pub fn simulated(&self) -> Option<&str> {
        match self {
            Self::Nvml => None,
            Self::BuiltIn(name, _) => Some(name),
            Self::File(path) => path.to_str(),
        }
    }

    /// A name for a simulated machine that is safe as part of a file name.
    pub fn simulation_tag(&self) -> Option<String> {
        let of_file = |path: &Path| {
            let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            format!(
                "{:08x}",
                crc32fast::hash(path.as_os_str().as_encoded_bytes())
            )
        };
        match self {
            Self::Nvml => None,
            Self::BuiltIn(name, _) => Some(name.clone()),
            Self::File(path) => Some(of_file(path)),
        }
    }

    /// None for a real host, which takes a [`Reader`].
    pub fn simulated_machine(&self) -> Option<Result<Arc<Machine>>> {
        match self {
            Self::Nvml => None,
            Self::BuiltIn(_, machine) => Some(Ok(Arc::clone(machine))),
            Self::File(path) => Some(simulated::read(path).map(Arc::new)),
        }
    }
}
