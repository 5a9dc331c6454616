//! A queue follows its host, with nobody but the waiters to notice.

mod common;

use serde_json::{Value, json};

use common::{Job, TestPool, wait_until};

/// The first `count` GPUs of a host, with no links.
fn keep_gpus(pool: &TestPool, all: &[Value], count: usize) {
    pool.edit_machine(|machine| machine["devices"] = all[..count].into());
}

fn pool_of(count: usize) -> (TestPool, Vec<Value>) {
    let (pool, mut all) = (TestPool::editable("dgx-h100"), Vec::new());
    pool.edit_machine(|machine| all = machine["devices"].as_array().unwrap().clone());
    all.iter_mut().for_each(|gpu| gpu["links"] = json!([]));
    keep_gpus(&pool, &all, count);
    (pool, all)
}

fn set_gpu(pool: &TestPool, index: usize, field: &str, value: Value) {
    pool.edit_machine(|machine| machine["devices"][index][field] = value);
}

fn cut(pool: &TestPool, profile: &str, count: u64) {
    let instance = |at| json!({"uuid": format!("MIG-{profile}-{at}"), "profile": profile, "memory_total": (79_u64 << 30) / count});
    set_gpu(pool, 0, "mig", (0..count).map(instance).collect());
}

#[track_caller]
fn wait_for_reason(job: &Job, part: &str) {
    wait_until(part, || {
        assert!(job.try_wait().is_none(), "{}", job.stderr());
        job.stderr().contains(part)
    });
}

type Change = fn(&TestPool, &[Value], bool);

/// Ways in which the second of two GPUs is taken away, or with `false` given back.
const LOSSES: [(Change, &str); 3] = [
    (
        |pool, _, is_lost| set_gpu(pool, 1, "fault", json!(is_lost.then_some("too hot"))),
        "too hot",
    ),
    (
        |pool, all, is_lost| match is_lost {
            true => pool.write_config(format!("exclude = [{}]", all[1]["uuid"])),
            false => pool.write_config(""),
        },
        "excluded",
    ),
    (
        |pool, all, is_lost| keep_gpus(pool, all, if is_lost { 1 } else { 2 }),
        "has only 1",
    ),
];

#[test]
fn gpu_that_comes_back_goes_to_the_first_waiter_that_can_use_it() {
    for (change, _) in LOSSES {
        for has_newcomer in [false, true] {
            let (pool, all) = pool_of(2);
            change(&pool, &all, true);
            let _holder = pool.holder("");
            let (_lead, waiter) = (pool.waiter("--devices 0"), pool.waiter(""));
            change(&pool, &all, false);
            if has_newcomer {
                pool.run("run --no-wait -- true").exits(75);
            }
            assert_eq!(waiter.indices(), [1]);
        }
    }
}

#[test]
fn request_that_loses_a_gpu_keeps_nothing_and_starts_when_it_is_back() {
    for (change, reason) in LOSSES {
        let (pool, all) = pool_of(2);
        let mut holder = pool.holder("--devices 0");
        let waiters = [pool.waiter("-g 2"), pool.waiter("-g 2")];
        change(&pool, &all, true);
        holder.finish().succeeds();
        waiters.iter().for_each(|job| wait_for_reason(job, reason));
        pool.run("run -- true").succeeds();
        change(&pool, &all, false);
        for mut waiter in waiters {
            assert_eq!(waiter.indices(), [0, 1]);
            waiter.finish().succeeds();
        }
    }
}

#[test]
fn end_of_unmanaged_use_is_seen_though_the_first_waiter_is_stopped() {
    let (pool, _) = pool_of(1);
    set_gpu(&pool, 0, "memory_used", json!(40_u64 << 30));
    let (stopped, next) = (pool.waiter(""), pool.waiter(""));
    pool.pause(&stopped);
    set_gpu(&pool, 0, "memory_used", json!(0));
    next.wait_started();
}

#[test]
fn waiter_gets_an_instance_of_a_new_cut_once_the_old_lease_has_ended() {
    let (pool, _) = pool_of(1);
    cut(&pool, "7g.80gb", 1);
    let mut old = pool.holder("--mig 7g.80gb");
    let unfit = pool.waiter("--mig 7g.80gb");
    cut(&pool, "3g.40gb", 2);
    wait_for_reason(&unfit, "has instances of 3g.40gb");
    pool.run("run --mig 3g.40gb --no-wait -- true")
        .exits(75)
        .says(&old.lease());
    let new = pool.waiter("--mig 3g.40gb");
    old.finish().succeeds();
    assert_eq!(new.uuids(), ["MIG-3g.40gb-0"]);
}
