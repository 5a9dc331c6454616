//! What an operator sees and does: status, drains, history, metrics and diagnosis.

#[path = "../common/mod.rs"]
mod common;
#[path = "../stand_in/mod.rs"]
mod stand_in;

mod busy_host;
mod doctor;
mod drain;
mod history;
mod hostile;
mod manual;
mod metrics;
mod status;
mod waiting;
mod watch;

use common::{Process, TestPool, poll};
use serde_json::{Value, json};

const GIB: u64 = 1 << 30;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
fn wait_said(process: &Process, part: &str) {
    poll(|| process.stderr().contains(part).then_some(()));
    assert_has(&process.stderr(), part);
}

/// What a command prints, with each run of spaces as one.
#[track_caller]
fn printed(pool: &TestPool, arguments: &str) -> String {
    let text = pool.run(arguments).succeeds().stdout;
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    text.lines().map(squeeze).collect()
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Makes the driver report this load, and these pids with their GiB.
fn load(pool: &TestPool, gpu: usize, percent: u32, processes: &[(u32, u64)]) {
    pool.edit_machine(|machine| {
        let gpu = &mut machine["devices"][gpu];
        let process = |(pid, gib): &(u32, u64)| json!({"pid": pid, "memory": gib * GIB});
        gpu["utilization"] = percent.into();
        gpu["processes"] = processes.iter().map(process).collect();
        gpu["memory_used"] = processes
            .iter()
            .map(|(_, gib)| gib * GIB)
            .sum::<u64>()
            .into();
    });
}

/// The name that status gives the user who runs the tests.
fn me() -> String {
    use common::Run;
    let id = std::process::Command::new("id").arg("-un").run();
    id.stdout.trim().to_owned()
}
