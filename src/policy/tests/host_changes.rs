//! Devices and configs that change under the queue.

use super::world::World;
use crate::config::Config;
use crate::inventory::MigInstance;

fn configure(world: &mut World, config: &str) {
    world.config = Config::parse(config, "config.toml").unwrap();
}

/// Gives a GPU `count` new instances that fill it.
fn cut(world: &mut World, gpu: usize, name: &str, profile: &str, count: u64) {
    let instance = |at| MigInstance {
        uuid: format!("MIG-{name}-{gpu}-{at}"),
        profile: profile.to_owned(),
        memory_total: Some((79 << 30) / count),
        ..MigInstance::default()
    };
    world.machine.devices[gpu].mig = Some((0..count).map(instance).collect());
}

#[test]
fn device_that_appears_goes_to_the_waiter_and_not_to_the_newcomer_who_sees_it_first() {
    for was_known in [false, true] {
        let mut world = World::new("rtx-3090-x4", "");
        let early = was_known.then(|| world.ask(1, "gpus=0"));
        let last = world.machine.devices.pop().unwrap();
        world.ask(1, "gpus=3");
        let [pinned, waiter] = ["devices=0", "gpus=1"].map(|keys| world.ask(1, keys));
        world.machine.devices.push(last);
        let newcomer = world.ask(1, "gpus=1");
        assert_eq!(world.gpus(waiter), [3], "{early:?}");
        assert_eq!(world.waiting(), [pinned, newcomer]);
    }
}

#[test]
fn gpu_that_leaves_exclude_goes_to_the_waiter_and_not_to_a_newcomer() {
    let mut world = World::new("rtx-3090-x4", "");
    let exclude = format!("exclude = ['{}']", world.machine.devices[3].uuid);
    configure(&mut world, &exclude);
    world.ask(1, "gpus=3");
    let waiter = world.ask(1, "gpus=1");
    configure(&mut world, "");
    let newcomer = world.ask(1, "gpus=1");
    assert!(world.is_held(waiter) && world.is_waiting(newcomer));
}

#[test]
fn nobody_is_evicted_for_a_device_that_the_waiter_cannot_have() {
    let mut world = World::new("rtx-3090-x4", "");
    let last = world.machine.devices.pop().unwrap();
    world.ask(1, "devices=0");
    world.ask(1, "devices=1-2 preemptible");
    world.ask(1, "devices=0-1 priority=1");
    world.machine.devices.push(last);
    world.ask(1, "gpus=0");
    assert_eq!(world.stopping(), []);
}

#[test]
fn request_that_no_longer_fits_the_config_keeps_only_its_place() {
    let before = "order = 'fifo'\ncapacity.cpus = 4\nresources.nic = ['a']";
    for (after, why) in [
        (format!("{before}\nmax-gpus-per-user = 3"), "per-user is 3"),
        (before.replace("= 4", "= 1"), "has only 1"),
        (before.replace("nic", "fpga"), "unknown resource"),
    ] {
        let mut world = World::new("rtx-3090-x4", before);
        let holder = world.ask(1, "gpus=1");
        let large = world.ask(1, "gpus=4 cpus=2 resource=nic=1");
        configure(&mut world, &after);
        world.settle(None);
        let reason = world.status(large).reason.unwrap_or_default();
        assert!(reason.contains(why), "{reason}");
        let small = world.ask(1, "gpus=2");
        assert!(world.is_held(small));
        [holder, small].into_iter().for_each(|id| world.release(id));
        configure(&mut world, before);
        let newcomer = world.ask(1, "gpus=1");
        assert!(world.is_held(large) && world.is_waiting(newcomer));
    }
}

#[test]
fn instances_cut_under_a_lease_wait_for_its_end() {
    let mut world = World::new("dgx-h100", "");
    // The same cut has the same UUIDs each time, so the ledger may know the new instances.
    cut(&mut world, 0, "half", "3g.40gb", 2);
    world.ask(1, "devices=7");
    cut(&mut world, 0, "whole", "7g.80gb", 1);
    let old = world.ask(1, "mig=7g.80gb");
    cut(&mut world, 0, "half", "3g.40gb", 2);
    let new = [1; 2].map(|uid| world.ask(uid, "mig=3g.40gb"));
    assert_eq!(world.waiting(), new);
    world.release(old);
    assert_eq!(world.waiting(), []);
}

#[test]
fn instance_of_another_container_is_not_taken_for_a_new_cut() {
    let mut world = World::new("dgx-h100", "");
    for hidden in [0, 1] {
        cut(&mut world, 0, "half", "3g.40gb", 2);
        world.machine.devices[0]
            .mig
            .as_mut()
            .unwrap()
            .remove(hidden);
        let lease = world.ask(1, "mig=3g.40gb");
        assert!(world.is_held(lease));
    }
}

#[test]
fn vanished_instances_are_forgotten_while_leases_last() {
    let mut world = World::new("dgx-h100", "");
    cut(&mut world, 0, "first", "1g.10gb", 7);
    let holder = world.ask(1, "mig=1g.10gb");
    for round in 0..80 {
        (0..8).for_each(|gpu| cut(&mut world, gpu, &round.to_string(), "1g.10gb", 7));
        world.ask(1, "gpus=0");
    }
    assert_eq!(world.ledger.devices.len(), 8 + 8 * 7 + 1);
    assert_eq!(world.ledger.uuids(world.gpus(holder)), ["MIG-first-0-0"]);
}

#[test]
fn stopped_waiter_does_not_keep_every_instance_in_the_table() {
    let mut world = World::new("dgx-h100", "");
    cut(&mut world, 0, "first", "7g.80gb", 1);
    let [_, stopped] = [1; 2].map(|uid| world.ask(uid, "mig=7g.80gb"));
    world.stopped.push(stopped);
    for round in 0..80 {
        (0..8).for_each(|gpu| cut(&mut world, gpu, &round.to_string(), "1g.10gb", 7));
        world.ask(1, "gpus=0");
    }
    assert!(world.ledger.devices.len() < crate::limits::DEVICES);
}
