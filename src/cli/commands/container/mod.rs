//! `gpudibs docker run` and `gpudibs podman run`: a lease that lasts as long as a container.
//!
//! This process owns the lease and runs the engine's client. Its child, the keeper, follows the
//! container, whose first process is attached to the lease. The lease outlasts any two of the three.

mod arguments;
mod client;
mod commands;
mod engine;
mod job;
mod keeper;
mod refusals;

use std::mem::ManuallyDrop;

use clap::ArgMatches;
use gpudibs::{Options, Pool};

use self::arguments::Arguments;
use self::client::{Client, run_in_foreground};
use self::engine::Engine;
use self::keeper::{Keeper, Task};
use super::waiting::AcquireSpec;
use crate::failure::{Exit, FAILED, Failure, Result};
use crate::sys::signals::Signals;

pub fn run(program: &str, mut options: Options, matches: &ArgMatches) -> Result<Exit> {
    let matches = matches.subcommand_matches("run").unwrap_or(matches);
    if matches.get_flag("requeue") {
        return Err(Failure::usage(
            "--requeue: a container's GPUs are fixed when it is created, so it cannot run again \
             on others; put this command, with -g all, under `gpudibs run --requeue`",
        ));
    }
    let acquire = AcquireSpec::new(matches)?;
    let words = matches.get_many("arguments").unwrap_or_default();
    let arguments = Arguments::parse(words.cloned())?;
    refusals::check(&arguments)?;

    let signals = Signals::block()?;
    let engine = Engine::connect(program, &signals)?;
    options.set("command", program)?;
    let pool = Pool::open_with(&options)?;
    // No GPU is held during a download, and a mistyped image does not wait its turn.
    let pull = commands::pull(&engine, &arguments);
    signals.check()?;
    if let Some(mut pull) = pull {
        match run_in_foreground(&engine, &mut pull)? {
            Exit::SUCCESS => {}
            Exit::Code(_) => return Ok(Exit::Code(FAILED)),
            interrupted => return Ok(interrupted),
        }
    }

    let (lease, grant) = acquire.obtain(&pool, &signals, [None, None])?;
    let keeper = Keeper {
        engine: &engine,
        pool: &pool,
        lease: &lease,
        has_window: acquire.request.has_restart_window(),
    };
    let mut create = commands::create(&engine, &arguments, lease.id(), &grant);
    let channel = keeper.spawn(Task::Create(&mut create))?;
    let exit = Client::new(keeper, &arguments, acquire.quiet, channel).run();
    // Only the keeper releases the lease. If this fails, our exit has the same effect.
    let _ = ManuallyDrop::new(lease).detach();
    exit
}
