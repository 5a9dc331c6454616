//! Bringing what one process sees of the host into the ledger.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::placement::LARGEST_HOST;
use super::slots;
use super::usage::{Attribution, Lineage, Usage};
use crate::config::Config;
use crate::inventory::{Detail, Device, Gpu, Link, Machine};
use crate::ledger::{
    Amounts, Booking, DeviceRecord, Kind, Ledger, Now, Process, Slot, WHOLE, millionths,
};
use crate::policy::admission::{changes, outage};
use crate::{Error, ErrorKind, Result, limits};

/// The strength of one NVLink, which is more than that of any path over PCIe.
pub(crate) const NVLINK_STRENGTH: u16 = 100;
const SAME_NODE_STRENGTH: u16 = 5;

/// What one process has read of the host. Positions are those of `Machine::list`.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostFacts {
    pub machine: Arc<Machine>,
    /// The positions that the caller's mask allows, or None for all.
    pub allowed: Option<Vec<usize>>,
    /// The requester's own use of a device does not block it.
    pub requester: Process,
    /// This and the next two are read only for a request that needs them.
    pub lineage: Lineage,
    pub capacity: Amounts,
    pub listening: BTreeSet<u16>,
}

/// Updates the ledger's devices, and gives the slot of each position.
pub(crate) fn observe(
    ledger: &mut Ledger,
    facts: &HostFacts,
    config: &Config,
    now: Now,
) -> Result<Vec<Slot>> {
    let devices = facts.machine.list();
    let slots = slots::assign(ledger, &devices, now);
    if ledger.devices.len() > 4 * limits::DEVICES {
        let message =
            "the ledger knows too many devices; let the leases that refer to old ones end";
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let gpus = &facts.machine.devices[..];
    // Without a topology all links are alike, and on a large host they would be most of the ledger.
    let has_topology = |gpu: &Gpu| !gpu.links.is_empty() || !gpu.numa_nodes.is_empty();
    let stores_links = gpus.len() <= LARGEST_HOST || gpus.iter().any(has_topology);
    for (&device, &slot) in devices.iter().zip(&slots) {
        if device.gpu.unreachable.is_none() {
            let record = &mut ledger.devices[slot];
            note_shape(record, device);
            match device.instance {
                None if stores_links => note_links(record, device.gpu, gpus, &slots),
                _ => record.links.clear(),
            }
        }
        if device.fault().is_none() && device.detail() >= Detail::Health {
            outage::note_healthy(ledger, slot);
        }
    }
    note_recuts(ledger, facts, &slots);
    changes::follow_devices(ledger, facts, &slots, config);
    let device_leases = device_leases(ledger, &facts.requester);
    for (&device, &slot) in devices.iter().zip(&slots) {
        if device.fault().is_none() && device.detail() >= Detail::Usage {
            note_use(ledger, slot, device, &device_leases[slot], facts, config);
        }
    }
    ledger.capacity.extend(facts.capacity.iter());
    Ok(slots)
}

fn note_shape(record: &mut DeviceRecord, device: Device<'_>) {
    record.bus_id = device.bus_id().map(str::to_owned);
    if device.detail() >= Detail::Health {
        record.memory = device
            .memory_usable()
            .or(record.memory.filter(|_| device.fault().is_some()));
    }
    if let Some(instance) = device.instance {
        let part = record.memory.zip(device.slices());
        record.memory_part = part.map(|(memory, (own, all))| memory / all * own);
        record.gpu_instance = part.and(instance.gpu_instance);
        record.parent = Some(device.gpu.uuid.clone());
        record.weight = device
            .memory_total()
            .zip(device.gpu.memory_total)
            .map(|(own, all)| millionths(own, all));
    }
}

/// Marks each leased MIG instance whose GPU has been cut again.
fn note_recuts(ledger: &mut Ledger, facts: &HostFacts, slots: &[Slot]) {
    let is_read = |gpu: &&Gpu| gpu.detail >= Detail::Identity && gpu.fault.is_none();
    let gpus = facts.machine.devices.iter().filter(is_read);
    for gpu in gpus.filter(|gpu| gpu.mig.is_some()) {
        let is_on_gpu = |slot: &Slot| ledger.devices[*slot].parent.as_ref() == Some(&gpu.uuid);
        let listed = Vec::from_iter(slots.iter().copied().filter(is_on_gpu));
        let mut recut = Vec::new();
        for (entry, _) in ledger.holders() {
            let held = entry.booked_slots().filter(is_on_gpu);
            // An instance that the caller does not list may be another container's, if there is room.
            recut.extend(held.filter(|slot| !listed.contains(slot)).filter(|&slot| {
                let is_beside_caller = entry.owner.scope == facts.requester.scope;
                let total = weight(ledger, listed.iter().copied().chain([slot]));
                total.map_or(is_beside_caller, |total| total > WHOLE)
            }));
        }
        listed
            .iter()
            .for_each(|&slot| ledger.devices[slot].was_recut = false);
        recut
            .iter()
            .for_each(|&slot| ledger.devices[slot].was_recut = true);
    }
}

/// How many millionths of their GPU these instances have together, if that is known.
fn weight(ledger: &Ledger, instances: impl Iterator<Item = Slot>) -> Option<u64> {
    let mut counted = BTreeSet::new();
    let mut records = instances.map(|slot| &ledger.devices[slot]);
    records.try_fold(0, |total: u64, record| {
        let is_new = record.gpu_instance.is_none_or(|id| counted.insert(id));
        Some(total.saturating_add(if is_new { record.weight? } else { 0 }))
    })
}

fn note_links(record: &mut DeviceRecord, gpu: &Gpu, gpus: &[Gpu], slots: &[Slot]) {
    for (at, (other, &slot)) in gpus.iter().zip(slots).enumerate() {
        if record.links.len() <= slot {
            record.links.resize(slot + 1, 0);
        }
        record.links[slot] = strength(gpu, other, gpu.links.get(at));
    }
}

fn strength(gpu: &Gpu, other: &Gpu, link: Option<&Link>) -> u16 {
    let path = match link {
        _ if gpu.index == other.index => return 0,
        Some(Link::Nv(count)) => NVLINK_STRENGTH * u16::from(*count),
        Some(Link::Pix) => 50,
        Some(Link::Pxb) => 40,
        Some(Link::Phb) => 30,
        Some(Link::Node) => 20,
        Some(Link::Sys | Link::Itself) | None => 10,
    };
    let same_node = gpu
        .numa_nodes
        .iter()
        .any(|node| other.numa_nodes.contains(node));
    path + if same_node { SAME_NODE_STRENGTH } else { 0 }
}

/// What the pool has granted of one device.
#[derive(Clone, Default)]
struct DeviceLeases {
    whole: bool,
    shared: bool,
    /// This and the fields below include the MIG instances that share the device's memory.
    booked: u64,
    pids: Vec<u32>,
    pids_are_foreign: bool,
}

fn device_leases(ledger: &Ledger, observer: &Process) -> Vec<DeviceLeases> {
    let mut device_leases = vec![DeviceLeases::default(); ledger.devices.len()];
    for (entry, hold) in ledger
        .holders()
        .filter(|(entry, _)| ledger.source(entry.within, Kind::Gpus).is_none())
    {
        for (slot, bytes) in hold.bookings().flat_map(Booking::parts) {
            device_leases[slot].whole |= bytes.is_none();
            device_leases[slot].shared |= bytes.is_some();
            let bytes = bytes.or(ledger.devices[slot].memory_part).unwrap_or(0);
            for slot in ledger.siblings(slot).chain([slot]) {
                let leased_here = &mut device_leases[slot];
                leased_here.booked = leased_here.booked.saturating_add(bytes);
                let attached = hold.attached.iter().map(|one| one.process.pid);
                leased_here.pids.extend(attached.chain([entry.owner.pid]));
                leased_here.pids_are_foreign |= entry.owner.scope != observer.scope;
            }
        }
    }
    device_leases
}

fn note_use(
    ledger: &mut Ledger,
    slot: Slot,
    device: Device<'_>,
    leased_here: &DeviceLeases,
    facts: &HostFacts,
    config: &Config,
) {
    let own = (!leased_here.whole && !leased_here.shared)
        .then(|| Usage::of(device, ledger, None, config));
    let all = (!leased_here.whole).then(|| Usage::of_memory(device, None, config));
    let (own, all) = (own.unwrap_or_default(), all.unwrap_or_default());
    let record = &mut ledger.devices[slot];
    (record.touched, record.unmanaged) = (own.is_any(), own.unmanaged);

    let pids = (!leased_here.pids_are_foreign).then_some(&leased_here.pids[..]);
    let Attribution {
        foreign,
        unclear,
        leased,
    } = Attribution::of(&all, &facts.lineage, pids);
    // Unclear use is taken to be the shares' own, except for what was there before the first share.
    record.inherited_use = if leased_here.booked > 0 {
        record.inherited_use.min(unclear)
    } else {
        unclear
    };
    let overrun = leased
        .saturating_add(unclear - record.inherited_use)
        .saturating_sub(leased_here.booked);
    record.unbooked = foreign
        .saturating_add(record.inherited_use)
        .saturating_add(overrun);
}
