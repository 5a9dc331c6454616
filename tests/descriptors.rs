//! A process at its limit on open files is told so, harms nobody, and can still give its leases back.

mod common;

use std::fs::{self, File};
use std::time::Duration;

use common::*;
use gpudibs::{Error, ErrorKind, Lease, Pool, Request, Severity};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const LIMIT: u64 = 128;
const AT_ONCE: Option<Duration> = Some(Duration::ZERO);
/// More than any call needs.
const PLENTY: usize = 20;

/// Runs a test in a process of its own, since all threads share the limit.
fn alone(test: impl FnOnce()) {
    const IS_ALONE: &str = "DESCRIPTORS_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_some() {
        let lowered = Rlimit {
            current: Some(LIMIT),
            ..getrlimit(Resource::Nofile)
        };
        setrlimit(Resource::Nofile, lowered).unwrap();
        return test();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let outcome = child.env(IS_ALONE, "1").run().succeeds();
    assert!(outcome.stdout.contains("1 passed"), "{outcome:#?}");
}

/// Takes all descriptors but `spare`, until dropped.
fn fill_table(spare: usize) -> Vec<File> {
    let mut files = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
    files.truncate(files.len() - spare);
    files
}

fn free_descriptors() -> usize {
    fill_table(0).len()
}

fn request(keys: &[(&str, &str)]) -> Request {
    let mut request = Request::new();
    for (key, value) in keys {
        request.set(key, value).unwrap();
    }
    request
}

fn all_gpus() -> Request {
    request(&[("gpus", "8")])
}

#[track_caller]
fn assert_names_the_limit(error: &Error) {
    assert_eq!(error.kind(), ErrorKind::Io, "{error}");
    assert!(error.to_string().contains("`ulimit -n`"), "{error}");
}

/// Makes the call with no descriptor to spare, then with one, and so on until it succeeds.
#[track_caller]
fn first_success<T>(call: impl Fn() -> Result<T, Error>) -> (usize, T) {
    let attempt = |spare| {
        let _full = fill_table(spare);
        Some((spare, call().inspect_err(assert_names_the_limit).ok()?))
    };
    let found = (0..PLENTY).find_map(attempt).expect("no call succeeded");
    assert!(found.0 > 0, "the call opened nothing");
    found
}

fn events(pool: &Pool, lease: &Lease) -> Vec<String> {
    let history = serde_json::to_value(pool.history(None).unwrap().events).unwrap();
    let all = history.as_array().unwrap().iter();
    all.filter(|event| event["lease"] == lease.id().to_string())
        .map(|event| event["event"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn every_call_names_the_limit_and_ends_no_other_lease() {
    alone(|| {
        let host = TestPool::editable("dgx-h100");
        host.write_config("order = 'best-effort'");
        let (_holder, orphan) = (host.holder("--devices 0"), host.holder("--devices 1"));
        orphan.signal(Signal::KILL);
        orphan.wait();
        let _waiter = host.waiter("--devices 0");
        let pool = host.open();
        let wanted = request(&[("gpus", "1"), ("cpus", "0.1"), ("ports", "1")]);
        let (_, lease) = first_success(|| pool.acquire(&wanted, AT_ONCE));
        assert_eq!(events(&pool, &lease), ["grant"]);
        let owner = &host.ledger_file()["ledger"]["leases"][3]["owner"];
        assert_eq!(owner["pid"], std::process::id());
        assert_ne!(owner["start"], 0, "a failure to read /proc was remembered");

        first_success(|| lease.info());
        first_success(|| lease.attach(&[orphan.pid(), std::process::id()]));
        first_success(|| pool.drain("7", None));
        first_success(|| pool.undrain("7"));
        let (_, history) = first_success(|| pool.history(None));
        assert_eq!(history.users.len(), 1);
        let (_, snapshot) = first_success(|| pool.snapshot());
        assert_eq!(snapshot.leases.len(), 4);
        for warning in snapshot.warnings {
            assert!(warning.contains("`ulimit -n`"), "{warning}");
        }
    });
}

#[test]
fn doctor_names_the_limit() {
    alone(|| {
        let host = TestPool::new();
        let mut options = gpudibs::Options::new();
        for (key, value) in host.options() {
            options.set(key, &value).unwrap();
        }
        let problems = |spare| {
            let _full = fill_table(spare);
            let findings = gpudibs::diagnose(&options).into_iter();
            Vec::from_iter(findings.filter(|it| it.severity == Severity::Problem))
        };
        assert_eq!((problems(0).len(), problems(PLENTY).len()), (1, 0));
        for problem in (0..PLENTY).flat_map(problems) {
            assert!(problem.remedy.unwrap().contains("`ulimit -n`"));
        }
    });
}

#[test]
fn lost_lease_is_not_overlooked_for_want_of_a_descriptor() {
    alone(|| {
        let host = TestPool::new();
        let (holder, pool) = (host.open(), host.open());
        let _lease = holder.acquire(&all_gpus(), AT_ONCE).unwrap();
        for name in host.files() {
            fs::remove_file(host.dir().join(name)).unwrap();
        }
        first_success(|| match pool.acquire(&all_gpus(), AT_ONCE).unwrap_err() {
            lost if lost.kind() == ErrorKind::LedgerDamaged => Ok(()),
            other => Err(other),
        });
    });
}

#[test]
fn release_with_a_full_table_hands_the_gpus_over() {
    alone(|| {
        let host = TestPool::new();
        let pool = host.open();
        for spare in 0..8 {
            let lease = pool.acquire(&all_gpus(), None).unwrap();
            // As a child that had inherited it would. A release ends the lease all the same.
            let keep = File::open(format!("/proc/self/fd/{}", lease.keep_fd().unwrap())).unwrap();
            let mut waiter = host.waiter("-g 8");
            let full = fill_table(spare);
            lease.release().unwrap();
            let still_full = fill_table(0);
            waiter.wait_started();
            drop((full, still_full, keep));
            waiter.finish().succeeds();
            assert_eq!(events(&pool, &lease), ["grant", "release"]);
        }
        let files = [LEDGER_FILES[0], LEDGER_FILES[1], "history.jsonl"];
        assert_eq!(host.files(), files);
    });
}

#[test]
fn drop_and_cancel_work_with_a_full_table() {
    alone(|| {
        let host = TestPool::new();
        let pool = host.open();
        let held = pool.acquire(&all_gpus(), AT_ONCE).unwrap();
        let queued = pool.submit(&all_gpus()).unwrap();
        let full = fill_table(0);
        queued.cancel().unwrap();
        let still_full = fill_table(0);
        drop(held);
        drop((full, still_full));
        host.run("run -g 8 --no-wait -- true").succeeds();
        assert_eq!(queued.wait(None).unwrap_err().kind(), ErrorKind::Cancelled);
    });
}

#[test]
fn release_with_a_full_table_does_not_end_the_next_owners_lease() {
    alone(|| {
        let host = TestPool::new();
        let (pool, worker) = (host.open(), host.command("cat").start());
        let first = pool.acquire(&all_gpus(), AT_ONCE).unwrap();
        first.attach(&[worker.pid()]).unwrap();
        let full = fill_table(0);
        first.release().unwrap();
        drop(full);
        let id = first.id().to_string();
        assert_eq!(host.status().state_of(&id), "orphaned");
        let _second = pool.adopt(&id).unwrap();
        drop(worker);
        assert_eq!(host.status().state_of(&id), "held");
    });
}

#[test]
fn waiter_outlasts_a_full_table() {
    alone(|| {
        let host = TestPool::new();
        let (pool, mut holder) = (host.open(), host.holder("-g 8"));
        let lease = pool.submit(&all_gpus()).unwrap();
        holder.finish().succeeds();
        let full = fill_table(0);
        assert!(!lease.wait(Some(Duration::from_millis(50))).unwrap());
        let reason = lease.info().unwrap().reason.unwrap();
        assert!(reason.contains("`ulimit -n`"), "{reason}");
        drop(full);
        assert!(lease.wait(Some(DEADLINE)).unwrap());
    });
}

/// The figures of docs/reference/limits.md.
#[test]
fn requests_cost_the_documented_descriptors() {
    alone(|| {
        let host = TestPool::new();
        let pool = host.open();
        let one = request(&[("gpus", "1")]);
        let mut leases = Vec::new();
        let mut cost = || {
            let before = free_descriptors();
            leases.push(pool.submit(&one).unwrap());
            before - free_descriptors()
        };
        let costs = Vec::from_iter((0..11).map(|_| cost()));
        assert_eq!(costs, [2 + 3, 3, 3, 3, 3, 3, 3, 3, 2 + 8, 2, 2]);
        leases.truncate(1);
        let (needed, _) = first_success(|| pool.acquire(&one, AT_ONCE));
        assert_eq!(needed, 6);
    });
}
