use super::world::World;

#[test]
fn nothing_new_is_granted_on_a_drained_gpu_until_it_is_undrained() {
    for size in [
        "gpus=1",
        "gpu-mem=10G",
        "ignore-unmanaged",
        "gang=w:members=1",
    ] {
        let mut world = World::new("dgx-1", "");
        world.drain(&[0, 1, 2, 3, 4, 5, 6, 7], "");
        let request = world.ask(1, size);
        assert!(world.is_waiting(request), "{size}");
        world.undrain(&[5]);
        world.settle(None);
        let booked = world.ledger.get(request).unwrap().booked_slots();
        assert_eq!(booked.collect::<Vec<_>>(), [5], "{size}");
    }
}

#[test]
fn holders_inner_leases_members_and_restarts_go_on() {
    let mut world = World::new("dgx-1", "");
    let outer = world.ask(1, "gpus=2");
    world.ask(1, "app=a gang=w:members=2");
    let named = world.ask(1, "name=n restart-window=60");
    world.drain(&[0, 1, 2, 3, 4, 5, 6, 7], "");
    world.kill(named);
    let within = format!("within={outer}");
    for keys in [&within, "app=a group=w", "name=n", "gpus=0"] {
        let id = world.ask(1, keys);
        assert!(world.is_held(id), "{keys}");
    }
    assert!(world.is_held(outer) && world.stopping().is_empty());
}

#[test]
fn request_that_a_drain_rules_out_keeps_nothing_and_evicts_nobody() {
    for size in ["gpus=8", "gang=w:members=8", "gpus=4 nvlink", "devices=0,1"] {
        let mut world = World::new("dgx-1", "order = 'fifo'\ncapacity.cpus = 1");
        world.ask(1, "devices=1 preemptible");
        world.drain(&[0, 4], "");
        let blocked = world.ask(2, &format!("{size} cpus=1 priority=1"));
        let later = world.ask(3, "gpus=5 cpus=1");
        assert_eq!(world.waiting(), [blocked], "{size}");
        assert!(world.is_held(later) && world.stopping().is_empty());
    }
}

#[test]
fn holder_of_a_drained_gpu_is_no_use_as_a_victim() {
    let mut world = World::new("dgx-1", "");
    let halves = [1; 2].map(|uid| world.ask(uid, "gpus=4 preemptible"));
    world.drain(&world.gpus(halves[1]), "");
    world.ask(2, "priority=1");
    assert_eq!(world.stopping(), [halves[0]]);
}

#[test]
fn waiter_keeps_an_undrained_gpu_in_place_of_one_that_was_just_freed_and_drained() {
    let mut world = World::new("dgx-1", "order = 'fifo'");
    let [first, second] = ["devices=0", "devices=1"].map(|keys| world.ask(1, keys));
    world.drain(&[0], "");
    world.release(first);
    let large = world.ask(1, "gpus=7");
    world.ask(1, "gpus=1");
    world.release(second);
    assert_eq!(world.gpus(large), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn waiter_is_woken_when_the_drains_in_its_way_change() {
    let mut world = World::new("dgx-1", "");
    world.ask(1, "gpus=8");
    let [_, all] = ["gpus=1", "gpus=8"].map(|keys| world.ask(2, keys));
    for reason in ["fan", "cable"] {
        world.drain(&[3], reason);
        assert_eq!(world.woken(), [all]);
        assert_eq!(world.woken(), []);
    }
    world.undrain(&[3]);
    assert_eq!(world.woken(), [all]);
}

#[test]
fn reason_names_the_drained_gpus_and_why_as_plain_text() {
    let mut world = World::new("dgx-1", "queues.a.quota = 8");
    world.ask(1, "devices=0-5");
    world.drain(&[6, 7], "new\x1b[2Jfan");
    for keys in ["gpus=1", "gpus=8"] {
        let id = world.ask(2, keys);
        let status = world.status(id);
        let (reason, lines) = (status.reason.unwrap(), status.obstacles);
        assert!(reason.contains("drain of 6-7 (new"), "{reason}");
        let line = lines.last().unwrap();
        assert!(line.starts_with("6-7  drained: new") && line.ends_with("fan"));
        assert!(!reason.contains('\x1b') && !line.contains('\x1b'));
    }
}

#[test]
fn mig_instances_follow_their_gpu() {
    let mut world = World::new("a100-mig", "");
    world.drain(&[0], "");
    let request = world.ask(1, "devices=0 gpus=1 mig=1g.20gb");
    assert!(world.is_waiting(request));
    let instances = world.ledger.waiters().next().unwrap().1.candidates.clone();
    world.drain(&instances, "");
    world.undrain(&[0]);
    world.settle(None);
    assert!(world.is_held(request));
}

#[test]
fn drain_outlasts_its_gpus_absence_and_a_reboot() {
    let mut world = World::new("dgx-1", "");
    world.drain(&[7], "");
    let whole = world.machine.clone();
    world.machine.devices.truncate(6);
    world.now.millis = 0;
    let meanwhile = world.ask(1, "gpus=1");
    world.release(meanwhile);
    world.machine = whole;
    let [drained, other] = ["devices=7", "devices=6"].map(|keys| world.ask(1, keys));
    assert!(world.is_waiting(drained) && world.is_held(other));
}
