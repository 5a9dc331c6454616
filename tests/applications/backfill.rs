//! Time limits and terms, as the queue plans with them and as status shows them.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::*;

fn unix_seconds() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

#[test]
fn status_gives_ends_and_promised_starts_and_short_work_passes() {
    let pool = TestPool::new();
    let before = unix_seconds();
    let limited = pool.holder("-g 2 --time-limit 1h");
    pool.run("acquire -g 2 --for 2h --name term").succeeds();
    let large = pool.waiter("-g 8");
    let (status, after) = (pool.status(), unix_seconds());
    let [limited_shown, term, waiter] = status.leases() else {
        panic!("{:#}", status.0);
    };
    assert_eq!(limited_shown["time_limit_ms"], 3_600_000);
    for (time, seconds) in [
        (&limited_shown["ends_by"], 3600),
        (&term["ends_by"], 7200),
        (&waiter["starts_by"], 7200),
    ] {
        assert!(
            (before - 1..=after + 1).contains(&(time.as_u64().unwrap() - seconds)),
            "{:#}",
            status.0
        );
    }
    assert!(waiter["ends_by"].is_null() && term["starts_by"].is_null());
    let shown = pool.run("status").stdout;
    assert!(
        ["time limit: 1h, ", " left", "promised a start in "]
            .iter()
            .all(|it| shown.contains(it)),
        "{shown}"
    );

    pool.run("run --no-wait -- true")
        .exits(BUSY)
        .says("a --time-limit would let it start now");
    pool.run("run --no-wait --time-limit 3h -- true")
        .exits(BUSY)
        .says("a shorter --time-limit");
    pool.run("acquire --no-wait --for 3h")
        .exits(BUSY)
        .says("a shorter --for");
    pool.run("run --no-wait --time-limit 1h -- true").succeeds();
    pool.run("release term").succeeds();
    drop(limited);
    large.wait_started();
}

#[test]
fn small_job_passes_a_large_one_that_a_long_running_lease_blocks() {
    let pool = TestPool::new();
    let mut notebook = pool.holder("");
    let large = pool.waiter("-g 8");
    pool.run("run -g 7 --no-wait -- true").succeeds();
    notebook.finish().succeeds();
    large.wait_started();
}
