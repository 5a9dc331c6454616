//! `gpudibs evict`, and its `--kill` for holders that no supervisor stops.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::{LeaseId, LeaseStatus, Options, Pool, Snapshot, format_duration, printable};

use super::control::{describe_all, try_each};
use super::variables::LEASE;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::{Event, Job, Process, Sources, Supervisor};
use crate::sys::process::{KEEPER_NAME, WORKER_NAME};
use crate::sys::signals;
use crate::ui::leases::{in_whole_seconds, process_names};
use crate::ui::output::say;
use crate::ui::suggestions::no_such_lease;

const PERIOD: Duration = Duration::from_millis(200);
/// How long a lease may outlast its grace.
const SLACK: Duration = Duration::from_secs(2);
/// The same once KILL is on its way, since a process takes a while to free a GPU's memory.
const KILL_PATIENCE: Duration = Duration::from_secs(15);

pub fn evict(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let mut evicted = Vec::new();
    let exit = try_each(args::values(matches, "lease"), |lease| {
        let ids = pool.evict(lease)?;
        if ids.is_empty() {
            say(no_such_lease(&pool, lease, "nothing to evict"));
        }
        evicted.extend(ids);
        Ok(())
    });
    if evicted.is_empty() {
        return Ok(exit);
    }
    describe_all(&pool, &evicted)?;
    let holders = Holder::all(&pool, &evicted)?;
    if matches.get_flag("kill") {
        let killed = kill(holders);
        return Ok(if exit == Exit::SUCCESS { killed } else { exit });
    }
    for holder in holders.iter().filter(|it| !it.targets().is_empty()) {
        let id = holder.lease.id;
        say(format_args!(
            "lease {id} was not started by gpudibs, so it stops only if its program listens; `gpudibs evict --kill {id}` ends it"
        ));
    }
    Ok(exit)
}

/// Every holder gets TERM before any is waited for, so that their graces run together.
fn kill(mut holders: Vec<Holder>) -> Exit {
    holders.sort_by_key(|it| it.kill_at);
    let stops = Vec::from_iter(holders.into_iter().map(begin_stop));
    try_each(stops, finish_stop)
}

fn begin_stop(holder: Holder) -> Supervisor<Holder> {
    let mut supervisor = Supervisor::new(holder, Sources::default());
    let (id, kill_at) = (supervisor.job.lease.id, supervisor.job.kill_at);
    let grace = format_duration(in_whole_seconds(
        kill_at.saturating_duration_since(Instant::now()),
    ));
    supervisor.stop(kill_at);
    match supervisor.job.receivers_of(libc::SIGTERM) {
        Some(names) => say(format_args!(
            "lease {id}: sent TERM to {names}; KILL follows in {grace}"
        )),
        None => say(format_args!(
            "lease {id} is stopped by its own gpudibs, or has no process that you can signal; waiting for its grace of {grace}"
        )),
    }
    supervisor
}

fn finish_stop(mut supervisor: Supervisor<Holder>) -> Result<()> {
    let kill_at = supervisor.job.kill_at.max(Instant::now());
    let mut last = supervisor.next(Some(kill_at + SLACK))?;
    if matches!(last, Event::Timeout) && supervisor.job.has_dying_processes() {
        last = supervisor.next(Some(kill_at + KILL_PATIENCE))?;
    }
    let holder = &supervisor.job;
    if let Some(names) = holder.receivers_of(libc::SIGKILL) {
        say(format_args!(
            "lease {}: sent KILL to {names}",
            holder.lease.id
        ));
    }
    if !matches!(last, Event::JobEnded) {
        return Err(Failure::other(holder.why_it_lasts()));
    }
    describe_all(holder.pool, &[holder.lease.id])?;
    // Anyone can set a variable, so it is grounds for a warning and not for a signal.
    let strays = Process::started_with(LEASE, &holder.lease.id.to_string());
    if !holder.sent.is_empty() && !strays.is_empty() {
        say(format_args!(
            "warning: {} did not keep the lease and got no signal, but may still use its GPUs",
            process_names(&strays)
        ));
    }
    Ok(())
}

/// A lease that has been asked to stop, as a job made of the processes that have its FIFOs open.
struct Holder<'a> {
    pool: &'a Pool,
    /// As it was last seen.
    lease: LeaseStatus,
    /// Whether a keeper was at work when the stop began.
    had_keeper: bool,
    kill_at: Instant,
    next_poll: Instant,
    /// The processes that the stop was last given.
    found: Vec<Process>,
    /// Each signal that has reached a process, for the messages.
    sent: Vec<(i32, Process)>,
}

impl<'a> Holder<'a> {
    /// Those of the leases that are stopping, and their inner leases.
    fn all(pool: &'a Pool, ids: &[LeaseId]) -> Result<Vec<Self>> {
        let snapshot = pool.snapshot()?;
        let is_meant = |lease: &&LeaseStatus| {
            let outer = |lease: &&LeaseStatus| find(&snapshot, lease.within?);
            std::iter::successors(Some(*lease), outer).any(|it| ids.contains(&it.id))
        };
        let holder = |lease: &LeaseStatus| {
            let grace = Duration::from_millis(lease.stop.as_ref()?.remaining_ms);
            let mut holder = Self {
                pool,
                lease: lease.clone(),
                had_keeper: false,
                kill_at: Instant::now() + grace,
                next_poll: Instant::now(),
                found: Vec::new(),
                sent: Vec::new(),
            };
            holder.had_keeper = holder.keepers().iter().any(is_working_keeper);
            Some(holder)
        };
        Ok(snapshot
            .leases
            .iter()
            .filter(is_meant)
            .filter_map(holder)
            .collect())
    }

    /// False once the lease has ended or requeued. While the pool cannot be read, neither can happen.
    fn is_stopping(&mut self) -> bool {
        let Ok(snapshot) = self.pool.snapshot() else {
            return true;
        };
        let now = find(&snapshot, self.lease.id);
        let now = now.filter(|it| it.stop.is_some() && it.attempt == self.lease.attempt);
        now.map(|it| self.lease = it.clone()).is_some()
    }

    /// A pid may pass to another process during a scan. So a process counts only if it has the
    /// same start time before and after a scan that found it.
    fn keepers(&self) -> Vec<Process> {
        let scan = || self.pool.keepers(self.lease.id).unwrap_or_default();
        let others = scan().into_iter().filter(|&pid| pid != std::process::id());
        let mut found = Vec::from_iter(others.filter_map(Process::read));
        let again = if found.is_empty() { Vec::new() } else { scan() };
        found.retain(|it| again.contains(&it.pid) && still_runs(it));
        found
    }

    /// A keeper, or an owner that starts keepers. That one is alone between two attempts, and from its
    /// keeper's end until it releases.
    fn is_supervisor(&self, process: &Process) -> bool {
        let starts_keepers =
            self.had_keeper || is_named(process, c"gpudibs") || is_named(process, WORKER_NAME);
        let is_owner = process.pid == self.lease.pid && !process.is_paused;
        (is_owner && starts_keepers) || is_working_keeper(process)
    }

    /// None if a supervisor is at work. A second TERM could cut a checkpoint short, and one
    /// to `run` would cancel its requeue.
    fn targets(&self) -> Vec<Process> {
        Some(self.keepers())
            .filter(|keepers| !keepers.iter().any(|it| self.is_supervisor(it)))
            .unwrap_or_default()
    }

    /// Whether KILL was sent, by this command or by the keeper of a `run`.
    fn has_dying_processes(&self) -> bool {
        let is_attached = |it: &Process| self.lease.survivors.iter().any(|one| one.pid == it.pid);
        let has_supervisor = self
            .keepers()
            .iter()
            .any(|it| self.is_supervisor(it) && is_attached(it));
        has_supervisor || self.receivers_of(libc::SIGKILL).is_some()
    }

    fn receivers_of(&self, signal: i32) -> Option<String> {
        let sent = self.sent.iter().filter(|(sent, _)| *sent == signal);
        let processes = Vec::from_iter(sent.map(|(_, to)| to.clone()));
        (!processes.is_empty()).then(|| process_names(&processes))
    }

    fn why_it_lasts(&self) -> String {
        let (id, unkilled) = (self.lease.id, self.targets());
        if !unkilled.is_empty() {
            let names = process_names(&unkilled);
            return format!("lease {id} is still kept by {names}, which KILL has not ended");
        }
        let name = |pid, program: &str| format!("pid {pid} ({})", printable(program));
        let mut named =
            Vec::from_iter(self.lease.survivors.iter().map(|it| name(it.pid, &it.name)));
        if named.is_empty() {
            named.push(name(self.lease.pid, &self.lease.program));
        }
        format!(
            "lease {id} is still stopping. The ledger names {}, but the kernel shows no process that this command may signal.\n\
             End what uses its GPUs yourself, or free them with `gpudibs release --force {id}`.",
            named.join(", ")
        )
    }
}

impl Job for Holder<'_> {
    fn poll(&mut self) -> Option<Event> {
        if Instant::now() < self.next_poll {
            return None;
        }
        let is_stopping = self.is_stopping();
        self.next_poll = Instant::now() + PERIOD;
        (!is_stopping).then_some(Event::JobEnded)
    }

    fn next_poll(&self) -> Option<Instant> {
        Some(self.next_poll)
    }

    fn pids(&mut self) -> Vec<u32> {
        self.found = match self.is_stopping() {
            true => self.targets(),
            false => Vec::new(),
        };
        self.found.iter().map(|it| it.pid).collect()
    }

    fn signal(&mut self, pid: u32, signal: i32) {
        let Some(process) = self.found.iter().find(|it| it.pid == pid) else {
            return;
        };
        let is_repeat = self
            .sent
            .iter()
            .any(|(sent, to)| (*sent, to.pid) == (signal, pid));
        if signals::send_if(pid, signal, || still_runs(process)) && !is_repeat {
            self.sent.push((signal, process.clone()));
        }
    }
}

fn is_working_keeper(process: &Process) -> bool {
    is_named(process, KEEPER_NAME) && !process.is_paused
}

fn is_named(process: &Process, name: &CStr) -> bool {
    process.name.as_bytes() == name.to_bytes()
}

/// False if another process has its pid by now.
fn still_runs(process: &Process) -> bool {
    Process::read(process.pid).is_some_and(|now| now.start == process.start)
}

fn find(snapshot: &Snapshot, id: LeaseId) -> Option<&LeaseStatus> {
    snapshot.leases.iter().find(|it| it.id == id)
}
