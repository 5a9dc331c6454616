//! What a long queue costs while nothing happens.

use std::fs;
use std::time::{Duration, Instant};

use super::Sabotage;
use super::tally::{Checked, Violation};
use crate::common::{Job, TestPool, wait_until};

/// Half of the queue, at its front. Under `fifo` each reserves a part of the free GPUs, which is costly.
const SHARES: &str = "-g 8 --gpu-mem 600M";
const MIX: [&str; 5] = [
    "-g 8",
    "-g 2 --gpu-mem 600M --queue small",
    "--gang workers:members=4,gpus=2",
    "-g 1 --queue small",
    "-g 8 --gpu-mem 2G",
];
const QUOTA: &str = "[queues.small]\nquota = 2\nborrow-limit = 0\n";
const MOST_COMMITS_PER_SECOND: f64 = 5.0;
const MOST_PERCENT_OF_A_CORE: f64 = 3.0;
/// The first may still have the queue's arrival in it.
const TRIES: usize = 3;

/// A busy machine adds neither commits nor CPU time, but only an optimised build is held to the latter.
pub fn check(waiters: usize, order: &str, sabotage: Option<Sabotage>) -> Checked {
    let mut most_files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    most_files.current = most_files.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, most_files).unwrap();

    let pool = TestPool::new();
    pool.write_config(format!("order = {order:?}\n{QUOTA}"));
    let shim = sabotage.map(|sabotage| sabotage.compile(&pool));
    let _holder = pool.holder("-g 2 --queue small");
    let queue = |keys| loop {
        let mut run = pool.gpudibs(&format!("run {keys}"));
        let job = Job::start(run.envs(shim.iter().map(|shim| ("LD_PRELOAD", shim))));
        let is_queued = || job.stderr().contains("waiting as lease");
        wait_until("a place in the queue", || {
            assert!(!job.has_started(), "{keys} did not have to wait");
            is_queued() || job.try_wait().is_some()
        });
        if is_queued() {
            break job;
        }
        // A restless queue can keep a newcomer from the lock.
        job.wait().says("has been locked for");
    };
    let keys = std::iter::repeat_n(SHARES, waiters / 2).chain(MIX.into_iter().cycle());
    let jobs = Vec::from_iter(keys.take(waiters).map(queue));
    let totals = || {
        let _lock = pool.lock();
        let commits = pool.ledger_file()["generation"].as_f64().unwrap();
        (
            commits,
            jobs.iter().map(cpu_seconds).sum::<f64>(),
            Instant::now(),
        )
    };

    // Two of the slowest timers.
    let span = Duration::from_millis(30 * waiters as u64).max(Duration::from_secs(4));
    let mut figures = String::new();
    for _ in 0..TRIES {
        let before = totals();
        std::thread::sleep(span);
        let after = totals();
        let seconds = (after.2 - before.2).as_secs_f64();
        let commits = (after.0 - before.0) / seconds;
        let percent = 100.0 * (after.1 - before.1) / seconds;
        figures = format!(
            "{waiters} idle waiters, {order}: {percent:.2}% of a core, {commits:.1} commits/s"
        );
        println!("{figures}");
        if let Some(ended) = jobs.iter().find_map(|job| job.try_wait()) {
            return Violation::LostRequests.because(format!("{ended:?}"));
        }
        if commits <= MOST_COMMITS_PER_SECOND
            && (cfg!(debug_assertions) || percent < MOST_PERCENT_OF_A_CORE)
        {
            return Ok(());
        }
    }
    Violation::Restlessness.because(figures)
}

fn cpu_seconds(job: &Job) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", job.pid())).unwrap();
    let nanos = threads.flatten().filter_map(|thread| {
        let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        stat.split(' ').next()?.parse::<f64>().ok()
    });
    let seconds = nanos.sum::<f64>() / 1e9;
    assert!(seconds > 0.0, "this kernel does not count CPU time");
    seconds
}
