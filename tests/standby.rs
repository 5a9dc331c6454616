//! A `run` from its wait to its start, and a queue longer than a transaction probes.

mod common;

use std::fs;

use common::{Process, Run, Signal, TestPool, is_running, signal, wait_for, wait_until};

fn children_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default()
}

fn only_child_of(pid: u32) -> u32 {
    wait_for("a child", || children_of(pid).trim().parse().ok())
}

/// A `run` that has its grant, and waits for the pool's lock to record the two processes that come
/// with it: the keeper, and the process that would become the command.
fn unrecorded(pool: &TestPool) -> (Process, [u32; 2], impl Sized) {
    use rustix::fs::{Mode, OFlags, open};

    // A warning to a full pipe stalls `run` just after the grant.
    pool.write_config("unknown = 1\n");
    pool.command("mkfifo").arg("stderr").run().succeeds();
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = open(pool.path("stderr"), flags, Mode::empty()).unwrap();
    while rustix::io::write(&pipe, &[b'\n'; 4096]).is_ok() {}
    let script = "exec gpudibs run -g all -- sh -c ': >ran; read line; exit 7' 2>stderr";
    let run = pool.command("sh").args(["-c", script]).start();
    pool.wait_status("the grant", |status| status.leases_in("held").len() == 1);
    let lock = pool.lock();
    rustix::io::read(&pipe, &mut vec![0; 1 << 20]).unwrap();
    let keeper = only_child_of(run.pid());
    (run, [keeper, only_child_of(keeper)], (lock, pipe))
}

#[test]
fn waiting_run_has_no_other_process() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    assert_eq!(children_of(pool.waiter("").pid()), "");
}

#[test]
fn command_never_starts_if_run_ends_before_recording_it() {
    for how in [Signal::TERM, Signal::KILL] {
        let pool = TestPool::new();
        let (run, processes, lock) = unrecorded(&pool);
        run.signal(how);
        drop(lock);
        assert_eq!(run.wait().signal, Some(how.as_raw()));
        wait_until("both to end", || !processes.into_iter().any(is_running));
        assert!(!pool.path("ran").exists());
        assert!(pool.status().leases().is_empty());
    }
}

#[test]
fn command_starts_once_recorded_however_long_the_lock_is_held() {
    let pool = TestPool::new();
    let (mut run, _, lock) = unrecorded(&pool);
    // Longer than the lock timeout.
    std::thread::sleep(std::time::Duration::from_secs(6));
    assert!(!pool.path("ran").exists());
    drop(lock);
    run.finish().exits(7);
    assert!(pool.status().leases().is_empty());
}

#[test]
fn run_takes_over_from_a_keeper_that_is_killed_before_the_start() {
    let pool = TestPool::new();
    let (mut run, [keeper, _], lock) = unrecorded(&pool);
    // The keeper does this after it has told `run` of the command's process.
    wait_until("the keeper to leave the directory", || {
        fs::read_link(format!("/proc/{keeper}/cwd")).is_ok_and(|cwd| cwd.as_os_str() == "/")
    });
    signal(keeper, Signal::KILL);
    drop(lock);
    wait_until("the command", || pool.path("ran").exists());
    pool.run("run --no-wait -- true").exits(75);
    run.finish().exits(7);
    assert!(pool.status().leases().is_empty());
}

#[test]
fn grant_after_a_wait_records_the_command_so_that_it_keeps_the_lease_alone() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let close_keep = r#"for fd in /proc/$$/fd/*; do
        case $(readlink $fd) in *.keep) eval "exec ${fd##*/}>&-";; esac
    done; echo closed; read line"#;
    let mut waiter = pool
        .gpudibs("run -g all -- bash -c")
        .arg(close_keep)
        .start();
    pool.wait_status("the request", |status| status.leases().len() == 2);
    holder.finish().succeeds();
    wait_until("the command", || waiter.stdout().contains("closed"));
    let keeper = only_child_of(waiter.pid());
    waiter.signal(Signal::KILL);
    signal(keeper, Signal::KILL);
    pool.wait_status("the orphan", |status| {
        status.leases_in("orphaned").len() == 1 && !is_running(keeper)
    });
    pool.run("run --no-wait -- true").exits(75);
    waiter.close_stdin();
    pool.wait_empty();
}

#[test]
fn requeued_job_outlasts_a_bad_config() {
    let pool = TestPool::new();
    let mut job = pool.holder("--requeue --name job");
    pool.write_config("order = 3");
    pool.run("evict job").succeeds();
    wait_until("the explanation", || {
        job.stderr().contains("will queue again")
    });
    pool.write_config("");
    wait_until("the next attempt", || {
        job.stdout().contains("GPUDIBS_ATTEMPT=2")
    });
    job.finish().succeeds();
}

#[test]
fn dead_waiters_far_down_a_queue_hold_nobody_up() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let (library, mut request) = (pool.open(), gpudibs::Request::new());
    request.set("priority", "-1").unwrap();
    let _front: Vec<_> = (0..70).map(|_| library.submit(&request).unwrap()).collect();
    let doomed = pool.waiter("-g all --priority 2");
    let mut last = pool.waiter("-g all --priority 1");
    doomed.signal(Signal::KILL);
    holder.finish().succeeds();
    assert_eq!(last.wait_started().indices().len(), 8);
    last.finish().succeeds();
}

#[test]
fn eviction_ends_a_job_whose_process_was_paused_before_the_start() {
    let pool = TestPool::new();
    let (run, [_, command], lock) = unrecorded(&pool);
    signal(command, Signal::STOP);
    drop(lock);
    pool.run(&format!(
        "evict {}",
        pool.status().leases()[0]["id"].as_str().unwrap()
    ))
    .succeeds();
    assert_eq!(run.wait().signal, Some(libc::SIGTERM));
    assert!(pool.status().leases().is_empty());
}

#[test]
fn signal_ahead_of_an_immediate_grant_withdraws_the_request() {
    let pool = TestPool::new();
    pool.run("run -- true").succeeds();
    let lock = pool.lock();
    let job = pool.job("--name service --restart-window 1h");
    wait_until("run to block its signals", || {
        let status = fs::read_to_string(format!("/proc/{}/status", job.pid())).unwrap();
        status.contains("Name:\tgpudibs") && !status.contains("SigBlk:\t0000000000000000")
    });
    job.signal(Signal::TERM);
    drop(lock);
    assert_eq!(job.wait().signal, Some(libc::SIGTERM));
    assert!(!job.has_started() && pool.fifos().is_empty());
    assert!(pool.status().leases().is_empty());
}
