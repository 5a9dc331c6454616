//! Ends an interactive shell, which ignores the TERM of a stop.
//!
//! A shell passes HUP on to its jobs, which would cost them their grace. So it gets HUP only once
//! they are gone.

use std::time::{Duration, Instant};

use super::launch::KeeperHandle;
use crate::supervisor::{ChildJob, Job, StopRequest};

const PERIOD: Duration = Duration::from_millis(100);
/// Others may have the GPUs already, so the lease's own grace is too long.
const GRACE_WITHOUT_LEASE: Duration = Duration::from_secs(2);

pub struct HangUp {
    /// Every process under `run`.
    job: ChildJob,
    keeper_and_shell: [u32; 2],
    next_check: Instant,
}

impl HangUp {
    pub fn new(keeper: &KeeperHandle) -> Self {
        Self {
            job: ChildJob::adopt(keeper.command, None, keeper.unrelated.clone()),
            keeper_and_shell: [keeper.pid, keeper.command],
            next_check: Instant::now(),
        }
    }

    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    /// Whether nothing runs in the shell any more.
    pub fn is_due(&mut self) -> bool {
        self.next_check = Instant::now() + PERIOD;
        let pids = self.job.pids();
        pids.iter().all(|pid| self.keeper_and_shell.contains(pid))
    }
}

/// The stop of a shell whose lease was ended by force.
pub fn lease_ended() -> StopRequest {
    StopRequest {
        why: "was released".to_owned(),
        kill_at: Instant::now() + GRACE_WITHOUT_LEASE,
        requeue: false,
        is_cancellation: true,
    }
}
