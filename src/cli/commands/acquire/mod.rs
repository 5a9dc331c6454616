//! `gpudibs acquire`: prints the variables of a lease that a keeper process goes on holding.
//!
//! The keeper is forked first, since a lease cannot pass to a forked child.

mod format;
mod keeper;

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::{LeaseStatus, Options, Pool};

use self::format::Format;
pub use self::format::failing_command;
use self::keeper::{Answer, Keeper, Printed};
use super::shell_env::ShellEnv;
use super::variables;
use super::waiting::AcquireSpec;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::channel::{self, Channel};
use crate::supervisor::{Event, NoJob, ProcessWatch, Sources, Supervisor};
use crate::sys::descriptors::wait_readable;
use crate::sys::signals::Signals;
use crate::ui::leases::gpus_of;
use crate::ui::output::{print, warn};

pub fn acquire(mut options: Options, matches: &ArgMatches) -> Result<Exit> {
    if matches.get_flag("requeue") {
        return Err(Failure::usage(
            "--requeue: `acquire` has no command to run again; use `gpudibs run --requeue`",
        ));
    }
    let mut spec = AcquireSpec::new(matches)?;
    let duration = matches.get_one::<Duration>("for").copied();
    if duration.is_some_and(|duration| duration.is_zero()) {
        return Err(Failure::usage("--for needs a time above zero, such as 2h"));
    }
    if let Some(term) = duration {
        spec.request.release_after(term);
    }
    let owner_pid = matches.get_one::<i32>("owner").map(|it| it.unsigned_abs());
    let mut owner = None;
    if let Some(pid) = owner_pid {
        let unknown = format!("--owner {pid}: no such process; for this shell, use --owner $$");
        owner = Some(ProcessWatch::new(pid).ok_or(Failure::usage(unknown))?);
        options.set("owner", &pid.to_string())?;
    }
    let format = match args::choice(matches, "format").as_str() {
        "env" => Format::Env,
        "json" => Format::Json,
        _ => Format::Sh,
    };

    let signals = Signals::block()?;
    let is_quiet = spec.quiet;
    let keeper = Keeper {
        options: options.clone(),
        spec,
        owner,
        duration,
        format,
        signals: &signals,
    };
    let (_, to_keeper) = channel::fork(|to_parent| keeper.keep(&to_parent))?;
    let printed = wait_for_answer(&to_keeper, &signals).and_then(|text| print(&text));
    match printed {
        Ok(()) => to_keeper.send(&Printed),
        Err(_) => dismiss(&to_keeper),
    }
    printed?;
    if matches!(format, Format::Sh) && !is_quiet && variables::own_lease().is_some() {
        warn(hidden_leases_warning(&options, owner_pid).as_slice());
    }
    Ok(Exit::SUCCESS)
}

/// A shell sees the GPUs of its latest lease only. A lease that the new one draws on is not wasted.
fn hidden_leases_warning(options: &Options, owner: Option<u32>) -> Option<String> {
    let snapshot = Pool::open_with(options).ok()?.snapshot().ok()?;
    let is_drawn_on = |id| snapshot.leases.iter().any(|it| it.within == Some(id));
    let mut hidden = ShellEnv::acquired(&snapshot);
    hidden.retain(|it| Some(it.pid) == owner || !is_drawn_on(it.id));
    let name = |it: &&LeaseStatus| format!("lease {} ({})", it.id, gpus_of(it, &snapshot));
    let names = Vec::from_iter(hidden.iter().map(name)).join(" and ");
    let ids = Vec::from_iter(hidden.iter().map(|it| it.id.to_string())).join(" ");
    (!hidden.is_empty()).then(|| {
        format!(
            "this shell still holds {names}, but now sees only the new lease's GPUs\n  \
             to give back what it had before: gpudibs release {ids}\n  \
             to go back to that instead: eval \"$(gpudibs release --format sh)\""
        )
    })
}

fn wait_for_answer(keeper: &Channel<Printed, Answer>, signals: &Signals) -> Answer {
    let sources = Sources {
        signals: Some(signals),
        peer: Some(keeper.as_fd()),
        ..Sources::default()
    };
    let mut supervisor = Supervisor::new(NoJob, sources);
    loop {
        match supervisor.next(None)? {
            Event::Signal(signal) if signal.is_fatal() => {
                return Err(Failure::interrupted(signal.number));
            }
            Event::Message => break,
            _ => {}
        }
    }
    let lost = || Failure::other("the keeper was killed before the grant");
    keeper.receive().ok_or_else(lost)?
}

/// Gives the keeper time to withdraw, so that our caller finds nothing left.
fn dismiss(keeper: &Channel<Printed, Answer>) {
    const PATIENCE: Duration = Duration::from_secs(5);
    keeper.hang_up();
    let deadline = Some(Instant::now() + PATIENCE);
    let is_readable = || matches!(wait_readable([Some(keeper.as_fd())], deadline), Ok([true]));
    while is_readable() && keeper.receive().is_some() {}
}
