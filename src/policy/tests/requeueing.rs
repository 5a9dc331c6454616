//! Gangs, inner leases and time limits, from one attempt to the next.

use super::world::World;
use crate::ledger::{LeaseId, StopCause};
use crate::policy::{self, Liveness};

/// A launcher and its two members, who fill the host.
fn gang(world: &mut World, keys: &str) -> [LeaseId; 3] {
    let launcher = format!("gang=w:members=2,gpus=4 {keys}");
    [&launcher, "group=w", "group=w"].map(|keys| world.ask(1, &format!("app=a requeue {keys}")))
}

#[test]
fn members_come_back_only_with_their_launcher() {
    for order in ["fair", "fifo", "best-effort"] {
        let mut world = World::new("dgx-h100", &format!("order = '{order}'"));
        let gang = gang(&mut world, "preemptible");
        let urgent = world.ask(2, "gpus=2 priority=1");
        gang.iter().rev().for_each(|&id| world.requeue(id));
        assert_eq!(world.waiting(), gang, "{order}");
        assert!(
            world
                .status(gang[1])
                .reason
                .unwrap()
                .contains("its launcher")
        );
        world.release(urgent);
        assert_eq!(
            (world.waiting(), world.status(gang[0]).placeholders),
            (vec![], 0)
        );
    }
}

#[test]
fn members_go_on_alone_once_their_launcher_has_ended() {
    let mut world = World::new("dgx-h100", "");
    let gang = gang(&mut world, "");
    policy::evict(&mut world.ledger, &gang, world.now).unwrap();
    world.requeue(gang[1]);
    assert_eq!(world.waiting(), [gang[1]]);
    world.kill(gang[0]);
    assert!(world.is_held(gang[1]));
}

#[test]
fn suspended_gang_is_resumed_whole_through_any_of_its_leases() {
    for named in 0..3 {
        let mut world = World::new("dgx-h100", "");
        let gang = gang(&mut world, "");
        policy::suspend(&mut world.ledger, &gang, world.now).unwrap();
        gang.iter().for_each(|&id| world.requeue(id));
        assert_eq!(world.status(gang[0]).gpus, 8);
        let found = policy::whole_gangs(&world.ledger, &[gang[named]]);
        policy::resume(&mut world.ledger, &found, world.now).unwrap();
        world.pass(0);
        assert!(gang.iter().all(|&id| world.is_held(id)), "{named}");
    }
}

#[test]
fn launchers_time_limit_stops_its_members_and_a_members_only_itself() {
    let mut world = World::new("dgx-h100", "");
    let launcher = world.ask(1, "app=a gang=w:members=2 time-limit=10");
    let [brief, member] =
        ["time-limit=1", "requeue"].map(|keys| world.ask(1, &format!("app=a group=w {keys}")));
    world.pass(9999);
    assert_eq!(world.stopping(), [brief]);
    world.pass(1);
    assert_eq!(world.stopping(), [launcher, brief, member]);
    let stop = world.status(member).stop.unwrap();
    assert_eq!((stop.cause, stop.requeue), (StopCause::TimeLimit, false));
}

#[test]
fn time_that_runs_out_during_a_grace_rules_out_another_attempt() {
    for (millis, cause, requeues) in [
        (9999, StopCause::Evicted, true),
        (10_000, StopCause::TimeLimit, false),
    ] {
        let mut world = World::new("dgx-h100", "");
        let id = world.ask(1, "requeue time-limit=10");
        policy::evict(&mut world.ledger, &[id], world.now).unwrap();
        world.pass(millis);
        let stop = world.status(id).stop.unwrap();
        assert_eq!((stop.cause, stop.requeue), (cause, requeues));
    }
}

#[test]
fn request_is_withdrawn_if_its_last_attempt_lingers_past_the_limit() {
    let mut world = World::new("dgx-h100", "");
    let outer = world.ask(1, "gpus=8 requeue time-limit=10");
    let inner = world.ask(1, &format!("within={outer}"));
    policy::evict(&mut world.ledger, &[outer], world.now).unwrap();
    world.requeue_with_survivors(outer);
    world.pass(10_000);
    world.kill(inner);
    world.probe(
        outer,
        Liveness {
            owner_gone: false,
            keepers_gone: true,
        },
    );
    assert_eq!(world.ledger.leases, []);
}

#[test]
fn suspended_inner_request_does_not_keep_its_outer_lease() {
    let endings: [fn(&mut World, LeaseId); 2] = [World::release, World::requeue];
    for ending in endings {
        let mut world = World::new("dgx-h100", "");
        let outer = world.ask(1, "gpus=8 requeue");
        let inner = world.ask(1, &format!("within={outer} requeue"));
        let other = world.ask(2, "gpus=7 priority=1");
        policy::suspend(&mut world.ledger, &[inner], world.now).unwrap();
        ending(&mut world, outer);
        assert!(world.is_waiting(other));
        world.requeue(inner);
        assert!(world.is_held(other));
        world.release(outer);
        policy::resume(&mut world.ledger, &[inner], world.now).unwrap();
        world.settle(None);
        assert_eq!(world.status(inner).charged_gpus, 1.0);
        super::properties::check_bookings(&world);
    }
}
