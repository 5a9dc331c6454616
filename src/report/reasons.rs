//! Why a lease waits or lingers, in words.

mod obstacles;

use super::devices::lease_of;
use super::{Report, Survivor};
use crate::config::Config;
use crate::inventory::GpuProcess;
use crate::ledger::{Attached, Entry, LeaseId, Stop, StopCause};
use crate::liveness::process;
use crate::policy::{Hindrance, Limit, Standings, Usage, is_silent};
use crate::text::quoted;
use crate::units::format_gpus;
use crate::{Error, ErrorKind, format_size, printable};

/// How many are named before "and 3 more".
const MOST_NAMED: usize = 4;

fn some_of(mut names: Vec<String>) -> String {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    match names.len().saturating_sub(MOST_NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..MOST_NAMED].join(", ")),
    }
}

fn process_label(pid: u32, name: &str) -> String {
    match name {
        "" => format!("pid {pid}"),
        name => format!("pid {pid} ({})", printable(name)),
    }
}

impl Survivor {
    pub(crate) fn of(one: &Attached) -> Self {
        let name = process::name_now(&one.process).unwrap_or_else(|| one.name.clone());
        Self {
            pid: one.process.pid,
            name,
        }
    }
}

pub(super) fn why_suspended(entry: &Entry) -> String {
    format!("suspended until `gpudibs resume {}`", entry.id)
}

impl<'a> Report<'a> {
    pub(super) fn unmanaged_use(&self, usage: &Usage) -> String {
        let amount = match usage.bytes {
            0 => "in use".to_owned(),
            bytes => format!("{} used", format_size(bytes)),
        };
        let label = |&GpuProcess { pid, .. }: &GpuProcess| {
            let label = process_label(pid, &process::identify(pid).unwrap_or_default().1);
            lease_of(pid, &self.holders).map_or(label.clone(), |lease| {
                let user = printable(&self.user(lease)).into_owned();
                format!(
                    "{label}, which has strayed from lease {} of {user}",
                    lease.id
                )
            })
        };
        match some_of(usage.processes.iter().map(label).collect()) {
            users if users.is_empty() => format!("{amount} without a lease"),
            users => format!("{amount} without a lease by {users}"),
        }
    }

    /// The refusal for a request that was not granted in time.
    pub fn busy(&self, id: LeaseId, preface: Option<&str>) -> Error {
        let entry = self.ledger.get(id);
        let (reason, obstacles) = entry
            .map(|entry| self.why_waiting(entry))
            .unwrap_or_default();
        let mut message = preface.map_or(reason.clone(), |preface| format!("{preface}: {reason}"));
        obstacles
            .iter()
            .for_each(|line| message.extend(["\n  ", line]));
        Error::new(ErrorKind::Busy, message)
    }

    /// One line that is stable while nothing changes, and one line for each thing in the way.
    pub(super) fn why_waiting(&self, entry: &'a Entry) -> (String, Vec<String>) {
        let Some(ticket) = &entry.ticket else {
            return Default::default();
        };
        let config = match self.config {
            Ok(config) => config,
            Err(error) => return (error.to_string().replace('\n', ". "), Vec::new()),
        };
        if entry.suspended {
            return (why_suspended(entry), Vec::new());
        }
        if is_silent(ticket, self.now) {
            return (
                "passed over while its process does not answer".to_owned(),
                Vec::new(),
            );
        }
        if self
            .plan
            .claims
            .iter()
            .any(|claim| claim.by == entry.id && claim.is_offer)
        {
            return ("its turn has come".to_owned(), Vec::new());
        }
        if let Some(outage) = &ticket.outage {
            if let Some(error) = &outage.error {
                let cause = Vec::from_iter(error.lines().map(str::trim)).join("; ");
                let why = format!("waiting for the GPUs to answer: {}", printable(&cause));
                return (why, Vec::new());
            }
            if ticket.takes_over && entry.held_slots().any(|slot| outage.affects(slot)) {
                return self.waiting_for(self.faults(ticket));
            }
        }
        if let Some(hold) = &entry.hold {
            let running = hold
                .attached
                .iter()
                .filter(|one| process::probe(&one.process).is_none_or(|life| !life.is_dead()));
            let survivors = running.map(Survivor::of);
            let kept = self.why_orphaned(entry, &survivors.collect::<Vec<_>>());
            return (
                format!(
                    "waiting for attempt {} to end, which is {kept}",
                    hold.attempt
                ),
                Vec::new(),
            );
        }
        if let Some(launcher) = self.ledger.awaited_launcher(entry) {
            let why = format!("waiting for its launcher, lease {}", launcher.id);
            return (why, Vec::new());
        }
        match self.plan.hindrances.get(&entry.id) {
            Some(hindrance) => {
                let (why, lines) = self.hindrance(entry, hindrance, config);
                (format!("{} requested; {why}", entry.size_in_words()), lines)
            }
            None => self.shortage(entry, ticket, config),
        }
    }

    fn hindrance(
        &self,
        entry: &'a Entry,
        hindrance: &Hindrance,
        config: &Config,
    ) -> (String, Vec<String>) {
        let who = |id: &LeaseId| self.ledger.get(*id).map(|other| self.who(other));
        let standings = || Standings::of(self.ledger, config);
        let queue = quoted(entry.terms.queue());
        let why = match hindrance {
            Hindrance::Drains(slots) => {
                let faults = entry.ticket.iter().flat_map(|ticket| self.faults(ticket));
                return self.waiting_for(self.drains(slots).into_iter().chain(faults).collect());
            }
            Hindrance::Victims(victims) => format!(
                "waiting for {} to stop",
                some_of(victims.iter().filter_map(who).collect())
            ),
            Hindrance::Behind(ahead) => format!(
                "waiting behind {}, who waits for the same quota",
                who(ahead).unwrap_or_default()
            ),
            Hindrance::Limit(Limit::User) => format!(
                "waiting for quota: {} holds {}, and max-gpus-per-user is {}",
                printable(&self.user(entry)),
                format_gpus(standings().held_by_user(entry)),
                format_gpus(config.max_gpus_per_user.unwrap_or(0))
            ),
            Hindrance::Limit(Limit::Queue) => format!(
                "waiting for quota: queue {queue} holds {}, and can have {} with all that it may borrow",
                format_gpus(standings().held_by_queue(entry)),
                format_gpus(standings().ceiling(entry).unwrap_or(0))
            ),
            Hindrance::Limit(Limit::Lent) => format!(
                "waiting for quota: queue {queue} holds {} with a quota of {}, and all that queues lend is in use",
                format_gpus(standings().held_by_queue(entry)),
                format_gpus(standings().quota(entry).unwrap_or(0))
            ),
        };
        let Hindrance::Limit(limit) = hindrance else {
            return (why, Vec::new());
        };
        (why, self.lines(&self.under_limit(entry, *limit)))
    }

    pub(super) fn why_stopping(&self, entry: &Entry, stop: &Stop) -> String {
        let preemptor = stop.preemptor.and_then(|id| self.ledger.get(id));
        let why = match (stop.cause, preemptor) {
            (StopCause::Preempted, Some(other)) => {
                format!("evicted for {}, lease {}", self.who(other), other.id)
            }
            (StopCause::Preempted, None) => "evicted for another request".to_owned(),
            (StopCause::Evicted, _) => "evicted by command".to_owned(),
            (StopCause::Suspended, _) => "suspended by command".to_owned(),
            (StopCause::TimeLimit, _) => "its time limit is reached".to_owned(),
        };
        match (self.now.millis > stop.deadline, entry.owner_gone) {
            (_, true) => format!("{why}; its owner is gone, so it stays until its processes end"),
            (true, false) => format!("{why}; its grace is over"),
            (false, false) => why,
        }
    }

    fn who(&self, entry: &Entry) -> String {
        format!(
            "{} (pid {}, {})",
            printable(&self.user(entry)),
            entry.owner.pid,
            printable(&entry.program)
        )
    }

    pub(super) fn why_orphaned(&self, entry: &Entry, survivors: &[Survivor]) -> String {
        let inner = self.ledger.inner_keepers(entry.id);
        let keepers = survivors
            .iter()
            .filter(|one| one.name != "gpudibs-keeper" || survivors.len() == 1)
            .map(|one| process_label(one.pid, &one.name));
        let keepers = some_of(
            keepers
                .chain(inner.map(|inner| format!("inner lease {}", inner.id)))
                .collect(),
        );
        let keepers = if keepers.is_empty() {
            "a process that inherited it"
        } else {
            &keepers
        };
        let here = process::current().0.scope;
        let mut attached = entry.hold.iter().flat_map(|hold| &hold.attached);
        if attached.any(|one| !one.has_descriptor && one.process.scope != here) {
            let id = entry.id;
            return format!(
                "kept by {keepers} in another PID namespace; if that is gone, run `gpudibs release --force {id}`"
            );
        }
        format!("kept by {keepers}")
    }
}
