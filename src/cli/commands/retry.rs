//! Outlasts trouble on the host, which must not cost a job its place or its grant.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use crate::failure::{Failure, Result};
use crate::sys::descriptors::wait_readable;
use crate::sys::signals::Signals;
use crate::ui::output::say;

const PAUSE: Duration = Duration::from_millis(500);

pub struct Retry<'a> {
    signals: &'a Signals,
    /// What to say before the first cause.
    notice: Option<String>,
    /// When the request's own timeout is up.
    deadline: Option<Instant>,
}

impl<'a> Retry<'a> {
    pub fn new(signals: &'a Signals, notice: Option<String>, deadline: Option<Instant>) -> Self {
        Self {
            signals,
            notice,
            deadline,
        }
    }

    /// Returns when it is time to try again. Fails if the failure is final, or on a fatal signal.
    pub fn after(&mut self, failure: Failure) -> Result<()> {
        // Another program's stall with the lock costs no job its grant, whatever its timeout.
        let is_late = self.deadline.is_some_and(|at| at <= Instant::now()) && !failure.is_busy();
        if is_late || !failure.may_pass {
            return Err(failure);
        }
        if let Some(notice) = self.notice.take() {
            let cause = failure.message.unwrap_or_default();
            say(format_args!("{notice}: {cause}"));
        }
        wait_readable([Some(self.signals.as_fd())], Some(Instant::now() + PAUSE))?;
        self.signals.check()
    }
}
