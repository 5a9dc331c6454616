//! Batch jobs: `submit`, and the commands that follow what it started.
//!
//! A job is a directory in its user's [`store`], and a detached [`dispatcher`]. That hands each
//! of the next few tasks to a [`worker`], which does for it what `run` does.
//! A job that is no array is one task, numbered 0.

pub mod commands;
mod conditions;
mod control;
mod directory;
pub mod dispatcher;
mod job;
mod lines;
mod logind;
mod on_end;
mod progress;
mod record;
mod spec;
mod store;
mod task;
mod updates;
mod worker;

use std::time::{Duration, Instant, SystemTime};

/// Unix seconds.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |it| it.as_secs())
}

/// How long to rest before looking again at what has been awaited `since` then.
fn pause(since: Instant, longest: Duration) -> Duration {
    (since.elapsed() / 50).clamp(Duration::from_millis(2), longest)
}
