//! `gpudibs status`: the GPUs, then their holders and the queue.

mod gpus;
mod leases;
mod queue;
mod watch;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gpudibs::{LeaseId, LeaseStatus, Options, Pool, Snapshot, format_duration, format_indices};

use crate::failure::{Exit, Result};
use crate::sys::locale;
use crate::ui::output::{print, print_json, warn};
use crate::ui::screen::{Screen, Tone};
use crate::ui::table::Table;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// For a window that the usual status does not fit in.
    Brief,
    Usual,
    All,
}

pub fn show(options: &Options, is_set: impl Fn(&'static str) -> bool) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let detail = if is_set("all") {
        Detail::All
    } else {
        Detail::Usual
    };
    if is_set("watch") {
        return watch::watch(&pool, detail, is_set("json"));
    }
    let snapshot = pool.snapshot()?;
    if is_set("json") {
        warn(&snapshot.warnings);
        print_json(&snapshot)?;
    } else {
        print_once(&snapshot, detail)?;
    }
    Ok(Exit::SUCCESS)
}

fn print_once(snapshot: &Snapshot, detail: Detail) -> Result<()> {
    warn(&snapshot.warnings);
    print(&View::new(snapshot, detail).render(Screen::of_stdout()))
}

pub fn metrics(options: &Options) -> Result<Exit> {
    print(&Pool::open_with(options)?.metrics()?)?;
    Ok(Exit::SUCCESS)
}

/// A snapshot as one user sees it now.
struct View<'a> {
    snapshot: &'a Snapshot,
    detail: Detail,
    caller: String,
    /// Unix seconds.
    now: u64,
}

impl<'a> View<'a> {
    fn new(snapshot: &'a Snapshot, detail: Detail) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        Self {
            snapshot,
            detail,
            caller: locale::user_name(),
            now: now.unwrap_or_default().as_secs(),
        }
    }

    fn render(&self, screen: Screen) -> String {
        let mut heading = String::new();
        if let Some(machine) = &self.snapshot.simulated {
            let simulating = format!("Simulating {machine}, in {}", self.snapshot.dir);
            heading += &screen.paragraph(Tone::Faint.of(simulating), 0);
        }
        let summary: Vec<_> = self
            .gpu_summary()
            .into_iter()
            .chain([self.queue_summary()])
            .collect();
        heading += &screen.paragraph(summary.join(" "), 0);
        // The GPUs' table names their holders too.
        let holders = self.holders().filter(|_| self.detail != Detail::Brief);
        let tables = [self.gpus(), self.resources(), holders, self.queue()];
        let tables = tables.iter().flatten().map(|table| table.render(screen));
        let parts: Vec<_> = [heading].into_iter().chain(tables).collect();
        parts.join("\n")
    }

    fn resources(&self) -> Option<Table> {
        let mut table = Table::new(["RESOURCE", "TOTAL", "FREE"]).clipping(&["RESOURCE"]);
        for resource in &self.snapshot.resources {
            let [total, free] =
                [&resource.addresses, &resource.free].map(|it| it.len().to_string());
            table.row([&resource.name, &total, &free]);
        }
        (!self.snapshot.resources.is_empty()).then_some(table)
    }

    fn lease(&self, id: LeaseId) -> Option<&'a LeaseStatus> {
        self.snapshot.leases.iter().find(|lease| lease.id == id)
    }

    fn age(&self, lease: &LeaseStatus) -> String {
        seconds(self.now.saturating_sub(lease.since))
    }
}

fn seconds(count: u64) -> String {
    format_duration(Duration::from_secs(count))
}

/// In order and each once, since MIG instances have their GPU's index.
pub fn index_list(mut indices: Vec<u32>) -> String {
    indices.sort_unstable();
    indices.dedup();
    format_indices(&indices)
}
