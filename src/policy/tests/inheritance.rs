//! What members and inner leases take from the lease above them.

use super::world::World;
use crate::policy;

#[test]
fn grace_is_that_of_the_lease_above_unless_it_has_its_own() {
    for (above, below) in [("app=a gang=w", "app=a group=w"), ("gpus=2", "")] {
        for (own, millis) in [("", 120_000), ("grace=5", 5000)] {
            let mut world = World::new("dgx-h100", "");
            let top = world.ask(1, &format!("{above} grace=2m"));
            world.under = Some(top);
            let id = world.ask(1, &format!("{below} {own}"));
            let gang = policy::whole_gangs(&world.ledger, &[top]);
            policy::evict(&mut world.ledger, &gang, world.now).unwrap();
            assert_eq!(world.status(id).stop.unwrap().remaining_ms, millis);
        }
    }
}

#[test]
fn members_of_a_delegates_gang_need_not_name_its_user() {
    let mut world = World::new("dgx-h100", "delegates = ['7']");
    let [_, second] =
        ["ana", "bo"].map(|user| world.ask(7, &format!("app=a gang=w:members=4 user={user}")));
    let unclear = world.try_ask(7, "app=a group=w").unwrap_err();
    assert!(unclear.to_string().contains("set `user`"), "{unclear}");
    let stranger = world.ask(8, "app=a group=w");
    world.under = Some(second);
    for (keys, user) in [("", "bo"), ("user=ana", "ana")] {
        let member = world.ask(7, &format!("app=a group=w {keys}"));
        assert_eq!(world.status(member).user, user);
    }
    assert_eq!(world.waiting(), [stranger]);
}

#[test]
fn waiter_keeps_nothing_from_the_rest_of_a_delegates_app() {
    let mut world = World::new("dgx-h100", "");
    world.ask(0, "app=a gpus=2 user=ana");
    let big = world.ask(2, "gpus=8 priority=1");
    world.ask(0, "app=a");
    assert_eq!(world.waiting(), [big]);
}

#[test]
fn request_under_a_lease_without_gpus_draws_on_the_nearest_that_has_some() {
    for middle in ["gang=w:members=2", "gpus=0 cpus=1"] {
        let mut world = World::new("dgx-h100", "capacity.cpus = 4");
        let outer = world.ask(1, "gpus=8");
        world.under = Some(outer);
        world.under = Some(world.ask(1, middle));
        let inner = world.ask(1, "gpus=2");
        assert!(world.is_held(inner), "{middle}");
        assert_eq!(world.status(inner).within, Some(outer));
    }
}

#[test]
fn inner_lease_is_charged_as_its_outer_one_was() {
    for keys in ["", "queue=b"] {
        let mut world = World::new("dgx-h100", "queues.a.quota = 4\nqueues.b.quota = 4");
        let outer = world.ask(0, "gpus=2 queue=a user=ana");
        world.under = Some(outer);
        let inner = world.ask(0, keys);
        policy::force_end(&mut world.ledger, outer, world.now);
        let status = world.status(inner);
        assert_eq!(
            (&*status.queue, &*status.user, status.charged_gpus),
            ("a", "ana", 1.0)
        );
    }
}
