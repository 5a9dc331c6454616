//! A job that another program started, such as a Spark Worker and its executors.
//!
//! Its processes do not inherit the keep descriptor, and their exits raise no SIGCHLD here. So they
//! are found by scanning /proc, and attached to the lease.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use gpudibs::{ErrorKind, Lease};

use super::{Event, Job, Process};

/// Far less than a Spark executor takes to start.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// On a host with many processes, the pause is this many times as long as the scan.
const PAUSE_PER_SCAN: u32 = 20;

pub struct ForeignJob<'a> {
    lease: &'a Lease,
    /// Pids and start times. A process stays a member when its parent dies.
    members: HashSet<(u32, u64)>,
    attached: HashSet<(u32, u64)>,
    next_scan: Instant,
}

impl<'a> ForeignJob<'a> {
    pub fn new(root: &Process, lease: &'a Lease) -> Self {
        Self {
            lease,
            members: HashSet::from([(root.pid, root.start)]),
            attached: HashSet::new(),
            next_scan: Instant::now(),
        }
    }

    fn scan(&mut self) {
        let found = Process::trees(|it| self.members.contains(&(it.pid, it.start)));
        self.members = found.iter().map(|it| (it.pid, it.start)).collect();
    }

    /// After a failure, the next scan tries again.
    fn attach_new_members(&mut self) {
        let new = self.members.difference(&self.attached);
        let pids: Vec<u32> = new.map(|(pid, _)| *pid).collect();
        if !pids.is_empty()
            && let Ok(()) | Err(ErrorKind::NotFound) =
                self.lease.attach(&pids).map_err(|error| error.kind())
        {
            self.attached.clone_from(&self.members);
        }
    }
}

impl Job for ForeignJob<'_> {
    /// A Spark Master may send a Worker new executors until the Worker is gone.
    const TERMINATES_LATE_CHILDREN: bool = true;

    fn poll(&mut self) -> Option<Event> {
        let started = Instant::now();
        if started < self.next_scan {
            return None;
        }
        self.scan();
        let pause = (started.elapsed() * PAUSE_PER_SCAN).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.attach_new_members();
        self.next_scan = Instant::now() + pause;
        self.members.is_empty().then_some(Event::JobEnded)
    }

    fn next_poll(&self) -> Option<Instant> {
        Some(self.next_scan)
    }

    fn pids(&mut self) -> Vec<u32> {
        self.scan();
        self.members.iter().map(|(pid, _)| *pid).collect()
    }
}
