//! Holders whose GPUs compute nothing.

use serde_json::{Value, json};

use crate::*;

/// Eight GPUs that all report this utilisation.
fn pool_at(utilization: Value) -> TestPool {
    let pool = TestPool::editable("dgx-h100");
    (0..8).for_each(|index| set_utilization(&pool, index, utilization.clone()));
    pool
}

fn set_utilization(pool: &TestPool, index: usize, percent: Value) {
    pool.edit_machine(|machine| machine["devices"][index]["utilization"] = percent);
}

/// Each look is a sample too.
fn wait_idle_for(pool: &TestPool, job: &Job, millis: u64) {
    let id = job.lease();
    pool.wait_status("the lease to be idle", |status| {
        status.lease(&id).unwrap()["idle_for_ms"].as_u64() >= Some(millis)
    });
}

#[test]
fn waiter_alone_finds_an_idle_holder_and_gets_its_gpus() {
    let pool = pool_at(json!(0));
    let idle = pool.holder("-g 8 --idle-timeout 2s --requeue");
    let waiter = pool.job("");
    waiter.wait_started();
    idle.wait().says("was idle while lease");
    let history = pool.run("history --json").stdout;
    assert!(history.contains(r#""cause":"idle""#), "{history}");
}

#[test]
fn idle_holder_stays_until_somebody_waits_for_its_own_gpus() {
    let pool = pool_at(json!(0));
    pool.write_config("idle-timeout = '2s'");
    let idle = pool.holder("--devices 0");
    let _exempt = pool.holder("--devices 1 --idle-timeout OFF");
    let _elsewhere = pool.waiter("--devices 1");
    let _inner = pool.holder(&format!("--within {}", idle.lease()));
    wait_idle_for(&pool, &idle, 3000);
    assert_eq!(pool.status().leases_in("held").len(), 3);
    assert_eq!(field(&pool, &idle.lease(), "idle_timeout_ms"), 2000);
    pool.job("--devices 0").wait_started();
}

#[test]
fn only_as_many_holders_stop_as_the_waiters_need() {
    let pool = pool_at(json!(0));
    let library = pool.open();
    // They ignore the request to stop, so the waiters go on waiting.
    let holders =
        Vec::from_iter((0..4).map(|_| acquire(&library, "gpus=2 idle-timeout=2s grace=1h")));
    let _waiters = [pool.waiter(""), pool.waiter("-g 2")];
    let status = pool.wait_status("all to be past their timeout", |status| {
        let is_past = |lease: &&Value| lease["idle_for_ms"].as_u64() > Some(3000);
        status.leases().iter().filter(is_past).count() == holders.len()
    });
    assert_eq!(status.leases_in("stopping").len(), 2, "{:#}", status.0);
}

#[test]
fn busy_gpu_or_one_with_no_figure_is_never_idle() {
    for percent in [json!(1), Value::Null] {
        let pool = pool_at(json!(0));
        let holder = pool.holder("--devices 0,1 --idle-timeout 2s");
        let witness = pool.holder("--devices 2");
        wait_idle_for(&pool, &holder, 1);
        set_utilization(&pool, 1, percent);
        let _waiter = pool.waiter("--devices 0");
        let so_far = field(&pool, &witness.lease(), "idle_for_ms").as_u64();
        wait_idle_for(&pool, &witness, so_far.unwrap() + 3000);
        assert!(field(&pool, &holder.lease(), "idle_for_ms").is_null());
        assert_eq!(field(&pool, &holder.lease(), "state"), "held");
    }
}

#[test]
fn gap_in_the_samples_starts_the_count_again() {
    let pool = pool_at(json!(0));
    let holder = pool.holder("--idle-timeout 2s");
    wait_idle_for(&pool, &holder, 500);
    // Nobody samples while this runs.
    pool.run("run --time-limit 2s -- sleep 600")
        .says("time limit");
    assert_eq!(field(&pool, &holder.lease(), "idle_for_ms"), 0);
}

#[test]
fn metrics_take_samples_and_show_the_idle_time() {
    let pool = pool_at(json!(0));
    let _holder = pool.holder("");
    wait_until("some idle time", || {
        let metrics = pool.run("metrics").succeeds().stdout;
        let mut lines = metrics.lines();
        lines.any(|line| line.starts_with("gpudibs_lease_idle_seconds{") && !line.ends_with(" 0"))
    });
}

#[test]
fn doctor_reports_a_lease_that_is_past_its_grace() {
    let pool = TestPool::new();
    let library = pool.open();
    let id = acquire(&library, "grace=0");
    library.evict(&id.id().to_string()).unwrap();
    let remedy = format!("gpudibs evict --kill {}", id.id());
    wait_until("the finding", || {
        pool.run("doctor").stdout.contains(&remedy)
    });
}

#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn released_version_stops_for_idleness_and_reads_the_history() {
    let pool = pool_at(json!(0));
    // That version's machine files have no bus ids.
    pool.edit_machine(|machine| {
        for device in machine["devices"].as_array_mut().unwrap() {
            device.as_object_mut().unwrap().remove("bus_id");
        }
    });
    pool.write_config("idle-timeout = '2s'");
    let old = Job::start(&mut pool.released(None, "run -g 8"));
    old.wait_started();
    pool.job("").wait_started();
    old.wait().says("evicted");
    let history = pool
        .released(None, "history --json")
        .run()
        .succeeds()
        .stdout;
    assert!(history.contains(r#""cause":"evicted""#), "{history}");
}
