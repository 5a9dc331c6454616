//! Each device: who has booked it, and who is really using it.

use super::{DeviceProcess, DeviceState, DeviceStatus, LeaseStatus, Report};
use crate::config::Config;
use crate::inventory::{Device, GpuProcess, ProcessKind};
use crate::ledger::{Account, Booking, Drain, Entry, Kind, Process};
use crate::liveness::process;
use crate::policy::Usage;
use crate::printable;

impl Report<'_> {
    /// What this process sees, then the held or drained devices that it does not.
    pub fn devices(&self, ordinals: &[Option<u32>]) -> Vec<DeviceStatus> {
        let seen = self.devices.iter().zip(ordinals);
        let mut devices: Vec<_> = seen
            .map(|(&device, &ordinal)| self.device(device, ordinal))
            .collect();
        for (slot, record) in self.ledger.devices.iter().enumerate() {
            let leases: Vec<_> = self.holders_of(slot).map(|entry| entry.id).collect();
            let drain = record.drain.as_ref();
            if (!leases.is_empty() || drain.is_some()) && self.seen(slot).is_none() {
                devices.push(DeviceStatus {
                    uuid: record.uuid.clone(),
                    state: drain.map_or(DeviceState::Held, |_| DeviceState::Drained),
                    reason: drain.map(|drain| self.why_drained(drain)),
                    drained: drain.is_some(),
                    leases,
                    ..DeviceStatus::default()
                });
            }
        }
        devices
    }

    fn device(&self, device: Device<'_>, ordinal: Option<u32>) -> DeviceStatus {
        let mut records = self.ledger.devices.iter();
        let slot = records.position(|record| record.uuid == device.uuid());
        let holders: Vec<_> = slot
            .iter()
            .flat_map(|&slot| self.holders_of(slot))
            .collect();
        let default = Config::default();
        let config = self.config.unwrap_or(&default);
        let usage = Usage::of(device, self.ledger, None, config);
        let is_outermost = |entry: &&&Entry| self.ledger.source(entry.within, Kind::Gpus).is_none();
        let outermost = holders.iter().filter(is_outermost);
        let parts = outermost.flat_map(|entry| entry.bookings().flat_map(Booking::parts));
        let memory_booked = parts
            .filter(|&(held, _)| Some(held) == slot)
            .filter_map(|(_, bytes)| bytes)
            .fold(0, u64::saturating_add);
        let drain = slot.and_then(|slot| self.ledger.drain_of(slot));
        let excluded = || {
            config
                .excludes(device)
                .then(|| "excluded by config.toml".to_owned())
        };
        let drain = drain.map(|drain| self.why_drained(drain)).or_else(excluded);
        let drained = drain.is_some();
        let (state, reason) = if let Some(fault) = device.fault() {
            let drain = drain.map_or_else(String::new, |drain| format!("; {drain}"));
            (
                DeviceState::Unhealthy,
                Some(format!("{}{drain}", printable(fault))),
            )
        } else if drained {
            (DeviceState::Drained, drain)
        } else if memory_booked > 0 {
            (DeviceState::Shared, None)
        } else if !holders.is_empty() {
            (DeviceState::Held, None)
        } else if device.is_split() {
            (DeviceState::Shared, Some("in MIG mode".to_owned()))
        } else if usage.unmanaged {
            (DeviceState::Unmanaged, Some(self.unmanaged_use(&usage)))
        } else {
            (DeviceState::Free, None)
        };
        let compute = device
            .processes()
            .iter()
            .filter(|process| process.kind == ProcessKind::Compute);
        DeviceStatus {
            index: Some(device.gpu.index),
            ordinal,
            uuid: device.uuid().to_owned(),
            name: device.name(),
            state,
            drained,
            reason,
            memory_total: device.memory_total(),
            memory_used: device.memory_used(),
            memory_booked,
            mig: device.instance.map(|instance| instance.profile.clone()),
            utilization: device.utilization(),
            leases: holders.iter().map(|entry| entry.id).collect(),
            processes: compute
                .map(|process| self.process(process, &holders))
                .collect(),
        }
    }

    fn why_drained(&self, drain: &Drain) -> String {
        let user = self.names.of(Account::Uid(drain.uid));
        match &drain.reason {
            Some(reason) => format!("drained by {user}: {}", printable(reason)),
            None => format!("drained by {user}"),
        }
    }

    fn process(&self, found: &GpuProcess, holders: &[&Entry]) -> DeviceProcess {
        let uid = process::user_of(found.pid);
        let lease = lease_of(found.pid, holders).or_else(|| lease_of(found.pid, &self.holders));
        DeviceProcess {
            pid: found.pid,
            name: process::identify(found.pid).map(|(_, name)| name),
            user: uid.map(|uid| self.names.of(Account::Uid(uid))),
            memory_used: found.memory,
            lease: lease.map(|entry| entry.id),
        }
    }
}

/// The lease of the process's nearest ancestor that has one. A lease that attached it wins over one
/// that it owns.
pub(super) fn lease_of<'a>(pid: u32, holders: &[&'a Entry]) -> Option<&'a Entry> {
    let here = process::current().0.scope;
    process::lineage(pid).into_iter().find_map(|ancestor| {
        let is_it = |process: &Process| process.pid == ancestor && process.scope == here;
        let newest = || holders.iter().rev();
        let attached = newest().find(|entry| {
            let mut attached = entry.hold.iter().flat_map(|hold| &hold.attached);
            attached.any(|one| is_it(&one.process))
        });
        let owned = || newest().find(|entry| !entry.owner_gone && is_it(&entry.owner));
        attached.or_else(owned).copied()
    })
}

impl LeaseStatus {
    /// Compares what it has booked with what its devices are doing.
    pub(crate) fn note_use(&mut self, devices: &[DeviceStatus]) {
        let find = |uuid: &String| devices.iter().find(|device| device.uuid == *uuid);
        let own: Vec<_> = self.devices.iter().map(find).collect();
        let own_use = |device: &DeviceStatus| {
            // Use that cannot be traced counts for the device's holder, if it has only one.
            let is_sole = device.leases == [self.id];
            let processes = device
                .processes
                .iter()
                .filter(|process| match process.lease {
                    Some(lease) => lease == self.id,
                    None => is_sole && process.name.is_none(),
                });
            processes
                .filter_map(|process| process.memory_used)
                .fold(0, u64::saturating_add)
        };
        let mut shares = own.iter().zip(&self.booked.gpu_mem_bytes);
        self.over_booking = shares.any(|(device, &booked)| device.map_or(0, own_use) > booked);
        self.idle = !own.is_empty()
            && own
                .iter()
                .all(|device| device.is_some_and(|device| device.utilization == Some(0)));
        // A caller that may not write the ledger could not record that the GPUs are busy.
        self.idle_for_ms.take_if(|_| !self.idle);
    }
}
