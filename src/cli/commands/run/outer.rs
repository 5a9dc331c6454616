//! A `run` that is part of another job, when that job is being stopped.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use gpudibs::{LeaseId, Pool};

use crate::sys::descriptors::wait_readable;
use crate::sys::signals::Signals;

/// No TERM comes if the outer lease is not a `run`'s.
const PATIENCE: Duration = Duration::from_secs(3);

/// Inner leases and gang members hear of a stop at the same time as the outer job. If they exited
/// before that job got TERM, it would seem to have ended by itself, and would not be requeued.
pub fn wait_for_its_term(pool: &Pool, signals: &Signals) {
    if !is_stopping(pool).unwrap_or(false) {
        return;
    }
    let deadline = Some(Instant::now() + PATIENCE);
    let is_signalled = || matches!(wait_readable([Some(signals.as_fd())], deadline), Ok([true]));
    while is_signalled() && signals.next_fatal().is_none() {}
}

fn is_stopping(pool: &Pool) -> Option<bool> {
    let id: LeaseId = std::env::var("GPUDIBS_LEASE").ok()?.parse().ok()?;
    let leases = pool.snapshot().ok()?.leases;
    Some(leases.iter().any(|it| it.id == id && it.stop.is_some()))
}
