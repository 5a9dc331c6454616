//! The table of leases, for holders and for the queue.

use std::time::Duration;

use gpudibs::{Booked, LeaseState, LeaseStatus, format_duration, format_indices, format_size};

use super::{Detail, View};
use crate::ui::screen::{Text, Tone, clip};
use crate::ui::table::{NOTHING, Table};

/// In columns, which makes about two lines.
const LONGEST_NOTE: usize = 140;

pub(super) fn new_table(first_heading: &str) -> Table {
    Table::new([
        first_heading,
        "STATE",
        "GPUS",
        "USER",
        "PID",
        "PROGRAM",
        "AGE",
    ])
    .clipping(&["GPUS", "USER", "PROGRAM"])
}

impl View<'_> {
    /// Everything that is not in the queue, with each inner lease after its outer one.
    pub(super) fn holders(&self) -> Option<Table> {
        let leases = self.snapshot.leases.iter();
        let mut holders: Vec<_> = leases
            .filter(|it| it.state != LeaseState::Waiting)
            .collect();
        holders.sort_by_cached_key(|lease| {
            let lineage = std::iter::successors(Some(*lease), |it| self.lease(it.within?));
            // Bounded, since anyone can write a ledger with a loop in it.
            let mut ids: Vec<_> = lineage.take(16).map(|it| it.id).collect();
            ids.reverse();
            (lease.state == LeaseState::Suspended, ids)
        });
        let mut table = new_table("LEASE");
        for lease in &holders {
            self.add_lease(&mut table, lease);
            if let Some(reason) = why_not_simply_held(lease) {
                table.remark(Tone::Caution.of(reason));
            }
        }
        (!holders.is_empty()).then_some(table)
    }

    pub(super) fn add_lease(&self, table: &mut Table, lease: &LeaseStatus) {
        let state = lease.state.as_str();
        let own = if lease.user == self.caller {
            Tone::Strong
        } else {
            Tone::Plain
        };
        table.row([
            own.of(lease.id.to_string()),
            match (lease.position, lease.state) {
                (Some(position), _) => own.of(format!("{state} #{position}")),
                (None, LeaseState::Held) => Tone::Busy.of(state),
                (None, _) => Tone::Caution.of(state),
            },
            self.gpus_of(lease).into(),
            own.of(&lease.user),
            lease.pid.to_string().into(),
            Text::from(&lease.program),
            self.age(lease).into(),
        ]);
        if self.detail == Detail::Brief {
            return;
        }
        if let Some(note) = &lease.note {
            let longest = if self.detail == Detail::All {
                usize::MAX
            } else {
                LONGEST_NOTE
            };
            table.remark(Tone::Faint.of(format!("note: {}", clip(note, longest))));
        }
        if let Some(details) = self.details(lease) {
            table.remark(Tone::Faint.of(details));
        }
    }

    fn gpus_of(&self, lease: &LeaseStatus) -> String {
        if matches!(lease.state, LeaseState::Waiting | LeaseState::Suspended) {
            return format!("wants {}", lease.gpus);
        }
        let index_of = |uuid: &String| {
            self.snapshot
                .devices
                .iter()
                .find(|it| it.uuid == *uuid)?
                .index
        };
        match lease
            .devices
            .iter()
            .map(index_of)
            .collect::<Option<Vec<u32>>>()
        {
            Some(indices) if indices.is_empty() => NOTHING.to_owned(),
            Some(indices) => super::index_list(indices),
            None => format!("has {}", lease.devices.len()),
        }
    }

    fn details(&self, lease: &LeaseStatus) -> Option<String> {
        let held = self
            .snapshot
            .devices
            .iter()
            .filter(|it| lease.devices.contains(&it.uuid));
        let instances = held.filter_map(|it| Some(format!("MIG {}", it.mig.as_ref()?)));
        let booked: Vec<String> = instances.chain(sizes(&lease.booked)).collect();
        let named = |name| format!("name: {name}, attempt {}", lease.attempt);
        let parts = [
            lease.within.map(|outer| format!("within {outer}")),
            lease.name.as_ref().map(named),
            scheduling_keys(lease),
            self.times(lease),
            (!booked.is_empty()).then(|| format!("booked: {}", booked.join(", "))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Such as "time limit: 2h, 1h10m left". A stopping lease's reason gives its grace.
    fn times(&self, lease: &LeaseStatus) -> Option<String> {
        let until = |time: u64| super::seconds(time.saturating_sub(self.now));
        let limit = lease.time_limit_ms.map(Duration::from_millis);
        let ends_by = lease.ends_by.filter(|_| lease.stop.is_none());
        let parts = [
            limit.map(|limit| format!("time limit: {}", format_duration(limit))),
            ends_by.map(|end| format!("{} left", until(end))),
            lease
                .starts_by
                .map(|start| format!("promised a start in {}", until(start))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn why_not_simply_held(lease: &LeaseStatus) -> Option<String> {
    let reason = lease.reason.as_ref()?;
    let seconds_left = lease
        .stop
        .as_ref()
        .map_or(0, |stop| stop.remaining_ms / 1000);
    Some(match seconds_left {
        0 => reason.clone(),
        left => format!("{reason}; {} of grace left", super::seconds(left)),
    })
}

/// The lease's application and scheduling keys, where they are not the defaults.
fn scheduling_keys(lease: &LeaseStatus) -> Option<String> {
    let terms = [
        lease.app.as_ref().map(|app| format!("app: {app}")),
        lease.group.as_ref().map(|group| format!("group: {group}")),
        (lease.placeholders > 0).then(|| format!("placeholders: {}", lease.placeholders)),
        (lease.queue != "default").then(|| format!("queue: {}", lease.queue)),
        (lease.priority != 0).then(|| format!("priority: {}", lease.priority)),
        lease.preemptible.then(|| "preemptible".to_owned()),
        (lease.name.is_none() && lease.attempt > 1).then(|| format!("attempt {}", lease.attempt)),
    ];
    let terms: Vec<String> = terms.into_iter().flatten().collect();
    (!terms.is_empty()).then(|| terms.join(", "))
}

fn sizes(booked: &Booked) -> impl Iterator<Item = String> {
    let mut shares: Vec<String> = booked
        .gpu_mem_bytes
        .iter()
        .copied()
        .map(format_size)
        .collect();
    if shares.iter().all(|share| *share == shares[0]) {
        shares.truncate(1);
    }
    let ports: Vec<u32> = booked.ports.iter().copied().map(u32::from).collect();
    let host = [
        ("gpu-mem", (!shares.is_empty()).then(|| shares.join(" + "))),
        (
            "cpus",
            booked.millicpus.map(|it| (it as f64 / 1000.0).to_string()),
        ),
        ("host-mem", booked.host_mem_bytes.map(format_size)),
        ("disk", booked.disk_bytes.map(format_size)),
        ("ports", (!ports.is_empty()).then(|| format_indices(&ports))),
    ];
    let named = booked.resources.iter();
    let named = named.map(|(name, addresses)| format!("{name} {}", addresses.join(",")));
    host.into_iter()
        .filter_map(|(key, size)| Some(format!("{key} {}", size?)))
        .chain(named)
}
