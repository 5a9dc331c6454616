//! Which record of the ledger's table stands for each device. Every version refers to a device by its
//! position there, so records never move while there is a lease.

use std::collections::{BTreeMap, BTreeSet};

use crate::inventory::Device;
use crate::ledger::{DeviceRecord, Entry, Ledger, Now, Slot};
use crate::limits;

/// Gives each device's slot, and makes a record for each new one.
pub(super) fn assign(ledger: &mut Ledger, devices: &[Device<'_>], now: Now) -> Vec<Slot> {
    let known = ledger.devices.iter().map(|record| record.uuid.as_str());
    if known.eq(devices.iter().map(Device::uuid)) {
        return (0..devices.len()).collect();
    }
    let present: BTreeSet<&str> = devices.iter().map(Device::uuid).collect();
    let has_vanished = |record: &DeviceRecord| {
        !present.contains(record.uuid.as_str())
            && !record.may_linger(now)
            && record.drain.is_none()
            && record.unknown.0.is_empty()
    };
    if ledger.leases.is_empty() && !devices.is_empty() {
        forget(ledger, has_vanished);
    }
    let known = ledger.devices.iter().map(|record| record.uuid.clone());
    let slots: BTreeMap<String, Slot> = known.zip(0..).collect();
    let mut reusable = None;
    let slot_of = |device: &Device<'_>| {
        slots.get(device.uuid()).copied().unwrap_or_else(|| {
            let reusable = reusable.get_or_insert_with(|| find_reusable(ledger, has_vanished));
            add(ledger, device.uuid(), reusable.pop())
        })
    };
    devices.iter().map(slot_of).collect()
}

/// With no lease, nothing refers to a slot, so the table can shrink.
fn forget(ledger: &mut Ledger, has_vanished: impl Fn(&DeviceRecord) -> bool) {
    let known = ledger.devices.len();
    ledger.devices.retain(|record| !has_vanished(record));
    if ledger.devices.len() < known {
        ledger.devices.iter_mut().for_each(|it| it.links.clear());
    }
}

/// The slots of vanished devices that no lease refers to. A whole GPU that the caller does not see is
/// most likely another container's, so its record stays until the table is full.
fn find_reusable(ledger: &Ledger, has_vanished: impl Fn(&DeviceRecord) -> bool) -> Vec<Slot> {
    let with_displaced = |entry| std::iter::successors(Some(entry), displaced);
    let entries = ledger.leases.iter().flat_map(with_displaced);
    let in_use = BTreeSet::from_iter(entries.flat_map(Entry::slots));
    let is_full = ledger.devices.len() >= limits::DEVICES;
    let is_reusable = |slot: &Slot| {
        let record = &ledger.devices[*slot];
        (is_full || record.parent.is_some()) && has_vanished(record) && !in_use.contains(slot)
    };
    (0..ledger.devices.len())
        .rev()
        .filter(is_reusable)
        .collect()
}

fn displaced<'a>(entry: &&'a Entry) -> Option<&'a Entry> {
    entry.displaced.as_deref()
}

fn add(ledger: &mut Ledger, uuid: &str, reused: Option<Slot>) -> Slot {
    let record = DeviceRecord {
        uuid: uuid.to_owned(),
        ..DeviceRecord::default()
    };
    let Some(slot) = reused else {
        ledger.devices.push(record);
        return ledger.devices.len() - 1;
    };
    ledger.devices[slot] = record;
    let links = ledger.devices.iter_mut();
    links
        .filter_map(|other| other.links.get_mut(slot))
        .for_each(|link| *link = 0);
    slot
}
