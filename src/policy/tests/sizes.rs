//! Shares, MIG instances, host resources and named resources.

use super::world::World;
use crate::ErrorKind;

fn held(world: &mut World, keys: &str, times: usize) -> usize {
    let asked: Vec<_> = (0..times).map(|_| world.ask(1, keys)).collect();
    asked.into_iter().filter(|&id| world.is_held(id)).count()
}

#[test]
fn four_quarters_fit_a_card_and_a_fifth_waits() {
    assert_eq!(
        held(&mut World::new("a100-mig", ""), "devices=1 gpu-mem=20G", 5),
        4
    );
    for machine in [
        "a100-mig",
        "dgx-1",
        "dgx-h100",
        "rtx-3090-x4",
        "rtx-4090-x8",
    ] {
        assert_eq!(
            held(&mut World::new(machine, ""), "devices=1 gpu-mem=25%", 5),
            4,
            "{machine}"
        );
    }
}

#[test]
fn shares_are_packed_to_keep_whole_gpus_free() {
    let mut world = World::new("dgx-h100", "");
    assert_eq!(held(&mut world, "gpu-mem=25%", 8), 8);
    assert_eq!(held(&mut world, "gpus=6", 1), 1);
}

#[test]
fn unmanaged_use_counts_on_top_of_the_bookings() {
    let mut world = World::new("a100-mig", "");
    world.use_without_lease(1, 21);
    assert_eq!(
        world
            .try_ask(1, "devices=1 gpu-mem=82G")
            .unwrap_err()
            .kind(),
        ErrorKind::Impossible
    );
    assert_eq!(held(&mut world, "devices=1 gpu-mem=70G", 1), 0);
    assert_eq!(held(&mut world, "devices=1 gpu-mem=20G", 3), 2);
    world.waiting().into_iter().for_each(|id| world.kill(id));
    // The shares now use what they booked, which is not counted twice.
    world.use_without_lease(1, 61);
    assert_eq!(held(&mut world, "devices=1 gpu-mem=19G", 1), 1);
}

#[test]
fn stream_of_shares_does_not_starve_a_whole_gpu() {
    let mut world = World::new("dgx-h100", "");
    let first = world.ask(1, "devices=0 gpu-mem=10G");
    let whole = world.ask_and_wait(1, "devices=0");
    assert_eq!(held(&mut world, "devices=0 gpu-mem=10G", 3), 0);
    world.release(first);
    assert!(world.is_held(whole));
}

#[test]
fn mig_gpu_is_granted_only_as_instances() {
    let mut world = World::new("a100-mig", "");
    for keys in ["gpus=4", "devices=0", "mig=7g.80gb", "gpus=5 mig=1g.20gb"] {
        assert_eq!(
            world.try_ask(1, keys).unwrap_err().kind(),
            ErrorKind::Impossible,
            "{keys}"
        );
    }
    assert_eq!(held(&mut world, "mig=1g.20gb", 5), 4);
    assert_eq!(held(&mut world, "gpus=all", 1), 1);
}

#[test]
fn host_resources_fit_to_the_unit() {
    for (disk, fit) in [(6144, 3), (6143, 2)] {
        let config = format!("[capacity]\ncpus = 3\nhost-mem = '1536M'\ndisk = '{disk}M'");
        assert_eq!(
            held(
                &mut World::new("dgx-1", &config),
                "cpus=1 host-mem=512M disk=2G",
                4
            ),
            fit
        );
    }
}

#[test]
fn size_at_its_overhead_is_refused_with_the_minimums() {
    for keys in ["cpus=0.01", "host-mem=32M", "disk=1M", "gpu-mem=512M"] {
        let error = World::new("dgx-1", "")
            .try_ask(1, keys)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("0.01 cpus, 32 MiB host-mem, 1 MiB disk or 512 MiB gpu-mem"),
            "{error}"
        );
    }
}

#[test]
fn several_kinds_are_granted_together_or_not_at_all() {
    let mut world = World::new("dgx-1", "[resources]\nfpga = ['f1', 'f2']");
    let first = world.ask(1, "gpus=0 resource=fpga");
    let both = world.ask_and_wait(1, "gpus=2 resource=fpga=2");
    assert_eq!((world.is_held(both), world.gpus(both).len()), (false, 0));
    assert_eq!(held(&mut world, "gpus=0 resource=fpga", 1), 0);
    world.release(first);
    assert!(world.is_held(both));
}

#[test]
fn inner_lease_has_from_the_pool_what_its_outer_one_did_not_book() {
    let mut world = World::new("dgx-1", "[capacity]\ncpus = 4\nports = '100-101'");
    let outer = world.ask(1, "gpus=4 cpus=2");
    assert_eq!(
        held(&mut world, &format!("within={outer} cpus=1 ports=1"), 2),
        2
    );
    assert_eq!(held(&mut world, "cpus=2", 1), 1);
    assert_eq!(held(&mut world, "ports=1", 1), 0);
    let error = world
        .try_ask(1, &format!("within={outer} cpus=3"))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Impossible);
}

#[test]
fn waiter_keeps_nothing_from_the_inner_leases_of_one_that_it_waits_for() {
    let mut world = World::new("dgx-1", "capacity.cpus = 8");
    let outer = world.ask(1, "gpus=4");
    world.ask(2, "gpus=8 cpus=8");
    assert_eq!(held(&mut world, &format!("within={outer} cpus=1"), 1), 1);
}

#[test]
fn share_goes_to_a_larger_card_if_it_would_be_over_quota_on_a_small_one() {
    let mut world = World::new("dgx-1", "max-gpus-per-user = 0.5");
    world.machine.devices[7].memory_total = Some(80 << 30);
    let share = world.ask(1, "gpu-mem=20G");
    assert_eq!(world.gpus(share), [7]);
    let on_two = world.try_ask(2, "gpus=2 gpu-mem=20G").unwrap_err();
    assert!(on_two.to_string().contains("max-gpus-per-user"), "{on_two}");
}
