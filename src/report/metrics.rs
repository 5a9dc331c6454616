//! A snapshot in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{DeviceState, DeviceStatus, LeaseState, LeaseStatus, Snapshot};
use crate::printable;

const DEVICE_STATES: [DeviceState; 6] = [
    DeviceState::Free,
    DeviceState::Held,
    DeviceState::Shared,
    DeviceState::Unmanaged,
    DeviceState::Drained,
    DeviceState::Unhealthy,
];
const LEASE_STATES: [LeaseState; 6] = [
    LeaseState::Waiting,
    LeaseState::Held,
    LeaseState::Orphaned,
    LeaseState::Reserved,
    LeaseState::Stopping,
    LeaseState::Suspended,
];

/// A series' labels, already written, and its value.
type Sample = (String, f64);

/// `now` is in Unix seconds.
pub(crate) fn metrics(snapshot: &Snapshot, now: u64) -> String {
    let mut page = Page::default();
    page.devices(&snapshot.devices);
    page.holders(&snapshot.leases, now);
    page.queue(&snapshot.leases, now);
    page.gauge(
        "warnings",
        "Problems with the driver or the config; `gpudibs doctor` explains them.",
        [(String::new(), snapshot.warnings.len() as f64)],
    );
    page.0
}

#[derive(Default)]
struct Page(String);

impl Page {
    /// Samples with the same labels are added up, as a series may appear only once.
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let mut series = BTreeMap::<String, f64>::new();
        for (labels, value) in samples {
            *series.entry(labels).or_default() += value;
        }
        let _ = writeln!(
            self.0,
            "# HELP gpudibs_{name} {help}\n# TYPE gpudibs_{name} gauge"
        );
        for (labels, value) in series {
            let _ = writeln!(self.0, "gpudibs_{name}{labels} {value}");
        }
    }

    fn devices(&mut self, devices: &[DeviceStatus]) {
        let named = |device: &DeviceStatus, more: &[(&str, &str)]| {
            let index = device
                .index
                .map(|index| index.to_string())
                .unwrap_or_default();
            labels(&[&[("gpu", &*index), ("uuid", &device.uuid)], more].concat())
        };
        let each = |value: fn(&DeviceStatus) -> Option<f64>| {
            devices
                .iter()
                .filter_map(move |device| Some((named(device, &[]), value(device)?)))
        };
        self.gauge(
            "device_info",
            "One for each GPU and MIG instance.",
            devices
                .iter()
                .map(|device| (named(device, &[("model", &device.name)]), 1.0)),
        );
        self.gauge(
            "device_state",
            "One for the state that the device is in.",
            devices.iter().flat_map(|device| {
                DEVICE_STATES.map(|state| {
                    (
                        named(device, &[("state", state.as_str())]),
                        flag(state == device.state),
                    )
                })
            }),
        );
        self.gauge(
            "device_memory_bytes",
            "The device's memory.",
            each(|device| device.memory_total.map(|bytes| bytes as f64)),
        );
        self.gauge(
            "device_memory_used_bytes",
            "Memory in use.",
            each(|device| device.memory_used.map(|bytes| bytes as f64)),
        );
        self.gauge(
            "device_memory_booked_bytes",
            "Memory booked as shares.",
            each(|device| Some(device.memory_booked as f64)),
        );
        self.gauge(
            "device_utilization_ratio",
            "How busy the GPU is, from 0 to 1.",
            each(|device| device.utilization.map(|percent| f64::from(percent) / 100.0)),
        );
    }

    fn holders(&mut self, leases: &[LeaseStatus], now: u64) {
        let count = |state| leases.iter().filter(|lease| lease.state == state).count() as f64;
        self.gauge(
            "leases",
            "Leases in each state.",
            LEASE_STATES.map(|state| (labels(&[("state", state.as_str())]), count(state))),
        );
        let holds = |lease: &&LeaseStatus| {
            !matches!(lease.state, LeaseState::Waiting | LeaseState::Suspended)
        };
        let holders = || leases.iter().filter(holds);
        let each = |value: fn(&LeaseStatus) -> f64| {
            holders().map(move |lease| (account(lease), value(lease)))
        };
        self.gauge(
            "held_gpus",
            "GPUs charged to a user in a queue. A share is a fraction.",
            each(|lease| lease.charged_gpus),
        );
        self.gauge(
            "idle_gpus",
            "Those of them whose lease is computing nothing.",
            each(|lease| flag(lease.idle) * lease.charged_gpus),
        );
        self.gauge(
            "leases_over_booking",
            "Leases that use more GPU memory than their share.",
            each(|lease| flag(lease.over_booking)),
        );
        let described = |lease: &LeaseStatus| {
            labels(&[
                ("lease", &lease.id.to_string()),
                ("user", &lease.user),
                ("queue", &lease.queue),
                ("program", &lease.program),
                ("name", lease.name.as_deref().unwrap_or_default()),
                ("app", lease.app.as_deref().unwrap_or_default()),
                ("note", lease.note.as_deref().unwrap_or_default()),
            ])
        };
        self.gauge(
            "lease_age_seconds",
            "How long each holder has had its lease.",
            holders().map(|lease| (described(lease), now.saturating_sub(lease.since) as f64)),
        );
        let idle_for = |lease: &LeaseStatus| lease.idle_for_ms.unwrap_or(0) as f64 / 1000.0;
        self.gauge(
            "lease_idle_seconds",
            "How long each holder's GPUs have been idle.",
            holders().map(|lease| (described(lease), idle_for(lease))),
        );
    }

    fn queue(&mut self, leases: &[LeaseStatus], now: u64) {
        let waiters = || {
            leases
                .iter()
                .filter(|lease| lease.state == LeaseState::Waiting)
        };
        self.gauge(
            "waiting_requests",
            "Requests that a user has waiting in a queue.",
            waiters().map(|lease| (account(lease), 1.0)),
        );
        self.gauge(
            "waiting_gpus",
            "The devices that they ask for.",
            waiters()
                .filter(|lease| !lease.awaits_launcher)
                .map(|lease| (account(lease), f64::from(lease.gpus))),
        );
        let longest = waiters().map(|lease| now.saturating_sub(lease.since)).max();
        self.gauge(
            "longest_wait_seconds",
            "The age of the oldest waiting request.",
            [(String::new(), longest.unwrap_or(0) as f64)],
        );
    }
}

fn flag(is_so: bool) -> f64 {
    f64::from(u8::from(is_so))
}

fn account(lease: &LeaseStatus) -> String {
    labels(&[("user", &lease.user), ("queue", &lease.queue)])
}

/// The format has no escape for most control characters, so they are spelt out first.
fn labels(pairs: &[(&str, &str)]) -> String {
    let pair = |(name, value): &(&str, &str)| {
        let value = printable(value).replace('\\', r"\\").replace('"', "\\\"");
        format!("{name}=\"{value}\"")
    };
    let pairs: Vec<_> = pairs.iter().map(pair).collect();
    format!("{{{}}}", pairs.join(","))
}
