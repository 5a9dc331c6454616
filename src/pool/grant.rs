//! What a lease was given, as its owner and its payload are told.

use std::collections::BTreeMap;

use super::Shared;
use super::environment::Payload;
use crate::config::Config;
use crate::ledger::{Amount, Booking, Entry, Ledger, fraction, millionths};
use crate::policy::HostFacts;
use crate::{Booked, LeaseId};

/// What a lease was given. Sizes are the payload's: what was booked, less the overhead.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Grant {
    /// Counts from 1.
    pub attempt: u32,
    /// The lease that it draws on.
    pub within: Option<LeaseId>,
    /// The application that it is part of.
    pub app: Option<String>,
    /// In the order of the exported mask: that of `devices`, or of the caller's mask, or by index.
    pub devices: Vec<Device>,
    /// The variables to give the payload.
    pub env: Vec<(String, String)>,
    /// With a share, the bytes that may be used on each device.
    pub gpu_mem_bytes: Option<u64>,
    /// The same, as a fraction of a device's memory.
    pub gpu_mem_fraction: Option<f64>,
    /// Thousandths of a CPU.
    pub millicpus: Option<u64>,
    /// Bytes of the host's memory.
    pub host_mem_bytes: Option<u64>,
    /// Bytes of disk.
    pub disk_bytes: Option<u64>,
    /// TCP ports.
    pub ports: Vec<u16>,
    /// The addresses of each named resource.
    pub resources: BTreeMap<String, Vec<String>>,
}

/// A granted device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// Its identity in every process.
    pub uuid: String,
    /// Its model.
    pub name: String,
    /// As nvidia-smi prints it. A MIG instance has its GPU's.
    pub index: u32,
    /// What CUDA calls it in this process. None if the mask hides it or CUDA's order is unknown.
    pub ordinal: Option<u32>,
    /// Bytes.
    pub memory_total: Option<u64>,
    /// The CPUs nearest to it, as in `0-19,40-59`.
    pub cpus: Option<String>,
}

impl Grant {
    pub(super) fn of(
        pool: &Shared,
        ledger: &Ledger,
        entry: &Entry,
        facts: &HostFacts,
        config: &Config,
    ) -> Self {
        let all = facts.machine.list();
        let ordinals = pool.environment.cuda.ordinals(&facts.machine);
        let by_uuid: BTreeMap<&str, usize> = all.iter().map(|it| it.uuid()).zip(0..).collect();
        let find = |slot: usize| by_uuid.get(ledger.devices[slot].uuid.as_str()).copied();
        let positions: Vec<usize> = entry.held_slots().filter_map(find).collect();
        let device = |&at: &usize| Device {
            uuid: all[at].uuid().to_owned(),
            name: all[at].name(),
            index: all[at].gpu.index,
            ordinal: ordinals[at],
            memory_total: all[at].memory_total(),
            cpus: all[at].gpu.cpus.clone(),
        };
        let sizes = entry
            .hold
            .as_ref()
            .map(|hold| Self::sizes(ledger, &hold.booking, config));
        let mut grant = Self {
            attempt: entry.attempt,
            within: entry.within,
            app: entry.app.clone(),
            devices: positions.iter().map(device).collect(),
            ..sizes.unwrap_or_default()
        };
        let payload = Payload {
            environment: &pool.environment,
            id: entry.id,
            grant: &grant,
            machine: &facts.machine,
            allowed: facts.allowed.as_deref(),
            export_uuids: entry.export_uuids,
            dir: pool.location.path(),
            simulated: pool.inventory.simulated(),
        };
        grant.env = payload.variables();
        if entry.within.is_none() {
            pool.environment.blank_inherited_sizes(&mut grant.env);
        }
        grant
    }

    fn sizes(ledger: &Ledger, booking: &Booking, config: &Config) -> Self {
        let overhead = &config.overhead;
        let payload = |amount| {
            Some(
                booking
                    .amounts
                    .get(&amount)?
                    .saturating_sub(overhead.of(amount)),
            )
        };
        let shares = || {
            booking.parts().filter_map(|(slot, bytes)| {
                let bytes = bytes.or(ledger.devices[slot].memory_part)?;
                Some((slot, bytes.saturating_sub(overhead.gpu_mem)))
            })
        };
        let parts = shares()
            .filter_map(|(slot, bytes)| Some(millionths(bytes, ledger.devices[slot].memory?)));
        let Booked {
            ports, resources, ..
        } = Booked::of(booking);
        Self {
            // On unlike devices the least is given, which is safe on each.
            gpu_mem_bytes: shares().map(|(_, bytes)| bytes).min(),
            gpu_mem_fraction: parts.min().map(fraction),
            millicpus: payload(Amount::Cpus),
            host_mem_bytes: payload(Amount::HostMem),
            disk_bytes: payload(Amount::Disk),
            ports,
            resources,
            ..Self::default()
        }
    }
}
