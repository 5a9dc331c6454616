//! Four GPUs behind the stand-in NVML, the jobs on them, and the checks that hold in every round.
//!
//! A job runs until it is told to end, so who has which GPU is known without the ledger. The checks
//! make no transaction, since one would serve the queue and hide a hang.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use super::tally::{Checked, Count, Tally, Violation};
use super::{HAS_RELEASED, Sabotage, disk};
use crate::common::{DEADLINE, Job, Signal, TestPool, poll, set_mode, wait_until};
use crate::stand_in::{Driver, StandIn, scenario};

pub const GPUS: usize = 4;
const MODE: u32 = 0o750;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub gpus: usize,
    pub percent: u32,
}

impl Size {
    pub const ONE: Self = Self::whole(1);

    pub const fn whole(gpus: usize) -> Self {
        Self { gpus, percent: 100 }
    }

    fn keys(self) -> String {
        match self.percent {
            100 => format!("-g {}", self.gpus),
            percent => format!("-g {} --gpu-mem {percent}%", self.gpus),
        }
    }
}

pub struct Tenant {
    pub job: Job,
    size: Size,
    pub is_released: bool,
    is_stopped: bool,
    /// Once it has started.
    gpus: Option<Vec<usize>>,
}

impl Tenant {
    pub fn is_waiting(&self) -> bool {
        self.gpus.is_none()
    }

    pub fn has(&self, gpu: usize) -> bool {
        self.gpus.iter().flatten().any(|&own| own == gpu)
    }

    fn queued_as(&self) -> Option<String> {
        let stderr = self.job.stderr();
        let (_, rest) = stderr.split_once("waiting as lease ")?;
        rest.split([':', ' ', '\n']).next().map(str::to_owned)
    }
}

pub struct Host<'a> {
    pub tenants: Vec<Tenant>,
    pub pool: TestPool,
    pub nvml: StandIn,
    /// The scenario with nothing wrong.
    pub healthy: Value,
    /// The GPUs that nobody can be expected to get now.
    pub unusable: Vec<usize>,
    pub random: Rng,
    pub tally: &'a Tally,
    shim: Option<PathBuf>,
    patience: Duration,
}

impl<'a> Host<'a> {
    pub fn new(tally: &'a Tally, sabotage: Option<Sabotage>, mut random: Rng) -> Self {
        let (pool, mut healthy) = (TestPool::unsimulated(), scenario("rtx-3090-x4"));
        for gpu in 0..GPUS {
            healthy["devices"][gpu]["uuid"] = new_uuid("GPU", gpu, &mut random).into();
        }
        disk::mount(&pool);
        let host = Self {
            tenants: Vec::new(),
            nvml: StandIn::new(Driver::Current, &healthy),
            shim: sabotage.map(|sabotage| sabotage.compile(&pool)),
            patience: sabotage.map_or(DEADLINE / 2, |_| DEADLINE / 10),
            unusable: Vec::new(),
            pool,
            healthy,
            random,
            tally,
        };
        fs::create_dir(host.dir()).unwrap();
        set_mode(&host.dir(), MODE);
        host
    }

    /// The state directory.
    pub fn dir(&self) -> PathBuf {
        disk::path(&self.pool).join("state")
    }

    fn adapt(&self, mut command: Command) -> Command {
        command.env("GPUDIBS_DIR", self.dir());
        command.envs(self.shim.iter().map(|shim| ("LD_PRELOAD", shim)));
        self.nvml.serve(command)
    }

    pub fn gpudibs(&self, arguments: &str) -> Command {
        self.adapt(self.pool.gpudibs(arguments))
    }

    /// Starts a job, and waits until it runs or has a place in the queue.
    pub fn submit(&mut self, size: Size, keys: &str, may_be_released: bool) -> Checked {
        let is_released = HAS_RELEASED && may_be_released && self.random.u8(..3) == 0;
        let arguments = format!("run {} {keys}", size.keys());
        let job = Job::start(&mut match is_released {
            true => self.adapt(self.pool.released(None, &arguments)),
            false => self.gpudibs(&arguments),
        });
        self.admit(job, size, is_released);
        let is_in = |host: &Self| {
            let last = host.tenants.last().unwrap();
            !last.is_waiting() || last.queued_as().is_some()
        };
        self.wait(Violation::Hangs, "a request to be taken", is_in)?;
        let is_waiting = self.tenants.last().unwrap().is_waiting();
        self.tally.add(match (is_released, is_waiting) {
            (true, true) => Count::ReleasedWaiters,
            (true, false) => Count::ReleasedHolders,
            (false, true) => Count::Waiters,
            (false, false) => Count::Holders,
        });
        Ok(())
    }

    fn admit(&mut self, job: Job, size: Size, is_released: bool) {
        self.tenants.push(Tenant {
            job,
            size,
            is_released,
            is_stopped: false,
            gpus: None,
        });
    }

    /// Runs a request for one GPU that will not wait. Gives its exit status, which is 0 if it runs on.
    pub fn try_newcomer(&mut self, mut run: Command) -> Checked<i32> {
        let job = Job::start(run.arg("--no-wait"));
        wait_until("a grant or a refusal", || {
            job.has_started() || job.try_wait().is_some()
        });
        if let Some(refused) = job.try_wait() {
            self.tally.add(Count::Refusals);
            return Ok(refused.code.unwrap_or(-1));
        }
        self.admit(job, Size::ONE, false);
        self.look().map(|()| 0)
    }

    /// Notes the jobs that have started, and checks that none has ended or shares too much.
    fn look(&mut self) -> Checked {
        for tenant in &mut self.tenants {
            if let Some(ended) = tenant.job.try_wait() {
                return Violation::LostRequests.because(format!("{ended:?}"));
            }
            if tenant.is_waiting() && tenant.job.has_started() {
                let uuids = tenant.job.uuids();
                tenant.gpus = Some(uuids.iter().map(|uuid| gpu_of(uuid)).collect());
                self.tally.add(Count::Grants);
                if tenant
                    .queued_as()
                    .is_some_and(|id| id != tenant.job.lease())
                {
                    return Violation::LostRequests.because("a request was queued anew".into());
                }
            }
        }
        match (0..GPUS).find(|&gpu| self.load(gpu) > 100) {
            Some(gpu) => Violation::DoubleGrants.because(format!("GPU {gpu}\n{}", self.describe())),
            None => Ok(()),
        }
    }

    fn load(&self, gpu: usize) -> u32 {
        let users = self.tenants.iter().filter(|tenant| tenant.has(gpu));
        users.map(|tenant| tenant.size.percent).sum()
    }

    /// Keeps checking until `is_done`. Running out of patience is the violation `otherwise`.
    pub fn wait(
        &mut self,
        otherwise: Violation,
        what: &str,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> Checked {
        let give_up = Instant::now() + self.patience;
        let outcome = poll(|| match self.look() {
            Err(violation) => Some(Err(violation)),
            Ok(()) if is_done(self) => Some(Ok(true)),
            Ok(()) => (Instant::now() > give_up).then_some(Ok(false)),
        });
        match outcome.transpose()? {
            Some(true) => Ok(()),
            _ => otherwise.because(format!("waited in vain for {what}\n{}", self.describe())),
        }
    }

    /// Keeps checking for as long as a disturbance is to last.
    pub fn endure(&mut self, span: Duration) -> Checked {
        let end = Instant::now() + span;
        self.wait(Violation::Hangs, "time to pass", |_| Instant::now() >= end)
    }

    /// Waits until no GPU is idle beside a waiter. A large request may keep GPUs from small ones, but if
    /// every running waiter fits then the first does.
    pub fn settle(&mut self) -> Checked {
        self.wait(Violation::Hangs, "a waiter to get an idle GPU", |host| {
            let fits = |tenant: &&Tenant| {
                let usable = (0..GPUS).filter(|gpu| !host.unusable.contains(gpu));
                let has_room = |&gpu: &usize| host.load(gpu) + tenant.size.percent <= 100;
                usable.filter(has_room).count() >= tenant.size.gpus
            };
            let running = |tenant: &&Tenant| tenant.is_waiting() && !tenant.is_stopped;
            let waiters = Vec::from_iter(host.tenants.iter().filter(running));
            // A released waiter never learns of a GPU that was missing when it last looked.
            let is_new = |tenant: &&Tenant| !tenant.is_released;
            let is_owed = waiters.iter().any(is_new) || host.holders().is_empty();
            waiters.is_empty() || !is_owed || !waiters.iter().all(fits)
        })
    }

    pub fn holders(&self) -> Vec<usize> {
        Vec::from_iter((0..self.tenants.len()).filter(|&at| !self.tenants[at].is_waiting()))
    }

    pub fn waiters(&self) -> Vec<usize> {
        Vec::from_iter((0..self.tenants.len()).filter(|&at| self.tenants[at].is_waiting()))
    }

    /// Lets a job end, or kills it. `run` may be held up on its way out, so it is given back.
    pub fn dismiss(&mut self, at: usize) -> Checked<Option<Job>> {
        self.look()?;
        let mut tenant = self.tenants.remove(at);
        if tenant.is_waiting() || self.random.u8(..4) == 0 {
            self.tally.add(Count::Kills);
            return Ok(None);
        }
        tenant.job.close_stdin();
        Ok(Some(tenant.job))
    }

    pub fn expect_success(&mut self, job: &Job) -> Checked {
        self.wait(Violation::Hangs, "a job to end", |_| {
            job.try_wait().is_some()
        })?;
        match job.wait() {
            ended if ended.code == Some(0) => Ok(()),
            ended => Violation::Errors.because(format!("{ended:?}")),
        }
    }

    pub fn end(&mut self, at: usize) -> Checked {
        self.dismiss(at)?
            .map_or(Ok(()), |job| self.expect_success(&job))
    }

    pub fn end_users_of(&mut self, gpu: usize) -> Checked {
        let users = Vec::from_iter((0..self.tenants.len()).filter(|&at| self.tenants[at].has(gpu)));
        users.into_iter().rev().try_for_each(|at| self.end(at))
    }

    /// Runs `meddle` between two transactions.
    pub fn with_lock<T>(&mut self, meddle: impl FnOnce(&mut Self) -> T) -> T {
        let dir = File::open(self.dir()).unwrap();
        fs2::FileExt::lock_exclusive(&dir).unwrap();
        let outcome = meddle(self);
        // Closing is not enough while another thread's forked child has the descriptor.
        fs2::FileExt::unlock(&dir).unwrap();
        outcome
    }

    /// As Ctrl-Z would, which waits for a transaction to end.
    pub fn stop(&mut self, at: usize) {
        self.with_lock(|host| {
            let tenant = &mut host.tenants[at];
            tenant.job.signal(Signal::STOP);
            tenant.is_stopped = true;
            let stat = format!("/proc/{}/stat", tenant.job.pid());
            wait_until("the process to stop", || {
                let stat = fs::read_to_string(&stat).unwrap();
                stat.contains(") T ") || stat.contains(") Z ")
            });
        });
        self.tally.add(Count::Stops);
    }

    pub fn continue_all(&mut self) {
        for tenant in self.tenants.iter_mut().filter(|tenant| tenant.is_stopped) {
            tenant.job.signal(Signal::CONT);
            tenant.is_stopped = false;
        }
    }

    /// Ends the holders one by one until every request has had its turn, the stopped ones last.
    pub fn drain(&mut self) -> Checked {
        while !self.tenants.is_empty() {
            self.settle()?;
            match self.random.choice(self.holders()) {
                Some(at) if !self.tenants[at].is_stopped => self.end(at)?,
                _ => self.continue_all(),
            }
        }
        // Nothing of the round may be left to hold a GPU.
        self.submit(Size::whole(GPUS), "", false)?;
        self.settle()?;
        self.end(0)?;
        self.check_mode()
    }

    pub fn check_mode(&self) -> Checked {
        let mode = fs::metadata(self.dir()).map_or(0, |dir| dir.permissions().mode() & 0o777);
        match mode & !MODE {
            0 => Ok(()),
            _ => Violation::Exposures.because(format!("the directory has mode {mode:o}")),
        }
    }

    fn describe(&self) -> String {
        let line = |it: &Tenant| {
            let (pid, size, gpus, stderr) = (it.job.pid(), it.size, &it.gpus, it.job.stderr());
            let stderr = Vec::from_iter(stderr.lines().filter(|line| !line.starts_with(' ')));
            let (released, stopped) = (it.is_released, it.is_stopped);
            format!(
                "{pid}: {size:?} on {gpus:?}, released {released}, stopped {stopped}: {stderr:?}\n"
            )
        };
        let ledger = fs::read_to_string(self.dir().join(crate::common::LEDGER_FILES[0]));
        String::from_iter(self.tenants.iter().map(line)) + ledger.unwrap_or_default().trim_end()
    }
}

/// A UUID that was never used before, which ends in its GPU's index.
pub fn new_uuid(kind: &str, gpu: usize, random: &mut Rng) -> String {
    format!("{kind}-{:08x}-0000-0000-0000-{gpu:012}", random.u32(..))
}

fn gpu_of(uuid: &str) -> usize {
    uuid.rsplit('-').next().unwrap().parse().unwrap()
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        self.tenants.clear();
        disk::unmount(&self.pool);
    }
}
