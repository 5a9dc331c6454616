//! `gpudibs status`: the GPUs, then their holders and the queue.

mod fold;
mod gpus;
mod leases;
mod queue;
mod reader;
mod users;
mod watch;

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gpudibs::{LeaseId, LeaseStatus, Options, Pool, Snapshot, format_duration, format_indices};

use self::reader::{Reader, Status};
use self::users::UserStatus;
use crate::failure::{Exit, Result};
use crate::sys::locale;
use crate::ui::output::{print, print_json, warn};
use crate::ui::screen::{Screen, Text, Tone};
use crate::ui::table::Table;

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// For a window that the usual status does not fit in.
    Brief,
    Usual,
    All,
}

/// What the flags ask to see.
#[derive(Clone, Copy)]
struct Selection {
    detail: Detail,
    mine: bool,
}

pub fn show(options: &Options, is_set: impl Fn(&'static str) -> bool) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let mut reader = Reader::new(&pool, is_set("by-user"));
    let detail = if is_set("all") {
        Detail::All
    } else {
        Detail::Usual
    };
    let mine = is_set("mine");
    let selection = Selection { detail, mine };
    if is_set("watch") {
        return watch::watch(reader, selection, is_set("json"));
    }
    let status = reader.read()?;
    if is_set("json") {
        warn(&status.snapshot.warnings);
        print_json(&for_json(status, selection))?;
    } else {
        print_once(&status, selection)?;
    }
    Ok(Exit::SUCCESS)
}

fn for_json(mut status: Status, selection: Selection) -> Status {
    if selection.mine {
        status.keep_only(&locale::user_name());
    }
    status
}

fn print_once(status: &Status, selection: Selection) -> Result<()> {
    warn(&status.snapshot.warnings);
    print(&View::new(status, selection).render(Screen::of_stdout()))
}

pub fn metrics(options: &Options) -> Result<Exit> {
    print(&Pool::open_with(options)?.metrics()?)?;
    Ok(Exit::SUCCESS)
}

/// A status as one user sees it now.
struct View<'a> {
    snapshot: &'a Snapshot,
    /// With `--by-user`.
    users: Option<&'a [UserStatus]>,
    /// The leases that have inner ones.
    outer_leases: HashSet<LeaseId>,
    detail: Detail,
    mine: bool,
    caller: String,
    /// Unix seconds.
    now: u64,
}

impl<'a> View<'a> {
    fn new(status: &'a Status, Selection { detail, mine }: Selection) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let snapshot = &status.snapshot;
        Self {
            snapshot,
            users: status.by_user.as_ref().map(|it| &it.users[..]),
            outer_leases: snapshot.leases.iter().filter_map(|it| it.within).collect(),
            detail,
            mine,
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
        let tables = match self.users {
            Some(users) => vec![self.users(users)],
            None => {
                // The GPUs' table names their holders too.
                let holders = self.holders().filter(|_| self.detail != Detail::Brief);
                let resources = self.resources().filter(|_| !self.mine);
                vec![self.gpus(), resources, holders, self.queue()]
            }
        };
        let tables = tables.iter().flatten().map(|table| table.render(screen));
        let parts: Vec<_> = [heading].into_iter().chain(tables).collect();
        let footer = self.footer().map(|text| screen.paragraph(text, 0));
        parts.join("\n") + &footer.unwrap_or_default()
    }

    fn footer(&self) -> Option<Text> {
        let count = self.listed().count();
        if self.mine && count == 0 {
            let user = &self.caller;
            return Some(
                format!("You ({user}) have no leases and no requests in the queue.").into(),
            );
        }
        let has_legend = self.users.is_none() && self.detail == Detail::Usual;
        (has_legend && self.rows(self.listed()).len() < count).then(|| {
            Tone::Faint.of("+N stands for N more leases like that one, which --all lists.")
        })
    }

    /// Whether this user's leases get rows.
    fn lists(&self, user: &str) -> bool {
        !self.mine || user == self.caller
    }

    fn listed(&self) -> impl Iterator<Item = &'a LeaseStatus> {
        let leases = self.snapshot.leases.iter();
        leases.filter(|lease| self.lists(&lease.user))
    }

    /// Makes the caller's own rows stand out.
    fn tone_of(&self, user: &str) -> Tone {
        if user == self.caller {
            Tone::Strong
        } else {
            Tone::Plain
        }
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
