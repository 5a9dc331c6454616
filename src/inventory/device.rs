//! GPUs and MIG instances, seen alike.

use super::{Gpu, GpuProcess, Machine, MigInstance};

/// A GPU, or one MIG instance of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device<'a> {
    pub gpu: &'a Gpu,
    pub instance: Option<&'a MigInstance>,
}

impl<'a> Device<'a> {
    pub fn uuid(&self) -> &'a str {
        self.instance.map_or(&self.gpu.uuid, |mig| &mig.uuid)
    }

    pub fn name(&self) -> String {
        match self.instance {
            Some(mig) => format!("{} MIG {}", self.gpu.name, mig.profile),
            None => self.gpu.name.clone(),
        }
    }

    pub fn memory_total(&self) -> Option<u64> {
        self.instance
            .map_or(self.gpu.memory_total, |mig| mig.memory_total)
    }

    pub fn memory_used(&self) -> Option<u64> {
        self.instance
            .map_or(self.gpu.memory_used, |mig| mig.memory_used)
    }

    pub fn processes(&self) -> &'a [GpuProcess] {
        self.instance
            .map_or(&self.gpu.processes, |mig| &mig.processes)
    }

    /// Why it is unhealthy.
    pub fn fault(&self) -> Option<&'a str> {
        let unreachable = self.gpu.unreachable.map(|_| "unreachable");
        self.gpu.fault.as_deref().or(unreachable)
    }

    /// A GPU in MIG mode, which is of use only through its instances.
    pub fn is_split(&self) -> bool {
        self.instance.is_none() && self.gpu.mig.is_some()
    }
}

impl Machine {
    /// Every GPU in index order, then every MIG instance.
    pub fn list(&self) -> Vec<Device<'_>> {
        let device = |gpu, instance| Device { gpu, instance };
        let mut all: Vec<_> = self.devices.iter().map(|gpu| device(gpu, None)).collect();
        for gpu in &self.devices {
            all.extend(gpu.mig.iter().flatten().map(|mig| device(gpu, Some(mig))));
        }
        all
    }

    /// Whether CUDA may skip or add devices, so that NVML's indices are not its numbers.
    pub fn numbering_may_differ(&self) -> bool {
        let odd = |gpu: &Gpu| gpu.unreachable.is_some() || gpu.mig.is_some();
        self.devices.iter().any(odd)
    }

    /// Whether CUDA's default order, fastest first, may differ from PCI order.
    pub fn has_mixed_models(&self) -> bool {
        let mut reachable = self.devices.iter().filter(|gpu| gpu.unreachable.is_none());
        let first = reachable.next();
        first.is_some_and(|first| reachable.any(|gpu| gpu.name != first.name))
    }
}
