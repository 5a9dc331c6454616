//! This version and the released one in one pool. `make test` builds that from the git history.

mod common;

use serde_json::json;

use common::*;

const HEAVY: Identity = Identity::user(60_001);
const LIGHT: Identity = Identity::user(60_002);

#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn small_request_waits_while_a_released_one_keeps_the_gpus() {
    for small_is_released in [false, true] {
        let pool = TestPool::new();
        let mut notebook = pool.holder("-g 1");
        let start = |is_released, keys: &str| {
            let job = match is_released {
                true => Job::start(&mut pool.released(None, &format!("run {keys}"))),
                false => pool.job(keys),
            };
            pool.wait_queued(&job);
            job
        };
        let mut large = start(!small_is_released, "-g 8");
        let small = start(small_is_released, "-g 1");
        notebook.finish().succeeds();
        large.wait_started();
        assert!(!small.has_started());
        large.finish().succeeds();
        small.wait_started();
    }
}

#[test_with::root()]
#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn released_and_new_waiters_that_rank_users_differently_both_start() {
    // By arrival the heavy user is first, and by recent use the light one.
    for light_is_released in [false, true] {
        let pool = TestPool::new();
        pool.gpudibs_as(HEAVY, "run -g 8 -- true").run().succeeds();
        let mut holder = pool.holder("-g 8");
        let queue = |who, is_released| {
            let job = Job::start(&mut match is_released {
                true => pool.released(Some(who), "run -g 8"),
                false => pool.gpudibs_as(who, "run -g 8"),
            });
            pool.wait_queued(&job);
            job
        };
        let mut heavy = queue(HEAVY, !light_is_released);
        let light = queue(LIGHT, light_is_released);
        holder.finish().succeeds();
        heavy.wait_started();
        heavy.finish().succeeds();
        light.wait_started();
    }
}

#[test_with::root()]
#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn new_order_and_its_records_outlast_a_released_holder() {
    let pool = TestPool::new();
    pool.gpudibs_as(HEAVY, "run -g 8 -- true").run().succeeds();
    let mut holder = Job::start(&mut pool.released(None, "run -g 8"));
    holder.wait_started();
    let [heavy, light] = [HEAVY, LIGHT].map(|who| {
        let job = Job::start(&mut pool.gpudibs_as(who, "run -g 8"));
        pool.wait_queued(&job);
        job
    });
    holder.finish().succeeds();
    light.wait_started();
    assert!(!heavy.has_started());
}

#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn released_waiter_that_has_lost_its_fifo_blocks_nobody() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    let deaf = Job::start(&mut pool.released(None, "run -g 8"));
    let id = pool.wait_queued(&deaf);
    let next = pool.waiter("-g 8");
    std::fs::remove_file(pool.dir().join(format!("{id}.owner"))).unwrap();
    holder.finish().succeeds();
    wait_until("either to start", || {
        deaf.has_started() || next.has_started()
    });
}

#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn assignment_of_a_stopped_waiter_passes_on_while_a_released_one_checks_in() {
    let pool = TestPool::editable("dgx-h100");
    // With only the fields that the released version reads.
    let gpu = |index| json!({"index": index, "uuid": format!("GPU-{index:08x}"), "name": "GPU"});
    pool.edit_machine(|machine| *machine = json!({"devices": [gpu(0), gpu(1)]}));
    let mut holder = pool.holder("--devices 0");
    let _other = pool.holder("--devices 1");
    let [stopped, next] = ["--devices 0"; 2].map(|keys| pool.waiter(keys));
    let released = Job::start(&mut pool.released(None, "run --devices 1"));
    pool.wait_queued(&released);
    pool.edit_machine(|machine| machine["devices"][0]["fault"] = "too hot".into());
    holder.finish().succeeds();
    wait_until("both to find the fault", || {
        [&stopped, &next]
            .iter()
            .all(|it| it.stderr().contains("too hot"))
    });
    pool.pause(&stopped);
    pool.edit_machine(|machine| machine["devices"][0]["fault"] = json!(null));
    next.wait_started();
}
