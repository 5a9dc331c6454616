//! Listens to the pool for the end of a held lease, or a request that it stop.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use gpudibs::{Lease, Pool, StopCause, StopNotice};

use super::Event;
use crate::failure::Result;
use crate::sys::descriptors::pool_fd;

/// Trouble with the pool must not disturb the job, so a failed read is only retried after this.
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct StopRequest {
    /// Completes "lease 12 ...".
    pub why: String,
    pub kill_at: Instant,
    pub requeue: bool,
}

impl StopRequest {
    fn new(notice: StopNotice) -> Self {
        let why = match (notice.cause, notice.preemptor) {
            (StopCause::TimeLimit, _) => "reached its time limit".to_owned(),
            (cause, None) => format!("was {}", cause.as_str()),
            (cause, Some(other)) => format!("was {} for lease {other}", cause.as_str()),
        };
        Self {
            why,
            kill_at: Instant::now() + Duration::from_millis(notice.remaining_ms),
            requeue: notice.requeue,
        }
    }

    pub fn grace_left(&self) -> Duration {
        self.kill_at.saturating_duration_since(Instant::now())
    }
}

pub struct LeaseWatch<'a> {
    pool: &'a Pool,
    lease: &'a Lease,
    fd: BorrowedFd<'a>,
    has_news: bool,
    retry_at: Option<Instant>,
}

impl<'a> LeaseWatch<'a> {
    /// The pool must have no other lease, since the watch takes all its news.
    pub fn new(pool: &'a Pool, lease: &'a Lease) -> Result<Self> {
        Ok(Self {
            pool,
            lease,
            fd: pool_fd(pool)?,
            has_news: false,
            retry_at: None,
        })
    }

    /// Makes the first poll read the ledger, for a lease whose news may have been taken already.
    pub fn reading_at_once(mut self) -> Self {
        self.has_news = true;
        self
    }

    pub(super) fn fd(&self) -> Option<BorrowedFd<'a>> {
        self.retry_at.is_none().then_some(self.fd)
    }

    pub(super) fn next_poll(&self) -> Option<Instant> {
        self.retry_at
    }

    /// Without news this costs no transaction.
    pub fn poll(&mut self) -> Option<Event> {
        if self.retry_at.is_some_and(|at| Instant::now() < at) {
            return None;
        }
        let news = self.read_news();
        self.retry_at = news.is_err().then(|| Instant::now() + RETRY);
        news.ok()?
    }

    fn read_news(&mut self) -> gpudibs::Result<Option<Event>> {
        while self.pool.next()?.is_some() {
            self.has_news = true;
        }
        if !self.has_news {
            return Ok(None);
        }
        // A released lease may linger in the ledger, but its owner has lost the keep descriptor.
        let info = self.lease.info();
        if self.lease.keep_fd().is_err() {
            self.has_news = false;
            return Ok(Some(Event::LeaseEnded));
        }
        let notice = info?.stop;
        self.has_news = false;
        Ok(notice.map(StopRequest::new).map(Event::StopRequested))
    }
}
