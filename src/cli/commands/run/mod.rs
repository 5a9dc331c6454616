//! `gpudibs run`: waits for a lease, then stands in for the command that its keeper runs.
//!
//! `run` owns the lease and faces the caller. Its child, the keeper, is the parent of the command
//! and of its orphans. The lease outlasts the death of either one.

mod affinity;
mod attempt;
mod keeper;
mod launch;
mod outer;
mod program;
mod survivors;

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

use clap::ArgMatches;
use gpudibs::{Grant, Options, Pool};

use self::attempt::Attempt;
use self::keeper::RunConfig;
use super::waiting::AcquireSpec;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::{self, Outcome, Survivors};
use crate::sys::signals::Signals;
use crate::ui::output::{say, warn};

pub fn run(mut options: Options, matches: &ArgMatches, words: &[OsString]) -> Result<Exit> {
    let command = matches.get_many("command").unwrap_or_default();
    let command: Vec<OsString> = command.cloned().collect();
    let spec = AcquireSpec::new(matches)?;
    if let Some(warning) = program::check(words, &command)?.filter(|_| !spec.quiet) {
        warn(&[warning]);
    }
    options.set("command", &program::name(&command))?;

    let signals = Signals::block()?;
    let pool = Pool::open_with(&options)?;
    let deadline = spec.deadline();
    let obtained = spec.obtain(&pool, &signals, [None, None]);
    let exit = obtained.and_then(|(lease, grant)| {
        // Dropping the lease would release it, and some endings leave it to other processes.
        let lease = ManuallyDrop::new(lease);
        let config = RunConfig {
            pool: &pool,
            lease: &lease,
            signals: &signals,
            command: &command,
            survivors: match args::choice(matches, "survivors").as_str() {
                "kill" => Survivors::Kill,
                _ => Survivors::Keep,
            },
            owner: std::process::id(),
            has_window: spec.awaits_restart,
            binds_cpus: matches.get_flag("bind-cpus"),
            quiet: spec.quiet,
        };
        run_attempts(config, &spec, grant, deadline).inspect_err(|_| release(config))
    });
    if exit.as_ref().is_err_and(|it| !it.is_interruption()) {
        outer::wait_for_its_term(&pool, &signals);
    }
    exit
}

/// Runs the command, and runs it again each time that it is stopped and requeued. The
/// request's `deadline` is only for the first start.
fn run_attempts(
    config: RunConfig,
    spec: &AcquireSpec,
    mut grant: Arc<Grant>,
    mut deadline: Option<Instant>,
) -> Result<Exit> {
    let id = config.lease.id();
    loop {
        config.signals.check()?;
        let mut attempt = Attempt::new(config);
        let outcome = attempt.run(&grant, deadline.take())?;
        let stop = attempt.stop.as_ref().filter(|_| !attempt.is_cancelled);
        if matches!(outcome, None | Some(Outcome::Stopped(_)))
            && stop.is_some_and(|stop| stop.requeue)
            && let Some(next) = spec.obtain_again(config.pool, config.lease, config.signals)?
        {
            grant = next;
            if !config.quiet {
                let attempt = grant.attempt;
                say(format_args!("starting attempt {attempt} of lease {id}"));
            }
            continue;
        }
        let Some(outcome) = outcome else {
            let why = stop.map_or("", |stop| &stop.why);
            let message = format!("lease {id} {why} before the command could start");
            return Err(Failure::busy(message));
        };
        let exit = settle_lease(config, outcome, attempt.keeper_died);
        if stop.is_some() {
            outer::wait_for_its_term(config.pool, config.signals);
        }
        return Ok(exit);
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
        Outcome::Ended(exit) if !keeper_died && !has_window => exit,
        Outcome::Ended(exit) if has_window && has_failed(exit) && !is_stopping() => {
            let notice = format!(
                "the command failed, so lease {id} is reserved for a restart; `gpudibs release {id}` ends it"
            );
            detach(config, &notice);
            exit
        }
        Outcome::Ended(exit) | Outcome::Stopped(exit) => {
            release(config);
            exit
        }
        Outcome::Outlived(exit, left) => {
            if has_window && !keeper_died && !has_failed(exit) {
                // The keeper is attached and keeps the lease, so this only cancels the window.
                release(config);
            }
            let names = survivors::names(&left);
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

fn release(config: RunConfig) {
    if let Err(error) = supervisor::release(config.lease) {
        say(format_args!("warning: {error}"));
    }
}

fn detach(config: RunConfig, notice: &str) {
    if !config.quiet {
        say(notice);
    }
    // If this fails, our exit has the same effect.
    let _ = config.lease.detach();
}
