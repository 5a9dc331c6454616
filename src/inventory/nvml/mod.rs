//! The inventory of a real host, through NVML.

mod driver;
mod failure;
mod fixed;
mod health;
mod mig;
mod raw;
mod records;
mod timings;
mod topology;
mod usage;

use std::sync::Arc;

pub(crate) use self::driver::Driver;
use self::failure::{Answer, Fault};
use self::fixed::{FixedFacts, FixedGpu, Identity};
use self::raw::Device;
pub use self::timings::DriverTimings;
use super::{Detail, FixedFactsCache, Gpu, LinkCheck, Machine, Query, UNIDENTIFIED};
use crate::Result;

/// A GPU that answers, though perhaps not to every question.
struct Found {
    device: Device,
    identity: Identity,
    /// The handles of its MIG instances.
    instances: Vec<Device>,
}

/// Reads a host's GPUs step by step, and asks nothing twice. A GPU that does not answer keeps its
/// place in the list.
pub(crate) struct Reader<'a> {
    driver: Arc<Driver>,
    version: String,
    cache: &'a dyn FixedFactsCache,
    /// None for a GPU that has not been asked yet.
    found: Vec<Option<Answer<Found>>>,
    fixed: Vec<FixedGpu>,
    /// The fixed facts were chosen by the number of GPUs alone, and may be another container's.
    is_guess: bool,
    gpus: Vec<Gpu>,
}

impl<'a> Reader<'a> {
    pub fn new(
        driver: Arc<Driver>,
        cache: &'a dyn FixedFactsCache,
        links: LinkCheck,
    ) -> Result<Self> {
        let count = driver.device_count().map_err(failure::no_driver)?;
        let version = driver.version().unwrap_or_else(|_| "unknown".into());
        let guess = FixedFacts::guess(cache, &version, count).filter(|_| links == LinkCheck::None);
        let blank = |index| Gpu {
            index,
            detail: Detail::Remembered,
            ..Gpu::default()
        };
        let mut reader = Self {
            driver,
            version,
            cache,
            found: (0..count).map(|_| None).collect(),
            fixed: Vec::new(),
            is_guess: true,
            gpus: (0..count).map(blank).collect(),
        };
        match guess {
            Some(fixed) => reader.set_fixed_facts(fixed),
            None => reader.identify_all(links),
        }
        Ok(reader)
    }

    pub fn machine(&self) -> Machine {
        Machine {
            description: Some(format!("NVIDIA driver {}", self.version)),
            devices: self.gpus.clone(),
        }
    }

    pub fn read(&mut self, query: &Query) {
        let is_asked = |gpu: &Gpu| query.of(&gpu.uuid) > Detail::Remembered;
        let asked = (0..self.gpus.len()).filter(|&index| is_asked(&self.gpus[index]));
        let asked: Vec<usize> = asked.collect();
        if self.is_guess && !asked.into_iter().all(|index| self.is_as_guessed(index)) {
            self.identify_all(LinkCheck::None);
        }
        for (gpu, found) in self.gpus.iter_mut().zip(&mut self.found) {
            if let Some(Ok(found)) = found
                && gpu.fault.is_none()
                && let Err(fault) = read_live_facts(found, query, gpu)
            {
                note_fault(gpu, fault);
            }
        }
    }

    fn identify(&mut self, index: usize) -> &Answer<Found> {
        let gpu = &mut self.gpus[index];
        gpu.detail = gpu.detail.max(Detail::Identity);
        self.found[index].get_or_insert_with(|| find(&self.driver, gpu.index))
    }

    fn is_as_guessed(&mut self, index: usize) -> bool {
        let guessed = self.fixed[index].identity.clone();
        let found = self.identify(index).as_ref();
        found.is_ok_and(|found| Some(&found.identity) == guessed.as_ref())
    }

    fn identify_all(&mut self, links: LinkCheck) {
        for index in 0..self.gpus.len() {
            if let Err(code) = *self.identify(index) {
                note_fault(&mut self.gpus[index], Fault::of_missing_gpu(code));
            }
        }
        let found = self.found.iter().map(|it| it.as_ref()?.as_ref().ok());
        let found: Vec<_> = found.collect();
        let fixed = FixedFacts::find(self.cache, &self.version, &found, links);
        self.set_fixed_facts(fixed);
        self.is_guess = false;
        // The list of devices is not complete without the MIG instances.
        self.read(&Query::nothing());
    }

    fn set_fixed_facts(&mut self, all: Vec<FixedGpu>) {
        for (gpu, fixed) in self.gpus.iter_mut().zip(all.clone()) {
            let uuid = fixed.identity.map(|identity| identity.uuid);
            gpu.uuid = uuid.unwrap_or_else(|| format!("{UNIDENTIFIED}{}", gpu.index));
            gpu.name = fixed.name.unwrap_or_else(|| "unknown GPU".into());
            (gpu.bus_id, gpu.numa_nodes) = (fixed.bus_id, fixed.numa_nodes);
            (gpu.cpus, gpu.links) = (fixed.cpus, fixed.links);
        }
        self.fixed = all;
    }
}

fn find(driver: &Arc<Driver>, index: u32) -> Answer<Found> {
    let device = driver.device(index)?;
    let uuid = device.uuid()?;
    let mig = match device.is_in_mig_mode() {
        Err(code) if code.is_unsupported() => false,
        other => other?,
    };
    Ok(Found {
        device,
        identity: Identity { uuid, mig },
        instances: Vec::new(),
    })
}

/// There is no more to learn of a GPU that will not be granted.
fn note_fault(gpu: &mut Gpu, fault: Fault) {
    (gpu.fault, gpu.fault_kind) = (Some(fault.reason), fault.kind);
    (gpu.unreachable, gpu.detail) = (fault.unreachable, Detail::Display);
}

/// Health comes last, so that an unhealthy GPU still shows who is using it.
fn read_live_facts(found: &mut Found, query: &Query, gpu: &mut Gpu) -> Result<(), Fault> {
    let least = if found.identity.mig {
        Detail::Health
    } else {
        gpu.detail
    };
    let (known, wanted) = (gpu.detail, query.of(&gpu.uuid).max(least));
    let is_due = |level| known < level && level <= wanted;
    gpu.detail = known.max(wanted);
    if found.identity.mig {
        read_instances(found, query, gpu)?;
    }
    let device = &found.device;
    if is_due(Detail::Health) || is_due(Detail::Usage) {
        usage::read_memory(device, wanted, gpu)?;
    }
    let exclusive = is_due(Detail::Health).then(|| health::is_exclusive(device));
    gpu.exclusive |= matches!(exclusive, Some(Ok(true)));
    // Only its processes show whether an exclusive GPU is shared through MPS.
    let needs_processes = is_due(Detail::Usage) || (gpu.exclusive && is_due(Detail::Health));
    if needs_processes && !found.identity.mig {
        gpu.detail = gpu.detail.max(Detail::Usage);
        usage::read_processes(device, gpu)?;
    }
    if is_due(Detail::Display) && !found.identity.mig {
        gpu.utilization = device.utilization().ok();
    }
    match exclusive {
        Some(mode) => mode.and_then(|_| health::check(device)),
        None => Ok(()),
    }
}

fn read_instances(found: &mut Found, query: &Query, gpu: &mut Gpu) -> Result<(), Fault> {
    if gpu.mig.is_none() {
        // Set first, so that no failure leaves the GPU looking usable whole.
        gpu.mig = Some(Vec::new());
        let (handles, instances) = mig::instances(&found.device)?.into_iter().unzip();
        (found.instances, gpu.mig) = (handles, Some(instances));
    }
    let instances = gpu.mig.as_deref_mut().unwrap_or_default();
    let asked = instances
        .iter()
        .filter(|it| query.of(&it.uuid) >= Detail::Usage);
    let asked: Vec<_> = asked.cloned().collect();
    for (device, instance) in found.instances.iter().zip(instances) {
        let is_asked = asked.iter().any(|other| instance.shares_memory_with(other));
        if is_asked && instance.detail < Detail::Usage {
            mig::read_usage(device, instance)?;
        }
    }
    Ok(())
}
