//! The one loop that watches a job, its lease and its caller, and the one way to stop a job.
//!
//! A user gives a [`Supervisor`] a [`Job`] and the [`Sources`] that it cares about, and matches on
//! each [`Event`]. A new kind of job only has to implement [`Job`].

mod attempt_watch;
pub mod channel;
mod child_job;
mod foreign_job;
mod lease_watch;
mod process;
mod release;
mod stop;
pub mod watchdog;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

pub use self::attempt_watch::{AttemptWatch, Listener};
pub use self::child_job::{ChildJob, Outcome, Survivors};
pub use self::foreign_job::ForeignJob;
pub use self::lease_watch::{LeaseWatch, StopRequest};
pub use self::process::{Process, ProcessWatch};
pub use self::release::{has_failed, record_exit, release};
use self::stop::StopSequence;
use crate::failure::{Exit, Result};
use crate::sys::descriptors::wait_readable;
use crate::sys::signals::{self, Received, Signals};

pub enum Event {
    Signal(Received),
    /// The command of a [`ChildJob`] has exited. It is reaped only after this event.
    CommandExited(Exit),
    /// No process of the job is left. This event repeats.
    JobEnded,
    /// The peer has sent a message, or has hung up. This event repeats until the peer is read.
    Message,
    /// This event may repeat until the stop begins.
    StopRequested(StopRequest),
    /// Another process has released the lease.
    LeaseEnded,
    /// The watched owner has exited. This event comes once.
    OwnerExited,
    Timeout,
}

/// The processes that use a lease.
pub trait Job {
    /// Whether processes that appear during the grace period get TERM too.
    const TERMINATES_LATE_CHILDREN: bool = false;

    /// Reports what has changed, without waiting.
    fn poll(&mut self) -> Option<Event> {
        None
    }

    /// When to poll again. A job whose changes raise SIGCHLD needs no timer.
    fn next_poll(&self) -> Option<Instant> {
        None
    }

    /// A descriptor that is readable when the job has changed.
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// The processes that run now.
    fn pids(&mut self) -> Vec<u32>;

    /// Sends a stop's signal to one of those processes.
    fn signal(&mut self, pid: u32, signal: i32) {
        signals::send(pid, signal);
    }
}

/// For a supervisor that has no processes to look after.
pub struct NoJob;

impl Job for NoJob {
    fn pids(&mut self) -> Vec<u32> {
        Vec::new()
    }
}

/// What a supervisor listens to, besides its job.
#[derive(Default)]
pub struct Sources<'a> {
    pub signals: Option<&'a Signals>,
    /// The channel to another gpudibs process.
    pub peer: Option<BorrowedFd<'a>>,
    pub lease: Option<LeaseWatch<'a>>,
    pub attempt: Option<AttemptWatch>,
    /// The process on whose behalf the lease is held.
    pub owner: Option<&'a ProcessWatch>,
}

pub struct Supervisor<'a, J> {
    pub job: J,
    pub sources: Sources<'a>,
    stop: Option<StopSequence>,
}

impl<'a, J: Job> Supervisor<'a, J> {
    pub fn new(job: J, sources: Sources<'a>) -> Self {
        let stop = None;
        Self { job, sources, stop }
    }

    /// Waits for the next event, and meanwhile carries on any stop that has begun.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Event> {
        let mut wake_at = Some(Instant::now());
        loop {
            let sources = &self.sources;
            let fds = [
                sources.peer,
                sources.signals.map(AsFd::as_fd),
                sources.lease.as_ref().and_then(LeaseWatch::fd),
                sources.owner.and_then(ProcessWatch::fd),
                self.job.fd(),
            ];
            let [has_message, ..] = wait_readable(fds, wake_at)?;
            if let Some(event) = self.poll(has_message) {
                return Ok(event);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(Event::Timeout);
            }
            let timers = [
                deadline,
                self.job.next_poll(),
                self.stop.as_ref().map(StopSequence::kill_at),
                self.sources.lease.as_ref().and_then(LeaseWatch::next_poll),
                self.sources.attempt.as_ref().map(AttemptWatch::next_poll),
                self.sources.owner.and_then(ProcessWatch::next_poll),
            ];
            wake_at = timers.into_iter().flatten().min();
        }
    }

    fn poll(&mut self, has_message: bool) -> Option<Event> {
        // Reading signals discards SIGCHLD, so the job must be polled afterwards.
        let signal = self.sources.signals.and_then(Signals::next);
        if let Some(event) = signal.map(Event::Signal).or_else(|| self.job.poll()) {
            return Some(event);
        }
        if let Some(stop) = &mut self.stop {
            stop.advance(&mut self.job);
        }
        if has_message {
            return Some(Event::Message);
        }
        if self.sources.owner.take_if(|it| it.has_exited()).is_some() {
            return Some(Event::OwnerExited);
        }
        let stop = self.sources.attempt.as_mut().and_then(AttemptWatch::poll);
        stop.map(Event::StopRequested)
            .or_else(|| self.sources.lease.as_mut()?.poll())
    }

    /// Sends the job TERM now, and KILL from `kill_at` on.
    pub fn stop(&mut self, kill_at: Instant) {
        self.resume_stop(kill_at);
        if let Some(stop) = &mut self.stop {
            stop.terminate(&mut self.job);
        }
    }

    /// Takes over the stop of a job that another supervisor has already sent TERM.
    pub fn resume_stop(&mut self, kill_at: Instant) {
        // No news can call a stop off, and a wait for the pool's lock must not delay the KILL.
        (self.sources.lease, self.sources.attempt) = (None, None);
        self.stop = Some(StopSequence::new(kill_at));
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_some()
    }
}
