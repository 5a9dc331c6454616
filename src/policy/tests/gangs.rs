//! Placeholders and members.

use super::world::World;
use crate::ErrorKind;
use crate::policy::{self, Liveness};

#[test]
fn members_take_their_places_while_an_outsider_and_a_sixth_wait() {
    let mut world = World::new("dgx-h100", "");
    world.ask(3, "gpus=3");
    let launcher = world.ask(1, "app=a gang=w:members=5");
    let outsider = world.ask(2, "gpus=1");
    let members = [1; 6].map(|uid| world.ask(uid, "app=a group=w"));
    assert_eq!(world.waiting(), [outsider, members[5]]);
    assert_eq!(
        world.ledger.get(launcher).unwrap().booked_slots().count(),
        0
    );
    world.release(members[0]);
    assert_eq!(world.waiting(), [members[5]]);
}

#[test]
fn two_large_gangs_run_one_after_the_other() {
    let mut world = World::new("dgx-h100", "");
    let [first, second] =
        ["a", "b"].map(|app| world.ask(1, &format!("app={app} gang=w:members=6")));
    assert_eq!(world.waiting(), [second]);
    assert_eq!(
        world.try_ask(1, "app=a gang=w").unwrap_err().kind(),
        ErrorKind::InUse
    );
    world.release(first);
    assert!(world.is_held(second));
}

#[test]
fn gang_that_can_never_fit_is_refused() {
    let error = World::new("dgx-h100", "")
        .try_ask(1, "gpus=1 gang=w:members=4,gpus=2")
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Impossible);
}

#[test]
fn unclaimed_places_go_with_the_launcher_or_in_time_and_members_stay() {
    let endings: [fn(&mut World, _); 2] = [
        |world, launcher| {
            world.probe(
                launcher,
                Liveness {
                    owner_gone: true,
                    keepers_gone: false,
                },
            )
        },
        |world, _| world.pass(1),
    ];
    for ending in endings {
        let mut world = World::new("dgx-h100", "");
        let launcher = world.ask(1, "app=a gang=w:members=8 claim-within=10");
        let member = world.ask(1, "app=a group=w");
        let [seven, one] = ["gpus=7", "gpus=1"].map(|keys| world.ask(2, keys));
        world.pass(9999);
        assert_eq!(world.waiting(), [seven, one]);
        ending(&mut world, launcher);
        assert!(world.is_held(member) && world.waiting() == [one]);
    }
}

#[test]
fn smaller_member_frees_the_surplus_and_a_larger_one_is_refused() {
    let mut world = World::new("dgx-h100", "capacity.host-mem = '16G'");
    world.ask(1, "app=a gang=w:members=2,gpus=4,host-mem=8G priority=3");
    let outsider = world.ask(2, "gpus=3 host-mem=6G");
    let error = world
        .try_ask(1, "app=a group=w gpus=5")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("5 GPUs + 8 GiB host-mem") && error.contains("4 GPUs + 8 GiB host-mem"),
        "{error}"
    );
    let member = world.ask(1, "app=a group=w gpus=1 host-mem=2G");
    assert!(world.is_held(outsider));
    assert_eq!(world.ledger.get(member).unwrap().terms.priority, 3);
}

#[test]
fn waiter_keeps_nothing_from_an_app_that_it_waits_for() {
    let mut world = World::new("dgx-h100", "order = 'fifo'");
    world.ask(1, "app=a gpus=2");
    let big = world.ask(2, "gpus=8");
    let [stranger, more] = ["app=b", "app=a"].map(|keys| world.ask(1, keys));
    assert!(world.is_held(more) && world.waiting() == [big, stranger]);
}

#[test]
fn gang_is_evicted_whole() {
    let mut world = World::new("dgx-h100", "");
    let launcher = world.ask(1, "app=a gang=w:members=4,gpus=2 preemptible");
    let members = [1; 4].map(|uid| world.ask(uid, "app=a group=w"));
    assert_eq!(policy::whole_gangs(&world.ledger, &members[..1]).len(), 5);
    world.ask(2, "gpus=1 priority=1");
    assert_eq!(world.stopping(), [&[launcher][..], &members].concat());
}

#[test]
fn nvlink_is_refused_where_it_would_be_ignored() {
    let mut world = World::new("dgx-1", "");
    let for_no_gpu = world.try_ask(1, "nvlink gang=w:members=4");
    world.ask(1, "app=a gang=w:gpus=2 gang=linked:gpus=2,nvlink");
    let beyond_its_group = world.try_ask(1, "app=a group=w nvlink");
    for refusal in [for_no_gpu, beyond_its_group] {
        assert!(refusal.unwrap_err().to_string().contains("nvlink"));
    }
    let member = world.ask(1, "app=a group=linked nvlink");
    assert!(world.is_held(member));
}

#[test]
fn member_that_came_first_is_not_given_a_place_that_is_too_small() {
    let pairs = [
        ("gpu-mem=20G", "gpu-mem=10G"),
        ("gpus=1", "gpu-mem=10G"),
        ("gpus=2 nvlink", "gpus=2"),
    ];
    for (size, group) in pairs {
        let mut world = World::new("dgx-1", "");
        let holder = world.ask(2, "gpus=8");
        let member = world.ask(1, &format!("app=a group=w {size}"));
        let launcher = world.ask(1, &format!("app=a gang=w:{group} priority=1"));
        world.release(holder);
        assert!(world.is_held(member));
        assert_eq!(world.status(launcher).placeholders, 1, "{size}");
    }
}

#[test]
fn member_takes_its_percentage_of_an_outer_share() {
    let mut world = World::new("dgx-1", "");
    let outer = world.ask(1, "gpu-mem=16G");
    world.ask(
        1,
        &format!("app=a within={outer} gang=w:members=2,gpu-mem=50%"),
    );
    for (keys, gib) in [("", 8), ("gpu-mem=25%", 4)] {
        let member = world.ask(1, &format!("app=a group=w {keys}"));
        let booking = world.ledger.get(member).unwrap().bookings().next();
        assert_eq!(booking.unwrap().bytes, [gib << 30]);
    }
}

#[test]
fn member_without_a_place_still_needs_its_groups_links() {
    let mut world = World::new("dgx-1", "");
    world.ask(1, "app=a gang=w:gpus=2,nvlink devices=2,3");
    world.ask(1, "app=a group=w");
    world.ask(2, "devices=1,4,6,7");
    let extra = world.ask(1, "app=a group=w");
    assert!(world.is_waiting(extra));
}

#[test]
fn shares_that_do_not_fit_packed_are_spread_and_not_starved() {
    let gangs = [
        "devices=0-2 gang=w:members=3,gpus=2,gpu-mem=50%",
        "devices=1,2 gang=w:members=2,gpu-mem=14G gang=v:members=4,gpu-mem=9G",
    ];
    for gang in gangs {
        let mut world = World::new("dgx-1", "order = 'fifo'");
        let holder = world.ask(2, "devices=1");
        let launcher = world.ask(1, gang);
        world.ask(2, "devices=2 gpu-mem=10%");
        world.release(holder);
        assert!(world.is_held(launcher), "{gang}");
    }
}

const TIMED_GANG: &str = "app=a gang=w:members=1,gpus=1 time-limit=6s requeue";

#[test]
fn members_long_stop_does_not_use_up_its_launchers_time() {
    let mut world = World::new("dgx-h100", "");
    let launcher = world.ask(1, TIMED_GANG);
    let member = world.ask(1, "app=a group=w requeue");
    world.pass(1000);
    policy::suspend(&mut world.ledger, &[launcher, member], world.now).unwrap();
    world.requeue(launcher);
    world.pass(3000);
    world.requeue(member);
    policy::resume(&mut world.ledger, &[launcher, member], world.now).unwrap();
    world.pass(0);
    world.pass(4999);
    assert!(world.is_held(member) && world.stopping().is_empty());
    world.release(launcher);
    world.pass(1);
    assert_eq!(world.stopping(), [member]);
}

#[test]
fn limit_reached_in_a_launchers_grace_ends_its_members_too() {
    let mut world = World::new("dgx-h100", "");
    let launcher = world.ask(1, &TIMED_GANG.replace("members=1", "members=2"));
    let [quick, slow] = [(); 2].map(|()| world.ask(1, "app=a group=w requeue"));
    policy::evict(&mut world.ledger, &[launcher, quick, slow], world.now).unwrap();
    world.requeue(quick);
    world.pass(6000);
    world.release(launcher);
    assert!(world.ledger.get(quick).is_none());
    assert!(!world.status(slow).stop.unwrap().requeue);
}
