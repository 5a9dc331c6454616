//! Parts of a GPU: shares of its memory, and MIG instances.

use crate::*;

fn a100() -> TestPool {
    TestPool::editable("a100-mig")
}

/// Shows `bytes` in use on GPU 1, by one process or by none that is listed.
fn show_use(pool: &TestPool, pid: Option<u32>, bytes: u64) {
    pool.edit_machine(|machine| {
        let gpu = &mut machine["devices"][1];
        gpu["memory_used"] = json!(bytes);
        gpu["processes"] = pid
            .iter()
            .map(|pid| json!({"pid": pid, "memory": bytes}))
            .collect();
    });
}

/// Asserts that exactly `gib` more can be booked on GPU 1.
#[track_caller]
fn assert_room(pool: &TestPool, gib: u64) {
    refusal(
        pool,
        &format!("--devices 1 --gpu-mem {}G --no-wait", gib + 1),
        BUSY,
    );
    mask_for(pool, &format!("--devices 1 --gpu-mem {gib}G"));
}

#[test]
fn four_of_five_20g_shares_start_on_an_80g_card() {
    let pool = a100();
    let keys = "--devices 1 --gpu-mem 20G";
    let mut four = [(); 4].map(|()| pool.holder(keys));
    let fifth = pool.waiter(keys);
    let bytes = 20 * GIB - GIB / 2;
    assert_eq!(
        four[0].env("GPUDIBS_GPU_MEM_BYTES"),
        Some(bytes.to_string())
    );
    assert_eq!(four[0].env("GPUDIBS_GPU_MEM_FRACTION").unwrap(), "0.24375");
    let shown = pool.run("status").succeeds().stdout;
    assert!(shown.contains("80 GiB booked as shares"), "{shown}");
    assert_eq!(
        shown.matches("booked: gpu-mem 20 GiB").count(),
        4,
        "{shown}"
    );
    four[2].finish();
    assert_eq!(fifth.uuids(), four[2].uuids());
}

#[test]
fn four_quarters_fit_any_card_and_are_packed_onto_one() {
    for machine in [
        "dgx-h100",
        "dgx-1",
        "a100-mig",
        "rtx-3090-x4",
        "rtx-4090-x8",
    ] {
        let pool = TestPool::simulating(machine);
        let jobs = [(); 5].map(|()| pool.holder("--gpu-mem 25% --no-wait"));
        let with_first = jobs.each_ref().map(|job| job.uuids() == jobs[0].uuids());
        assert_eq!(with_first, [true, true, true, true, false], "{machine}");
    }
}

#[test]
fn unmanaged_use_makes_a_share_wait_and_one_above_the_card_fails_at_once() {
    let pool = a100();
    occupy(&pool, 1, 21 * GIB);
    refusal(&pool, "--devices 1 --gpu-mem 82G", FAILED);
    assert_room(&pool, 59);
    let waiter = pool.waiter("--devices 1 --gpu-mem 70G");
    vacate(&pool, 1);
    waiter.wait_started();
}

#[test]
fn stream_of_shares_does_not_starve_a_waiter_for_the_whole_gpu() {
    let pool = a100();
    pool.write_config("order = 'fifo'");
    let mut share = pool.holder("--devices 1 --gpu-mem 10G");
    let mut whole = pool.waiter("--devices 1");
    let later = pool.waiter("--devices 1 --gpu-mem 10G");
    share.finish();
    whole.wait_started();
    assert_waiting(&pool, &later);
    whole.finish();
    later.wait_started();
}

#[test]
fn memory_counts_on_top_of_a_booking_only_if_it_is_a_strangers_or_an_overrun() {
    let pool = a100();
    let job = pool.holder("--devices 1 --gpu-mem 20G");
    let stranger = pool.command("cat").start();
    for (pid, used, room) in [
        (Some(job.command_pid()), 15, 60),
        (Some(job.command_pid()), 30, 50),
        (Some(stranger.pid()), 15, 45),
        (None, 15, 60),
        (None, 30, 50),
    ] {
        show_use(&pool, pid, used * GIB);
        assert_room(&pool, room);
    }
}

#[test]
fn memory_of_a_descendant_belongs_to_the_lease() {
    let pool = a100();
    let mut run = pool.gpudibs("run --devices 1 --gpu-mem 20G -- sh -c");
    let run = run.arg("sh -c 'echo $$; read line'; exit").start();
    let pid = common::wait_for("the grandchild", || run.stdout().trim().parse().ok());
    show_use(&pool, Some(pid), 15 * GIB);
    assert_room(&pool, 60);
}

#[test]
fn unattributed_memory_from_before_the_first_share_stays_unmanaged() {
    let pool = a100();
    show_use(&pool, None, 10 * GIB);
    let _job = pool.holder("--devices 1 --gpu-mem 20G");
    show_use(&pool, None, 25 * GIB);
    assert_room(&pool, 50);
}

#[test]
fn mig_instances_are_granted_by_uuid_and_their_gpu_never_whole() {
    let pool = a100();
    refusal(&pool, "--devices 0", FAILED).says("MIG");
    refusal(&pool, "--mig 3g.40gb", FAILED).says("3g.40gb");
    refusal(&pool, "--mig 1g.20gb -g 5", FAILED);
    let (mut three, one) = (
        pool.holder("--mig 1g.20gb -g 3"),
        pool.holder("--mig 1g.20gb"),
    );
    assert!(one.uuids()[0].starts_with("MIG-") && !three.uuids().contains(&one.uuids()[0]));
    assert_eq!(one.env("CUDA_VISIBLE_DEVICES"), one.env("GPUDIBS_UUIDS"));
    let shown = pool.run("status").succeeds().stdout;
    assert!(shown.contains("booked: MIG 1g.20gb\n"), "{shown}");
    let waiter = pool.waiter("--mig 1g.20gb");
    assert_eq!(pool.holder("-g all").uuids(), pool.status().uuids()[1..4]);
    three.finish();
    assert!(three.uuids().contains(&waiter.uuids()[0]));
}
