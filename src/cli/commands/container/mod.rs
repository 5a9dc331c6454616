//! `gpudibs docker run` and `gpudibs podman run`: a lease that lasts as long as a container.

mod arguments;
mod engine;
mod grant;
mod job;
mod refusals;

use std::mem::ManuallyDrop;
use std::os::fd::AsFd;

use clap::ArgMatches;
use gpudibs::{Lease, Options, Pool};

use self::arguments::Arguments;
use self::engine::Engine;
use self::job::ContainerJob;
use super::waiting::AcquireSpec;
use crate::failure::{Exit, FAILED, Failure, Result};
use crate::supervisor::channel::{self, Channel};
use crate::supervisor::{AttemptWatch, ChildJob, Event, Listener, Sources, Supervisor, release};
use crate::sys::exec::exec;
use crate::sys::process;
use crate::sys::signals::Signals;
use crate::ui::output::report;

pub fn run(program: &str, mut options: Options, matches: &ArgMatches) -> Result<Exit> {
    let matches = matches.subcommand_matches("run").unwrap_or(matches);
    if matches.get_flag("requeue") {
        return Err(Failure::usage(
            "--requeue: a container cannot move to other GPUs",
        ));
    }
    let acquire = AcquireSpec::new(matches)?;
    let words = matches.get_many("arguments").unwrap_or_default();
    let arguments = Arguments::parse(words.cloned())?;
    refusals::check(&arguments)?;
    let engine = Engine::new(program);

    let signals = Signals::block()?;
    options.set("command", program)?;
    let pool = Pool::open_with(&options)?;
    let (lease, grant) = acquire.obtain(&pool, &signals, [None, None])?;
    let mut create = engine.command(["create"]);
    create.args(grant::options(
        engine.kind,
        &grant,
        arguments.is_on("privileged"),
    ));
    create.args(arguments.options(|name| name != "detach"));
    create
        .arg("--")
        .arg(&arguments.image)
        .args(&arguments.command);
    let id = engine.output(&mut create)?;

    let lease = ManuallyDrop::new(lease);
    let (keeper, _channel) = channel::fork(|caller| {
        let job = ContainerJob::new(&engine, &id, &pool, lease.id());
        keep(job, &lease, &caller).unwrap_or_else(report)
    })?;
    lease.enlist(&[keeper])?;
    let mut start = engine.command(["start"]);
    if !arguments.is_on("detach") {
        start
            .arg("--attach")
            .args(arguments.options(|name| name == "interactive"));
    }
    let Some(client) = process::fork()? else {
        let cause = exec(start.arg(&id), [None, None], &signals);
        process::end_after(|| report(Failure::other(cause)))
    };
    let sources = Sources {
        signals: Some(&signals),
        ..Sources::default()
    };
    let mut supervisor = Supervisor::new(ChildJob::new(client), sources);
    loop {
        match supervisor.next(None)? {
            Event::Signal(signal) if !signal.reached_the_group() => {
                supervisor.job.signal_command(signal.number);
            }
            Event::CommandExited(exit) => return Ok(exit),
            Event::JobEnded => return Ok(Exit::Code(FAILED)),
            _ => {}
        }
    }
}

fn keep(job: ContainerJob, lease: &Lease, caller: &Channel<(), ()>) -> Result<Exit> {
    process::become_keeper();
    process::leave_caller();
    let sources = Sources {
        peer: Some(caller.as_fd()),
        attempt: AttemptWatch::new(lease, Listener::Nobody),
        ..Sources::default()
    };
    let mut supervisor = Supervisor::new(job, sources);
    loop {
        match supervisor.next(None)? {
            Event::Message => (supervisor.sources.peer, supervisor.job.is_abandoned) = (None, true),
            Event::StopRequested(stop) => supervisor.stop(stop.kill_at),
            Event::JobEnded => break,
            _ => {}
        }
    }
    release(lease, supervisor.job.exit)?;
    Ok(Exit::SUCCESS)
}
