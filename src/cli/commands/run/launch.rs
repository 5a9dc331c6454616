//! Starts the keeper and the command, so that no command ever runs unrecorded.
//!
//! The command's process waits at a gate, which is a pipe, until the ledger has both pids.

use std::io::{Write, pipe};

use gpudibs::Grant;

use super::affinity;
use super::keeper::{KeeperCommand, KeeperEvent, RunConfig};
use crate::failure::{Context, Failure, Result};
use crate::supervisor::ChildJob;
use crate::supervisor::channel::{self, Channel};
use crate::sys::{process, signals};
use crate::ui::output::{report, say};

/// A keeper whose command has started, as `run` sees it.
pub struct KeeperHandle {
    pub pid: u32,
    pub channel: Channel<KeeperCommand, KeeperEvent>,
    pub command: u32,
    /// The children that `run` had before the keeper.
    pub unrelated: Vec<u32>,
}

/// After a failure no process is left and the lease is still held, so it can be called again.
pub fn launch(config: RunConfig, grant: &Grant) -> Result<KeeperHandle> {
    let unrelated = ChildJob::existing_children();
    process::adopt_orphans()?;
    let (gate, opener) = pipe().cannot("make a pipe")?;
    let mut opener = Some(opener);
    let (pid, channel) = channel::fork(|to_run| {
        // Only `run` holds this end, so that its death closes the pipe.
        opener = None;
        config.keep(to_run, gate, grant).unwrap_or_else(report)
    })?;
    let forked = match channel.receive() {
        Some(KeeperEvent::Forked(command)) => command,
        _ => Err(Failure::other(
            "the keeper was killed before the command could start",
        )),
    };
    let command = forked.inspect_err(|_| process::reap(pid))?;
    let recorded = config.lease.enlist(&[pid, command]);
    // A Ctrl-C from before the fork did not reach the command's process.
    if let Err(failure) = config.signals.check().and(recorded.map_err(Failure::from)) {
        // The keeper goes first, or it would release the lease. Its child then becomes ours.
        signals::send(pid, libc::SIGKILL);
        process::reap(pid);
        drop(opener);
        process::reap(command);
        return Err(failure);
    }
    if config.run.binds_cpus
        && let Err(why) = affinity::bind(command, grant)
        && !config.run.quiet
    {
        say(format_args!("--bind-cpus has no effect: {why}"));
    }
    // If the write fails, the process was killed, and the keeper reports that as its exit.
    let _ = opener.map(|mut opener| opener.write_all(&[1]));
    Ok(KeeperHandle {
        pid,
        channel,
        command,
        unrelated,
    })
}
