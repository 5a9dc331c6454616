//! Keeping a waiter's candidates up to date as the devices and the config change.
//!
//! Only a ticket's owner knows its filters and its view of the host. So whoever first sees a change marks
//! the ticket as outdated, and adds each device that may now do, which keeps the device from later
//! requests. The owner is woken, and works its candidates out again before anything is granted to it.

use std::collections::BTreeSet;

use crate::config::Config;
use crate::inventory::{Detail, Device, Machine};
use crate::ledger::{DeviceRecord, Entry, Kind, Ledger, Slot, Ticket};
use crate::policy::{Admission, HostFacts};

/// How many lists of devices a ticket remembers. Each container may have its own.
const MOST_LISTS: usize = 16;

impl Ticket {
    /// Records what the owner has just judged its request by.
    pub fn mark_current(&mut self, admission: &Admission<'_>) {
        let (machine, config) = (&admission.facts.machine, admission.config);
        let list = machine.digest();
        if self.device_lists.first() != Some(&list) {
            self.device_lists = vec![list];
        }
        let devices = machine.list().into_iter().zip(admission.slots);
        let excluded = devices.filter(|(device, _)| !device.is_split() && config.excludes(*device));
        self.excluded = excluded.map(|(_, &slot)| slot).collect();
        (self.config, self.is_outdated) = (config.digest, false);
    }

    /// Whether the owner must list the devices again, as another process has seen other ones.
    pub fn doubts_device_list(&self) -> bool {
        self.is_outdated && self.device_lists.len() > 1
    }
}

/// Marks the tickets that were worked out under another config.
pub(crate) fn follow_config(ledger: &mut Ledger, config: &Config) {
    for at in 0..ledger.leases.len() {
        let is_affected = |it: &&mut Ticket| follows_changes(it) && it.config != config.digest;
        let Some(ticket) = ledger.leases[at].ticket.as_mut().filter(is_affected) else {
            continue;
        };
        ticket.config = config.digest;
        let is_included = |record: &DeviceRecord| {
            let uuid = record.parent.as_ref().unwrap_or(&record.uuid);
            let mut family = ledger.devices.iter();
            !family.any(|it| {
                (it.uuid == record.uuid || it.uuid == *uuid)
                    && config.excludes_gpu(&it.uuid, it.bus_id.as_deref())
            })
        };
        let mut included = ticket.excluded.clone();
        included.retain(|&slot| ledger.devices.get(slot).is_some_and(is_included));
        mark_outdated(ledger, at, &included);
    }
}

/// Marks the tickets whose owners have not been asked about the devices that the caller has listed.
pub(crate) fn follow_devices(
    ledger: &mut Ledger,
    facts: &HostFacts,
    slots: &[Slot],
    config: &Config,
) {
    if ledger.leases.is_empty() || !was_listed(&facts.machine) {
        return;
    }
    let (list, devices) = (facts.machine.digest(), facts.machine.list());
    let gpus = BTreeSet::from_iter(devices.iter().map(|device| &device.gpu.uuid));
    let is_usable = |it: Device<'_>| !it.is_split() && it.fault().is_none() && !config.excludes(it);
    let usable = devices.iter().zip(slots).filter(|(it, _)| is_usable(**it));
    let usable = Vec::from_iter(usable.map(|(_, &slot)| slot));
    for at in 0..ledger.leases.len() {
        let entry = &ledger.leases[at];
        let is_listed = |slot: Slot| {
            let record = &ledger.devices[slot];
            gpus.contains(record.parent.as_ref().unwrap_or(&record.uuid))
        };
        // A list with none of the waiter's GPUs is another container's, unless the waiter has lost them.
        let is_affected = |ticket: &Ticket| {
            follows_changes(ticket)
                && !ticket.device_lists.contains(&list)
                && entry.gpus_asked() > 0
                && (ticket.is_stalled() || entry.slots().any(is_listed))
        };
        if !entry.ticket.as_ref().is_some_and(is_affected) {
            continue;
        }
        // The guesses for an owner that never answers must not fill the table with old MIG instances.
        let has_room = |ticket: &Ticket| ticket.device_lists.len() < MOST_LISTS;
        let guesses =
            entry.owner.scope == facts.requester.scope && entry.ticket.iter().all(has_room);
        mark_outdated(ledger, at, if guesses { &usable } else { &[] });
        if let Some(Ticket { device_lists, .. }) = &mut ledger.leases[at].ticket {
            device_lists.truncate(MOST_LISTS - 1);
            device_lists.insert(device_lists.len().min(1), list);
        }
    }
}

/// The owner of a ticket from version 0.1.0 would never clear the mark.
fn follows_changes(ticket: &Ticket) -> bool {
    !ticket.device_lists.is_empty()
}

/// Whether the list comes from the driver, and not only from an earlier reading.
fn was_listed(machine: &Machine) -> bool {
    let mut gpus = machine.devices.iter();
    gpus.any(|gpu| gpu.detail >= Detail::Identity)
}

fn mark_outdated(ledger: &mut Ledger, at: usize, guesses: &[Slot]) {
    let draws_on_pool = ledger
        .source(ledger.leases[at].within, Kind::Gpus)
        .is_none();
    let Entry {
        ticket: Some(ticket),
        need,
        gang,
        ..
    } = &mut ledger.leases[at]
    else {
        return;
    };
    ticket.is_outdated = true;
    if ticket.is_stalled() {
        ticket.restore_candidates();
    }
    let groups = gang.iter().map(|group| &group.need).zip(&mut ticket.groups);
    for (need, candidates) in groups.chain([(&*need, &mut ticket.candidates)]) {
        for &slot in guesses.iter().filter(|_| draws_on_pool) {
            let is_of_kind = ledger.devices[slot].parent.is_some() == need.mig.is_some();
            if is_of_kind && !candidates.contains(&slot) {
                candidates.push(slot);
            }
        }
    }
}
