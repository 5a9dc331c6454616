//! The ledger as people and programs are shown it.

mod devices;
mod metrics;
mod reasons;
mod records;

use std::collections::HashMap;
use std::time::Duration;

pub(crate) use metrics::metrics;
pub use records::{
    Booked, DeviceProcess, DeviceState, DeviceStatus, LeaseState, LeaseStatus, ResourceStatus,
    Snapshot, StopNotice, Survivor,
};

use crate::config::Config;
use crate::inventory::{Device, Machine};
use crate::ledger::{Entry, LeaseId, Ledger, Now, Slot, State, fraction};
use crate::policy::{self, Allocator, Plan, idle};
use crate::sys::clock;
use crate::sys::users::Names;
use crate::{Error, format_duration};

/// Describes one state of the ledger. It looks up user names, so it is not for use under the lock.
pub(crate) struct Report<'a> {
    ledger: &'a Ledger,
    plan: Plan,
    config: Result<&'a Config, &'a Error>,
    now: Now,
    /// Empty without NVML.
    devices: Vec<Device<'a>>,
    holders: Vec<&'a Entry>,
    positions: HashMap<LeaseId, usize>,
    names: Names,
}

impl<'a> Report<'a> {
    pub fn new(
        ledger: &'a Ledger,
        config: Result<&'a Config, &'a Error>,
        now: Now,
        machine: Option<&'a Machine>,
    ) -> Self {
        let devices = machine.map(Machine::list).unwrap_or_default();
        let plan = match config {
            Ok(config) if ledger.has_only_known_features() => policy::explain(ledger, config, now),
            _ => Plan::by_arrival(ledger),
        };
        let positions = plan.queue.iter().copied().zip(0..).collect();
        let holders = ledger.holders().map(|(entry, _)| entry).collect();
        Self {
            ledger,
            plan,
            config,
            now,
            devices,
            holders,
            positions,
            names: Names::default(),
        }
    }

    /// Holders by age, then waiters in the order served.
    pub fn in_order(&self) -> impl Iterator<Item = &'a Entry> {
        let settled = self
            .ledger
            .leases
            .iter()
            .filter(|entry| entry.state().queued().is_none());
        settled.chain(self.plan.queue.iter().filter_map(|&id| self.ledger.get(id)))
    }

    pub fn lease(&self, entry: &'a Entry, survivors: Vec<Survivor>) -> LeaseStatus {
        let (mut stop, mut obstacles) = (None, Vec::new());
        let (state, reason) = match entry.state() {
            State::Running(_) => (LeaseState::Held, None),
            State::Stopping(_, request) => {
                stop = Some(request);
                (
                    LeaseState::Stopping,
                    Some(self.why_stopping(entry, request)),
                )
            }
            State::Suspended { .. } => (LeaseState::Suspended, Some(self.why_waiting(entry).0)),
            State::Waiting(_) | State::Restarting { .. } => {
                let reason;
                (reason, obstacles) = self.why_waiting(entry);
                (LeaseState::Waiting, Some(reason))
            }
            State::Reserved(_) if self.ledger.inner_keepers(entry.id).next().is_none() => {
                let window = format_duration(Duration::from_millis(entry.restart_window));
                (
                    LeaseState::Reserved,
                    Some(format!("kept for a restart for up to {window}")),
                )
            }
            State::Reserved(_) | State::Orphaned(_) | State::Withdrawn => (
                LeaseState::Orphaned,
                Some(self.why_orphaned(entry, &survivors)),
            ),
        };
        let ends_by = stop.map(|stop| stop.deadline).into_iter();
        let ends_by = ends_by
            .chain(entry.time_is_up_at())
            .chain(entry.term_ends_at());
        let ends_by = entry.state().granted().and(ends_by.min());
        let idle_timeout = idle::timeout(entry, self.config.ok());
        let starts_by = self.plan.starts_by.get(&entry.id);
        LeaseStatus {
            id: entry.id,
            state,
            user: self.user(entry),
            pid: entry.owner.pid,
            program: entry.program.clone(),
            script: entry.script.clone(),
            name: entry.name.clone(),
            app: entry.app.clone(),
            group: entry.group.clone(),
            queue: entry.terms.queue().to_owned(),
            priority: entry.terms.priority,
            preemptible: entry.terms.preemptible,
            stop: stop.map(|stop| StopNotice {
                cause: entry.stop_cause(stop, self.now),
                deadline_ms: stop
                    .deadline
                    .saturating_add_signed(clock::namespace_offset()),
                remaining_ms: stop.deadline.saturating_sub(self.now.millis),
                preemptor: stop.preemptor,
                requeue: entry.why_no_requeue(self.ledger, self.now).is_none(),
            }),
            note: entry.note.clone(),
            attempt: entry.attempt,
            within: entry.within,
            gpus: entry.gpus_asked(),
            charged_gpus: fraction(self.ledger.charge(entry, entry.bookings())),
            idle: false,
            idle_for_ms: idle::length(entry, idle_timeout, self.now),
            idle_timeout_ms: idle_timeout,
            over_booking: false,
            devices: self.ledger.uuids(entry.booked_slots()),
            booked: entry
                .hold
                .as_ref()
                .map(|hold| Booked::of(&hold.booking))
                .unwrap_or_default(),
            placeholders: entry
                .hold
                .as_ref()
                .map_or(0, |hold| hold.placeholders.len() as u32),
            since: entry.since,
            time_limit_ms: entry
                .terms
                .time_limit
                .into_iter()
                .chain(entry.terms.term)
                .min(),
            ends_by: ends_by.map(|at| self.now.unix_millis_at(at) / 1000),
            starts_by: starts_by.map(|&at| self.now.unix_millis_at(at).div_ceil(1000)),
            position: self.positions.get(&entry.id).map(|&at| at as u32 + 1),
            reason,
            obstacles,
            survivors,
            awaits_launcher: self.ledger.awaited_launcher(entry).is_some(),
        }
    }

    pub fn resources(&self) -> Vec<ResourceStatus> {
        let Ok(config) = self.config else {
            return Vec::new();
        };
        let allocator = Allocator::of(self.ledger, config, None);
        let status = |(name, addresses): (&String, &Vec<String>)| ResourceStatus {
            name: name.clone(),
            addresses: addresses.clone(),
            free: allocator.free_addresses(name, &[], usize::MAX),
        };
        config.resources.iter().map(status).collect()
    }

    fn seen(&self, slot: Slot) -> Option<Device<'a>> {
        let uuid = &self.ledger.devices[slot].uuid;
        self.devices
            .iter()
            .copied()
            .find(|device| device.uuid() == uuid)
    }

    fn holders_of(&self, slot: Slot) -> impl Iterator<Item = &'a Entry> {
        let holders = self.holders.iter().copied();
        holders.filter(move |entry| entry.booked_slots().any(|held| held == slot))
    }

    fn user(&self, entry: &Entry) -> String {
        self.names.of(entry.account())
    }
}
