//! `gpudibs evict --kill`, on holders that this file starts.

use std::time::{Duration, Instant};

use super::*;

/// A holder with no supervisor: this test program, running only `holds_a_lease`.
fn holder(pool: &TestPool, prelude: &str, keys: &str) -> (Process, String) {
    let launch =
        format!(r#"{prelude}; exec "$0" --exact killing::holds_a_lease --ignored --nocapture"#);
    let mut command = pool.command("sh");
    command
        .args(["-c", &launch])
        .arg(std::env::current_exe().unwrap());
    let process = command.env("TEST_KEYS", keys).start();
    let lease = wait_for("the lease", || {
        assert!(process.try_wait().is_none(), "{}", process.stderr());
        Some(process.stderr().strip_suffix('\n')?.to_owned())
    });
    (process, lease)
}

#[test]
#[ignore = "the other tests start it as their holder"]
fn holds_a_lease() {
    let Ok(keys) = std::env::var("TEST_KEYS") else {
        return;
    };
    let mut request = gpudibs::Request::new();
    for (key, value) in keys.split(' ').filter_map(|it| it.split_once('=')) {
        request.set(key, value).unwrap();
    }
    let lease = gpudibs::Pool::open()
        .unwrap()
        .acquire(&request, None)
        .unwrap();
    eprintln!("{}", lease.id());
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn a_plain_evict_points_to_kill_and_kill_sends_term_at_once() {
    let pool = TestPool::new();
    let (process, lease) = holder(&pool, ":", "gpus=all grace=1h");
    let mut waiter = pool.waiter("");
    let plain = pool.run(&format!("evict {lease}")).succeeds();
    plain.says(&format!("gpudibs evict --kill {lease}"));
    assert!(process.try_wait().is_none());

    let child = pool.command("cat").env("GPUDIBS_LEASE", &lease).start();
    let killed = pool.run(&format!("evict --kill {lease}")).succeeds();
    let killed = killed.says(&format!("sent TERM to pid {}", process.pid()));
    let killed = killed.says(&format!("pid {} (cat) did not keep", child.pid()));
    assert!(child.try_wait().is_none());
    assert!(!killed.says("has ended").stderr.contains("sent KILL"));
    assert_eq!(process.wait().signal, Some(15));
    waiter.finish().succeeds();
}

#[test]
fn a_holder_that_ignores_term_is_killed_after_its_grace() {
    let pool = TestPool::new();
    let (process, lease) = holder(&pool, "trap '' TERM", "grace=1s");
    let started = Instant::now();
    let killed = pool.run(&format!("evict --kill {lease}")).succeeds();
    killed.says(&format!("sent KILL to pid {}", process.pid()));
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_eq!(process.wait().signal, Some(9));
    assert_eq!(pool.status().leases().len(), 0);
}

#[test]
fn inner_leases_are_ended_too_and_other_leases_are_not() {
    let pool = TestPool::new();
    let (_outer, lease) = holder(&pool, ":", "gpus=2 grace=1h");
    let (inner, _) = holder(&pool, ":", &format!("within={lease}"));
    let (other, kept) = holder(&pool, ":", "");
    pool.run(&format!("evict --kill {lease}")).succeeds();
    assert_eq!(inner.wait().signal, Some(15));
    assert!(other.try_wait().is_none());
    assert_eq!(pool.status().state_of(&kept), "held");
}

#[test]
fn a_pid_that_is_only_in_the_ledger_is_named_and_not_signalled() {
    let pool = TestPool::new();
    let bystander = pool.command("cat").start();
    let (process, attached_to) = holder(&pool, ":", "grace=100ms");
    let id = attached_to.parse().unwrap();
    pool.open().attach(id, &[bystander.pid()]).unwrap();
    let owned = acquire(&pool, &format!("--grace 100ms --owner {}", bystander.pid()));

    let killed = pool.run(&format!("evict --kill {attached_to} {owned}"));
    let named = format!(
        "is still stopping. The ledger names pid {} (cat)",
        bystander.pid()
    );
    killed
        .exits(125)
        .says(&format!("{attached_to} {named}"))
        .says(&format!("{owned} {named}"));
    assert!(process.wait().signal.is_some());
    assert!(bystander.try_wait().is_none());
}

#[test]
fn a_run_is_left_to_its_supervisor_and_still_requeues() {
    let pool = TestPool::new();
    let job = pool.holder("--requeue --grace 1h");
    let lease = job.lease();
    let killed = pool.run(&format!("evict --kill {lease}")).succeeds();
    assert!(!killed.stderr.contains("sent "), "{}", killed.stderr);
    wait_until("the next attempt", || {
        job.stderr().contains("starting attempt 2")
    });
    let plain = pool.run(&format!("evict {lease}")).succeeds();
    assert!(!plain.stderr.contains("--kill"), "{}", plain.stderr);
}

#[test]
fn a_holder_with_a_name_like_ours_is_not_taken_for_a_run() {
    let pool = TestPool::new();
    let renamed = r#"ln -s "$0" gpudibs_demo
        exec ./gpudibs_demo --exact killing::holds_a_lease --ignored --nocapture"#;
    let (process, lease) = holder(&pool, renamed, "grace=1m");
    pool.run(&format!("evict --kill {lease}")).succeeds();
    assert_eq!(process.wait().signal, Some(15));
}

#[test]
fn a_run_with_no_keeper_is_left_to_stop_its_own_job() {
    let pool = TestPool::new();
    let job = pool.holder("--requeue --grace 1h");
    let lease = job.lease();
    let status = pool.status();
    let survivors = status.lease(&lease).unwrap()["survivors"]
        .as_array()
        .unwrap();
    let keeper = survivors.iter().find(|it| it["name"] == "gpudibs-keeper");
    let keeper = keeper.unwrap()["pid"].as_u64().unwrap() as u32;
    common::signal(keeper, common::Signal::KILL);
    wait_until("the keeper's end", || !common::is_running(keeper));
    let killed = pool.run(&format!("evict --kill {lease}")).succeeds();
    assert!(!killed.stderr.contains("sent "), "{}", killed.stderr);
    wait_until("the next attempt", || {
        job.stderr().contains("starting attempt 2")
    });
}

#[test_with::root()]
#[test]
fn another_user_cannot_kill_a_holder() {
    let pool = TestPool::new();
    let (process, lease) = holder(&pool, ":", "grace=100ms");
    let mut stranger = pool.gpudibs_as(Identity::user(61_001), &format!("evict --kill {lease}"));
    stranger.run().exits(125);
    assert!(process.try_wait().is_none());
    assert_eq!(pool.status().state_of(&lease), "held");
}
