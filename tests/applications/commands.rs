//! `evict`, `suspend` and `resume`, on requests, jobs and acquired leases.

use crate::common::*;
use crate::*;

/// The id of a new lease on all GPUs.
fn acquire(pool: &TestPool, keys: &str) -> String {
    let printed = pool.run(&format!("acquire -g 8 --format json {keys}"));
    let lease: serde_json::Value = serde_json::from_str(&printed.succeeds().stdout).unwrap();
    lease["id"].as_str().unwrap().to_owned()
}

#[test]
fn suspended_request_holds_nothing_blocks_nobody_and_keeps_its_place() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let mut holder = pool.holder("-g 4");
    let parked = pool.waiter("-g 8 --name big");
    pool.run("run --no-wait -- true").exits(BUSY);
    pool.run("suspend big").succeeds().says("is suspended");
    assert!(pool.run("status").stdout.contains("suspended  wants 8"));
    holder.finish().succeeds();

    let mut passer = pool.holder("-g 8 --no-wait");
    let later = pool.waiter("-g 8");
    pool.run("resume big").succeeds().says("is waiting");
    passer.finish().succeeds();
    parked.wait_started();
    pool.wait_queued(&later);
}

#[test]
fn suspended_job_gives_its_gpus_back_and_runs_again_when_resumed() {
    let pool = TestPool::new();
    let mut job = pool.holder("-g 8 --requeue");
    pool.run(&format!("suspend {}", job.lease())).succeeds();
    wait_output(&job, "gpudibs resume");
    assert_eq!(state(&pool, &job), "suspended");
    pool.run("run -g 8 --no-wait -- true").succeeds();

    pool.run(&format!("resume {}", job.lease())).succeeds();
    wait_output(&job, "GPUDIBS_ATTEMPT=2");
    job.finish().succeeds();
}

#[test]
fn job_that_could_not_come_back_is_not_suspended() {
    let pool = TestPool::new();
    let job = pool.holder("--name once");
    pool.run("suspend once").exits(BAD_USAGE).says("requeue");
    assert_eq!(state(&pool, &job), "held");
}

#[test]
fn evicted_request_never_starts() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g 8");
    let waiter = pool.waiter("--name next");
    pool.run("evict next").succeeds().says("has ended");
    assert_eq!(waiter.wait().exits(FAILED).says("has ended").stdout, "");
}

#[test]
fn lease_that_is_gone_can_be_evicted_but_not_suspended_or_resumed() {
    let pool = TestPool::new();
    pool.run("evict gone").succeeds().says("no lease gone");
    pool.run("resume gone").exits(FAILED).says("no lease gone");
    pool.run("evict").exits(BAD_USAGE);
    let job = pool.holder("--name next --requeue");
    pool.run("suspend gone next").exits(FAILED);
    wait_output(&job, "was suspended");
}

#[test]
fn evicted_shell_keeps_its_lease_until_it_ends() {
    let pool = TestPool::new();
    let mut shell = pool.command("cat").start();
    let id = acquire(&pool, &format!("--owner {} --grace 0", shell.pid()));
    pool.run(&format!("evict {id}")).succeeds();
    pool.run("run --timeout 500ms -- true").exits(BUSY);
    assert_eq!(pool.status().state_of(&id), "stopping");
    let waiter = pool.waiter("");
    shell.finish().succeeds();
    waiter.wait_started();
}

#[test]
fn evicted_timed_lease_ends_after_its_grace_but_not_under_an_inner_job() {
    let pool = TestPool::new();
    let id = acquire(&pool, "--for 1d --grace 0");
    let mut inner = holder_after(&pool, &format!("--within {id} --grace 1h"), STUBBORN);
    pool.run(&format!("evict {id}")).succeeds();
    pool.run("run --timeout 500ms -- true").exits(BUSY);
    let waiter = pool.waiter("-g 8");
    inner.finish().succeeds();
    waiter.wait_started();
}

#[test]
fn acquire_refuses_requeue_as_it_has_nothing_to_run_again() {
    let pool = TestPool::new();
    for term in [
        "--for 5s".to_owned(),
        format!("--owner {}", std::process::id()),
    ] {
        let refused = pool.run(&format!("acquire {term} --requeue"));
        refused.exits(BAD_USAGE).says("no command to run again");
    }
    assert!(pool.status().leases().is_empty());
}

#[test]
fn job_whose_time_runs_out_in_its_grace_is_not_run_again() {
    let pool = TestPool::new();
    let keys = "--name t --requeue --time-limit 3s --grace 3s";
    let job = holder_after(&pool, keys, STUBBORN);
    pool.run("evict t");
    assert_eq!(job.wait().signal, Some(libc::SIGKILL));
    assert!(!job.stderr().contains("attempt 2"), "{}", job.stderr());
}
