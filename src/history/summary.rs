//! GPU-hours.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Event, EventKind};

const HOUR_MILLIS: f64 = 3_600_000.0;

/// What one user or queue held over a span of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GpuHours {
    /// The user or queue.
    pub name: String,
    /// A share counts as its fraction of the GPU.
    pub gpu_hours: f64,
    /// Attempts that were held in that time.
    pub leases: u32,
    /// Those of them that ended in a crash.
    pub crashes: u32,
    /// Those of them that ended in an eviction.
    pub evictions: u32,
}

/// Adds up attempts by user or by queue.
pub(crate) struct Tally {
    /// Unix seconds. Only the part of an attempt from then on counts.
    start: u64,
    key: fn(&Event) -> &str,
    totals: BTreeMap<String, GpuHours>,
}

impl Tally {
    pub fn new(start: u64, key: fn(&Event) -> &str) -> Self {
        let totals = BTreeMap::new();
        Self { start, key, totals }
    }

    /// Passes over an event that ends no attempt.
    pub fn add_ended(&mut self, event: &Event) {
        self.add(event, Some(event.kind));
    }

    pub fn add_running(&mut self, event: &Event) {
        self.add(event, None);
    }

    fn add(&mut self, event: &Event, ending: Option<EventKind>) {
        let Some(held) = event.held_ms else {
            return;
        };
        let within = event.time.saturating_sub(self.start).saturating_mul(1000);
        let total = self.totals.entry((self.key)(event).to_owned()).or_default();
        total.gpu_hours += event.gpus * held.min(within) as f64 / HOUR_MILLIS;
        total.leases += u32::from(!event.partial);
        total.crashes += u32::from(ending == Some(EventKind::Crash));
        total.evictions += u32::from(ending == Some(EventKind::Evict));
    }

    /// The largest comes first.
    pub fn totals(self) -> Vec<GpuHours> {
        let named = self
            .totals
            .into_iter()
            .map(|(name, total)| GpuHours { name, ..total });
        let mut totals: Vec<_> = named.collect();
        totals.sort_by(|a, b| b.gpu_hours.total_cmp(&a.gpu_hours));
        totals
    }
}
