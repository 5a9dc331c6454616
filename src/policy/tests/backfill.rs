//! Who may pass a blocked request.

use super::world::{HOUR, World};
use crate::ledger::{Attached, LeaseId};
use crate::policy::{self, Liveness};

const MINUTE: u64 = 60_000;

/// How long until the request's promised start, in seconds.
fn promise(world: &World, id: LeaseId) -> Option<u64> {
    let start = world.plan().starts_by.get(&id).copied();
    start.map(|start| (start - world.now.millis) / 1000)
}

/// Whether such a request would start at once.
fn passes(world: &mut World, uid: u32, keys: &str) -> bool {
    let id = world.ask(uid, &format!("priority=-1 {keys}"));
    let is_held = world.is_held(id);
    world.release(id);
    is_held
}

#[test]
fn only_work_that_ends_by_the_promise_passes_and_both_graces_count() {
    let mut world = World::new("dgx-1", "");
    world.ask(1, "run gpus=2 time-limit=1h");
    world.ask(1, "run gpus=2 time-limit=2h grace=1m");
    let large = world.ask(2, "gpus=8");
    assert_eq!(promise(&world, large), Some(7260));
    for (keys, expected) in [
        ("run time-limit=2h grace=1m", true),
        ("run time-limit=2h grace=61s", false),
        ("for=121m", true),
        ("for=122m", false),
        ("run", false),
        ("time-limit=1m", false),
        ("run time-limit=1m name=n restart-window=1m", false),
        ("run time-limit=1m gang=w:members=1", false),
    ] {
        assert_eq!(passes(&mut world, 3, keys), expected, "{keys}");
    }
}

#[test]
fn lease_that_passed_a_waiter_is_extended_only_up_to_its_promise() {
    let mut world = World::new("dgx-1", "");
    let earlier = world.ask(1, "run gpus=2 time-limit=2h");
    world.pass(MINUTE);
    world.ask(2, "gpus=8");
    let passer = world.ask(3, "run priority=-1 time-limit=1h");
    assert!(world.is_held(passer));
    for (id, uid, limit, is_allowed) in [
        (passer, 3, "+30m", true),
        (passer, 3, "+2h", false),
        (passer, 3, "none", false),
        (passer, 0, "+2h", true),
        (earlier, 1, "+2h", true),
    ] {
        let mut update = crate::Update::new();
        update.set("time-limit", limit).unwrap();
        let (ledger, change) = (&mut world.ledger.clone(), (&update, uid));
        let result = policy::update(ledger, &world.config, &[id], change, world.now);
        assert_eq!(result.is_ok(), is_allowed, "{uid} {limit}: {result:?}");
    }
}

#[test]
fn work_with_no_limit_takes_only_what_the_promised_request_can_spare() {
    for (held, large, spare, too_much) in [
        ("gpus=4", "gpus=6", "gpus=2", "gpus=3"),
        ("gpus=4", "gang=w:members=3,gpus=2", "gpus=2", "gpus=3"),
        ("devices=0", "devices=0-3", "gpus=4", "devices=3"),
        (
            "devices=0,4",
            "gpus=4 nvlink devices=0-5",
            "devices=5",
            "devices=1",
        ),
        (
            "gpus=8 gpu-mem=50%",
            "gpus=8 gpu-mem=75%",
            "gpu-mem=25%",
            "gpu-mem=26%",
        ),
        ("gpus=8 gpu-mem=50%", "gpus=8", "gpus=0", "gpu-mem=10%"),
        ("cpus=4", "cpus=6", "cpus=2", "cpus=3"),
        (
            "resource=fpga=2",
            "resource=fpga=3",
            "resource=fpga",
            "resource=fpga=2",
        ),
    ] {
        let mut world = World::new("dgx-1", "capacity.cpus = 8\nresources.fpga = [1, 2, 3, 4]");
        world.ask(1, &format!("for=1h {held}"));
        let id = world.ask(2, large);
        assert!(
            !passes(&mut world, 3, too_much),
            "{too_much} passed {large}"
        );
        assert!(
            passes(&mut world, 3, &format!("for=1h {too_much}")),
            "{large}"
        );
        assert!(passes(&mut world, 3, spare), "{spare} did not pass {large}");
        assert_eq!(promise(&world, id), Some(3600), "{large}");
    }
}

#[test]
fn promise_rests_only_on_leases_that_something_will_stop() {
    type Change = fn(&mut World, LeaseId);
    let nothing: Change = |_, _| {};
    let orphan: Change = |world, id| {
        world.probe(
            id,
            Liveness {
                owner_gone: true,
                keepers_gone: false,
            },
        )
    };
    let attach: Change =
        |world, id| policy::attach(&mut world.ledger, id, vec![Attached::default()]).unwrap();
    let cases: [(&str, Change, Option<u64>); 13] = [
        ("run time-limit=1h", nothing, Some(3630)),
        ("for=1h", nothing, Some(3600)),
        ("for=1h", orphan, Some(3600)),
        ("time-limit=1h", nothing, None),
        ("run time-limit=1h", orphan, None),
        ("run time-limit=1h", attach, None),
        ("for=1h", attach, None),
        ("run time-limit=1h name=n restart-window=1m", nothing, None),
        ("run time-limit=1h gang=w:members=1", nothing, None),
        (
            "run time-limit=1h",
            |world, id| _ = world.ask(1, &format!("run grace=5m within={id}")),
            Some(3900),
        ),
        (
            "for=1h",
            |world, id| _ = world.ask(1, &format!("run within={id}")),
            None,
        ),
        (
            "run time-limit=1h",
            |world, _| [HOUR, MINUTE].into_iter().for_each(|it| world.pass(it)),
            None,
        ),
        (
            "run",
            |world, id| policy::evict(&mut world.ledger, &[id], world.now).unwrap(),
            Some(30),
        ),
    ];
    for (at, (keys, change, expected)) in cases.into_iter().enumerate() {
        let mut world = World::new("dgx-1", "");
        let holder = world.ask(1, keys);
        change(&mut world, holder);
        let large = world.ask(2, "gpus=8");
        assert_eq!(promise(&world, large), expected, "case {at}: {keys}");
    }
}

#[test]
fn start_is_promised_only_where_nobody_ahead_could_take_its_place() {
    let mut world = World::new("dgx-1", "");
    let outer = world.ask(1, "run time-limit=1h devices=0-3");
    world.ask(1, "for=2h devices=4-7");
    let inner = format!("run gpus=4 within={outer}");
    world.ask(1, &inner);
    let asked = [
        (2, "devices=0"),
        (3, "devices=0-1"),
        (4, "devices=7"),
        (1, &inner),
    ];
    let asked = asked.map(|(uid, keys)| world.ask(uid, keys));
    assert_eq!(
        asked.map(|id| promise(&world, id)),
        [Some(3630), None, Some(7200), None]
    );
}

#[test]
fn status_gives_the_limit_its_end_the_promise_and_the_limit_that_would_pass() {
    let mut world = World::new("dgx-1", "");
    world.now.unix_micros = 5_000_000_000;
    let holder = world.ask(1, "run time-limit=1h");
    let large = world.ask(2, "run gpus=8 time-limit=3h");
    let times = |id| {
        let status = world.status(id);
        (status.time_limit_ms, status.ends_by, status.starts_by)
    };
    assert_eq!(times(holder), (Some(HOUR), Some(8600), None));
    assert_eq!(times(large), (Some(3 * HOUR), None, Some(8630)));
    for (keys, hint) in [
        (
            "run",
            Some(("a --time-limit would", "--time-limit 59m or less")),
        ),
        (
            "run",
            Some(("a --time-limit would", "--time-limit 59m or less")),
        ),
        (
            "run time-limit=2h",
            Some(("a shorter --time-limit", "--time-limit 59m or less")),
        ),
        ("for=2h", Some(("a shorter --for", "--for 59m30s or less"))),
        ("run gpus=8", None),
        ("gpus=1", None),
    ] {
        let small = world.ask(3, keys);
        let status = world.status(small);
        let (reason, last) = (status.reason.unwrap(), status.obstacles.last().unwrap());
        assert_eq!(
            reason.contains("would let it start now"),
            hint.is_some(),
            "{keys}"
        );
        assert!(
            hint.is_none_or(|it| reason.contains(it.0) && last.contains(it.1)),
            "{reason} {last}"
        );
    }
}

#[test]
fn small_requests_pass_while_long_running_leases_block_a_large_one_anyway() {
    for (config, large) in [
        ("", "gpus=8"),
        ("max-gpus-per-user = 4", "gpus=4"),
        ("queues.default = { quota = 4, borrow-limit = 0 }", "gpus=4"),
    ] {
        let mut world = World::new("dgx-1", config);
        let notebook = world.ask(1, "gpus=1");
        let large = world.ask(1, large);
        world.pass(10 * HOUR);
        let small = world.ask(1, "gpus=1");
        assert!(world.is_held(small), "{config}");
        world.pass(HOUR);
        world.release(notebook);
        assert!(!passes(&mut world, 1, "gpus=1"), "{config}");
        // Its age is now 30% of the turn.
        world.pass(4 * HOUR);
        assert!(passes(&mut world, 1, "gpus=1"), "{config}");
        world.release(small);
        assert!(world.is_held(large), "{config}");
    }
}

#[test]
fn quota_is_kept_for_a_promise_and_other_users_go_on() {
    let mut world = World::new("dgx-1", "max-gpus-per-user = 4");
    world.ask(1, "for=1h gpus=2");
    let large = world.ask(1, "gpus=3");
    assert_eq!(promise(&world, large), None);
    assert!(passes(&mut world, 1, "gpus=1") && passes(&mut world, 1, "gpus=2 for=1h"));
    assert!(!passes(&mut world, 1, "gpus=2"));
    assert!(passes(&mut world, 2, "gpus=4"));
}

#[test]
fn later_request_does_not_evict_the_lease_that_a_promise_rests_on() {
    let mut world = World::new("dgx-1", "");
    world.ask(1, "for=1h gpus=4");
    world.ask(1, "for=1h gpus=4 preemptible priority=-1");
    let large = world.ask(2, "gpus=8");
    world.ask(3, "gpus=1");
    assert_eq!(
        (world.stopping(), promise(&world, large)),
        (vec![], Some(3600))
    );
    world.stopped.push(large);
    [3000, 6000].into_iter().for_each(|it| world.pass(it));
    assert_eq!(world.stopping().len(), 1);
}

#[test]
fn sweep_of_one_app_does_not_starve_a_large_request() {
    for order in ["fair", "fifo"] {
        let mut world = World::new("dgx-1", &format!("order = '{order}'"));
        let mut sweep = Vec::from_iter((0..48).map(|_| world.ask(1, "app=sweep"))).into_iter();
        let large = world.ask(2, "gpus=4 priority=100");
        while world.is_waiting(large) {
            world.pass(HOUR / 8);
            world.release(sweep.next().unwrap());
        }
        assert!(sweep.len() >= 48 - 20, "{order}: {} are left", sweep.len());
    }
}

#[test]
fn request_that_a_running_lease_of_its_app_waits_for_gets_its_chance() {
    for (order, driver) in [("fair", ""), ("fair", "run time-limit=9d"), ("fifo", "")] {
        let mut world = World::new("dgx-1", &format!("order = '{order}'"));
        let first = world.ask(3, "gpus=1");
        world.ask(2, "gpus=8");
        world.pass(HOUR);
        let driver = world.ask(1, &format!("app=a priority=1 {driver}"));
        world.release(first);
        world.under = Some(driver);
        let step = world.ask(1, "app=a within=none");
        world.pass(HOUR + 1);
        assert!(world.is_held(driver) && world.is_held(step), "{order}");
    }
}

#[test]
fn sweep_of_one_app_keeps_to_a_promise() {
    let mut world = World::new("dgx-1", "");
    world.ask(1, "run gpus=4 app=a time-limit=1h");
    let large = world.ask(2, "gpus=8 priority=100");
    let next = world.ask(1, "run gpus=4 app=a time-limit=10h");
    assert!(world.is_waiting(next) && promise(&world, large) == Some(3630));
}

#[test]
fn promise_does_not_hold_back_the_child_of_a_launcher_that_it_rests_on() {
    let mut world = World::new("dgx-1", "capacity.cpus = 16");
    let launcher = world.ask(1, "run gpus=0 cpus=8 time-limit=1h");
    world.ask(2, "gpus=8 cpus=12");
    world.under = Some(launcher);
    assert!(passes(&mut world, 1, "run"));
}

#[test]
fn request_ahead_hides_a_promise_only_if_it_could_take_what_is_lacking() {
    let mut world = World::new("dgx-1", "capacity.cpus = 64\nmax-gpus-per-user = 6");
    world.ask(1, "for=1h devices=0-5");
    world.ask(2, "devices=0-3 cpus=1");
    let second = world.ask(3, "devices=4-7 cpus=1");
    assert_eq!(promise(&world, second), Some(3600));
    world.ask(1, "gpus=6 priority=5");
    assert_eq!(promise(&world, second), None);
}
