//! A container as a supervisor's job. Its engine is its parent, and passes the signals on.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use gpudibs::{LeaseId, Pool};

use super::engine::{Engine, State};
use crate::failure::Exit;
use crate::supervisor::{Event, Job, ProcessWatch};

const PAUSE: Duration = Duration::from_millis(50);

pub struct ContainerJob<'a> {
    engine: &'a Engine,
    id: &'a str,
    pool: &'a Pool,
    lease: LeaseId,
    process: Option<(u32, ProcessWatch)>,
    /// Nobody will start the container any more.
    pub is_abandoned: bool,
    pub exit: Option<Exit>,
}

impl<'a> ContainerJob<'a> {
    pub fn new(engine: &'a Engine, id: &'a str, pool: &'a Pool, lease: LeaseId) -> Self {
        Self {
            engine,
            id,
            pool,
            lease,
            process: None,
            is_abandoned: false,
            exit: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|it| !it.1.has_exited())
    }
}

impl Job for ContainerJob<'_> {
    const TERMINATES_LATE_CHILDREN: bool = true;

    fn poll(&mut self) -> Option<Event> {
        if self.is_running() {
            return None;
        }
        self.process = None;
        match self.engine.inspect(self.id)? {
            State::Created if self.is_abandoned => _ = self.engine.ask(&["rm", "-v", self.id]),
            State::Created => {}
            State::Running(pid) => {
                let _ = self.pool.attach(self.lease, &[pid]);
                self.process = ProcessWatch::new(pid).map(|watch| (pid, watch));
            }
            State::Exited(code) => {
                self.exit = Some(Exit::Code(code));
                return Some(Event::JobEnded);
            }
            State::Removed => return Some(Event::JobEnded),
        }
        None
    }

    fn next_poll(&self) -> Option<Instant> {
        match &self.process {
            Some((_, watch)) => watch.next_poll(),
            None => Some(Instant::now() + PAUSE),
        }
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.process.as_ref()?.1.fd()
    }

    fn pids(&mut self) -> Vec<u32> {
        self.process.iter().map(|it| it.0).collect()
    }

    fn signal(&mut self, _pid: u32, signal: i32) {
        let _ = self
            .engine
            .ask(&["kill", &format!("--signal={signal}"), self.id]);
    }
}
