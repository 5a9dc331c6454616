//! A container as a supervisor's job.
//!
//! The engine is asked until it names the container's first process. The kernel then tells of that
//! process's end. Signals go through the engine, since the process may be root's.

use std::fs;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use gpudibs::{LeaseId, Pool};

use super::engine::{Call, Engine, State};
use crate::failure::{Exit, Failure};
use crate::supervisor::{Event, Job, ProcessWatch};
use crate::sys::descriptors::wait_readable;
use crate::sys::{process, signals};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The exit status is only for the history, so a silent engine must not keep the GPUs for it.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// How a container ended.
pub enum End {
    /// With its exit, unless the engine removed it before that could be read.
    Ran(Option<Exit>),
    NeverStarted,
    /// It was removed, since its process cannot be followed from here.
    Refused(Failure),
}

struct FirstProcess {
    pid: u32,
    watch: ProcessWatch,
    is_attached: bool,
}

pub struct ContainerJob<'a> {
    engine: &'a Engine<'a>,
    id: &'a str,
    pool: &'a Pool,
    lease: LeaseId,
    process: Option<FirstProcess>,
    has_started: bool,
    /// The engine's `wait`, which learns the exit status even of a container with `--rm`.
    waiter: Option<Call>,
    /// The last pid that the engine named and that was not the container's here.
    stranger: Option<u32>,
    is_abandoned: bool,
    pause: Duration,
    next_look: Instant,
    /// When the engine is to send KILL, once a stop has begun.
    pub kill_at: Instant,
    pub end: Option<End>,
}

impl<'a> ContainerJob<'a> {
    pub fn new(engine: &'a Engine, id: &'a str, pool: &'a Pool, lease: LeaseId) -> Self {
        Self {
            engine,
            id,
            pool,
            lease,
            process: None,
            has_started: false,
            waiter: None,
            stranger: None,
            is_abandoned: false,
            pause: SHORTEST_PAUSE,
            next_look: Instant::now(),
            kill_at: Instant::now(),
            end: None,
        }
    }

    /// Says that the container is to be removed if it has not started, and finds out at once.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
        // A container that starts or ends between two questions takes one more to settle.
        for _ in 0..3 {
            self.next_look = Instant::now();
            self.poll();
        }
    }

    /// Asks the engine about a container that is not yet known to have started.
    fn look(&mut self) -> Option<End> {
        match self.engine.inspect(self.id)? {
            // Without --force, this fails if a start has won the race.
            State::Created(_) if self.is_abandoned => {
                let removed = self.engine.ask(&["rm", "--volumes", self.id]);
                removed.ok().map(|_| End::NeverStarted)
            }
            State::Created(pid) => self.follow(pid?),
            State::Running(pid) => {
                let refusal = self.follow(pid);
                self.has_started = self.process.is_some();
                if self.has_started {
                    self.waiter = self
                        .engine
                        .call(&mut self.engine.command(&["wait", self.id]))
                        .ok();
                }
                refusal
            }
            State::Exited(code) => Some(End::Ran(Some(Exit::Code(code)))),
            State::Removed => Some(End::Ran(None)),
        }
    }

    /// A pid that is not the container's may just have exited, so only its second mention counts.
    fn follow(&mut self, pid: u32) -> Option<End> {
        if self.process.is_none() {
            let watch = ProcessWatch::new(pid).filter(|_| self.may_be_ours(pid));
            self.process = watch.map(|watch| FirstProcess {
                pid,
                watch,
                is_attached: false,
            });
            self.attach();
        }
        if self.process.is_some()
            || !self.engine.is_daemon
            || self.stranger.replace(pid) != Some(pid)
        {
            return None;
        }
        self.engine
            .ask(&["rm", "--force", "--volumes", self.id])
            .ok()?;
        Some(End::Refused(Failure::other(format!(
            "the container was removed, since its pid {pid} means nothing here; run gpudibs in \
             the PID namespace of the {} daemon",
            self.engine.program
        ))))
    }

    /// True also where /proc hides other users' processes.
    fn may_be_ours(&self, pid: u32) -> bool {
        let names_it = |file| {
            let text = fs::read_to_string(format!("/proc/{pid}/{file}"));
            text.map_or(true, |text| text.contains(self.id))
        };
        !self.engine.is_daemon || ["cgroup", "mountinfo"].into_iter().any(names_it)
    }

    /// Until this succeeds, the lease rests on the keeper alone.
    fn attach(&mut self) {
        if let Some(process) = self.process.as_mut().filter(|it| !it.is_attached) {
            let attached = self.pool.attach(self.lease, &[process.pid]);
            process.is_attached = attached.map_or_else(|it| !Failure::from(it).may_pass, |()| true);
        }
    }

    fn is_settled(&self) -> bool {
        self.has_started && self.process.as_ref().is_some_and(|it| it.is_attached)
    }

    fn exit(&mut self) -> Option<Exit> {
        let waiter = self.waiter.take()?;
        let watch = ProcessWatch::new(waiter.pid)?;
        let _ = wait_readable([watch.fd()], Some(Instant::now() + EXIT_PATIENCE));
        if !process::has_exited(waiter.pid) {
            signals::send(waiter.pid, libc::SIGKILL);
        }
        waiter.finish().ok()?.0.parse().ok().map(Exit::Code)
    }
}

impl Job for ContainerJob<'_> {
    /// A stop may begin while the container is still starting.
    const TERMINATES_LATE_CHILDREN: bool = true;

    fn poll(&mut self) -> Option<Event> {
        if self.end.is_some() {
        } else if self.process.take_if(|it| it.watch.has_exited()).is_some() {
            self.end = match self.has_started {
                true => Some(End::Ran(self.exit())),
                false => self.look(),
            };
        } else if !self.is_settled() && Instant::now() >= self.next_look {
            self.attach();
            if !self.has_started {
                self.end = self.look();
            }
            self.next_look = Instant::now() + self.pause;
            self.pause = (self.pause * 5 / 4).min(LONGEST_PAUSE);
        }
        self.end.as_ref().map(|_| Event::JobEnded)
    }

    fn next_poll(&self) -> Option<Instant> {
        match self.is_settled() {
            true => self.process.as_ref()?.watch.next_poll(),
            false => Some(self.next_look),
        }
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.process.as_ref()?.watch.fd()
    }

    fn pids(&mut self) -> Vec<u32> {
        let process = self.process.iter().filter(|_| self.has_started);
        process.map(|it| it.pid).collect()
    }

    fn signal(&mut self, pid: u32, signal: i32) {
        match signal {
            // The engine's `stop` knows the image's stop signal, and sends KILL even if we die.
            libc::SIGTERM => {
                let grace = self.kill_at.saturating_duration_since(Instant::now());
                let seconds = grace.as_secs_f64().ceil().to_string();
                let _ = self
                    .engine
                    .call(&mut self.engine.command(&["stop", "-t", &seconds, self.id]));
            }
            libc::SIGKILL => {
                // Where we have the right, this works even if the engine is down.
                signals::send(pid, signal);
                let _ = self.engine.ask(&["kill", self.id]);
            }
            _ => {}
        }
    }
}
