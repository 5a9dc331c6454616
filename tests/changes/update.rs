//! New terms for a lease that waits or runs.

use crate::*;

const HOUR_MILLIS: u64 = 3_600_000;

#[test]
fn waiter_keeps_its_place_unless_its_priority_moves_it() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    let (first, second) = (pool.waiter("-g 8"), pool.waiter("-g 8 --name late"));
    let id = pool.wait_queued(&first);
    update(&pool, &id, "note=hello time-limit=1h").unwrap();
    assert_eq!(field(&pool, &id, "position"), 1);
    assert_eq!(field(&pool, &id, "note"), "hello");
    update(&pool, &id, "note=").unwrap();
    assert!(field(&pool, &id, "note").is_null());

    update(&pool, "late", "priority=5").unwrap();
    holder.finish();
    second.wait_started();
    assert!(!first.has_started());
}

#[test]
fn shorter_time_limit_stops_a_run_and_a_longer_one_lets_it_go_on() {
    let pool = TestPool::new();
    // On a busy machine the limit may pass before it can be extended.
    let (extended, limit) = (1..)
        .find_map(|round| {
            let limit = format!("--time-limit {}s", 2 * round);
            let job = pool.holder(&limit);
            let extended = update(&pool, &job.lease(), "time-limit=+1h");
            extended
                .is_ok_and(|ids| ids.len() == 1)
                .then_some((job, limit))
        })
        .unwrap();
    let later = pool.job(&limit);
    later.wait().says("time limit");
    assert_eq!(pool.status().state_of(&extended.lease()), "held");
    assert!(extended.try_wait().is_none());

    let id = extended.lease();
    let is_shortened = |seconds| update(&pool, &id, &format!("time-limit={seconds}s")).is_ok();
    assert!((1..3600).any(is_shortened));
    extended.wait().says("time limit");
}

#[test]
fn term_can_be_extended_and_shortened() {
    let pool = TestPool::new();
    let term = (1..)
        .map(|round| format!("acquire --for {}s", 2 * round))
        .find(|term| {
            pool.run(&format!("{term} --name kept")).succeeds();
            update(&pool, "kept", "for=+1h").is_ok_and(|ids| ids.len() == 1)
        });
    pool.run(&term.unwrap()).succeeds();
    let status = pool.wait_status("the later term to end", |it| it.leases().len() == 1);
    let kept = &status.leases()[0];
    assert!(kept["state"] == "held" && kept["time_limit_ms"].as_u64() > Some(HOUR_MILLIS));

    let waiter = pool.waiter("-g 8");
    assert!((1..3600).any(|seconds| update(&pool, "kept", &format!("for={seconds}s")).is_ok()));
    waiter.wait_started();
}

#[test]
fn members_follow_their_launchers_new_limit() {
    let pool = TestPool::new();
    let launcher = pool.holder("--app etl --gang worker:members=1,gpus=1 --time-limit 1h");
    let member = pool.holder("--app etl --group worker");
    let ends_by = || field(&pool, &member.lease(), "ends_by").as_u64();
    let before = ends_by().unwrap();
    update(&pool, &launcher.lease(), "time-limit=+1h").unwrap();
    assert!(ends_by().unwrap().abs_diff(before + 3600) <= 1);
    update(&pool, &launcher.lease(), "time-limit=None").unwrap();
    assert_eq!(ends_by(), None);
}

#[test]
fn refused_update_names_its_cause_and_changes_nothing() {
    let pool = TestPool::new();
    let library = pool.open();
    let _limited = acquire(&library, "app=both time-limit=1h");
    let plain = acquire(&library, "app=both name=plain");
    // `ends_by` comes from two clocks, so it can move by a second between reads.
    let leases = || {
        let mut leases = pool.status().leases().to_vec();
        leases.iter_mut().for_each(|it| _ = it["ends_by"].take());
        leases
    };
    let before = leases();
    for (lease, keys, words) in [
        ("both", "note=x time-limit=+1h", "no time limit to extend"),
        ("plain", "for=1h", "acquire --for"),
        ("plain", "time-limit=1ms", "write +1ms"),
        ("plain", "time-limit=0", "more than 0"),
        ("plain", "time-limit=-1h", "not a duration"),
        ("plain", "gpus=2", "cannot be changed"),
        ("plain", "priorty=2", "did you mean \"priority\""),
    ] {
        assert_refused(update(&pool, lease, keys), ErrorKind::InvalidRequest, words);
    }
    assert_eq!(leases(), before);
    assert_eq!(update(&pool, "nobody", "note=x"), Ok(Vec::new()));

    library.evict(&plain.id().to_string()).unwrap();
    let late = update(&pool, "plain", "time-limit=9h");
    assert_refused(late, ErrorKind::InvalidRequest, "already stopping");
}
