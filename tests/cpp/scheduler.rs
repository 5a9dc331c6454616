//! The example scheduler, built each way that the manual gives, against a prefix that has moved.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{Process, Run, Signal, TestPool, project_path, wait_until};
use crate::install::moved_prefix;

/// Fails if another job has one of its GPUs: with `set -C`, only one can create the file.
const JOB: &str = r#"set -eC; IFS=,
    for gpu in $GPUDIBS_UUIDS; do echo $JOB > $gpu; done
    echo $JOB $CUDA_VISIBLE_DEVICES >> log
    rm $GPUDIBS_UUIDS"#;

fn built_by_cmake(pool: &TestPool, target: &str) -> PathBuf {
    let mut configure = pool.command("cmake");
    configure.args(["-B", "out", &format!("-DGPUDIBS_TARGET={target}"), "-S"]);
    configure.arg(project_path("examples/scheduler"));
    configure.env("CMAKE_PREFIX_PATH", moved_prefix(pool, "lib"));
    configure.run().succeeds();
    let mut build = pool.command("cmake");
    build.args(["--build", "out"]).run().succeeds();
    pool.path("out/scheduler")
}

fn built_by_pkg_config(pool: &TestPool, flags: &str) -> PathBuf {
    let libdir = "lib/multi-arch";
    let search = moved_prefix(pool, libdir).join(libdir).join("pkgconfig");
    let script = format!(r#"c++ -std=c++17 "$0" {flags} -o scheduler"#);
    let mut build = pool.command("sh");
    build.args(["-c", &script]).env("PKG_CONFIG_PATH", search);
    build.arg(project_path("examples/scheduler/scheduler.cpp"));
    build.run().succeeds();
    pool.path("scheduler")
}

/// All the jobs may take long on a busy machine, so only a pool that stands still counts as a hang.
fn wait_for_summary(pool: &TestPool, scheduler: &Process) {
    // The history grows only with grants and ends. Waiters rewrite the ledger even in a hang.
    let history = || fs::metadata(pool.dir().join("history.jsonl")).map_or(0, |it| it.len());
    let is_over = || scheduler.stdout().contains("succeeded") || scheduler.try_wait().is_some();
    while !is_over() {
        let seen = history();
        wait_until("the scheduler to go on", || is_over() || history() != seen);
    }
}

fn assert_runs_200_jobs(pool: &TestPool, scheduler: &Path) {
    let running = pool.command(scheduler).args(["sh", "-c", JOB]).start();
    wait_for_summary(pool, &running);
    assert_eq!(
        running.wait().succeeds().stdout,
        "200 of 200 jobs succeeded\n"
    );
    let log = fs::read_to_string(pool.path("log")).unwrap();
    let jobs = log.lines().map(|line| {
        let (number, gpus) = line.split_once(' ').unwrap();
        (number.parse().unwrap(), gpus.split(' ').count())
    });
    let expected = (0..200).zip([1, 1, 2, 1, 4].into_iter().cycle());
    assert_eq!(jobs.collect::<BTreeSet<_>>(), expected.collect());
    assert!(pool.status().leases().is_empty());
}

fn assert_needs_no_prefix(pool: &TestPool, scheduler: &Path) {
    fs::remove_dir_all(pool.path("moved")).unwrap();
    assert_runs_200_jobs(pool, scheduler);
}

#[test]
fn cmake_links_the_shared_library() {
    let pool = TestPool::new();
    let scheduler = built_by_cmake(&pool, "gpudibs::gpudibs");
    assert_runs_200_jobs(&pool, &scheduler);
    fs::remove_file(pool.path("moved/lib/libgpudibs.so.0")).unwrap();
    pool.command(scheduler).run().says("libgpudibs.so.0");
}

#[test]
fn cmake_links_the_static_library() {
    let pool = TestPool::new();
    assert_needs_no_prefix(&pool, &built_by_cmake(&pool, "gpudibs::static"));
}

#[test]
fn pkg_config_links_the_static_library() {
    let pool = TestPool::new();
    let flags =
        "$(pkg-config --static --cflags --libs gpudibs | sed 's/-lgpudibs/-l:libgpudibs.a/')";
    assert_needs_no_prefix(&pool, &built_by_pkg_config(&pool, flags));
}

#[test]
fn pkg_config_links_the_shared_library_and_jobs_outlive_their_scheduler() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let flags = "$(pkg-config --cflags --libs gpudibs) \
                 -Wl,-rpath,$(pkg-config --variable=libdir gpudibs)";
    let scheduler = built_by_pkg_config(&pool, flags);
    assert_runs_200_jobs(&pool, &scheduler);

    let mut command = pool.command(scheduler);
    let mut running = command.args(["sh", "-c", "echo up; read line"]).start();
    // The fifth job wants four GPUs, and keeps the last three for itself.
    wait_until("four jobs", || running.stdout().lines().count() == 4);
    pool.wait_status("all 200 to be queued", |now| now.leases().len() == 200);
    running.signal(Signal::KILL);
    running.wait();
    let status = pool.status();
    assert_eq!(status.leases_in("orphaned").len(), 4);
    assert_eq!(status.devices_in("held").len(), 5);
    running.close_stdin();
    pool.wait_empty();
}

#[test]
fn scheduler_stops_a_job_that_is_evicted() {
    let pool = TestPool::new();
    let scheduler = built_by_cmake(&pool, "gpudibs::gpudibs");
    let job = "[ $JOB != 0 ] || { echo $GPUDIBS_LEASE; exec cat; }";
    let running = pool.command(scheduler).args(["sh", "-c", job]).start();
    wait_until("the first job", || running.stdout().ends_with('\n'));
    let mut options = gpudibs::Options::new();
    for (key, value) in pool.options() {
        options.set(key, &value).unwrap();
    }
    let admin = gpudibs::Pool::open_with(&options).unwrap();
    assert_eq!(admin.evict(running.stdout().trim()).unwrap().len(), 1);
    wait_for_summary(&pool, &running);
    assert!(running.stdout().ends_with("199 of 200 jobs succeeded\n"));
    running.wait();
}
