//! Why a lease waits or lingers, in words.

mod obstacles;

use std::time::Duration;

use super::devices::lease_of;
use super::{Report, Survivor};
use crate::inventory::GpuProcess;
use crate::ledger::{Attached, Entry, LeaseId, Stop, StopCause};
use crate::liveness::process;
use crate::policy::{Limit, PendingReason, Usage};
use crate::text::quoted;
use crate::units::format_gpus;
use crate::{Error, ErrorKind, format_duration, format_size, printable};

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
        let (mut why, mut lines) = self.what_blocks(entry);
        let lacks_room = matches!(
            self.plan.pending.get(&entry.id),
            Some(PendingReason::Shortages(_))
        );
        if lacks_room && self.plan.overtaken.contains(&entry.id) {
            let user = self.user(entry);
            why += &format!(
                "; behind later requests because of {}'s recent GPU use",
                printable(&user)
            );
        }
        if let Some((key, longest)) = self.limit_to_start_now(entry) {
            let shorter = if entry.terms.time_limit.or(entry.terms.term).is_some() {
                "shorter "
            } else {
                ""
            };
            why += &format!("; a {shorter}{key} would let it start now");
            let longest = format_duration(longest);
            lines.push(format!(
                "{key} {longest} or less would end it before those ahead are due to start"
            ));
        }
        (why, lines)
    }

    /// The flag, and its greatest value, with which a waiter would start now.
    fn limit_to_start_now(&self, entry: &Entry) -> Option<(&'static str, Duration)> {
        let window = self
            .plan
            .could_backfill
            .get(&entry.id)?
            .saturating_sub(self.now.millis);
        let (key, millis) = match entry.terms.term {
            Some(_) => ("--for", window),
            None => (
                "--time-limit",
                window
                    .checked_sub(entry.terms.grace())?
                    .saturating_add(entry.held_before),
            ),
        };
        // The request has yet to be made again, so some time is left for that.
        let millis = millis - (millis / 4).min(60_000);
        (millis >= 1000).then(|| (key, Duration::from_secs(millis / 1000)))
    }

    fn what_blocks(&self, entry: &'a Entry) -> (String, Vec<String>) {
        let plain = |why: String| (why, Vec::new());
        let Some(ticket) = entry.state().queued() else {
            return plain(format!("suspended until `gpudibs resume {}`", entry.id));
        };
        let Some(reason) = self.plan.pending.get(&entry.id) else {
            return plain(match self.config {
                Err(error) => error.to_string().replace('\n', ". "),
                Ok(_) if self.ledger.has_only_known_features() => "its turn has come".to_owned(),
                Ok(_) => "waiting in a queue that a later gpudibs serves".to_owned(),
            });
        };
        let who = |id: &LeaseId| self.ledger.get(*id).map(|other| self.who(other));
        let (why, lines) = match reason {
            PendingReason::Unresponsive => {
                return plain("passed over while its process does not answer".to_owned());
            }
            PendingReason::Outage => {
                let Some(error) = ticket.outage.as_ref().and_then(|it| it.error.as_ref()) else {
                    return self.waiting_for(self.faults(ticket));
                };
                let cause = Vec::from_iter(error.lines().map(str::trim)).join("; ");
                return plain(format!(
                    "waiting for the host to be able to serve it: {}",
                    printable(&cause)
                ));
            }
            PendingReason::PreviousAttempt => return plain(self.why_restarting(entry)),
            PendingReason::Launcher(id) => {
                return plain(format!("waiting for its launcher, lease {id}"));
            }
            PendingReason::Shortages(all) if !all.is_empty() => {
                return self.shortages(entry, ticket, all);
            }
            PendingReason::Shortages(_) => plain("waiting for room for all of it".to_owned()),
            PendingReason::Drains(slots) => {
                self.waiting_for([self.drains(slots), self.faults(ticket)].concat())
            }
            PendingReason::Victims(victims) => {
                let victims = some_of(victims.iter().filter_map(who).collect());
                plain(format!("waiting for {victims} to stop"))
            }
            PendingReason::Behind(ahead) => {
                let ahead = who(ahead).unwrap_or_default();
                plain(format!(
                    "waiting behind {ahead}, who waits for the same quota"
                ))
            }
            &PendingReason::Quota { limit, held, bound } => (
                format!(
                    "waiting for quota: {}",
                    self.quota(entry, limit, held, bound)
                ),
                self.lines(&self.under_limit(entry, limit)),
            ),
        };
        (format!("{} requested; {why}", entry.size_in_words()), lines)
    }

    fn why_restarting(&self, entry: &Entry) -> String {
        let attached = entry.hold.iter().flat_map(|hold| &hold.attached);
        let running =
            attached.filter(|one| process::probe(&one.process).is_none_or(|it| !it.is_dead()));
        let kept = self.why_orphaned(entry, &Vec::from_iter(running.map(Survivor::of)));
        let attempt = entry.hold.as_ref().map_or(0, |hold| hold.attempt);
        format!("waiting for attempt {attempt} to end, which is {kept}")
    }

    fn quota(&self, entry: &Entry, limit: Limit, held: u64, bound: u64) -> String {
        let (held, bound) = (format_gpus(held), format_gpus(bound));
        let (user, queue) = (self.user(entry), quoted(entry.terms.queue()));
        match limit {
            Limit::User => format!(
                "{} holds {held}, and max-gpus-per-user is {bound}",
                printable(&user)
            ),
            Limit::Queue => format!(
                "queue {queue} holds {held}, and can have {bound} with all that it may borrow"
            ),
            Limit::Lent => format!(
                "queue {queue} holds {held} with a quota of {bound}, and all that queues lend is in use"
            ),
        }
    }

    pub(super) fn why_stopping(&self, entry: &Entry, stop: &Stop) -> String {
        let preemptor = stop.preemptor.and_then(|id| self.ledger.get(id));
        let why = match (stop.cause(), preemptor) {
            (StopCause::Preempted, Some(other)) => {
                format!("evicted for {}, lease {}", self.who(other), other.id)
            }
            (StopCause::Preempted, None) => "evicted for another request".to_owned(),
            (StopCause::Evicted, _) => "evicted by command".to_owned(),
            (StopCause::Cancelled, _) => "cancelled by command".to_owned(),
            (StopCause::Idle, Some(other)) => {
                format!("idle while {} waits, lease {}", self.who(other), other.id)
            }
            (StopCause::Idle, None) => "idle while another request waited".to_owned(),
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
        let command = match &entry.script {
            Some(script) => format!("{} {script}", entry.program),
            None => entry.program.clone(),
        };
        format!(
            "{} (pid {}, {})",
            printable(&self.user(entry)),
            entry.owner.pid,
            printable(&command)
        )
    }

    pub(super) fn why_orphaned(&self, entry: &Entry, survivors: &[Survivor]) -> String {
        let inner = self.ledger.inner_keepers(entry.id);
        // A supervisor attaches its keeper before the command, which says more to a reader.
        let is_keeper = |first: &Survivor| {
            let is_child = |other: &Survivor| process::lineage(other.pid).contains(&first.pid);
            entry.supervised && survivors[1..].iter().any(is_child)
        };
        let keepers = survivors
            .iter()
            .skip(survivors.first().is_some_and(is_keeper).into())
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
