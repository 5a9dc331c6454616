//! Gangs, queues and eviction, with real processes on simulated machines.

#[path = "../common/mod.rs"]
mod common;

mod backfill;
mod commands;
mod gangs;
mod preemption;
mod quotas;
mod stopping;
mod users;

use common::{Job, Process, TestPool, poll};

const BAD_USAGE: i32 = 2;
const BUSY: i32 = 75;
const FAILED: i32 = 125;

/// Goes on after TERM, until its stdin closes.
const STUBBORN: &str = "trap '' TERM";

/// A job that has started. Its shell runs `prelude` first.
#[track_caller]
fn holder_after(pool: &TestPool, keys: &str, prelude: &str) -> Job {
    let job = Job::start_after(&mut pool.gpudibs(&format!("run {keys}")), prelude);
    job.wait_started();
    job
}

#[track_caller]
fn state(pool: &TestPool, job: &Job) -> String {
    pool.status().state_of(&job.lease()).to_owned()
}

/// Asserts that the job queues, and that status gives a reason with each of `parts`.
#[track_caller]
fn assert_waits_for(pool: &TestPool, job: &Job, parts: &[&str]) {
    let id = pool.wait_queued(job);
    let status = pool.status();
    let reason = status.lease(&id).unwrap()["reason"].as_str().unwrap();
    assert!(parts.iter().all(|it| reason.contains(it)), "{reason}");
    let shown = pool.run("status").succeeds().stdout;
    assert!(shown.contains(reason), "{shown}");
}

#[track_caller]
fn assert_terminated(job: &Job, why: &str) {
    assert_eq!(job.wait().says(why).signal, Some(libc::SIGTERM));
}

#[track_caller]
fn wait_output(process: &Process, text: &str) {
    let output = || process.stdout() + &process.stderr();
    poll(|| (output().contains(text) || process.try_wait().is_some()).then_some(()));
    assert!(output().contains(text), "no {text:?} in {}", output());
}

fn pid_of(job: &Job) -> String {
    format!("pid {}", job.pid())
}
