//! The keeper of a `run`: the command's parent, which releases the lease when no descendant is left.
//!
//! The keeper carries out every stop. `run` passes stops on, and the keeper looks for them itself
//! while `run` is gone or paused.

use std::io::{ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::process::Command;

use gpudibs::{Grant, Lease, Pool, printable};
use serde::{Deserialize, Serialize};

use super::{Ending, RunSpec, survivors};
use crate::failure::{Exit, FAILED, Failure, NOT_EXECUTABLE, NOT_FOUND, Result};
use crate::supervisor::channel::Channel;
use crate::supervisor::{
    AttemptWatch, ChildJob, Event, Listener, Outcome, Sources, StopRequest, Supervisor,
    record_exit, release,
};
use crate::sys::exec::exec;
use crate::sys::process;
use crate::sys::signals::{self, Signals};

/// From `run` to its keeper.
#[derive(Serialize, Deserialize)]
pub enum KeeperCommand {
    /// Send this signal to the command.
    Signal(i32),
    Stop(StopRequest),
    /// `run` no longer hears from the pool.
    ListenAlone,
}

/// From the keeper to `run`.
#[derive(Serialize, Deserialize)]
pub enum KeeperEvent {
    /// The first event: the pid of the process that will become the command.
    Forked(Result<u32>),
    TermSent {
        stop: StopRequest,
        is_ignored: bool,
    },
    /// Sent before the command is reaped, so that its exit is known even if the keeper is killed.
    CommandExited(Exit),
    /// The last event. After `Ended`, the keeper has released the lease, unless that is left to its owner.
    Finished(Outcome),
}

/// What `run` and its keeper both know once the lease is granted.
#[derive(Clone, Copy)]
pub struct RunConfig<'a> {
    pub run: RunSpec<'a>,
    pub pool: &'a Pool,
    pub lease: &'a Lease,
    /// The pid of `run`.
    pub owner: u32,
    pub has_window: bool,
    pub signals: &'a Signals,
}

type ToRun = Channel<KeeperEvent, KeeperCommand>;

impl RunConfig<'_> {
    /// The keeper's main function. If it fails later than the fork, `run` takes over the job.
    pub fn keep(self, run: ToRun, gate: PipeReader, grant: &Grant) -> Result<Exit> {
        signals::block_all();
        // The command is forked first, so that it stays in the caller's process group.
        let command = match process::adopt_orphans().and_then(|()| process::fork()) {
            Ok(Some(pid)) => pid,
            Ok(None) => {
                drop(run);
                return self.become_command(gate, grant);
            }
            Err(failure) => {
                run.send(&KeeperEvent::Forked(Err(failure)));
                return Ok(Exit::Code(FAILED));
            }
        };
        process::become_keeper();
        run.send(&KeeperEvent::Forked(Ok(command)));
        if !self.run.is_batch() {
            process::leave_caller();
            // Done while the command runs, this shortens the hand-over to the next waiter.
            self.pool.warm_up();
        }
        self.supervise(command, &run).map(|()| Exit::SUCCESS)
    }

    /// Waits for `run` to open the gate. If `run` dies first, the command never starts.
    fn become_command(self, mut gate: PipeReader, grant: &Grant) -> Result<Exit> {
        let mut command = Command::new(&self.run.command[0]);
        command.args(&self.run.command[1..]);
        command.envs(self.run.variables.iter().cloned());
        for (name, value) in grant.env_changes() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let keep = [Some(self.lease.keep_fd()?), self.run.inherited];
        if gate.read_exact(&mut [0]).is_err() {
            return Ok(Exit::Code(FAILED));
        }
        let cause = exec(&mut command, keep, self.signals);
        let code = match cause.kind() {
            ErrorKind::NotFound => NOT_FOUND,
            _ => NOT_EXECUTABLE,
        };
        let program = self.run.command[0].to_string_lossy();
        let message = format!("cannot run {}: {cause}", printable(&program));
        Err(Failure::new(code, message))
    }

    fn supervise(self, command: u32, run: &ToRun) -> Result<()> {
        let watch = if self.run.is_batch() {
            AttemptWatch::lazy
        } else {
            AttemptWatch::new
        };
        let sources = Sources {
            signals: Some(self.signals),
            peer: Some(run.as_fd()),
            attempt: watch(self.lease, Listener::Parent(self.owner)),
            ..Sources::default()
        };
        let mut supervisor = Supervisor::new(ChildJob::new(command), sources);
        let (mut cut_short_by, mut is_cancelled) = (None, false);
        let mut stop_job = |supervisor: &mut Supervisor<ChildJob>, stop: StopRequest| {
            if !supervisor.is_stopping() && supervisor.stop_command(stop.kill_at) {
                is_cancelled = stop.is_cancellation;
                let is_ignored = supervisor.job.ignored_term;
                cut_short_by = (!is_ignored).then(|| stop.clone());
                run.send(&KeeperEvent::TermSent { stop, is_ignored });
            }
        };
        let outcome =
            supervisor.run_to_end(self.run.survivors, |supervisor, event| match event {
                Event::CommandExited(exit) => run.send(&KeeperEvent::CommandExited(exit)),
                Event::StopRequested(stop) => stop_job(supervisor, stop),
                Event::Message => match run.receive() {
                    Some(KeeperCommand::Signal(signal)) => supervisor.job.signal_command(signal),
                    Some(KeeperCommand::Stop(stop)) => stop_job(supervisor, stop),
                    Some(KeeperCommand::ListenAlone) => supervisor
                        .sources
                        .attempt
                        .iter_mut()
                        .for_each(AttemptWatch::listen_alone),
                    None => supervisor.sources.peer = None,
                },
                _ => {}
            })?;
        let exit = outcome.exit();
        let was_stopped = supervisor.is_stopping();
        let report = |outcome| match process::is_parent(self.owner) {
            true => run.send(&KeeperEvent::Finished(outcome)),
            false => self.run.observer.ended_without_owner(Ending {
                exit,
                was_stopped,
                cut_short_by,
                is_cancelled,
            }),
        };
        match &outcome {
            Outcome::Outlived(_, left) => {
                record_exit(self.lease, exit);
                survivors::attach(self.pool, self.lease, left);
                report(outcome);
                supervisor.outlast_survivors()?;
                self.finish(exit, supervisor.is_stopping(), false);
            }
            _ => {
                let may_requeue = matches!(outcome, Outcome::Stopped(_));
                self.finish(
                    exit,
                    supervisor.is_stopping(),
                    may_requeue || self.run.is_batch(),
                );
                report(outcome);
            }
        }
        Ok(())
    }

    /// Releases the lease once no process is left, unless its owner or a restart may want it.
    fn finish(self, exit: Exit, was_stopped: bool, is_owners: bool) {
        if (is_owners || self.has_window) && process::is_parent(self.owner) {
            // While the owner is paused, it would keep the GPUs idle.
            signals::send(self.owner, libc::SIGCONT);
        } else if was_stopped || !self.has_window {
            // If this fails, the lease still ends once the keeper and `run` have exited.
            let _ = release(self.lease, Some(exit));
        } else {
            record_exit(self.lease, exit);
        }
    }
}
