//! Several users and containers fight over eight GPUs while their processes are killed at random.
//!
//! For a soak, set `CHAOS_JOBS`, and perhaps `CHAOS_WORKERS` and `CHAOS_SEED`. The seed fixes each
//! worker's choices, though not how the kernel interleaves them.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

use crate::common::*;
use crate::{build, build_shim};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

struct Arena {
    pool: TestPool,
    oracle: PathBuf,
    /// A shim that breaks gpudibs on purpose, in half of the jobs.
    sabotage: Option<PathBuf>,
    kills: AtomicU64,
}

impl Arena {
    fn new() -> Self {
        let pool = TestPool::new();
        for file in pool
            .status()
            .uuids()
            .iter()
            .chain(&["grants", "double-grants"])
        {
            pool.write(file, "");
        }
        let oracle = build(&pool, "oracle", &[]);
        Self {
            pool,
            oracle,
            sabotage: None,
            kills: AtomicU64::new(0),
        }
    }

    fn log(&self, name: &str) -> String {
        fs::read_to_string(self.pool.path(name)).unwrap()
    }

    /// Ends after `jobs` jobs, or at the first double grant.
    fn fight(&self, jobs: u64) {
        let (seed, workers) = (setting("CHAOS_SEED", 1), setting("CHAOS_WORKERS", 12));
        println!("seed {seed}, {workers} workers, {jobs} jobs");
        let mut seeds = Rng::with_seed(seed);
        thread::scope(|scope| {
            for _ in 0..workers {
                let mut random = seeds.fork();
                scope.spawn(move || {
                    for _ in 0..jobs.div_ceil(workers) {
                        if self.log("double-grants").is_empty() {
                            self.one_job(&mut random);
                        }
                    }
                });
            }
        });
    }

    fn one_job(&self, random: &mut Rng) {
        let who = Identity {
            uid: random
                .choice([None, Some(60_001), Some(60_002), Some(60_003)])
                .unwrap(),
            pid_namespace: random.bool(),
        };
        let gpus = random.choice([1, 1, 1, 1, 2, 2, 3, 4, 8]).unwrap();
        let style = random.choice(["stay", "stay", "fork"]).unwrap();
        let mut command = self.pool.gpudibs_as(who, &format!("run -g {gpus} --"));
        command
            .arg(&self.oracle)
            .arg(random.u32(0..40).to_string())
            .arg(style);
        if let Some(shim) = self.sabotage.as_ref().filter(|_| random.bool()) {
            command.env("LD_PRELOAD", shim);
        }
        let job = command.start();

        let moment = random
            .choice([Moment::Never, Moment::Early, Moment::Holding])
            .unwrap();
        if moment == Moment::Holding {
            poll(|| (!job.stdout().is_empty() || job.try_wait().is_some()).then_some(()));
        }
        if moment != Moment::Never {
            let scale = random.choice([2_000, 10_000, 40_000]).unwrap();
            thread::sleep(Duration::from_micros(random.u64(0..scale)));
            self.kill_some(&job, random.u32(1..64));
        }
        let finished = job.wait();
        if moment == Moment::Never && self.sabotage.is_none() {
            assert_eq!(finished.succeeds().stdout, format!("holding {gpus}\n"));
        }
        // Whatever survived gets some time before the guard kills it too.
        thread::sleep(Duration::from_millis(random.u64(0..20)));
    }

    /// Each bit of `choice` stands for one process of the job's tree.
    fn kill_some(&self, job: &Process, choice: u32) {
        let open = |pid: u32| pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok();
        let handles: Vec<_> = tree(job.pid())
            .into_iter()
            .map(|pid| (pid, open(pid)))
            .collect();
        // A pid that is still in the tree after its pidfd was opened is not a stranger's.
        let ours = tree(job.pid());
        for (place, (pid, handle)) in handles.into_iter().enumerate() {
            let chosen = choice >> place & 1 == 1 && ours.contains(&pid) && is_running(pid);
            if chosen && handle.is_some_and(|fd| pidfd_send_signal(fd, Signal::KILL).is_ok()) {
                self.kills.fetch_add(1, Relaxed);
            }
        }
    }
}

/// When a job is attacked.
#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Never,
    Early,
    Holding,
}

fn tree(pid: u32) -> Vec<u32> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
    let children = children.unwrap_or_default();
    let below = children
        .split_whitespace()
        .flat_map(|child| tree(child.parse().unwrap()));
    [pid].into_iter().chain(below).collect()
}

#[test_with::root()]
#[test]
fn random_kills_never_cause_a_double_grant() {
    let (arena, jobs) = (Arena::new(), setting("CHAOS_JOBS", 900));
    arena.fight(jobs);
    assert_eq!(arena.log("double-grants"), "");

    let (grants, kills) = (
        arena.log("grants").lines().count() as u64,
        arena.kills.load(Relaxed),
    );
    println!("{grants} grants, {kills} processes killed");
    assert!(
        grants > jobs / 2 && kills > jobs / 10,
        "too little happened"
    );

    arena.pool.wait_empty();
    let newcomer = Identity::user(60_004);
    arena
        .pool
        .gpudibs_as(newcomer, "run -g 8 --no-wait -- true")
        .run()
        .succeeds();
    arena
        .pool
        .wait_status("every FIFO to be swept", |_| arena.pool.fifos().is_empty());
}

#[test_with::root()]
#[test]
fn oracle_fires_when_liveness_is_broken() {
    let mut arena = Arena::new();
    arena.sabotage = Some(build_shim(&arena.pool, "blind"));
    arena.fight(900);
    assert_ne!(arena.log("double-grants"), "");
}
