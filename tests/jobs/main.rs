//! Batch jobs: `submit`, `jobs`, `logs`, `wait`, `update`, `cancel`, `retry` and `clean`.

#[path = "../common/mod.rs"]
mod common;

mod arrays;
mod cancelling;
mod conditions;
mod faults;
mod files;
mod submitting;
mod updating;

use std::fs;

use common::*;
use serde_json::Value;

/// Runs until `Jobs::let_go`, or until the test's directory is removed.
const HOLD: &str = r#"while [ -e "$XDG_STATE_HOME/../hold" ]; do sleep 0.02; done"#;

/// A pool in which a file named `hold` keeps jobs running.
fn pool() -> TestPool {
    let pool = TestPool::new();
    pool.write("hold", "");
    pool
}

trait Jobs {
    /// Submits a shell script, and returns the job's id.
    fn submit(&self, flags: &str, script: &str) -> String;
    /// Runs a shell script in which `gpudibs` is this pool's.
    fn shell(&self, script: &str) -> Finished;
    fn jobs(&self, which: &str) -> Vec<Value>;
    fn states(&self, which: &str) -> Vec<String>;
    /// Waits for the tasks to have these states, which are separated by spaces.
    fn wait_states(&self, which: &str, states: &str);
    fn read(&self, name: &str) -> String;
    fn log(&self, job: &str) -> String;
    fn let_go(&self);
    /// The pid of the worker of a task that has a lease.
    fn worker(&self, task: &str) -> u32;
}

impl Jobs for TestPool {
    #[track_caller]
    fn submit(&self, flags: &str, script: &str) -> String {
        let mut submit = self.gpudibs(&format!("submit {flags} -- sh -c"));
        let printed = submit.arg(script).run().succeeds().stdout;
        printed.strip_suffix('\n').unwrap().to_owned()
    }

    #[track_caller]
    fn shell(&self, script: &str) -> Finished {
        self.command("sh").args(["-c", script]).run()
    }

    #[track_caller]
    fn jobs(&self, which: &str) -> Vec<Value> {
        serde_json::from_str(&self.run(&format!("jobs --json {which}")).succeeds().stdout).unwrap()
    }

    #[track_caller]
    fn states(&self, which: &str) -> Vec<String> {
        self.jobs(which)
            .iter()
            .map(|it| text(&it["state"]))
            .collect()
    }

    #[track_caller]
    fn wait_states(&self, which: &str, states: &str) {
        poll(|| (self.states(which).join(" ") == states).then_some(()));
        assert_eq!(
            self.states(which).join(" "),
            states,
            "{:#?}",
            self.jobs(which)
        );
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    #[track_caller]
    fn log(&self, job: &str) -> String {
        self.run(&format!("logs {job}")).succeeds().stdout
    }

    fn let_go(&self) {
        fs::remove_file(self.path("hold")).unwrap();
    }

    #[track_caller]
    fn worker(&self, task: &str) -> u32 {
        let (id, status) = (self.jobs(task)[0]["lease"].clone(), self.status());
        let lease = status
            .leases()
            .iter()
            .find(|lease| lease["id"] == id)
            .unwrap();
        lease["pid"].as_u64().unwrap() as u32
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn sorted(lines: &str) -> Vec<&str> {
    let mut lines: Vec<_> = lines.lines().collect();
    lines.sort_unstable();
    lines
}

fn parent(pid: u32) -> u32 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    wait_until("a process to die", || !is_running(pid));
}
