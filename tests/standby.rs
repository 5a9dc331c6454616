//! What stands ready while a `run` waits, and a queue longer than a transaction probes.

mod common;

use std::fs;

use common::{Job, Run, Signal, TestPool, compile_c, is_running, signal, wait_for, wait_until};

fn only_child_of(pid: u32) -> u32 {
    wait_for("a child", || {
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
        children.ok()?.trim().parse().ok()
    })
}

/// The keeper, and the process that would become the command.
fn crew_of(run: &Job) -> [u32; 2] {
    let keeper = only_child_of(run.pid());
    [keeper, only_child_of(keeper)]
}

#[test]
fn waiting_run_replaces_a_process_of_its_own_that_was_killed() {
    for victim in 0..2 {
        let pool = TestPool::new();
        let mut holder = pool.holder("-g all");
        let mut waiter = pool.waiter("-g all");
        let crew = crew_of(&waiter);
        signal(crew[victim], Signal::KILL);
        wait_until("both to end", || !crew.into_iter().any(is_running));
        holder.finish().succeeds();
        assert_eq!(waiter.wait_started().indices().len(), 8);
        waiter.finish().succeeds();
        assert!(pool.status().leases().is_empty());
    }
}

#[test]
fn run_that_ends_while_it_waits_leaves_no_process() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    for how in [Signal::TERM, Signal::KILL] {
        let waiter = pool.waiter("");
        let crew = crew_of(&waiter);
        waiter.signal(how);
        wait_until("both to end", || !crew.into_iter().any(is_running));
        assert_eq!(waiter.wait().stdout, "");
    }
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
fn command_gets_its_variables_where_memory_cannot_be_shared() {
    let pool = TestPool::new();
    let shim = pool.path("shim.so");
    compile_c(
        "tests/programs/no_shared_clone.c",
        &shim,
        &["-shared", "-fPIC", "-ldl"],
    );
    let run = |line| pool.gpudibs(line).env("LD_PRELOAD", &shim).start().wait();
    let printed = run("run --devices 2,3 -- printenv CUDA_VISIBLE_DEVICES");
    assert_eq!(printed.succeeds().says("clone refused").stdout, "2,3\n");
    run("run -- no-such-command")
        .exits(127)
        .says("cannot run no-such-command");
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
fn paused_command_process_does_not_hold_up_the_start() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let mut waiter = pool.waiter("");
    signal(crew_of(&waiter)[1], Signal::STOP);
    holder.finish().succeeds();
    waiter.wait_started();
    waiter.finish().succeeds();
}

#[test]
fn signal_ahead_of_an_immediate_grant_withdraws_the_request() {
    let pool = TestPool::new();
    pool.run("run -- true").succeeds();
    let lock = pool.lock();
    let job = pool.job("--name service --restart-window 1h");
    crew_of(&job);
    job.signal(Signal::TERM);
    drop(lock);
    assert_eq!(job.wait().signal, Some(libc::SIGTERM));
    assert!(!job.has_started() && pool.fifos().is_empty());
    assert!(pool.status().leases().is_empty());
}
