//! The order by recent GPU time, and the turn that bounds it.

use super::world::{HOUR, World};
use crate::ledger::Account;
use crate::policy::{self, Liveness, fair_share};

fn gpu_hours(world: &World, uid: u32) -> f64 {
    let all = fair_share::recent_use(&world.ledger, &world.config, world.now);
    all.get(&Account::Uid(uid)).unwrap_or(&0.0) / 3.6e9
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() < 0.01, "{value}");
}

fn run(world: &mut World, uid: u32, keys: &str, millis: u64) {
    let id = world.ask(uid, keys);
    world.pass(millis);
    world.release(id);
}

#[test]
fn user_with_the_least_recent_time_goes_first_and_the_other_is_told_why() {
    let mut world = World::new("dgx-1", "");
    run(&mut world, 1, "gpus=8", HOUR);
    run(&mut world, 2, "gpus=1", 1);
    let holder = world.ask(3, "gpus=8");
    let [heavy, light, new] = [1, 2, 4].map(|uid| world.ask(uid, "gpus=8"));
    assert_eq!(world.plan().queue, [new, light, heavy]);
    let is_told = |id| world.status(id).reason.unwrap().contains("recent GPU use");
    assert_eq!([heavy, light, new].map(is_told), [true, true, false]);
    world.release(holder);
    assert!(world.is_held(new));
}

#[test]
fn use_halves_with_each_half_life_whether_or_not_the_lease_has_ended() {
    let mut world = World::new("dgx-1", "usage-half-life = '10h'");
    let lease = world.ask(1, "gpus=2");
    world.pass(10 * HOUR);
    let expected = 2.0 * 10.0 / std::f64::consts::LN_2 / 2.0;
    assert_near(gpu_hours(&world, 1), expected);
    world.release(lease);
    assert_near(gpu_hours(&world, 1), expected);
    run(&mut world, 2, "gpus=1", 10 * HOUR);
    assert_near(gpu_hours(&world, 1), expected / 2.0);
}

#[test]
fn shares_and_instances_count_as_fractions_and_inner_leases_as_nothing() {
    let mut world = World::new("a100-mig", "");
    let outer = world.ask(1, "gpus=1");
    let leases = [
        (2, "gpu-mem=25%"),
        (3, "mig=1g.20gb"),
        (1, &format!("within={outer}")),
    ];
    let leases = leases.map(|(uid, keys)| world.ask(uid, keys));
    world.pass(HOUR);
    leases
        .into_iter()
        .chain([outer])
        .for_each(|id| world.release(id));
    for (uid, hours) in [(1, 1.0), (2, 0.25), (3, 0.24)] {
        assert_near(gpu_hours(&world, uid), hours);
    }
}

#[test]
fn every_way_of_ending_an_attempt_is_charged() {
    let endings: [fn(&mut World, _); 4] = [
        World::kill,
        World::requeue,
        |world, id| policy::force_end(&mut world.ledger, id, world.now),
        |world, id| {
            let gone = Liveness {
                owner_gone: true,
                keepers_gone: true,
            };
            world.probe(id, gone);
            assert_eq!(world.ask(1, "name=n restart-window=1h"), id);
        },
    ];
    for (at, ending) in endings.into_iter().enumerate() {
        let mut world = World::new("dgx-1", "");
        let lease = world.ask(
            1,
            if at == 3 {
                "name=n restart-window=1h"
            } else {
                "requeue"
            },
        );
        world.ask(2, "gpus=8");
        world.pass(HOUR);
        ending(&mut world, lease);
        assert_near(gpu_hours(&world, 1), 1.0);
    }
}

#[test]
fn death_that_nobody_noticed_is_charged_only_until_the_lease_was_last_seen() {
    let mut world = World::new("dgx-1", "");
    let lease = world.ask(1, "gpus=1");
    world.pass(HOUR);
    world.ask(2, "gpus=1");
    world.now.millis += 70 * HOUR;
    world.kill(lease);
    assert_near(gpu_hours(&world, 1), 0.75);
}

#[test]
fn ledger_keeps_the_heaviest_users_and_forgets_what_has_decayed() {
    let mut world = World::new("dgx-1", "");
    for uid in 1..=300 {
        run(&mut world, uid, "gpus=1", 1000 * u64::from(uid));
    }
    assert_eq!(world.ledger.fair_share.users.len(), crate::limits::USERS);
    assert!(gpu_hours(&world, 44) == 0.0 && gpu_hours(&world, 46) > 0.0);
    world.pass(24 * 365 * HOUR);
    run(&mut world, 1, "gpus=1", 1000);
    assert_eq!(world.ledger.fair_share.users.len(), 1);
}

#[test]
fn overdue_turns_go_first_and_only_a_users_oldest_request_has_one() {
    let mut world = World::new("dgx-1", "overdue-after = '2h'");
    run(&mut world, 1, "gpus=8", HOUR);
    run(&mut world, 2, "gpus=1", HOUR);
    world.ask(3, "gpus=8");
    let [oldest, second] = [1, 1].map(|uid| world.ask(uid, "gpus=8"));
    world.pass(1);
    let [other, light] = [2, 4].map(|uid| world.ask(uid, "gpus=8"));
    world.pass(2 * HOUR - 2);
    assert_eq!(world.plan().queue, [light, other, oldest, second]);
    world.pass(1);
    assert_eq!(world.plan().queue, [oldest, light, other, second]);
    world.pass(1);
    assert_eq!(world.plan().queue, [oldest, light, other, second]);
    let urgent = world.ask(1, "gpus=8 priority=1");
    assert_eq!(world.plan().queue[0], urgent);
}

#[test]
fn everyone_follows_the_rules_of_a_released_waiter_while_it_responds() {
    let mut world = World::new("dgx-1", "");
    run(&mut world, 1, "gpus=8", HOUR);
    world.ask(3, "gpus=1");
    let [heavy, light] = [1, 2].map(|uid| world.ask(uid, "gpus=8"));
    assert_eq!(world.plan().queue, [light, heavy]);
    let ticket = world.ledger.get_mut(light).unwrap().ticket.as_mut();
    ticket.unwrap().rules = 0;
    world.stopped.push(light);
    let small = world.ask(2, "gpus=1");
    assert_eq!(world.plan().queue, [heavy, light, small]);
    assert!(world.is_waiting(small));
    world
        .ledger
        .get_mut(light)
        .unwrap()
        .ticket
        .as_mut()
        .unwrap()
        .rung_at = Some(0);
    world.pass(1);
    assert!(world.is_held(small));
}
