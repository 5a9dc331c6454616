//! The keeper of an `acquire`: it waits for the lease, then stays behind to end it on time.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use gpudibs::{Lease, Options, Pool};
use serde::{Deserialize, Serialize};

use super::format::Format;
use super::term::Term;
use crate::channel::Channel;
use crate::failure::{Exit, FAILED, Failure, Result};
use crate::sys::descriptors::{pool_fd, wait_readable};
use crate::sys::process;
use crate::sys::signals::Signals;
use crate::waiting::Wish;

/// How often to look for an owner that has no pidfd.
const OWNER_CHECK: Duration = Duration::from_secs(1);

/// The text to print.
pub type Answer = Result<String>;

/// The caller has been told of the lease. Without this, the keeper gives it back.
#[derive(Serialize, Deserialize)]
pub struct Printed;

pub struct Keeper {
    pub options: Options,
    pub wish: Wish,
    pub term: Term,
    pub format: Format,
    pub signals: Signals,
    pub parent: Channel<Answer, Printed>,
}

impl Keeper {
    pub fn keep(self) -> Exit {
        let (pool, lease, text) = match self.obtain() {
            Ok(granted) => granted,
            Err(failure) => {
                self.parent.send(&Err(failure));
                return Exit::Code(FAILED);
            }
        };
        let deadline = match self.term {
            Term::For(time) => Instant::now().checked_add(time),
            Term::Owner(_) => None,
        };
        process::leave_session();
        process::name_keeper();
        process::leave_caller();
        self.parent.send(&Ok(text));
        if self.parent.receive().is_none() {
            let _ = lease.release();
        } else if !self.outlast(&pool, &lease, deadline).unwrap_or(false) {
            // The ledger knows the term too, so a logout that ends us does not end the lease.
            std::mem::forget(lease);
        } else if self.wish.awaits_restart && matches!(self.term, Term::Owner(_)) {
            let _ = lease.detach();
        } else {
            let _ = lease.release();
        }
        Exit::SUCCESS
    }

    fn obtain(&self) -> Result<(Pool, Lease, String)> {
        let pool = Pool::open_with(&self.options)?;
        let lifelines = [Some(self.parent.as_fd()), self.term.fd()];
        let (lease, grant) = self.wish.obtain(&pool, &self.signals, lifelines)?;
        if let Some(signal) = self.signals.next_fatal() {
            return Err(Failure::interrupted(signal));
        }
        let text = self.format.render(lease.id(), &grant)?;
        if let Term::For(time) = self.term {
            lease.hold_for(time)?;
        }
        Ok((pool, lease, text))
    }

    /// True when the term, or the grace of a `--for` lease, is over;
    /// false if the lease ended first, or we are told to exit.
    fn outlast(&self, pool: &Pool, lease: &Lease, mut deadline: Option<Instant>) -> Result<bool> {
        let owner_fd = self.term.fd();
        let unwatched = match &self.term {
            Term::Owner(owner) if owner_fd.is_none() => Some(owner),
            _ => None,
        };
        let fds = [Some(pool_fd(pool)?), Some(self.signals.as_fd()), owner_fd];
        loop {
            while pool.next()?.is_some() {
                // A released lease may linger in the ledger, but it is no longer ours.
                if lease.wait(Some(Duration::ZERO)).is_err() {
                    return Ok(false);
                }
                if let (Some(end), Some(stop)) = (&mut deadline, lease.info()?.stop) {
                    *end = (*end).min(Instant::now() + Duration::from_millis(stop.remaining_ms));
                }
            }
            let next_check = unwatched.map(|_| Instant::now() + OWNER_CHECK);
            let [_, _, owner_ended] = wait_readable(fds, deadline.or(next_check))?;
            if owner_ended
                || unwatched.is_some_and(|owner| owner.is_gone())
                || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            {
                return Ok(true);
            }
            if self.signals.next_fatal().is_some() {
                return Ok(false);
            }
        }
    }
}
