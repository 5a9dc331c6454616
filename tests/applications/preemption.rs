//! Whom a request evicts.

use crate::common::*;
use crate::*;

/// Six GPUs, held as preemptible pairs at priorities -1, 0 and 1.
fn three_pairs(keys: &str) -> (TestPool, [Job; 3]) {
    let pool = TestPool::new();
    let spare = pool.status().uuids()[6..].join("\", \"");
    pool.write_config(format!("exclude = [\"{spare}\"]"));
    let pair = |priority| pool.holder(&format!("-g 2 --preemptible --priority {priority} {keys}"));
    let pairs = [-1, 0, 1].map(pair);
    (pool, pairs)
}

#[test]
fn request_evicts_the_lowest_priorities_and_no_more_than_it_needs() {
    for (gpus, victims) in [(2, 1), (3, 2)] {
        let (pool, pairs) = three_pairs("");
        let urgent = pool.holder(&format!("-g {gpus} --priority 1"));
        let why = format!("was preempted for lease {}", urgent.lease());
        let (evicted, spared) = pairs.split_at(victims);
        evicted.iter().for_each(|it| assert_terminated(it, &why));
        assert!(spared.iter().all(|it| state(&pool, it) == "held"));
    }
}

#[test]
fn request_that_eviction_cannot_satisfy_evicts_nobody() {
    let (pool, pairs) = three_pairs("");
    let _urgent = pool.waiter("-g 5 --priority 1");
    assert!(pairs.iter().all(|it| state(&pool, it) == "held"));
}

#[test]
fn request_that_will_not_wait_evicts_nobody() {
    let (pool, pairs) = three_pairs("");
    pool.run("run --priority 1 --no-wait -- true").exits(BUSY);
    assert!(pairs.iter().all(|it| state(&pool, it) == "held"));
}

#[test]
fn lease_that_is_not_preemptible_is_waited_for() {
    let pool = TestPool::new();
    let holder = pool.holder("-g 8 --priority -5");
    assert_waits_for(&pool, &pool.job("--priority 5"), &[&pid_of(&holder)]);
    assert_eq!(state(&pool, &holder), "held");
}

#[test]
fn requeued_victim_does_not_take_back_the_room_made_for_its_preemptor() {
    let pool = TestPool::new();
    let quick = pool.holder("-g 4 --preemptible --requeue");
    let mut slow = holder_after(&pool, "-g 4 --preemptible --grace 1h", STUBBORN);
    let mut urgent = pool.job("-g 8 --priority 1");
    wait_output(&quick, &format!("waiting as lease {}", quick.lease()));
    assert_waits_for(&pool, &urgent, &[&pid_of(&slow), "to stop"]);

    slow.finish().succeeds();
    urgent.wait_started();
    assert_eq!(state(&pool, &quick), "waiting");
    urgent.finish().succeeds();
    wait_output(&quick, "GPUDIBS_ATTEMPT=2");
}

#[test]
fn library_holder_is_told_why_and_by_when_and_stops_itself() {
    let pool = TestPool::new();
    let library = pool.open();
    let mut request = gpudibs::Request::new();
    for (key, value) in [("gpus", "8"), ("preemptible", "true"), ("grace", "1h")] {
        request.set(key, value).unwrap();
    }
    let lease = library.acquire(&request, None).unwrap();
    let urgent = pool.job("--priority 1");
    assert_eq!(wait_for("news", || library.next().unwrap()), lease.id());
    let stop = lease.info().unwrap().stop.unwrap();
    assert_eq!(
        stop.preemptor.unwrap().to_string(),
        pool.wait_queued(&urgent)
    );
    assert!((3_000_000..=3_600_000).contains(&stop.remaining_ms));
    lease.release().unwrap();
    urgent.wait_started();
}

#[test_with::root()]
#[test]
fn failed_probe_does_not_finish_an_eviction() {
    let pool = TestPool::new();
    let mut request = gpudibs::Request::new();
    for (key, value) in [("gpus", "8"), ("preemptible", "true"), ("grace", "0")] {
        request.set(key, value).unwrap();
    }
    let lease = pool.open().acquire(&request, None).unwrap();
    let worker = pool.command("cat").start();
    lease.attach(&[worker.pid()]).unwrap();
    lease.detach().unwrap();

    // From its own PID namespace it cannot tell whether the worker runs.
    let blind = "run --priority 1 --timeout 300ms -- echo started";
    let refused = pool.gpudibs_as(Identity::CONTAINER, blind).run();
    assert_eq!(refused.exits(BUSY).stdout, "");
    assert_eq!(pool.status().state_of(&lease.id().to_string()), "stopping");
    drop(worker);
    pool.holder("-g 8 --no-wait");
}
