//! The keeper of an `acquire`: it waits for the lease, then stays behind to end it on time.

use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use gpudibs::{Lease, Options, Pool};
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::commands::waiting::AcquireSpec;
use crate::failure::{Exit, FAILED, Result};
use crate::supervisor::channel::Channel;
use crate::supervisor::{Event, LeaseWatch, NoJob, ProcessWatch, Sources, Supervisor, release};
use crate::sys::process;
use crate::sys::signals::Signals;

/// The text to print.
pub type Answer = Result<String>;

/// Confirms that the caller has been told of the lease. Without it, the keeper releases the lease.
#[derive(Serialize, Deserialize)]
pub struct Printed;

/// Exactly one of `owner` and `duration` is set.
pub struct Keeper<'a> {
    pub options: Options,
    pub spec: AcquireSpec,
    pub owner: Option<ProcessWatch>,
    pub duration: Option<Duration>,
    pub format: Format,
    pub signals: &'a Signals,
}

impl Keeper<'_> {
    pub fn keep(self, parent: &Channel<Answer, Printed>) -> Exit {
        let (pool, lease, text) = match self.obtain(parent) {
            Ok(granted) => granted,
            Err(failure) => {
                parent.send(&Err(failure));
                return Exit::Code(FAILED);
            }
        };
        let deadline = self.duration.and_then(|it| Instant::now().checked_add(it));
        process::become_keeper();
        process::leave_caller();
        parent.send(&Ok(text));
        // Dropping the lease would release it, and some endings leave it to the ledger.
        let lease = ManuallyDrop::new(lease);
        if parent.receive().is_none() {
            let _ = release(&lease, None);
        } else if !self.wait_for_end(&pool, &lease, deadline).unwrap_or(false) {
            // The ledger knows the owner and the time too, so a logout does not end the lease.
        } else if self.spec.request.has_restart_window() && self.owner.is_some() {
            let _ = lease.detach();
        } else {
            let _ = release(&lease, None);
        }
        Exit::SUCCESS
    }

    fn obtain(&self, parent: &impl AsFd) -> Result<(Pool, Lease, String)> {
        let pool = Pool::open_with(&self.options)?;
        let owner = self.owner.as_ref().and_then(ProcessWatch::fd);
        let abandoned = [Some(parent.as_fd()), owner];
        let (lease, grant) = self.spec.obtain(&pool, self.signals, abandoned)?;
        self.signals.check()?;
        let text = self.format.render(lease.id(), &grant)?;
        Ok((pool, lease, text))
    }

    /// True when the owner has exited or the time is up. False if the lease ended first, or the
    /// keeper got a fatal signal.
    fn wait_for_end(&self, pool: &Pool, lease: &Lease, end: Option<Instant>) -> Result<bool> {
        let sources = Sources {
            signals: Some(self.signals),
            lease: Some(LeaseWatch::new(pool, lease)?.with_term(end)),
            owner: self.owner.as_ref(),
            ..Sources::default()
        };
        let mut supervisor = Supervisor::new(NoJob, sources);
        loop {
            match supervisor.next(None)? {
                Event::OwnerExited | Event::Timeout => return Ok(true),
                Event::LeaseEnded => return Ok(false),
                Event::Signal(signal) if signal.is_fatal() => return Ok(false),
                _ => {}
            }
        }
    }
}
