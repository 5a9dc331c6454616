//! Who gets which GPUs and when, and what bad input does. All on simulated machines.

#[path = "../common/mod.rs"]
mod common;

mod access;
mod attach;
mod bad_input;
mod config;
mod keys;
mod ledger;
mod masks;
mod nesting;
mod placement;
mod queue;
mod resources;
mod restart;
mod shares;
mod typed;

use std::process::Command;

use common::{Finished, Job, Run, TestPool};
use gpudibs::{Options, Pool, Request};
use serde_json::json;

const GIB: u64 = 1 << 30;

const BAD_USAGE: i32 = 2;
const BUSY: i32 = 75;
const FAILED: i32 = 125;

/// Opens the pool in this process.
fn open(pool: &TestPool) -> Pool {
    Pool::open_with(&options(pool)).unwrap()
}

fn options(pool: &TestPool) -> Options {
    let mut options = Options::new();
    for (key, value) in pool.options() {
        options.set(key, &value).unwrap();
    }
    options
}

fn request(keys: &[(&str, &str)]) -> Request {
    let mut request = Request::new();
    for (key, value) in keys {
        request.set(key, value).unwrap();
    }
    request
}

/// The `CUDA_VISIBLE_DEVICES` that `gpudibs run` gives at once.
#[track_caller]
fn mask_from(run: &mut Command) -> String {
    let granted = run
        .args(["--no-wait", "--", "printenv", "CUDA_VISIBLE_DEVICES"])
        .run();
    granted.succeeds().stdout.trim_end().to_owned()
}

#[track_caller]
fn mask_for(pool: &TestPool, keys: &str) -> String {
    mask_from(&mut pool.gpudibs(&format!("run {keys}")))
}

/// Asserts that `gpudibs run` fails with `code`, starts nothing, and changes no lease.
#[track_caller]
fn refusal_of(pool: &TestPool, run: &mut Command, code: i32) -> Finished {
    let holdings = || {
        let status = pool.status();
        let leases = status.leases().iter();
        leases
            .map(|l| json!([l["id"], l["state"], l["devices"]]))
            .collect::<Vec<_>>()
    };
    let before = (holdings(), pool.fifos());
    let outcome = run.args(["--", "echo", "started"]).run().exits(code);
    assert_eq!(outcome.stdout, "");
    let fifos = pool.fifos();
    assert_eq!((holdings(), fifos), before, "{outcome:#?}");
    outcome
}

#[track_caller]
fn refusal(pool: &TestPool, keys: &str, code: i32) -> Finished {
    refusal_of(pool, &mut pool.gpudibs(&format!("run {keys}")), code)
}

/// Shows a process without a lease on a GPU of an editable pool.
fn occupy(pool: &TestPool, index: usize, bytes: u64) {
    pool.edit_machine(|machine| {
        let gpu = &mut machine["devices"][index];
        gpu["memory_used"] = json!(bytes);
        // Above the largest pid there can be, so never the requester's.
        gpu["processes"] = json!([{"pid": 5_000_000, "memory": bytes}]);
    });
}

fn vacate(pool: &TestPool, index: usize) {
    pool.edit_machine(|machine| {
        machine["devices"][index]["memory_used"] = json!(0);
        machine["devices"][index]["processes"] = json!([]);
    });
}

/// The ledger's word, as a job that has not started may only be slow.
#[track_caller]
fn assert_waiting(pool: &TestPool, job: &Job) {
    let status = pool.status();
    let waits = status
        .leases_in("waiting")
        .iter()
        .any(|lease| lease["pid"] == job.pid());
    assert!(waits && !job.has_started(), "{:#}", status.0);
}
