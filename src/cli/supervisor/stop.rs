//! How every job is stopped: TERM and CONT, a grace period, and then KILL until nothing is left.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Job;

/// KILL is repeated this often, to catch processes that were forked meanwhile.
const KILL_PERIOD: Duration = Duration::from_millis(100);

pub struct StopSequence {
    kill_at: Instant,
    terminated: HashSet<u32>,
}

impl StopSequence {
    pub fn new(kill_at: Instant) -> Self {
        let terminated = HashSet::new();
        Self {
            kill_at,
            terminated,
        }
    }

    /// When KILL is next due.
    pub fn kill_at(&self) -> Instant {
        self.kill_at
    }

    /// Sends TERM to each process that has not had it yet.
    pub fn terminate(&mut self, job: &mut impl Job) {
        let mut pids = job.pids();
        pids.retain(|&pid| self.terminated.insert(pid));
        // A paused process acts on TERM only once it is continued.
        for signal in [libc::SIGTERM, libc::SIGCONT] {
            pids.iter().for_each(|&pid| job.signal(pid, signal));
        }
    }

    /// Sends the signals that are due.
    pub fn advance<J: Job>(&mut self, job: &mut J) {
        if Instant::now() >= self.kill_at {
            for pid in job.pids() {
                job.signal(pid, libc::SIGKILL);
            }
            self.kill_at = Instant::now() + KILL_PERIOD;
        } else if J::TERMINATES_LATE_CHILDREN {
            self.terminate(job);
        }
    }
}
