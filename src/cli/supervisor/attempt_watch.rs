//! Finds a request to stop without the lease's owner, which may be gone, paused or locked out.

use std::time::{Duration, Instant};

use gpudibs::{Attempt, Lease};

use super::{Process, StopRequest};
use crate::sys::process;

/// How often to check that the owner still listens to the pool.
const OWNER_PERIOD: Duration = Duration::from_secs(1);
/// How often to check the ledger otherwise. The delay comes out of the job's grace.
const LEDGER_PERIOD: Duration = Duration::from_millis(250);

/// Who passes on the stops that other processes ask for. A time limit needs nobody.
#[derive(Clone, Copy)]
pub enum Listener {
    /// A `LeaseWatch` in this process.
    Here,
    /// The parent, which has this pid, for as long as it runs.
    Parent(u32),
    Nobody,
}

impl Listener {
    fn listens(self) -> bool {
        match self {
            Self::Here => true,
            Self::Parent(pid) => {
                process::is_parent(pid) && Process::read(pid).is_some_and(|it| !it.is_paused)
            }
            Self::Nobody => false,
        }
    }
}

pub struct AttemptWatch {
    attempt: Attempt,
    listener: Listener,
    next_check: Instant,
}

impl AttemptWatch {
    /// `None` if the lease is not held.
    pub fn new(lease: &Lease, listener: Listener) -> Option<Self> {
        let mut watch = Self::lazy(lease, listener)?;
        watch.attempt.refresh();
        Some(watch)
    }

    /// Reads the ledger only at its first check, which a short job never reaches.
    pub fn lazy(lease: &Lease, listener: Listener) -> Option<Self> {
        Some(Self {
            attempt: lease.attempt()?,
            listener,
            next_check: Instant::now() + LEDGER_PERIOD,
        })
    }

    /// For when the listener has stopped listening for good.
    pub fn listen_alone(&mut self) {
        (self.listener, self.next_check) = (Listener::Nobody, Instant::now());
    }

    pub(super) fn next_poll(&self) -> Instant {
        let limit = self.attempt.time_left();
        let limit = limit.and_then(|left| Instant::now().checked_add(left));
        limit.map_or(self.next_check, |limit| limit.min(self.next_check))
    }

    pub(super) fn poll(&mut self) -> Option<StopRequest> {
        if Instant::now() >= self.next_check {
            let mut period = OWNER_PERIOD;
            if !self.attempt.is_known() || !self.listener.listens() {
                self.attempt.refresh();
                period = LEDGER_PERIOD;
            }
            self.next_check = Instant::now() + period;
        }
        if self.attempt.time_left().is_some_and(|left| left.is_zero()) {
            // The limit may have been extended.
            self.attempt.refresh();
        }
        self.attempt.stop().map(StopRequest::new)
    }
}
