//! The table of leases, for holders and for the queue.

use std::collections::BTreeMap;
use std::time::Duration;

use gpudibs::{LeaseState, LeaseStatus, format_duration, format_size};

use super::fold::{clip_list, list_labels, places};
use super::{Detail, View, index_list};
use crate::ui::screen::Tone;
use crate::ui::table::{NOTHING, Table};

/// In columns, which makes about two lines.
pub(super) const LONGEST_REMARK: usize = 140;
/// The width of a folded row's list of names, and of its list of notes.
const LONGEST_LABELS: usize = 50;
/// The width of the places in the STATE column. More than that are given under the row.
const LONGEST_PLACES: usize = 7;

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
    .dropping(&["PID"])
}

impl<'a> View<'a> {
    /// Everything that is not in the queue, with each inner lease after its outer one.
    pub(super) fn holders(&self) -> Option<Table> {
        let mut holders: Vec<_> = self
            .listed()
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
        for row in self.rows(holders.iter().copied()) {
            self.add_row(&mut table, &row);
            if let Some(reason) = reason(row[0]) {
                table.remark(Tone::Caution.of(reason));
            }
        }
        (!holders.is_empty()).then_some(table)
    }

    pub(super) fn add_row(&self, table: &mut Table, row: &[&LeaseStatus]) {
        let lease = row[0];
        let (state, own) = (lease.state.as_str(), self.tone_of(&lease.user));
        table.row([
            own.of(match row.len() - 1 {
                0 => lease.id.to_string(),
                more => format!("{} +{more}", lease.id),
            }),
            match (lease.position, lease.state) {
                (Some(_), _) => own.of(format!(
                    "{state} #{}",
                    clip_list(&places(row), LONGEST_PLACES)
                )),
                (None, LeaseState::Held) => Tone::Busy.of(state),
                (None, _) => Tone::Caution.of(state),
            },
            self.gpus_of(row).into(),
            own.of(&lease.user),
            lease.pid.to_string().into(),
            program(lease).into(),
            match idleness(lease) {
                Some(idle) => Tone::Caution.of(format!("{}, {idle}", self.age(lease))),
                None => self.age(lease).into(),
            },
        ]);
        if let Some(details) = self.details(row).filter(|_| self.detail != Detail::Brief) {
            table.remark(Tone::Faint.of(details));
        }
    }

    /// What each waiter wants, or what the holders have between them.
    fn gpus_of(&self, row: &[&LeaseStatus]) -> String {
        if matches!(row[0].state, LeaseState::Waiting | LeaseState::Suspended) {
            return format!("wants {}", row[0].gpus);
        }
        let index_of = |uuid: &String| {
            self.snapshot
                .devices
                .iter()
                .find(|it| it.uuid == *uuid)?
                .index
        };
        let uuids = row.iter().flat_map(|lease| &lease.devices);
        match uuids.map(index_of).collect::<Option<Vec<u32>>>() {
            Some(indices) if indices.is_empty() => NOTHING.to_owned(),
            Some(indices) => index_list(indices),
            None => format!("has {}", row[0].devices.len()),
        }
    }

    pub(super) fn mig_profiles(&self, lease: &LeaseStatus) -> Vec<&'a String> {
        let devices = self.snapshot.devices.iter();
        let held = devices.filter(|it| lease.devices.contains(&it.uuid));
        held.flat_map(|it| &it.mig).collect()
    }

    fn details(&self, row: &[&LeaseStatus]) -> Option<String> {
        let lease = row[0];
        let longest = match (self.detail, row.len()) {
            (Detail::All, _) => usize::MAX,
            (_, 1) => LONGEST_REMARK,
            _ => LONGEST_LABELS,
        };
        let names = list_labels(row.iter().flat_map(|it| &it.name), longest);
        let notes = list_labels(row.iter().flat_map(|it| &it.note), longest);
        let places = Some(places(row)).filter(|all| clip_list(all, LONGEST_PLACES) != *all);
        let instances = self.mig_profiles(lease).into_iter();
        let instances = instances.map(|profile| format!("MIG {profile}"));
        let booked: Vec<String> = instances.chain(sizes(row)).collect();
        let parts = [
            places.map(|all| format!("places: #{}", clip_list(&all, LONGEST_REMARK))),
            names.map(|names| format!("name: {names}")),
            notes.map(|notes| format!("note: {notes}")),
            lease.within.map(|outer| format!("within {outer}")),
            scheduling_keys(lease),
            self.times(row),
            (!booked.is_empty()).then(|| format!("booked: {}", booked.join(", "))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Such as "time limit: 2h, 1h10m left". A stopping lease's reason gives its grace.
    fn times(&self, row: &[&LeaseStatus]) -> Option<String> {
        let until = |time: fn(&LeaseStatus) -> Option<u64>| {
            let times = row.iter().filter_map(|lease| time(lease));
            let [soonest, latest] = [times.clone().min()?, times.max()?]
                .map(|time| super::seconds(time.saturating_sub(self.now)));
            Some(match soonest == latest {
                true => soonest,
                false => format!("{soonest} to {latest}"),
            })
        };
        // The config may give every lease an idle timeout, which is no news while it works.
        let idle_timeout = row[0]
            .idle_timeout_ms
            .filter(|_| row[0].idle || self.detail == Detail::All);
        let parts = [
            idle_timeout.map(|timeout| format!("idle timeout: {}", millis(timeout))),
            row[0]
                .time_limit_ms
                .map(|limit| format!("time limit: {}", millis(limit))),
            until(|it| it.ends_by.filter(|_| it.stop.is_none())).map(|time| format!("{time} left")),
            until(|it| it.starts_by).map(|time| format!("promised a start in {time}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn millis(count: u64) -> String {
    format_duration(Duration::from_millis(count))
}

/// An interpreter's script says more than the interpreter does.
pub(super) fn program(lease: &LeaseStatus) -> &str {
    lease.script.as_ref().unwrap_or(&lease.program)
}

/// Such as "idle 2h10m", or "idle" if that is known only of this moment.
pub(super) fn idleness(lease: &LeaseStatus) -> Option<String> {
    match lease.idle_for_ms.map_or(0, |length| length / 1000) {
        0 => lease.idle.then(|| "idle".to_owned()),
        length => Some(format!("idle {}", super::seconds(length))),
    }
}

/// Why the lease is not simply held, with what is left of its grace.
pub(super) fn reason(lease: &LeaseStatus) -> Option<String> {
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
pub(super) fn scheduling_keys(lease: &LeaseStatus) -> Option<String> {
    let terms = [
        lease.app.as_ref().map(|app| format!("app: {app}")),
        lease.group.as_ref().map(|group| format!("group: {group}")),
        (lease.placeholders > 0).then(|| format!("placeholders: {}", lease.placeholders)),
        (lease.queue != "default").then(|| format!("queue: {}", lease.queue)),
        (lease.priority != 0).then(|| format!("priority: {}", lease.priority)),
        lease.preemptible.then(|| "preemptible".to_owned()),
        (lease.attempt > 1).then(|| format!("attempt {}", lease.attempt)),
    ];
    let terms: Vec<String> = terms.into_iter().flatten().collect();
    (!terms.is_empty()).then(|| terms.join(", "))
}

/// The amounts that each lease has booked, and the ports and addresses of them all.
fn sizes(row: &[&LeaseStatus]) -> impl Iterator<Item = String> {
    let booked = &row[0].booked;
    let mut shares: Vec<String> = booked
        .gpu_mem_bytes
        .iter()
        .copied()
        .map(format_size)
        .collect();
    if shares.iter().all(|share| *share == shares[0]) {
        shares.truncate(1);
    }
    let ports = row.iter().flat_map(|lease| &lease.booked.ports);
    let ports: Vec<u32> = ports.copied().map(u32::from).collect();
    let host = [
        ("gpu-mem", (!shares.is_empty()).then(|| shares.join(" + "))),
        (
            "cpus",
            booked.millicpus.map(|it| (it as f64 / 1000.0).to_string()),
        ),
        ("host-mem", booked.host_mem_bytes.map(format_size)),
        ("disk", booked.disk_bytes.map(format_size)),
        ("ports", (!ports.is_empty()).then(|| index_list(ports))),
    ];
    let mut named = BTreeMap::<&str, Vec<&str>>::new();
    for (name, addresses) in row.iter().flat_map(|lease| &lease.booked.resources) {
        let addresses = addresses.iter().map(String::as_str);
        named.entry(name).or_default().extend(addresses);
    }
    let named = named
        .into_iter()
        .map(|(name, addresses)| format!("{name} {}", addresses.join(",")));
    host.into_iter()
        .filter_map(|(key, size)| Some(format!("{key} {}", size?)))
        .chain(named)
}
