//! Listens to the pool for the end of a held lease, or a request that it stop.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use gpudibs::{Attempt, Lease, Pool, StopCause, StopNotice};
use serde::{Deserialize, Serialize};

use super::Event;
use crate::failure::Result;
use crate::sys::descriptors::pool_fd;

/// Trouble with the pool must not disturb the job, so a failed read is only retried after this.
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Serialize, Deserialize)]
pub struct StopRequest {
    /// Completes "lease 12 ...".
    pub why: String,
    #[serde(with = "as_time_left")]
    pub kill_at: Instant,
    pub requeue: bool,
    pub is_cancellation: bool,
}

impl StopRequest {
    pub(super) fn new(notice: StopNotice) -> Self {
        let why = match (notice.cause, notice.preemptor) {
            (StopCause::TimeLimit, _) => "reached its time limit".to_owned(),
            (StopCause::Idle, Some(other)) => format!("was idle while lease {other} waited"),
            (cause, None) => format!("was {}", cause.as_str()),
            (cause, Some(other)) => format!("was {} for lease {other}", cause.as_str()),
        };
        Self {
            why,
            kill_at: Instant::now() + Duration::from_millis(notice.remaining_ms),
            requeue: notice.requeue,
            is_cancellation: notice.cause == StopCause::Cancelled,
        }
    }

    pub fn grace_left(&self) -> Duration {
        self.kill_at.saturating_duration_since(Instant::now())
    }
}

/// An `Instant` has no value that can be sent to another process.
mod as_time_left {
    use std::time::{Duration, Instant};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(at: &Instant, out: S) -> Result<S::Ok, S::Error> {
        at.saturating_duration_since(Instant::now()).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Instant, D::Error> {
        Duration::deserialize(input).map(|left| Instant::now() + left)
    }
}

pub struct LeaseWatch<'a> {
    pool: &'a Pool,
    lease: &'a Lease,
    fd: BorrowedFd<'a>,
    has_news: bool,
    has_ended: bool,
    retry_at: Option<Instant>,
    /// For a lease with a term, and when that ends.
    term: Option<(Attempt, Instant)>,
}

impl<'a> LeaseWatch<'a> {
    /// The pool must have no other lease, since the watch takes all its news.
    pub fn new(pool: &'a Pool, lease: &'a Lease) -> Result<Self> {
        Ok(Self {
            pool,
            lease,
            fd: pool_fd(pool)?,
            has_news: false,
            has_ended: false,
            retry_at: None,
            term: None,
        })
    }

    /// Makes the first poll read the ledger, for a lease whose news may have been taken already.
    pub fn reading_at_once(mut self) -> Self {
        self.has_news = true;
        self
    }

    /// Reports `Event::Timeout` when the lease's term is over, which is at `end` unless somebody changes it.
    pub fn with_term(mut self, end: Option<Instant>) -> Self {
        self.term = self.lease.attempt().zip(end);
        self
    }

    pub(super) fn fd(&self) -> Option<BorrowedFd<'a>> {
        self.retry_at.is_none().then_some(self.fd)
    }

    pub(super) fn next_poll(&self) -> Option<Instant> {
        let end = self.term.as_ref().map(|(_, end)| *end);
        end.into_iter().chain(self.retry_at).min()
    }

    /// Without news this costs no transaction.
    pub fn poll(&mut self) -> Option<Event> {
        let event = self.poll_pool();
        event.or_else(|| self.term_is_over().then_some(Event::Timeout))
    }

    fn term_is_over(&mut self) -> bool {
        let Some((attempt, end)) = &mut self.term else {
            return false;
        };
        attempt.refresh();
        let now = Instant::now();
        let stored = attempt.term_left().and_then(|left| now.checked_add(left));
        *end = stored.unwrap_or(*end);
        *end <= now
    }

    fn poll_pool(&mut self) -> Option<Event> {
        if self.retry_at.is_some_and(|at| Instant::now() < at) {
            return None;
        }
        let stop = self.read_stop();
        self.retry_at = stop.is_err().then(|| Instant::now() + RETRY);
        // A released lease may linger in the ledger, but its owner has lost the keep descriptor.
        if self.lease.keep_fd().is_err() {
            let is_news = !std::mem::replace(&mut self.has_ended, true);
            return is_news.then_some(Event::LeaseEnded);
        }
        stop.ok()?.map(StopRequest::new).map(Event::StopRequested)
    }

    fn read_stop(&mut self) -> gpudibs::Result<Option<StopNotice>> {
        while self.pool.next()?.is_some() {
            self.has_news = true;
        }
        if !self.has_news || self.has_ended {
            return Ok(None);
        }
        let stop = self.lease.info()?.stop;
        self.has_news = false;
        Ok(stop)
    }
}
