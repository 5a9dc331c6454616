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
}

impl<'a> Retry<'a> {
    pub fn new(signals: &'a Signals, notice: Option<String>) -> Self {
        Self { signals, notice }
    }

    /// Returns when it is time to try again. Fails if the failure is final, or on a fatal signal.
    pub fn after(&mut self, failure: Failure) -> Result<()> {
        if !failure.may_pass {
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
