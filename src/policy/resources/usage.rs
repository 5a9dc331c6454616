//! How much of a device is in use beyond what leases have booked.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::inventory::{Device, GpuProcess, ProcessKind};
use crate::ledger::Ledger;

/// An idle device shows a few MiB, which must not make it look used.
const NOISE: u64 = 64 << 20;
/// Before Volta, the MPS server's figure includes its clients', which are not listed.
const IDLE_MPS_SERVER: u64 = 512 << 20;

/// A device's use by compute processes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub bytes: u64,
    pub processes: Vec<GpuProcess>,
    /// Too much for it to be granted whole, if none of it has a lease.
    pub unmanaged: bool,
}

fn total<'a>(processes: impl IntoIterator<Item = &'a GpuProcess>) -> u64 {
    let figures = processes.into_iter().filter_map(|process| process.memory);
    figures.fold(0, u64::saturating_add)
}

impl Usage {
    /// Leaves out the process `except`, and the jobs of MIG instances that share the memory.
    pub fn of(device: Device<'_>, ledger: &Ledger, except: Option<u32>, config: &Config) -> Self {
        let is_leased = |sibling: &Device<'_>| {
            let mut booked = ledger.leases.iter().flat_map(|entry| entry.booked_slots());
            booked.any(|slot| ledger.devices[slot].uuid == sibling.uuid())
        };
        let leased: Vec<_> = device.siblings().filter(is_leased).collect();
        if leased.is_empty() {
            return Self::of_memory(device, except, config);
        }
        let theirs = || leased.iter().flat_map(Device::processes);
        let own = device.processes().iter();
        let own = own.filter(|process| theirs().all(|other| other.pid != process.pid));
        Self::measure(device, own.collect(), None, except, config)
    }

    /// All use of the device's memory, also through MIG instances that share it.
    pub fn of_memory(device: Device<'_>, except: Option<u32>, config: &Config) -> Self {
        let mut listed = Vec::from_iter(device.processes());
        for process in device.siblings().flat_map(|sibling| sibling.processes()) {
            if listed.iter().all(|known| known.pid != process.pid) {
                listed.push(process);
            }
        }
        // The list may leave out other PID namespaces, so the device's own figure counts too.
        let used = device.memory_used().filter(|_| !device.gpu.system_memory);
        Self::measure(device, listed, used, except, config)
    }

    fn measure(
        device: Device<'_>,
        listed: Vec<&GpuProcess>,
        used: Option<u64>,
        except: Option<u32>,
        config: &Config,
    ) -> Self {
        let (mut processes, mut exempt, mut bytes) = (Vec::new(), 0_u64, 0_u64);
        for process in listed {
            let memory = process.memory.unwrap_or(0);
            let harmless = match process.kind {
                ProcessKind::MpsServer => memory.min(IDLE_MPS_SERVER),
                ProcessKind::Compute if Some(process.pid) != except => {
                    processes.push(process.clone());
                    0
                }
                _ => memory,
            };
            exempt = exempt.saturating_add(harmless);
            bytes = bytes.saturating_add(memory - harmless);
        }
        let bytes = bytes.max(used.unwrap_or(0).saturating_sub(exempt));
        let takes_it = |process: &GpuProcess| {
            device.is_exclusive() || (used.is_none() && process.memory.is_none())
        };
        Self {
            unmanaged: bytes > config.unmanaged_above || processes.iter().any(takes_it),
            bytes,
            processes,
        }
    }

    pub fn is_any(&self) -> bool {
        self.unmanaged || !self.processes.is_empty() || self.significant_bytes() > 0
    }

    fn significant_bytes(&self) -> u64 {
        if self.bytes > NOISE { self.bytes } else { 0 }
    }
}

/// For each process on a GPU that can be seen, its pid and then those of its ancestors.
pub(crate) type Lineage = BTreeMap<u32, Vec<u32>>;

/// The use of a shared device, split by whose it is.
pub(crate) struct Attribution {
    /// Bytes of processes that belong to no lease.
    pub foreign: u64,
    /// Bytes that cannot be traced to a process or a lease.
    pub unclear: u64,
    pub leased: u64,
}

impl Attribution {
    /// `lease_pids` is None if some lease on the device is in another PID namespace.
    pub fn of(usage: &Usage, lineage: &Lineage, lease_pids: Option<&[u32]>) -> Self {
        let is_leased = |process: &GpuProcess| {
            let (line, pids) = lineage.get(&process.pid).zip(lease_pids)?;
            Some(line.iter().any(|pid| pids.contains(pid)))
        };
        let compute = usage.processes.iter();
        let sum = |answer| {
            total(
                compute
                    .clone()
                    .filter(|process| is_leased(process) == Some(answer)),
            )
        };
        let (leased, foreign) = (sum(true), sum(false));
        let unclear = usage
            .significant_bytes()
            .saturating_sub(leased)
            .saturating_sub(foreign);
        Self {
            foreign,
            unclear: if unclear > NOISE { unclear } else { 0 },
            leased,
        }
    }
}
