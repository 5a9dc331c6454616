//! GPUs and MIG instances, seen alike.

use super::{
    Detail, FaultKind, Gpu, GpuProcess, Machine, MigInstance, ProcessKind, Query, UNIDENTIFIED,
    Unreachable,
};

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

    /// What drivers before 470 call a MIG instance: `MIG-GPU-<uuid>/<gi>/<ci>`.
    pub fn older_mig_name(&self) -> Option<String> {
        let instance = self.instance?;
        let (gi, ci) = (instance.gpu_instance?, instance.compute_instance?);
        Some(format!("MIG-{}/{gi}/{ci}", self.gpu.uuid))
    }

    pub fn name(&self) -> String {
        match self.instance {
            Some(mig) => format!("{} MIG {}", self.gpu.name, mig.profile),
            None => self.gpu.name.clone(),
        }
    }

    /// A MIG instance has none of its own.
    pub fn bus_id(&self) -> Option<&'a str> {
        self.gpu
            .bus_id
            .as_deref()
            .filter(|_| self.instance.is_none())
    }

    pub fn memory_total(&self) -> Option<u64> {
        self.instance
            .map_or(self.gpu.memory_total, |mig| mig.memory_total)
    }

    /// The bytes that jobs can have.
    pub fn memory_usable(&self) -> Option<u64> {
        let reserved = self
            .instance
            .map_or(self.gpu.memory_reserved, |mig| mig.memory_reserved);
        Some(self.memory_total()?.saturating_sub(reserved.unwrap_or(0)))
    }

    /// The size that it is sold as, which is more than it reports: 80 GiB for 81,559 MiB.
    pub fn memory_nominal(&self) -> Option<u64> {
        const GIB: u64 = 1 << 30;
        // ECC, or the firmware of an integrated GPU, takes up to 8% of these.
        const SIZES: [u64; 9] = [16, 20, 24, 32, 48, 64, 128, 192, 288];
        let total = self.memory_total()?;
        let mut sizes = SIZES.into_iter().map(|size| size * GIB);
        let sold = sizes.find(|&size| (size / 100 * 92..=size).contains(&total));
        let of_profile = || {
            let (start, _) = self.instance?.profile.split_once("gb")?;
            start
                .rsplit('.')
                .next()?
                .parse::<u64>()
                .ok()?
                .checked_mul(GIB)
        };
        let whole = of_profile()
            .or(sold)
            .or(total.checked_next_multiple_of(GIB))?;
        Some(self.slices().map_or(whole, |(own, all)| whole / all * own))
    }

    pub fn memory_used(&self) -> Option<u64> {
        self.instance
            .map_or(self.gpu.memory_used, |mig| mig.memory_used)
    }

    /// Percent. The driver has no such figure for a MIG instance.
    pub fn utilization(&self) -> Option<u32> {
        self.gpu.utilization.filter(|_| self.instance.is_none())
    }

    pub fn processes(&self) -> &'a [GpuProcess] {
        self.instance
            .map_or(&self.gpu.processes, |mig| &mig.processes)
    }

    pub fn has_mps(&self) -> bool {
        let mut processes = self.processes().iter();
        processes.any(|process| process.kind == ProcessKind::MpsServer)
    }

    /// Whether it takes only one process. Under MPS that one is the server, which takes many.
    pub fn is_exclusive(&self) -> bool {
        self.gpu.exclusive && !self.has_mps()
    }

    /// The other compute instances of its GPU instance, with which it shares its memory.
    pub fn siblings(&self) -> impl Iterator<Item = Self> + use<'a> {
        let Self { gpu, instance } = *self;
        let is_sibling = move |other: &&MigInstance| {
            instance.is_some_and(|own| own.uuid != other.uuid && own.shares_memory_with(other))
        };
        let siblings = gpu.mig.iter().flatten().filter(is_sibling).map(Some);
        siblings.map(move |instance| Self { gpu, instance })
    }

    /// For a compute instance that is not all of its GPU instance, its slices and those of the whole.
    pub fn slices(&self) -> Option<(u64, u64)> {
        let of_profile = || {
            let (own, rest) = self.instance?.profile.split_once("c.")?;
            Some((own.parse().ok()?, rest.split_once('g')?.0.parse().ok()?))
        };
        let equal_part = || Some((1, 1 + self.siblings().count() as u64));
        of_profile()
            .or_else(equal_part)
            .filter(|(own, all)| own < all)
    }

    /// How much of it has just been read.
    pub fn detail(&self) -> Detail {
        let instance = self.instance.filter(|_| self.fault().is_none());
        instance.map_or(self.gpu.detail, |mig| mig.detail)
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

    /// Changes when a device comes or goes, or a GPU's MIG mode is switched.
    pub fn digest(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for device in self.list() {
            hasher.update(device.uuid().as_bytes());
            hasher.update(&[device.is_split().into()]);
        }
        hasher.finalize()
    }

    /// Whether all that the query asks for has been read.
    pub fn answers(&self, query: &Query) -> bool {
        let is_read = |device: &Device<'_>| device.detail() >= query.of(device.uuid());
        self.list().iter().all(is_read)
    }

    pub fn has_fault(&self) -> bool {
        self.list().iter().any(|device| device.fault().is_some())
    }

    pub fn has_fault_of(&self, kind: FaultKind) -> bool {
        let mut gpus = self.devices.iter();
        gpus.any(|gpu| gpu.fault.is_some() && gpu.fault_kind == kind)
    }

    /// What is left of this reading when the next begins. Faults are forgotten, so that a GPU is
    /// asked again before it is ruled out.
    pub fn remembered(&self) -> Self {
        let mut machine = self.clone();
        for gpu in &mut machine.devices {
            gpu.detail = Detail::Remembered;
            if gpu.unreachable != Some(Unreachable::Forbidden) {
                (gpu.fault, gpu.unreachable) = (None, None);
            }
            let instances = gpu.mig.iter_mut().flatten();
            instances.for_each(|instance| instance.detail = Detail::Remembered);
        }
        machine
    }

    /// Fills in what an earlier reading knew of the GPUs that have not been asked, or do not answer.
    pub fn recall(&mut self, earlier: &Self) {
        let is_same_host = self.devices.len() == earlier.devices.len();
        for (gpu, old) in self.devices.iter_mut().zip(&earlier.devices) {
            let is_same =
                gpu.uuid == old.uuid || (is_same_host && gpu.uuid.starts_with(UNIDENTIFIED));
            if is_same && gpu.unreachable.is_some() {
                *gpu = Gpu {
                    fault: gpu.fault.take(),
                    fault_kind: gpu.fault_kind,
                    unreachable: gpu.unreachable,
                    detail: gpu.detail,
                    ..old.clone()
                };
            } else if is_same && gpu.detail < Detail::Health {
                (gpu.memory_total, gpu.memory_reserved) = (old.memory_total, old.memory_reserved);
                (gpu.memory_used, gpu.system_memory) = (old.memory_used, old.system_memory);
                (gpu.processes, gpu.exclusive) = (old.processes.clone(), old.exclusive);
            }
        }
    }
}
