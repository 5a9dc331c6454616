//! Taking turns at the lock. flock with a deadline has no queue, so whoever has just let go would
//! win it again and again.
//!
//! A caller that has waited long marks the byte of the directory that its time of arrival names, and
//! callers give way to earlier marks. Only fairness rests on this.

use super::{Dir, Location};
use crate::sys::{clock, range_locks};

/// Older marks are ignored, so that a stopped process holds nobody up for longer.
const COURTESY_MICROS: u64 = 50_000;

pub(super) struct Turn<'a> {
    arrival: u64,
    marked: Option<Dir<'a>>,
}

impl<'a> Turn<'a> {
    pub fn now() -> Self {
        Self {
            arrival: clock::unix_micros(),
            marked: None,
        }
    }

    /// Whether nobody who came earlier is waiting.
    pub fn has_come(&self, dir: &Dir<'_>) -> bool {
        let now = clock::unix_micros();
        // The date may have been set back since the arrival.
        let earlier = now.saturating_sub(COURTESY_MICROS)..self.arrival.min(now);
        range_locks::find_mark(dir.file(), earlier).is_none()
    }

    /// Joins the line if it has not yet, and says whether it is at the front.
    pub fn stand_in_line(&mut self, location: &'a Location) -> bool {
        if self.marked.is_none() {
            self.marked = location.open().ok();
            self.marked
                .iter()
                .for_each(|dir| range_locks::mark(dir.file(), self.arrival));
        }
        self.marked.as_ref().is_none_or(|dir| self.has_come(dir))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // A child that was forked meanwhile has the descriptor too.
        self.marked
            .iter()
            .for_each(|dir| range_locks::unmark(dir.file(), self.arrival));
    }
}
