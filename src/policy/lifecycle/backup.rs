//! An owner's copy of its lease, from which it restores the lease if the ledger loses it.

use crate::ledger::{DeviceRecord, Entry, Ledger, Now, Slot};

/// A ledger with that one lease.
pub(crate) struct Backup(pub Ledger);

impl Backup {
    pub fn of(ledger: &Ledger, entry: &Entry) -> Self {
        let bare = |record: &DeviceRecord| DeviceRecord {
            links: Vec::new(),
            // It may be undone without the owner's knowing.
            drain: None,
            ..record.clone()
        };
        Self(Ledger {
            continuity: ledger.continuity.clone(),
            devices: ledger.devices.iter().map(bare).collect(),
            capacity: ledger.capacity.clone(),
            leases: vec![entry.clone()],
            ..Ledger::default()
        })
    }

    pub fn entry(&self) -> &Entry {
        &self.0.leases[0]
    }

    /// The stamp of its mark, if it was running.
    pub fn stamp(&self) -> Option<u64> {
        self.entry().state().granted()?.stamp
    }

    /// Whether the ledger lacks the lease for any reason but that somebody ended it.
    pub fn is_lost(&self, ledger: &Ledger) -> bool {
        let (own, continuity) = (self.entry(), &ledger.continuity);
        if self
            .stamp()
            .is_some_and(|it| continuity.missing.contains(&it))
        {
            return true;
        }
        let is_behind = ledger.get(own.id).is_none_or(|it| it.attempt < own.attempt);
        let has_changed = continuity.epoch != self.0.continuity.epoch || own.id > ledger.last_id;
        is_behind && has_changed
    }

    pub fn restore(&self, ledger: &mut Ledger, now: Now) {
        let mut entry = self.entry().clone();
        if entry.id > ledger.last_id {
            // Other owners can no longer tell by the last id.
            ledger.continuity.begin_epoch(now);
            ledger.last_id = entry.id;
        }
        if let Some(ticket) = &mut entry.ticket {
            (ticket.outage, ticket.duty, ticket.is_outdated) = (None, 0, true);
        }
        entry.displaced = None;
        slots_mut(&mut entry).for_each(|slot| *slot = self.slot_in(ledger, *slot));
        let gang = entry.gang_id();
        match ledger.leases.binary_search_by_key(&entry.id, |it| it.id) {
            Ok(at) => ledger.leases[at] = entry,
            Err(at) => ledger.leases.insert(at, entry),
        }
        // The launcher's record may be from before its members took their places.
        if let Some(hold) = ledger.get_mut(gang).and_then(|it| it.hold.as_mut()) {
            hold.placeholders.clear();
        }
        if ledger.capacity.is_empty() {
            ledger.capacity = self.0.capacity.clone();
        }
        let continuity = &mut ledger.continuity;
        continuity.missing.retain(|&it| Some(it) != self.stamp());
        continuity.last_stamp = continuity.last_stamp.max(self.stamp().unwrap_or(0));
    }

    /// Where `ledger` has one of the backup's devices. It is added if need be.
    fn slot_in(&self, ledger: &mut Ledger, slot: Slot) -> Slot {
        let record = &self.0.devices[slot];
        let known = ledger.devices.iter().position(|it| it.uuid == record.uuid);
        known.unwrap_or_else(|| {
            ledger.devices.push(record.clone());
            ledger.devices.len() - 1
        })
    }
}

fn slots_mut(entry: &mut Entry) -> impl Iterator<Item = &mut Slot> {
    let asked = entry.ticket.iter_mut().flat_map(|it| {
        let lists = [&mut it.candidates, &mut it.prefer, &mut it.tolerates];
        lists.into_iter().chain(&mut it.groups)
    });
    let booked = entry.hold.iter_mut().flat_map(|it| {
        let placeholders = it.placeholders.iter_mut().map(|it| &mut it.booking.devices);
        placeholders.chain([&mut it.booking.devices])
    });
    asked.chain(booked).flatten()
}
