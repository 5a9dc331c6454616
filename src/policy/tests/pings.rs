//! Who is woken to show that it responds.

use std::collections::BTreeSet;

use super::world::World;
use crate::ledger::LeaseId;
use crate::policy;

const ORDERS: [&str; 3] = ["order = 'fair'", "order = 'fifo'", "order = 'best-effort'"];

/// One transaction by `caller`, whose wake-ups nobody has answered yet.
fn check_in(world: &mut World, caller: LeaseId) -> Vec<LeaseId> {
    policy::answer(&mut world.ledger, caller, world.now);
    let plan = policy::schedule(&mut world.ledger, &world.config, None, world.now);
    policy::assign_watches(&mut world.ledger, &plan, Some(caller), world.now).1
}

/// How many answers the lead's check-ins cause in a minute, at one each second.
fn answers_in_a_minute(world: &mut World) -> usize {
    let (lead, mut answers) = (world.waiting()[0], 0);
    for _ in 0..60 {
        world.now.millis += 1000;
        let mut woken = check_in(world, lead);
        while let Some(next) = woken.pop() {
            answers += 1;
            woken.extend(check_in(world, next));
            woken.sort_unstable();
            woken.dedup();
        }
    }
    answers
}

/// Lets time pass with one transaction each second, and no check-in but by those who are woken.
fn seconds_until_held(world: &mut World, id: LeaseId) -> Option<u64> {
    (1..60).find(|_| {
        world.now.millis += 1000;
        world.settle(None);
        world.is_held(id)
    })
}

#[test]
fn waiters_that_keep_nothing_from_another_are_not_pinged() {
    for order in ORDERS {
        for (config, held, asked) in [
            ("", "gpus=8", "ports=1"),
            ("", "gpus=8 gpu-mem=90%", "gpu-mem=20%"),
            ("", "gpus=1", "gpus=8 gpu-mem=600M"),
            ("", "gpus=1", "gang=w:members=4,gpus=2"),
            ("max-gpus-per-user = 2", "gpus=2", "gpus=1"),
        ] {
            let mut world = World::new("dgx-h100", &format!("{order}\n{config}"));
            world.ask(1, held);
            (0..20).for_each(|_| _ = world.ask(1, asked));
            assert_eq!(world.waiting().len(), 20);
            assert_eq!(answers_in_a_minute(&mut world), 0, "{order} {asked}");
        }
    }
}

#[test]
fn many_waiters_in_the_way_share_a_few_pings() {
    let mut world = World::new("dgx-h100", "order = 'fifo'");
    world.ask(1, "gpus=1");
    (0..100).for_each(|_| _ = world.ask(1, "gpus=8 gpu-mem=800M"));
    let small = world.ask(1, "gpu-mem=20G");
    assert!(world.is_waiting(small));
    assert_eq!(world.plan().waiters_in_the_way().len(), 100);
    // The first is the lead. Each other answers once, where a single one would answer 30 times.
    assert_eq!(answers_in_a_minute(&mut world), 99);
}

#[test]
fn stopped_waiter_in_the_way_is_passed_over_among_many_that_are_not() {
    let mut world = World::new("dgx-h100", "order = 'fifo'");
    world.ask(1, "devices=0");
    (0..50).for_each(|_| _ = world.ask(1, "devices=0"));
    let large = world.ask(1, "gpus=8");
    let small = world.ask(1, "gpus=1");
    world.stopped.push(large);
    assert_eq!(seconds_until_held(&mut world, small), Some(7));
}

#[test]
fn stopped_waiters_cost_about_one_delay_together() {
    for order in ORDERS {
        for (stopped, seconds) in [(1, 5), (4, 6), (60, 7)] {
            let mut world = World::new("dgx-h100", order);
            let holder = world.ask(1, "gpus=8");
            world.stopped = (0..stopped).map(|_| world.ask(1, "gpus=8")).collect();
            let last = world.ask(1, "gpus=8");
            world.now.millis += 1000;
            world.release(holder);
            let taken = seconds_until_held(&mut world, last);
            assert_eq!(taken, Some(seconds), "{order} {stopped}");
        }
    }
}

#[test]
fn one_late_waiter_wakes_only_a_few_of_a_long_queue() {
    let mut world = World::new("dgx-h100", "");
    let holder = world.ask(1, "gpus=8");
    let queue = Vec::from_iter((0..100).map(|_| world.ask(1, "gpus=8")));
    world.now.millis += 10_000;
    world.stopped.push(queue[0]);
    world.release(holder);
    world.now.millis += 1000;
    assert_eq!(world.woken(), queue[..17]);
    world.now.millis += 3500;
    assert_eq!(world.woken(), queue[..1]);
}

/// How many answers follow a hiccup of 2 s, in any order, if every tenth takes `slow` ms and the others `usual`.
/// None if they still go on after a minute.
fn answers_after_a_hiccup(usual: u64, slow: u64) -> Option<usize> {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, "gpus=8");
    let queue = Vec::from_iter((0..60).map(|_| world.ask(1, "gpus=8")));
    world.now.millis += 10_000;
    let mut woken = BTreeSet::new();
    for _ in 0..3 {
        world.now.millis += 1000;
        woken.extend(check_in(&mut world, queue[59]));
    }
    assert_eq!(woken.len(), 59);
    let (mut random, end) = (fastrand::Rng::with_seed(1), world.now.millis + 60_000);
    let mut answers = 0;
    while let Some(&next) = random.choice(&woken) {
        woken.remove(&next);
        answers += 1;
        world.now.millis += if answers % 10 == 0 { slow } else { usual };
        woken.extend(check_in(&mut world, next));
        if world.now.millis > end {
            return None;
        }
    }
    Some(answers)
}

#[test]
fn late_answers_on_a_slow_host_do_not_keep_the_queue_awake() {
    for (usual, slow) in [(60, 60), (120, 120), (60, 600)] {
        let answers = answers_after_a_hiccup(usual, slow);
        assert!(
            answers.is_some_and(|it| it < 120),
            "{usual} ms: {answers:?}"
        );
    }
}

#[test]
fn waiters_that_are_stopped_again_after_a_late_answer_cost_one_long_rest() {
    let mut world = World::new("dgx-h100", "");
    let holder = world.ask(1, "gpus=8");
    let stopped = Vec::from_iter((0..59).map(|_| world.ask(1, "gpus=8")));
    let last = world.ask(1, "gpus=8");
    world.stopped = stopped.clone();
    assert_eq!(seconds_until_held(&mut world, last), None);
    for id in stopped {
        policy::answer(&mut world.ledger, id, world.now);
    }
    world.release(holder);
    // The rest is 18 s in a queue of 60.
    assert_eq!(seconds_until_held(&mut world, last), Some(24));
}

#[test]
fn busy_waiters_do_not_shield_stopped_ones() {
    let mut world = World::new("dgx-h100", "order = 'fifo'");
    let holder = world.ask(1, "gpus=8");
    world.stopped = (0..10).map(|_| world.ask(1, "gpus=8")).collect();
    let next = world.ask(1, "gpus=8");
    let busy = [1; 2].map(|uid| world.ask(uid, "gpus=1"));
    world.now.millis += 1000;
    world.release(holder);
    for id in busy.into_iter().cycle().take(60) {
        world.now.millis += 100;
        policy::answer(&mut world.ledger, id, world.now);
        world.settle(Some(id));
    }
    assert!(world.is_held(next));
}

#[test]
fn assignment_of_a_stopped_waiter_passes_to_the_next() {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, "gpus=7");
    world.use_without_lease(7, 40);
    let [lead, poller, next] = ["devices=0", "gpus=1", "gpus=1"].map(|keys| world.ask(1, keys));
    world.stopped = vec![lead, poller];
    assert_eq!(seconds_until_held(&mut world, next), None);
    let plan = world.plan();
    let (assignment, _) = policy::assign_watches(&mut world.ledger, &plan, Some(next), world.now);
    assert!(assignment.is_lead && assignment.poll.is_some());
}

#[test]
fn first_new_waiter_lists_the_devices_behind_a_released_lead() {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, "gpus=8");
    let queue = [1; 3].map(|uid| world.ask(uid, "gpus=8"));
    let lead = world.ledger.get_mut(queue[0]).unwrap();
    lead.ticket.as_mut().unwrap().rules = 0;
    let plan = world.plan();
    let assignment = |id| policy::assign_watches(&mut world.ledger, &plan, Some(id), world.now).0;
    assert_eq!(
        queue.map(assignment).map(|it| it.lists_devices),
        [false, true, false]
    );
}
