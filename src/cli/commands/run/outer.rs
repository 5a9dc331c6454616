//! A `run` that is part of another job, when that job is being stopped.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use gpudibs::Pool;

use crate::commands::variables::find_own_lease;
use crate::sys::descriptors::wait_readable;
use crate::sys::signals::Signals;

/// No TERM comes if the outer lease is not a `run`'s.
const PATIENCE: Duration = Duration::from_secs(3);

/// Inner leases and gang members hear of a stop at the same time as the outer job. If they exited
/// before that job got TERM, it would seem to have ended by itself, and would not be requeued.
pub fn wait_for_its_term(pool: &Pool, signals: &Signals) {
    if find_own_lease(pool).is_none_or(|it| it.stop.is_none()) {
        return;
    }
    let deadline = Some(Instant::now() + PATIENCE);
    let is_signalled = || matches!(wait_readable([Some(signals.as_fd())], deadline), Ok([true]));
    while is_signalled() && signals.next_fatal().is_none() {}
}
