//! `gpudibs shell`: a `run` of the user's shell, which ends with its lease.

use std::ffi::OsString;
use std::mem::ManuallyDrop;

use clap::ArgMatches;
use gpudibs::{Options, Pool};

use super::control::named;
use super::run::{self, Mode, RunSpec, program};
use super::waiting::AcquireSpec;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::sys::signals::Signals;
use crate::sys::terminal::SavedTerminal;
use crate::ui::leases::gpus;
use crate::ui::output::{leave_prompt, say};

/// The program that status shows, by which `release` knows that it may close the shell.
const PROGRAM: &str = "gpudibs-shell";

/// Whether every lease with this id, name or app is that of a `gpudibs shell`.
pub fn is_shell(pool: &Pool, word: &str) -> bool {
    named(pool, word).is_ok_and(|all| !all.is_empty() && all.iter().all(|it| it.program == PROGRAM))
}

pub fn shell(mut options: Options, matches: &ArgMatches) -> Result<Exit> {
    if matches.get_flag("requeue") {
        return Err(Failure::usage(
            "--requeue: a shell cannot be run again; use `gpudibs run --requeue`",
        ));
    }
    let shell = std::env::var_os("SHELL").filter(|it| !it.is_empty());
    let command = [shell.unwrap_or(OsString::from("/bin/sh"))];
    program::check(&[], &command, false).map_err(|failure| Failure {
        message: failure.message.map(|it| it + "; set SHELL to your shell"),
        ..failure
    })?;
    let acquire = AcquireSpec::new(matches)?;
    let run = RunSpec {
        command: &command,
        variables: &[],
        inherited: None,
        mode: Mode::Shell,
        survivors: args::survivors(matches),
        binds_cpus: matches.get_flag("bind-cpus"),
        quiet: acquire.quiet,
        observer: &(),
    };

    let signals = Signals::block()?;
    let pool = Pool::open_with(options.set("command", PROGRAM)?)?;
    let deadline = acquire.deadline();
    let (lease, grant) = acquire.obtain(&pool, &signals, [None, None])?;
    // The lease is over or detached by the end, so dropping it would only cost a transaction.
    let lease = ManuallyDrop::new(lease);
    if !run.quiet {
        let (id, gpus) = (lease.id(), gpus(grant.devices.iter().map(|it| it.index)));
        say(format_args!(
            "this shell has lease {id}, with {gpus}; `exit` ends it"
        ));
    }
    let terminal = SavedTerminal::save();
    let ending = run::supervise(run, &acquire, &pool, &signals, &lease, grant, deadline)?;
    if ending.was_stopped || matches!(ending.exit, Exit::Signal(_)) {
        terminal.iter().for_each(SavedTerminal::restore);
        leave_prompt();
    }
    if !run.quiet {
        say(format_args!("left the shell of lease {}", lease.id()));
    }
    // Dying of the shell's HUP would have the caller's shell report a hang-up.
    Ok(Exit::Code(ending.exit.shell_code()))
}
