//! What has happened, and what must not.

use std::collections::HashMap;
use std::sync::Mutex;

use super::rounds::Disturbance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Rounds(Disturbance),
    Grants,
    Holders,
    Waiters,
    ReleasedHolders,
    ReleasedWaiters,
    Refusals,
    Kills,
    Stops,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Violation {
    /// A request or a job ended, though nobody asked for that.
    LostRequests,
    /// A waiter did not say what trouble it was waiting out.
    Silences,
    /// A GPU stayed idle beside a waiter that could have it.
    Hangs,
    DoubleGrants,
    /// The directory was made again, more open than it was.
    Exposures,
    /// A process outlived its lease's limit or eviction.
    Survivors,
    /// Housekeeping made a command fail, or undid a drain.
    Harms,
    /// A queue in which nothing happened was busy.
    Restlessness,
    Errors,
}

/// The outcome of a check, with the evidence if it failed.
pub type Checked<T = ()> = Result<T, (Violation, String)>;

impl Violation {
    pub fn because<T>(self, evidence: String) -> Checked<T> {
        Err((self, evidence))
    }
}

#[derive(Default)]
pub struct Tally(Mutex<HashMap<Count, u64>>);

impl Tally {
    pub fn add(&self, count: Count) {
        *self.0.lock().unwrap().entry(count).or_default() += 1;
    }

    pub fn get(&self, count: Count) -> u64 {
        self.0.lock().unwrap().get(&count).copied().unwrap_or(0)
    }
}
