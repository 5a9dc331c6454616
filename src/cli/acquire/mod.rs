//! `gpudibs acquire`: prints the variables of a lease that a keeper process goes on holding.
//!
//! The keeper is forked first, since a lease cannot pass to a forked child.

mod format;
mod keeper;
mod term;

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::Options;

use self::format::Format;
pub use self::format::failing_command;
use self::keeper::{Answer, Keeper, Printed};
use self::term::Term;
use crate::args;
use crate::channel::{self, Channel};
use crate::failure::{Exit, Failure, Result};
use crate::given::Given;
use crate::output::print;
use crate::sys::descriptors::wait_readable;
use crate::sys::process;
use crate::sys::signals::Signals;
use crate::waiting::Wish;

pub fn acquire(mut options: Options, given: &Given, matches: &ArgMatches) -> Result<Exit> {
    if matches.get_flag("requeue") {
        return Err(Failure::usage(
            "--requeue: `acquire` has no command to run again; use `gpudibs run --requeue`",
        ));
    }
    let wish = Wish::new(given)?;
    let term = Term::new(matches)?;
    if let Term::Owner(owner) = &term {
        options.set("owner", &owner.pid.to_string())?;
    }
    let format = match args::choice(matches, "format").as_str() {
        "env" => Format::Env,
        "json" => Format::Json,
        _ => Format::Sh,
    };

    let signals = Signals::block()?;
    let (to_keeper, to_parent) = channel::pair()?;
    if process::fork()?.is_none() {
        drop(to_keeper);
        let keeper = Keeper {
            options,
            wish,
            term,
            format,
            signals,
            parent: to_parent,
        };
        process::end_after(|| keeper.keep())
    }
    drop(to_parent);

    let printed = answer(&to_keeper, &signals).and_then(|text| print(&text));
    match printed {
        Ok(()) => to_keeper.send(&Printed),
        Err(_) => dismiss(&to_keeper),
    }
    printed.map(|()| Exit::SUCCESS)
}

fn answer(keeper: &Channel<Printed, Answer>, signals: &Signals) -> Answer {
    loop {
        let [_, answered] = wait_readable([Some(signals.as_fd()), Some(keeper.as_fd())], None)?;
        if let Some(signal) = signals.next_fatal() {
            return Err(Failure::interrupted(signal));
        }
        if answered {
            let lost = || Failure::other("the keeper was killed before the grant");
            return keeper.receive().ok_or_else(lost)?;
        }
    }
}

/// Gives the keeper time to withdraw, so that our caller finds nothing left.
fn dismiss(keeper: &Channel<Printed, Answer>) {
    const PATIENCE: Duration = Duration::from_secs(5);
    keeper.hang_up();
    let deadline = Some(Instant::now() + PATIENCE);
    let is_readable = || matches!(wait_readable([Some(keeper.as_fd())], deadline), Ok([true]));
    while is_readable() && keeper.receive().is_some() {}
}
