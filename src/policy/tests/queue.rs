//! Order, keeping, unmanaged use and nesting.

use super::world::World;
use crate::policy::{self, Liveness};

#[test]
fn blocked_request_keeps_only_what_it_could_use() {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, "devices=0");
    let pinned = world.ask_and_wait(1, "devices=0-1");
    let other = world.ask(1, "gpus=6");
    let last = world.ask(1, "gpus=1");
    assert_eq!(world.gpus(other), [2, 3, 4, 5, 6, 7]);
    assert_eq!(world.waiting(), [pinned, last]);
}

#[test]
fn best_effort_keeps_nothing() {
    let mut world = World::new("dgx-h100", "order = 'best-effort'");
    world.ask(1, "gpus=1");
    world.ask(1, "gpus=8");
    let small = world.ask(1, "gpus=1");
    assert!(world.is_held(small));
}

#[test]
fn fair_order_alternates_between_users_as_gpus_come_free() {
    for (order, expected) in [("fair", [0, 1, 4, 5]), ("fifo", [0, 1, 2, 3])] {
        let mut world = World::new("rtx-3090-x4", &format!("order = '{order}'"));
        let all = world.ask(3, "gpus=4");
        let asked = [1, 1, 1, 1, 2, 2, 2].map(|uid| world.ask(uid, "gpus=1"));
        world.release(all);
        let held: Vec<_> = (0..asked.len())
            .filter(|&at| world.is_held(asked[at]))
            .collect();
        assert_eq!(held, expected, "{order}");
    }
}

#[test]
fn lingering_memory_keeps_a_waiters_turn_for_thirty_seconds() {
    let mut world = World::new("dgx-h100", "");
    let job = world.ask(1, "devices=3");
    let big = world.ask_and_wait(1, "gpus=8");
    let small = world.ask(1, "gpus=1");
    world.use_without_lease(3, 20);
    world.kill(job);
    world.pass(29_999);
    assert_eq!(world.waiting(), [big, small]);
    world.pass(1);
    assert_eq!(world.waiting(), [big]);
}

#[test]
fn untouched_gpus_go_first() {
    let mut world = World::new("dgx-h100", "unmanaged-above = '2G'");
    world.use_without_lease(0, 1);
    let most = world.ask(1, "gpus=7");
    let last = world.ask(1, "gpus=1");
    assert!(!world.gpus(most).contains(&0));
    assert_eq!(world.gpus(last), [0]);
}

#[test]
fn silent_waiter_is_passed_over_and_then_has_its_place_again() {
    let mut world = World::new("dgx-h100", "");
    let holder = world.ask(1, "gpus=8");
    let [stopped, second, third] = [1; 3].map(|uid| world.ask(uid, "gpus=8"));
    world.stopped.push(stopped);
    world.release(holder);
    world.pass(4999);
    assert!(world.is_waiting(second));
    world.pass(1);
    assert!(world.is_held(second));
    world.stopped.clear();
    world.pass(1);
    world.release(second);
    assert_eq!(world.waiting(), [third]);
}

#[test]
fn lease_outlives_its_owner_until_the_keepers_are_known_to_be_gone() {
    let mut world = World::new("dgx-h100", "");
    let job = world.ask(1, "gpus=8");
    let next = world.ask(1, "gpus=1");
    world.probe(
        job,
        Liveness {
            owner_gone: true,
            keepers_gone: false,
        },
    );
    world.pass(1_000_000_000);
    assert!(world.is_waiting(next));
    world.kill(job);
    assert!(world.is_held(next));
}

#[test]
fn released_outer_lease_ends_with_its_inner_ones() {
    let mut world = World::new("dgx-h100", "");
    let outer = world.ask(1, "devices=4-5");
    let inner = [1; 3].map(|uid| world.ask(uid, &format!("within={outer}")));
    world.release(outer);
    for lease in inner {
        assert!(world.is_held(outer) && [[4], [5]].contains(&[world.gpus(lease)[0]]));
        world.kill(lease);
    }
    assert!(world.ledger.leases.is_empty());
}

#[test]
fn inner_lease_stays_booked_when_its_outer_one_is_forced_out() {
    let mut world = World::new("dgx-h100", "");
    let outer = world.ask(1, "gpus=8");
    let inner = world.ask(1, &format!("within={outer} devices=2"));
    let [pinned, rest] = ["devices=2", "gpus=7"].map(|keys| world.ask(2, keys));
    policy::force_end(&mut world.ledger, outer, world.now);
    world.settle(None);
    assert!(world.is_held(inner) && world.is_held(rest) && world.is_waiting(pinned));
}

#[test]
fn hand_over_wakes_few_however_long_the_queue_is() {
    let mut world = World::new("dgx-h100", "");
    let holder = world.ask(1, "gpus=8");
    (0..100).for_each(|_| _ = world.ask(1, "gpus=8"));
    policy::force_end(&mut world.ledger, holder, world.now);
    let plan = world.plan();
    let (_, woken) = policy::assign_watches(&mut world.ledger, &plan, None, world.now);
    assert_eq!(woken, [plan.queue[0]]);
}

#[test]
fn silent_waiter_loses_the_host_resources_that_it_keeps() {
    let mut world = World::new("dgx-1", "capacity.cpus = 1");
    world.ask(1, "gpus=8");
    let silent = world.ask_and_wait(2, "cpus=1");
    world.stopped.push(silent);
    let later = world.ask(2, "gpus=0 cpus=1");
    assert!(world.is_waiting(later));
    [3000, 6000]
        .into_iter()
        .for_each(|millis| world.pass(millis));
    assert!(world.is_held(later));
}

#[test]
fn silent_waiter_loses_the_quota_that_it_keeps() {
    let mut world = World::new("dgx-1", "max-gpus-per-user = 4");
    world.ask(1, "gpus=3");
    let silent = world.ask_and_wait(1, "gpus=2");
    let later = world.ask(1, "gpus=1");
    world.stopped.push(silent);
    assert!(world.is_waiting(later));
    world.pass(3000);
    world.pass(6000);
    assert!(world.is_held(later));
}
