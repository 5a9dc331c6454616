//! A job under this process, which is the parent of the command and the subreaper of its orphans.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{AttemptWatch, Event, Job, Process, Supervisor};
use crate::failure::{Exit, FAILED, Result};
use crate::sys::process::{self, Children};
use crate::sys::signals;

/// Helpers that end just after their command, as in a pipeline, do not count as survivors.
const SETTLING: Duration = Duration::from_millis(100);
/// From TERM to KILL, for survivors.
const SURVIVORS_GRACE: Duration = Duration::from_secs(2);
/// Survivors that outlast this much KILL are reported and left alone.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// What becomes of descendants that outlive the command.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Survivors {
    Keep,
    Kill,
}

/// How a job ended, with its command's exit.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// The command ended by itself, and no descendant is left.
    Ended(Exit),
    /// A stop ended the command, and no descendant is left.
    Stopped(Exit),
    /// The command ended by itself, and these descendants still run.
    Outlived(Exit, Vec<Process>),
}

impl Outcome {
    pub fn exit(&self) -> Exit {
        let (Self::Ended(exit) | Self::Stopped(exit) | Self::Outlived(exit, _)) = self;
        *exit
    }
}

#[derive(Default)]
pub struct ChildJob {
    command: u32,
    exit: Option<Exit>,
    /// Children of this process that are not part of the job.
    unrelated: Vec<u32>,
    /// Every process of the job was ignoring TERM when the stop began.
    pub ignored_term: bool,
}

impl ChildJob {
    pub fn new(command: u32) -> Self {
        Self::adopt(command, None, Vec::new())
    }

    /// Takes over the job of a supervisor that died. `exit` is what it had seen of the command.
    pub fn adopt(command: u32, exit: Option<Exit>, unrelated: Vec<u32>) -> Self {
        Self {
            command,
            exit,
            unrelated,
            ..Self::default()
        }
    }

    /// The children that this process has before it starts a job. A shell's `exec` can leave some.
    pub fn existing_children() -> Vec<u32> {
        if matches!(process::children(), Children::None) {
            return Vec::new();
        }
        let children = Process::all().filter(|it| it.parent == std::process::id());
        children.map(|it| it.pid).collect()
    }

    /// Does nothing once the command has exited, as its pid may then belong to another process.
    pub fn signal_command(&self, signal: i32) {
        if self.exit.is_none() {
            signals::send(self.command, signal);
        }
    }

    fn processes(&self) -> Vec<Process> {
        let own = std::process::id();
        Process::trees(|it| it.parent == own && !self.unrelated.contains(&it.pid))
    }
}

/// Late children get no TERM, since a command may start a helper to save its checkpoint.
impl Job for ChildJob {
    fn poll(&mut self) -> Option<Event> {
        loop {
            match process::children() {
                Children::Ended(pid, exit) if pid == self.command && self.exit.is_none() => {
                    self.exit = Some(exit);
                    return Some(Event::CommandExited(exit));
                }
                Children::Ended(pid, _) => {
                    self.unrelated.retain(|other| *other != pid);
                    process::reap(pid);
                }
                Children::Running if self.exit.is_none() || self.unrelated.is_empty() => {
                    return None;
                }
                Children::Running => return self.processes().is_empty().then_some(Event::JobEnded),
                Children::None => return Some(Event::JobEnded),
            }
        }
    }

    /// Includes the command even where /proc does not show it.
    fn pids(&mut self) -> Vec<u32> {
        let command = self.exit.is_none().then_some(self.command);
        let others = self.processes().into_iter().map(|it| it.pid);
        let others = others.filter(|pid| Some(*pid) != command);
        command.into_iter().chain(others).collect()
    }
}

impl Supervisor<'_, ChildJob> {
    /// Stops the job and returns true, unless the command has already ended by itself.
    pub fn stop_command(&mut self, kill_at: Instant) -> bool {
        if self.job.exit.is_some() || process::has_exited(self.job.command) {
            return false;
        }
        let processes = self.job.processes();
        self.job.ignored_term = !processes.is_empty() && processes.iter().all(|it| it.ignores_term);
        self.stop(kill_at);
        true
    }

    /// Passes events to `handle` until the command exits, and then deals with its descendants.
    pub fn run_to_end(
        &mut self,
        survivors: Survivors,
        mut handle: impl FnMut(&mut Self, Event),
    ) -> Result<Outcome> {
        while self.job.exit.is_none() || self.is_stopping() {
            match self.next(None)? {
                Event::JobEnded => break,
                event => handle(self, event),
            }
        }
        let exit = self.job.exit.unwrap_or(Exit::Code(FAILED));
        // Success is the command's own result, and so is any exit code of a job that ignored TERM.
        let is_own_result = matches!(exit, Exit::Code(code) if code == 0 || self.job.ignored_term);
        if self.is_stopping() && !is_own_result {
            return Ok(Outcome::Stopped(exit));
        }
        (self.sources.peer, self.sources.lease) = (None, None);
        // A stop from now on is left to `outlast_survivors`.
        let attempt = self.sources.attempt.take();
        let outcome = self.settle(exit, survivors);
        self.sources.attempt = attempt;
        outcome
    }

    /// Deals with the descendants of a command that has ended by itself.
    fn settle(&mut self, exit: Exit, survivors: Survivors) -> Result<Outcome> {
        if survivors == Survivors::Kill && !self.wait_for_all(SETTLING)? {
            self.stop(Instant::now() + SURVIVORS_GRACE);
            self.wait_for_all(SURVIVORS_GRACE + KILL_PATIENCE)?;
            self.stop = None;
        }
        if self.wait_for_all(SETTLING)? {
            return Ok(Outcome::Ended(exit));
        }
        let left = self.job.processes();
        Ok(match self.job.poll() {
            Some(Event::JobEnded) => Outcome::Ended(exit),
            _ => Outcome::Outlived(exit, left),
        })
    }

    /// Waits for the survivors to end, and stops them if the lease is asked to stop.
    pub fn outlast_survivors(&mut self) -> Result<()> {
        self.sources
            .attempt
            .iter_mut()
            .for_each(AttemptWatch::listen_alone);
        loop {
            match self.next(None)? {
                Event::JobEnded => return Ok(()),
                Event::StopRequested(stop) => self.stop(stop.kill_at),
                _ => {}
            }
        }
    }

    /// Returns whether every process ended in time. Other events are ignored.
    fn wait_for_all(&mut self, timeout: Duration) -> Result<bool> {
        let deadline = Some(Instant::now() + timeout);
        loop {
            match self.next(deadline)? {
                Event::JobEnded => return Ok(true),
                Event::Timeout => return Ok(false),
                _ => {}
            }
        }
    }
}
