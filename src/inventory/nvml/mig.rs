//! The instances of a GPU in MIG mode. They come and go, so nothing here is cached.

use nvml_wrapper_sys::bindings::nvmlDeviceAttributes_t;

use super::failure::{Fault, required};
use super::raw::Device;
use super::usage;
use crate::inventory::{Detail, MigInstance};

/// Each instance's handle, and all about it but its processes.
pub(super) fn instances(parent: &Device) -> Result<Vec<(Device, MigInstance)>, Fault> {
    // The count is of slots, and any of them may be empty or belong to another container.
    let slots = required(parent.mig_slots())?.unwrap_or(0);
    let mut instances = Vec::new();
    for slot in 0..slots {
        let Some(device) = required(parent.mig_device(slot))? else {
            continue;
        };
        let Some(uuid) = required(device.uuid())? else {
            continue;
        };
        let mut instance = MigInstance {
            uuid,
            profile: profile(&device).unwrap_or_else(|| "unknown".into()),
            gpu_instance: required(device.gpu_instance_id())?,
            compute_instance: required(device.compute_instance_id())?,
            detail: Detail::Health,
            ..MigInstance::default()
        };
        read_memory(&device, &mut instance)?;
        instances.push((device, instance));
    }
    Ok(instances)
}

pub(super) fn read_usage(device: &Device, instance: &mut MigInstance) -> Result<(), Fault> {
    instance.detail = Detail::Display;
    instance.processes = usage::processes(device)?.0;
    read_memory(device, instance)
}

fn read_memory(device: &Device, instance: &mut MigInstance) -> Result<(), Fault> {
    let memory = usage::figures(device.memory())?;
    instance.memory_total = memory.as_ref().map(|memory| memory.total);
    instance.memory_used = memory.as_ref().map(|memory| memory.used);
    instance.memory_reserved = memory.and_then(|memory| memory.reserved);
    Ok(())
}

/// The driver's name for it, as in `NVIDIA A100-SXM4-80GB MIG 1g.10gb`, has suffixes such as
/// `+me` that the attributes lack.
fn profile(device: &Device) -> Option<String> {
    let name = device.name().unwrap_or_default();
    match name.rsplit_once("MIG ") {
        Some((_, profile)) => Some(profile.trim().into()),
        None => device.attributes().ok().map(profile_from_attributes),
    }
}

fn profile_from_attributes(attributes: nvmlDeviceAttributes_t) -> String {
    let slices = attributes.gpuInstanceSliceCount;
    let gigabytes = attributes.memorySizeMB.div_ceil(1024);
    match attributes.computeInstanceSliceCount {
        part if part < slices => format!("{part}c.{slices}g.{gigabytes}gb"),
        _ => format!("{slices}g.{gigabytes}gb"),
    }
}
