//! Asks for a lease and waits for it, for `run` and `acquire` alike.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::{ErrorKind, Grant, Lease, Pool, Request, format_duration};

use super::retry::Retry;
use crate::args;
use crate::failure::{Failure, Result};
use crate::supervisor::watchdog::interruptibly;
use crate::sys::descriptors::{pool_fd, wait_readable};
use crate::sys::signals::Signals;
use crate::ui::output::{say, warn};
use crate::ui::progress::{Progress, why};

const SEVERAL_INSTANCES: &str = "CUDA may show a process only one MIG instance, however many its \
    mask names; start one process for each UUID in GPUDIBS_UUIDS";

/// A request, and how to wait for it.
pub struct AcquireSpec {
    pub request: Request,
    timeout: Option<Duration>,
    pub quiet: bool,
}

/// Descriptors that become readable when a process that wants the lease has exited.
type Abandoned<'a> = [Option<BorrowedFd<'a>>; 2];

impl AcquireSpec {
    pub fn new(matches: &ArgMatches) -> Result<Self> {
        Ok(Self {
            request: args::request(matches)?,
            timeout: args::timeout(matches),
            quiet: matches.get_flag("quiet"),
        })
    }

    /// For a job, which waits in silence and for as long as it takes.
    pub fn unattended(request: Request) -> Self {
        Self {
            request,
            timeout: None,
            quiet: true,
        }
    }

    /// When the timeout is up for a request that is made now.
    pub fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.timeout?)
    }

    /// Any failure, a fatal signal included, drops the lease and so withdraws the request.
    pub fn obtain(
        &self,
        pool: &Pool,
        signals: &Signals,
        abandoned: Abandoned,
    ) -> Result<(Lease, Arc<Grant>)> {
        interruptibly(pool, signals, || (), || self.ask(pool, signals, abandoned))
    }

    /// Waits, with no timeout, for a request that the caller has submitted.
    pub fn await_grant(&self, pool: &Pool, lease: &Lease, signals: &Signals) -> Result<Arc<Grant>> {
        let wait = || self.wait(pool, lease, signals, [None, None], None);
        interruptibly(pool, signals, || (), wait)
    }

    /// Queues a stopped lease for its next attempt, and waits with no timeout. `None` if the lease
    /// was ended by force while it stopped, or its outer lease is now stopping too.
    pub fn obtain_again(
        &self,
        pool: &Pool,
        lease: &Lease,
        signals: &Signals,
    ) -> Result<Option<Arc<Grant>>> {
        let is_queued = interruptibly(pool, signals, || (), || self.requeue(pool, lease, signals))?;
        is_queued
            .then(|| self.await_grant(pool, lease, signals))
            .transpose()
    }

    fn requeue(&self, pool: &Pool, lease: &Lease, signals: &Signals) -> Result<bool> {
        let notice = format!(
            "lease {} will queue again once this is put right",
            lease.id()
        );
        let mut retry = Retry::new(signals, Some(notice), None);
        signals.check()?;
        while let Err(error) = lease.requeue() {
            match error.kind() {
                ErrorKind::Ended => return Ok(false),
                ErrorKind::InvalidRequest => {
                    say(error);
                    return Ok(false);
                }
                _ => retry.after(error.into())?,
            }
            // The library restores a lost lease in this call.
            let _ = pool.next();
        }
        Ok(true)
    }

    fn ask(
        &self,
        pool: &Pool,
        signals: &Signals,
        abandoned: Abandoned,
    ) -> Result<(Lease, Arc<Grant>)> {
        let submitted = match self.timeout {
            Some(Duration::ZERO) => pool.acquire(&self.request, self.timeout),
            _ => pool.submit(&self.request),
        };
        if !self.quiet {
            warn(&pool.config_warnings());
        }
        signals.check()?;
        let lease = submitted?;
        let grant = self.wait(pool, &lease, signals, abandoned, self.timeout)?;
        if let (Some(outer), false) = (grant.within, self.quiet) {
            say(format_args!("lease {} is within {outer}", lease.id()));
        }
        let instances = grant
            .devices
            .iter()
            .filter(|it| it.uuid.starts_with("MIG-"));
        if instances.count() > 1 && !self.quiet {
            warn(&[SEVERAL_INSTANCES.to_owned()]);
        }
        Ok((lease, grant))
    }

    fn wait(
        &self,
        pool: &Pool,
        lease: &Lease,
        signals: &Signals,
        [first, second]: Abandoned,
        timeout: Option<Duration>,
    ) -> Result<Arc<Grant>> {
        let started = Instant::now();
        let deadline = timeout.and_then(|it| started.checked_add(it));
        let mut progress = (!self.quiet).then(Progress::default);
        loop {
            if let Some(grant) = granted(lease)? {
                return Ok(grant);
            }
            let next_look = progress.as_mut().and_then(|it| it.report(lease));
            if let Some(timeout) = timeout.filter(|it| started.elapsed() >= *it) {
                let why = lease
                    .info()
                    .map_or_else(|error| format!(": {error}"), |info| why(&info));
                return granted(lease)?.ok_or_else(|| timed_out(timeout, &why));
            }
            let fds = [Some(pool_fd(pool)?), Some(signals.as_fd()), first, second];
            let until = deadline.into_iter().chain(next_look).min();
            let [_, _, abandoned @ ..] = wait_readable(fds, until)?;
            signals.check()?;
            if abandoned.contains(&true) {
                return Err(Failure::other("the owner ended before the grant"));
            }
        }
    }
}

/// The grant, if it has come, or the reason why it never will. A request to stop is left for `LeaseWatch`.
fn granted(lease: &Lease) -> Result<Option<Arc<Grant>>> {
    let is_granted = lease.wait(Some(Duration::ZERO))?;
    Ok(lease.grant().filter(|_| is_granted))
}

fn timed_out(timeout: Duration, why: &str) -> Failure {
    Failure::busy(format!(
        "timed out after {}{why}\nRaise --timeout, or drop it to wait for as long as it takes.",
        format_duration(timeout),
    ))
}
