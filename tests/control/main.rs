//! Changing and ending leases from the command line: `shell`, `release`, `update` and `evict --kill`.

#[path = "../common/mod.rs"]
mod common;

mod killing;
mod masks;
mod subshell;
mod updating;

use common::*;

/// Runs a script that stops at its first failure.
#[track_caller]
fn script(pool: &TestPool, text: &str) -> Finished {
    pool.command("sh").args(["-ec", text]).run()
}

/// The id of a lease that `acquire` takes with these flags.
#[track_caller]
fn acquire(pool: &TestPool, flags: &str) -> String {
    let printed = pool
        .run(&format!("acquire --format json {flags}"))
        .succeeds();
    let lease: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
    lease["id"].as_str().unwrap().to_owned()
}
