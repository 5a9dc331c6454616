//! Names, restart windows and taking over.

use super::world::World;
use crate::ErrorKind;
use crate::policy::Liveness;

const WORKER: &str = "gpus=2 name=w restart-window=30";
const ORPHANED: Liveness = Liveness {
    owner_gone: true,
    keepers_gone: false,
};

#[test]
fn name_is_unique_for_each_user_while_its_owner_lives() {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, WORKER);
    assert_eq!(
        world.try_ask(1, WORKER).unwrap_err().kind(),
        ErrorKind::InUse
    );
    let other = world.ask(2, WORKER);
    assert!(world.is_held(other));
}

#[test]
fn restart_gets_the_same_lease_once_the_survivors_are_gone() {
    let mut world = World::new("dgx-h100", "");
    let first = world.ask(1, &format!("{WORKER} prefer=5,7"));
    let outsider = world.ask(2, "gpus=8");
    world.probe(first, ORPHANED);
    assert_eq!(
        world.try_ask(1, "gpus=3 name=w").unwrap_err().kind(),
        ErrorKind::InvalidRequest
    );
    assert_eq!(world.ask(1, WORKER), first);
    assert_eq!(world.waiting(), [first, outsider]);
    world.probe(
        first,
        Liveness {
            owner_gone: false,
            keepers_gone: true,
        },
    );
    assert_eq!(
        (world.waiting(), world.gpus(first)),
        (vec![outsider], vec![5, 7])
    );
    assert_eq!(world.ledger.get(first).unwrap().attempt, 2);
}

#[test]
fn window_runs_from_when_the_last_process_is_seen_gone() {
    let mut world = World::new("dgx-h100", "");
    let worker = world.ask(1, WORKER);
    let outsider = world.ask(2, "gpus=8");
    world.probe(worker, ORPHANED);
    world.pass(100_000);
    world.kill(worker);
    world.pass(29_999);
    assert!(world.is_waiting(outsider));
    world.pass(1);
    assert!(world.is_held(outsider));
}

#[test]
fn release_does_not_wait_for_a_restart() {
    let mut world = World::new("dgx-h100", "");
    let worker = world.ask(1, WORKER);
    world.release(worker);
    assert_eq!(world.ledger.leases, []);
}

#[test]
fn restart_that_gives_up_leaves_the_survivors_their_devices() {
    let mut world = World::new("dgx-h100", "");
    let worker = world.ask(1, WORKER);
    world.probe(worker, ORPHANED);
    let before = world.ledger.get(worker).unwrap().clone();
    world.ask(1, "gpus=2 name=w note=other");
    world.probe(worker, ORPHANED);
    assert_eq!(
        world.ledger.get(worker),
        Some(&crate::ledger::Entry {
            tenure: 1,
            ..before
        })
    );
    assert_eq!(
        (
            world.gpus(worker).len(),
            world.ledger.get(worker).unwrap().attempt
        ),
        (2, 1)
    );
}
