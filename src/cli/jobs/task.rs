//! Runs one task as `run` would its command, and records how it went.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::os::fd::{AsFd, RawFd};
use std::path::Path;
use std::time::{Duration, Instant};

use gpudibs::{Grant, Lease, Pool};
use serde::{Deserialize, Serialize};

use super::directory::{JobDir, shown};
use super::now;
use super::record::{Record, State};
use super::spec::Spec;
use super::updates::Updates;
use crate::commands::run::{self, Ending, Mode, Observer, RunSpec};
use crate::commands::waiting::AcquireSpec;
use crate::failure::{Context, Exit, Failure, Result};
use crate::supervisor::channel::Channel;
use crate::supervisor::watchdog::interruptibly;
use crate::sys::descriptors::wait_readable;
use crate::sys::locale::local_time;
use crate::sys::process::{self, Children};
use crate::sys::signals::Signals;
use crate::ui::output::{report, say};

pub const JOB_VARIABLE: &str = "GPUDIBS_JOB";
pub const TASK_VARIABLE: &str = "GPUDIBS_TASK";
/// Between tries at a step that trouble on the host has stopped.
const PAUSE: Duration = Duration::from_secs(2);

/// From the dispatcher to a worker.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start(u32, Vec<OsString>),
    Cancel,
}

/// From a worker to the dispatcher. Each follows the record that it tells of.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The task could not queue, and will try again.
    Stalled(Failure),
    Waiting,
    Running,
    /// Says whether the worker can take another task.
    Ended {
        is_free: bool,
    },
}

/// The pool that a worker last opened, with its options as text.
pub type LastPool = RefCell<Option<(String, Pool)>>;

type Queued = (Pool, Lease, AcquireSpec);

pub struct Task<'a> {
    dir: &'a JobDir,
    spec: &'a Spec,
    number: u32,
    dispatcher: &'a Channel<Report, Order>,
    last_pool: &'a LastPool,
    record: RefCell<Record>,
    is_cancelled: Cell<bool>,
}

impl<'a> Task<'a> {
    pub fn new(
        dir: &'a JobDir,
        spec: &'a Spec,
        number: u32,
        dispatcher: &'a Channel<Report, Order>,
        last_pool: &'a LastPool,
    ) -> Self {
        let (record, is_cancelled) = Default::default();
        Self {
            dir,
            spec,
            number,
            dispatcher,
            last_pool,
            record,
            is_cancelled,
        }
    }

    /// Returns whether this process is free for another task, which it is unless the command left daemons.
    pub fn run(&self, command: &[OsString], lock: RawFd, signals: &Signals) -> Result<bool> {
        let variable = self
            .spec
            .array
            .as_ref()
            .map(|_| (TASK_VARIABLE, self.number.to_string()));
        let run = RunSpec {
            command,
            variables: variable.as_slice(),
            // So the task is not taken for lost, and run again, while its command lives.
            inherited: Some(lock),
            survivors: self.spec.survivors,
            binds_cpus: self.spec.binds_cpus,
            mode: Mode::Batch,
            quiet: false,
            observer: self,
        };
        loop {
            let tries = self.record.take().tries + 1;
            self.record.borrow_mut().tries = tries;
            let ending = self
                .queue(&run, signals)
                .and_then(|(pool, lease, acquire)| {
                    let grant = acquire.await_grant(&pool, &lease, signals)?;
                    run::supervise(run, &acquire, &pool, signals, &lease, grant, None)
                });
            let state = match ending {
                Ok(ending) => self.conclude(ending),
                Err(failure) if failure.is_interruption() => return Err(failure),
                Err(failure) if failure.is_cancellation => State::Cancelled,
                Err(failure) => {
                    self.record.borrow_mut().reason = failure.message.clone();
                    self.conclude(Ending {
                        exit: report(failure),
                        was_stopped: false,
                        cut_short_by: None,
                        is_cancelled: false,
                    })
                }
            };
            if state != State::Failed || tries > self.spec.retries {
                let is_free = matches!(process::children(), Children::None);
                self.finish(state, is_free);
                return Ok(is_free);
            }
        }
    }

    /// Joins the queue, for as long as that takes. The cause may be mended by the morning, and must not fail every task.
    fn queue(&self, run: &RunSpec, signals: &Signals) -> Result<Queued> {
        loop {
            self.refuse_if_cancelled()?;
            let failure = match self.try_to_queue(run, signals) {
                Ok(queued) => return self.refuse_if_cancelled().map(|()| queued),
                Err(failure) => failure,
            };
            self.record.replace_with(|last| Record {
                tries: last.tries,
                reason: failure.message.clone(),
                ..Record::default()
            });
            let _ = self.write(State::Waiting);
            self.dispatcher.send(&Report::Stalled(failure));
            let fds = [Some(signals.as_fd()), Some(self.dispatcher.as_fd())];
            let [_, has_message] = wait_readable(fds, Some(Instant::now() + PAUSE))?;
            signals.check()?;
            // With no lease and no dispatcher, nothing could cancel it.
            if (has_message && !self.is_cancelled()) || !self.dir.exists() {
                return Err(Failure::interrupted(libc::SIGHUP));
            }
        }
    }

    /// `cancel` tells the dispatcher and then reads the records. This records the lease and then
    /// looks for the message, so one of the two always finds the other.
    fn try_to_queue(&self, run: &RunSpec, signals: &Signals) -> Result<Queued> {
        let mut options = self.spec.options()?;
        // Tasks differ in their arguments, but most have the same program and script.
        let opened_as = format!("{:?}", options.set_command(run.command));
        let pool = match self.last_pool.take() {
            Some((last, pool)) if last == opened_as => pool,
            _ => Pool::open_with(&options)?,
        };
        self.last_pool.replace(Some((opened_as, pool.clone())));
        // Until the record has the lease, an `update` would miss it.
        let updates = Updates::for_reading(self.dir, self.spec)?;
        let acquire = AcquireSpec::unattended(updates.request(self.number)?);
        let lease = interruptibly(&pool, signals, || (), || Ok(pool.submit(&acquire.request)?))?;
        self.record.borrow_mut().lease = Some(lease.id().to_string());
        self.record.borrow_mut().reason = None;
        let report = match lease.grant() {
            Some(grant) => self.write_running(&grant).map(|()| Report::Running),
            None => self.write(State::Waiting).map(|()| Report::Waiting),
        };
        drop(updates);
        self.dispatcher.send(&report?);
        Ok((pool, lease, acquire))
    }

    fn is_cancelled(&self) -> bool {
        if self.dispatcher.try_receive().is_some() {
            self.is_cancelled.set(true);
        }
        self.is_cancelled.get()
    }

    fn refuse_if_cancelled(&self) -> Result<()> {
        match self.is_cancelled() {
            true => Err(Failure::cancelled()),
            false => Ok(()),
        }
    }

    /// Many trainers answer TERM with a checkpoint and 0, so a task that was cut short never succeeds.
    fn conclude(&self, ending: Ending) -> State {
        let is_success = ending.exit == Exit::SUCCESS && ending.cut_short_by.is_none();
        self.record.borrow_mut().set_exit(ending.exit);
        if ending.is_cancelled || (!is_success && self.is_cancelled()) {
            return State::Cancelled;
        } else if let Some(stop) = ending.cut_short_by {
            self.record.borrow_mut().reason = Some(format!("it {}", stop.why));
        }
        if is_success {
            State::Succeeded
        } else {
            State::Failed
        }
    }

    fn write(&self, state: State) -> Result<()> {
        self.record.borrow_mut().state = state;
        self.dir.write_record(self.number, &self.record.borrow())
    }

    fn write_running(&self, grant: &Grant) -> Result<()> {
        self.record.borrow_mut().started_at.get_or_insert(now());
        self.record.borrow_mut().gpus = grant.devices.iter().map(|it| it.index).collect();
        self.write(State::Running)
    }

    /// On a full disk, the result waits here until there is room. The GPUs are free by then.
    fn finish(&self, state: State, is_free: bool) {
        self.record.borrow_mut().ended_at = Some(now());
        while self.write(state).is_err() && self.dir.exists() {
            std::thread::sleep(PAUSE);
        }
        self.dispatcher.send(&Report::Ended { is_free });
    }

    /// Enters the job's directory by its name, which may have been made again since the submission.
    fn redirect(&self) -> Result<()> {
        let directory = Path::new(self.spec.directory.get());
        let entered = std::env::set_current_dir(directory);
        let entered = entered.cannot(&format!("enter the job's directory {}", shown(directory)));
        if entered.is_err() && self.spec.output.is_some() {
            // Opening the log could make that directory again, empty.
            return entered;
        }
        let log = self.dir.open_log(self.spec, self.number)?;
        let redirected = rustix::stdio::dup2_stdout(&log).and(rustix::stdio::dup2_stderr(&log));
        redirected.cannot("redirect the output")?;
        if self.spec.output.is_none() && log.metadata().is_ok_and(|it| it.len() > 0) {
            let (label, time) = (self.spec.label(self.dir.id, self.number), local_time(now()));
            say(format_args!(
                "job {label} starts again, {}",
                time.unwrap_or_default()
            ));
        }
        entered
    }
}

impl Observer for Task<'_> {
    fn starting(&self, grant: &Grant) -> Result<()> {
        self.refuse_if_cancelled()?;
        self.redirect()?;
        if self.record.borrow().state != State::Running {
            // The record already has the lease, so the task can go on without this.
            let _ = self.write_running(grant);
            self.dispatcher.send(&Report::Running);
        }
        Ok(())
    }

    fn requeueing(&self) {
        self.record.borrow_mut().gpus.clear();
        let _ = self.write(State::Waiting);
        self.dispatcher.send(&Report::Waiting);
    }

    fn ended_without_owner(&self, ending: Ending) {
        self.finish(self.conclude(ending), false);
    }
}
