//! The process that a job is, from its submission to its end. It hands the tasks to workers in order,
//! and never touches the pool itself.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::conditions::{Conditions, Verdict};
use super::control::{self, Change, Reply};
use super::directory::{JobDir, Lock};
use super::job::Job;
use super::progress::Progress;
use super::record::State;
use super::spec::Spec;
use super::task::{JOB_VARIABLE, Order, Report, TASK_VARIABLE};
use super::{now, on_end, pause, worker};
use crate::failure::{Context, Exit, Failure, Result};
use crate::supervisor::channel::{self, Channel, Listener};
use crate::sys::process::{self, Children};
use crate::sys::signals;
use crate::ui::output::{report, warn};

/// The program acts as a dispatcher when it is started under this name.
pub const NAME: &str = "gpudibs-job";
/// Each grant queues the next task, so a few are enough to fill any number of GPUs.
const MOST_WAITING: usize = 3;
/// A bound for tasks that the pool does not limit. Each worker costs the dispatcher a descriptor.
const MOST_WORKERS: usize = 512;
/// Progress is saved at most this often, and trouble is retried this often.
const PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// If the pool refuses the first task, the job is removed again.
    Submit,
    /// A task that the pool refuses keeps trying.
    Retry,
}

/// Starts the job's dispatcher, hands it the lock, and returns once the job has its place or is blocked.
pub fn start(dir: &JobDir, lock: File, occasion: Occasion) -> Result<()> {
    let (ours, theirs) = channel::pair::<(), Result<()>>()?;
    let mut command = Command::new(std::env::current_exe().cannot("find this program")?);
    command.arg0(NAME).arg(&dir.path);
    command.args((occasion == Occasion::Retry).then_some("retry"));
    command.env_clear().envs(dir.environment()?);
    command.env(JOB_VARIABLE, dir.id.to_string());
    command.env_remove(TASK_VARIABLE);
    command
        .stdin(lock)
        .stdout(OwnedFd::from(theirs))
        .stderr(Stdio::null());
    command.spawn().cannot("start the job")?;
    // The command has a copy of the other end, which would hide the dispatcher's death.
    drop(command);
    let killed = || {
        Err(Failure::other(format!(
            "job {} was killed as it started",
            dir.id
        )))
    };
    match ours.receive().unwrap_or_else(killed) {
        Err(failure) if occasion == Occasion::Retry && dir.is_locked(Lock::Job) => {
            warn(failure.message.as_slice());
            Ok(())
        }
        started => started,
    }
}

/// The other side of `start`.
pub fn main(words: &[OsString]) -> Result<Exit> {
    let _ = rustix::process::setsid();
    let lock = std::io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .cannot("keep the job's lock")?;
    let caller = std::io::stdout()
        .as_fd()
        .try_clone_to_owned()
        .cannot("keep a socket")?;
    let caller = Channel::from(caller);
    process::leave_caller();
    // What `nohup` or `&` made the caller ignore is no choice about the job.
    signals::reset_all();
    let _ = rustix::thread::set_name(c"gpudibs-job");

    let path = std::path::PathBuf::from(words.get(1).cloned().unwrap_or_default());
    let id = path
        .file_name()
        .and_then(|name| name.to_str()?.parse().ok());
    let dir = JobDir {
        id: id.unwrap_or_default(),
        path,
    };
    let occasion = words.get(2).map_or(Occasion::Submit, |_| Occasion::Retry);
    let opened = dir.spec().and_then(|spec| {
        let spec = spec.ok_or_else(|| Failure::other("the job has been removed"))?;
        Ok((Progress::read(&dir, &spec)?, control::listen(&dir)?, spec))
    });
    let (progress, listener, spec) = match opened {
        Ok(opened) => opened,
        Err(failure) => {
            caller.send(&Err(failure));
            return Ok(Exit::SUCCESS);
        }
    };
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(spec.umask));
    let mut dispatcher = Dispatcher {
        dir: &dir,
        spec: &spec,
        occasion,
        conditions: Conditions::new(&dir, &spec),
        saved: None,
        saved_at: None,
        progress,
        held: Held {
            job: Some((lock, listener)),
            caller: Some(caller),
            ..Held::default()
        },
    };
    if dispatcher.run()? {
        // Taken before the job's lock goes, so that `wait` sees no gap between the two.
        let _running = dir.share(Lock::OnEnd)?;
        let job = Job::load(dir.clone())?;
        drop(dispatcher);
        job.as_ref().map(on_end::run).transpose()?;
    }
    Ok(Exit::SUCCESS)
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It has no place in the queue yet, so the next task must not start.
    Arriving,
    Waiting,
    Running,
}

struct WorkerHandle {
    pid: u32,
    channel: Channel<Order, Report>,
    phase: Phase,
}

/// The descriptors that a forked worker closes, since others learn of a process's death by them.
#[derive(Default)]
struct Held {
    job: Option<(OwnedFd, Listener)>,
    /// `submit` or `retry`, until it has had its answer.
    caller: Option<Channel<Result<()>, ()>>,
    workers: BTreeMap<u32, WorkerHandle>,
    /// Workers between tasks. A fork and an exit are much of what a short task costs.
    idle: Vec<WorkerHandle>,
}

struct Dispatcher<'a> {
    dir: &'a JobDir,
    spec: &'a Spec,
    occasion: Occasion,
    conditions: Conditions<'a>,
    progress: Progress,
    saved: Option<Progress>,
    /// `None` when a change cannot wait for the period.
    saved_at: Option<Instant>,
    held: Held,
}

impl Dispatcher<'_> {
    /// False if the job was removed before it was over.
    fn run(&mut self) -> Result<bool> {
        let (mut commands, started) = (self.dir.commands(self.spec), Instant::now());
        while self.dir.exists() {
            self.check_conditions();
            self.follow_orphans();
            let mut is_stalled = false;
            if let Some(task) = self.next_task()
                && let Err(failure) = commands(task).and_then(|it| self.start_task(task, it))
            {
                is_stalled = true;
                self.answer_caller(Err(failure));
            }
            if self.progress.pending.is_empty() {
                self.held.idle.clear();
            }
            let is_saved = self.save();
            if self.count(Phase::Arriving) == 0 {
                self.answer_caller(Ok(()));
            }
            if self.progress.is_over() && is_saved {
                return Ok(true);
            }
            let has_orphans = self.progress.active.len() > self.held.workers.len();
            let timeout = if self.progress.is_blocked || has_orphans {
                Some(pause(started, PERIOD))
            } else {
                (is_stalled || !is_saved).then_some(PERIOD)
            };
            self.wait(timeout)?;
        }
        Ok(false)
    }

    fn check_conditions(&mut self) {
        if !self.progress.is_blocked || self.progress.pending.is_empty() {
            return;
        }
        let before = self.progress.reason.take();
        match self.conditions.check() {
            Verdict::Met => self.progress.is_blocked = false,
            Verdict::NotYet(reason) => self.progress.reason = Some(reason),
            Verdict::Never(reason) => {
                self.progress
                    .end_pending(&self.spec.tasks(), State::Skipped);
                (self.progress.reason, self.progress.ended_at) = (Some(reason), Some(now()));
            }
        }
        if self.progress.reason != before {
            self.saved_at = None;
        }
    }

    /// Follows the tasks that an earlier dispatcher left running.
    fn follow_orphans(&mut self) {
        let mut orphans = self.progress.active.clone();
        orphans.retain(|task| !self.held.workers.contains_key(task));
        for task in orphans {
            let is_alive = || self.dir.is_locked(Lock::Task(task));
            if self
                .progress
                .follow(self.dir, task, is_alive)
                .unwrap_or(false)
            {
                self.saved_at = None;
            }
        }
    }

    fn count(&self, phase: Phase) -> usize {
        self.held
            .workers
            .values()
            .filter(|it| it.phase == phase)
            .count()
    }

    fn next_task(&self) -> Option<u32> {
        let most = self
            .spec
            .max_running
            .map_or(MOST_WORKERS, |it| MOST_WORKERS.min(it as usize));
        let has_room = self.progress.active.len() < most
            && self.count(Phase::Arriving) == 0
            && self.count(Phase::Waiting) < MOST_WAITING;
        self.progress
            .next_pending()
            .filter(|_| has_room && !self.progress.is_blocked)
    }

    fn start_task(&mut self, task: u32, command: Vec<OsString>) -> Result<()> {
        let is_alive = |worker: &WorkerHandle| !worker.channel.is_readable();
        let idle = std::iter::from_fn(|| self.held.idle.pop()).find(is_alive);
        let mut worker = idle.map_or_else(|| self.fork_worker(), Ok)?;
        worker.channel.send(&Order::Start(task, command));
        worker.phase = Phase::Arriving;
        self.progress.activate(task);
        self.held.workers.insert(task, worker);
        Ok(())
    }

    fn fork_worker(&mut self) -> Result<WorkerHandle> {
        let parent = std::process::id();
        let (pid, channel) = channel::fork(|dispatcher| {
            self.held = Held::default();
            worker::main(self.dir, self.spec, parent, &dispatcher).unwrap_or_else(report)
        })?;
        let phase = Phase::Arriving;
        Ok(WorkerHandle {
            pid,
            channel,
            phase,
        })
    }

    /// Returns whether the file is up to date.
    fn save(&mut self) -> bool {
        let is_due =
            self.progress.is_over() || self.saved_at.is_none_or(|at| at.elapsed() >= PERIOD);
        if is_due
            && self.saved.as_ref() != Some(&self.progress)
            && self.progress.save(self.dir).is_ok()
        {
            (self.saved, self.saved_at) = (Some(self.progress.clone()), Some(Instant::now()));
        }
        self.saved.as_ref() == Some(&self.progress)
    }

    fn answer_caller(&mut self, answer: Result<()>) {
        let Some(caller) = self.held.caller.take() else {
            return;
        };
        if answer.is_err() && self.occasion == Occasion::Submit {
            for worker in std::mem::take(&mut self.held.workers).values() {
                signals::send(worker.pid, libc::SIGKILL);
                process::reap(worker.pid);
            }
            let _ = self.dir.remove();
        }
        caller.send(&answer);
    }

    /// Waits for the workers and for other commands, and deals with what they say.
    fn wait(&mut self, timeout: Option<Duration>) -> Result<()> {
        let workers = self.held.workers.values().map(|it| it.channel.as_fd());
        let fds = workers.chain(self.held.job.iter().map(|(_, listener)| listener.as_fd()));
        let mut fds: Vec<_> = fds
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let timeout = timeout.and_then(|it| it.try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref())).cannot("wait")?;
        let mut is_ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();

        let has_request = is_ready.pop() == Some(true);
        let tasks: Vec<u32> = self.held.workers.keys().copied().collect();
        for (task, _) in tasks.into_iter().zip(is_ready).filter(|(_, ready)| *ready) {
            self.hear_from(task);
        }
        while let Children::Ended(pid, _) = process::children() {
            process::reap(pid);
        }
        let listener = self.held.job.as_ref().filter(|_| has_request);
        if let Some(asker) =
            listener.and_then(|(_, listener)| listener.accept::<Reply, Change>(PERIOD))
            && let Some(change) = asker.receive()
        {
            asker.send(&self.apply(change));
        }
        Ok(())
    }

    fn hear_from(&mut self, task: u32) {
        let Some(worker) = self.held.workers.get_mut(&task) else {
            return;
        };
        match worker.channel.receive() {
            Some(Report::Stalled(failure)) => self.answer_caller(Err(failure)),
            Some(Report::Waiting) => worker.phase = Phase::Waiting,
            Some(Report::Running) => worker.phase = Phase::Running,
            Some(Report::Ended { is_free }) => {
                // Tasks that end as fast as they arrive would keep the caller until the last one.
                self.answer_caller(Ok(()));
                let worker = self.follow(task).filter(|_| is_free);
                self.held.idle.extend(worker);
            }
            // It died with no result, so from here on its lock tells.
            None => _ = self.held.workers.remove(&task),
        }
    }

    /// Takes the task from its worker if it has a result, and gives that worker.
    fn follow(&mut self, task: u32) -> Option<WorkerHandle> {
        let is_running = matches!(self.progress.follow(self.dir, task, || true), Ok(false));
        (!is_running).then(|| self.held.workers.remove(&task))?
    }

    fn apply(&mut self, change: Change) -> Reply {
        // The caller may have seen results that their workers have yet to report.
        for task in self.held.workers.keys().copied().collect::<Vec<_>>() {
            self.follow(task);
        }
        self.follow_orphans();
        self.saved_at = None;
        match change {
            Change::Retry(tasks) => self.progress.retry(self.dir, &tasks),
            Change::Cancel {
                tasks,
                spares_running,
            } => {
                self.progress.end_pending(&tasks, State::Cancelled);
                self.progress.ended_at = Some(now());
                let workers = self.held.workers.iter().filter(|(task, worker)| {
                    tasks.contains(task) && !(spares_running && worker.phase == Phase::Running)
                });
                workers.for_each(|(_, worker)| worker.channel.send(&Order::Cancel));
                self.save();
                Ok(0)
            }
        }
    }
}
