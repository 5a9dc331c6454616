//! `gpudibs run`: waits for a lease, then stands in for the command that its keeper runs.
//!
//! `run` owns the lease and faces the caller. Its child, the keeper, is the parent of the command
//! and of its orphans. The lease outlasts the death of either one.

mod affinity;
mod attempt;
mod hang_up;
mod keeper;
mod launch;
mod outer;
pub mod program;
mod survivors;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Instant;

use clap::ArgMatches;
use gpudibs::{Grant, Lease, Options, Pool};

use self::attempt::Attempt;
use self::keeper::RunConfig;
use super::waiting::AcquireSpec;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::{self, Outcome, StopRequest, Survivors, record_exit};
use crate::sys::signals::Signals;
use crate::ui::leases::process_names;
use crate::ui::output::{say, warn};

/// What to run under a lease, and how.
#[derive(Clone, Copy)]
pub struct RunSpec<'a> {
    pub command: &'a [OsString],
    /// For the command, besides those of its grant.
    pub variables: &'a [(&'a str, String)],
    /// A descriptor for the command to inherit, besides its lease's.
    pub inherited: Option<RawFd>,
    pub survivors: Survivors,
    pub binds_cpus: bool,
    pub mode: Mode,
    pub quiet: bool,
    pub observer: &'a dyn Observer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Command,
    /// An interactive shell, which ignores TERM and must not outlast its lease.
    Shell,
    /// The owner is a job's worker. It has no caller for the keeper to leave, and releases the lease itself.
    Batch,
}

/// How the command's last attempt ended.
pub struct Ending {
    pub exit: Exit,
    /// Whether the lease was asked to stop while the command ran.
    pub was_stopped: bool,
    /// The stop whose TERM the command got and did not ignore.
    pub cut_short_by: Option<StopRequest>,
    /// By `gpudibs cancel`, or by a signal from the caller that the command did not answer with 0.
    pub is_cancelled: bool,
}

/// Lets a batch job follow its command.
pub trait Observer {
    /// Before each attempt. After a failure the command does not start.
    fn starting(&self, _grant: &Grant) -> Result<()> {
        Ok(())
    }

    fn requeueing(&self) {}

    /// Called in the keeper, if the lease's owner has died and so will report nothing.
    fn ended_without_owner(&self, _ending: Ending) {}
}

impl Observer for () {}

impl RunSpec<'_> {
    fn is_batch(&self) -> bool {
        self.mode == Mode::Batch
    }
}

pub fn run(mut options: Options, matches: &ArgMatches, words: &[OsString]) -> Result<Exit> {
    let command = matches.get_many("command").unwrap_or_default();
    let command: Vec<OsString> = command.cloned().collect();
    let acquire = AcquireSpec::new(matches)?;
    if let Some(warning) = program::check(words, &command, true)?.filter(|_| !acquire.quiet) {
        warn(&[warning]);
    }
    let run = RunSpec {
        command: &command,
        variables: &[],
        inherited: None,
        mode: Mode::Command,
        survivors: args::survivors(matches),
        binds_cpus: matches.get_flag("bind-cpus"),
        quiet: acquire.quiet,
        observer: &(),
    };

    let signals = Signals::block()?;
    let pool = Pool::open_with(options.set_command(&command))?;
    let deadline = acquire.deadline();
    let ending = acquire
        .obtain(&pool, &signals, [None, None])
        .and_then(|(lease, grant)| {
            // The lease is over or detached by the end, so dropping it would only cost a transaction.
            let lease = ManuallyDrop::new(lease);
            supervise(run, &acquire, &pool, &signals, &lease, grant, deadline)
        });
    if ending.as_ref().is_err_and(|it| !it.is_interruption()) {
        outer::wait_for_its_term(&pool, &signals);
    }
    ending.map(|it| it.exit)
}

/// Runs the command under a granted lease, and ends the lease or leaves it to what outlives the command.
pub fn supervise(
    run: RunSpec,
    acquire: &AcquireSpec,
    pool: &Pool,
    signals: &Signals,
    lease: &Lease,
    grant: Arc<Grant>,
    deadline: Option<Instant>,
) -> Result<Ending> {
    let config = RunConfig {
        run,
        pool,
        lease,
        signals,
        owner: std::process::id(),
        has_window: acquire.request.has_restart_window(),
    };
    run_attempts(config, acquire, grant, deadline).inspect_err(|_| release(config, None))
}

/// Runs the command, and runs it again each time that it is stopped and requeued. The
/// request's `deadline` is only for the first start.
fn run_attempts(
    config: RunConfig,
    spec: &AcquireSpec,
    mut grant: Arc<Grant>,
    mut deadline: Option<Instant>,
) -> Result<Ending> {
    let id = config.lease.id();
    loop {
        config.signals.check()?;
        config.run.observer.starting(&grant)?;
        let mut attempt = Attempt::new(config);
        let outcome = attempt.run(&grant, deadline.take())?;
        let stop = attempt.stop.as_ref().filter(|_| !attempt.is_cancelled);
        let is_unfinished = matches!(outcome, None | Some(Outcome::Stopped(_)));
        if is_unfinished && stop.is_some_and(|stop| stop.requeue) {
            outcome
                .iter()
                .for_each(|it| record_exit(config.lease, it.exit()));
            config.run.observer.requeueing();
            if let Some(next) = spec.obtain_again(config.pool, config.lease, config.signals)? {
                grant = next;
                if !config.run.quiet {
                    let attempt = grant.attempt;
                    say(format_args!("starting attempt {attempt} of lease {id}"));
                }
                continue;
            }
        }
        let is_cancellation = attempt.stop.as_ref().is_some_and(|it| it.is_cancellation);
        let Some(outcome) = outcome else {
            let why = stop.map_or("", |stop| &stop.why);
            let message = format!("lease {id} {why} before the command could start");
            return Err(Failure {
                is_cancellation,
                ..Failure::busy(message)
            });
        };
        let exit = settle_lease(config, outcome, attempt.keeper_died);
        if stop.is_some() {
            outer::wait_for_its_term(config.pool, config.signals);
        }
        let is_cancelled = is_cancellation || (attempt.is_cancelled && exit != Exit::SUCCESS);
        return Ok(Ending {
            exit,
            was_stopped: attempt.stop.is_some(),
            cut_short_by: attempt.stop.filter(|_| attempt.was_cut_short),
            is_cancelled,
        });
    }
}

/// After the last attempt, releases the lease, or leaves it to survivors or to a restart.
fn settle_lease(config: RunConfig, outcome: Outcome, keeper_died: bool) -> Exit {
    let (id, has_window) = (config.lease.id(), config.has_window);
    let is_stopping = || {
        config.lease.attempt().is_some_and(|mut attempt| {
            attempt.refresh();
            attempt.stop().is_some()
        })
    };
    match outcome {
        // The keeper has released the lease.
        Outcome::Ended(exit) if !(keeper_died || has_window || config.run.is_batch()) => exit,
        Outcome::Ended(exit) if has_window && has_failed(exit) && !is_stopping() => {
            let notice = format!(
                "the command failed, so lease {id} is reserved for a restart; `gpudibs release {id}` ends it"
            );
            record_exit(config.lease, exit);
            detach(config, &notice);
            exit
        }
        Outcome::Ended(exit) | Outcome::Stopped(exit) => {
            release(config, Some(exit));
            exit
        }
        Outcome::Outlived(exit, left) => {
            if has_window && !keeper_died && !has_failed(exit) {
                // The keeper is attached and keeps the lease, so this only cancels the window.
                release(config, None);
            }
            let names = process_names(&left);
            let notice =
                format!("the command has ended, but lease {id} lasts while these run: {names}");
            detach(config, &notice);
            exit
        }
    }
}

/// Ctrl-C is no failure: the user is done with the command.
fn has_failed(exit: Exit) -> bool {
    exit != Exit::SUCCESS && exit.shell_code() != Exit::Signal(libc::SIGINT).shell_code()
}

fn release(config: RunConfig, exit: Option<Exit>) {
    if let Err(error) = supervisor::release(config.lease, exit) {
        say(format_args!("warning: {error}"));
    }
}

fn detach(config: RunConfig, notice: &str) {
    if !config.run.quiet {
        say(notice);
    }
    // If this fails, our exit has the same effect.
    let _ = config.lease.detach();
}
