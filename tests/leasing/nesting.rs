//! Requests made from under a lease.

use std::process::Command;

use crate::common::*;
use crate::*;

/// `gpudibs run KEYS` with the environment that `outer`'s command has.
fn under(pool: &TestPool, outer: &Job, keys: &str) -> Command {
    let report = outer.wait_started().stdout();
    let variables = report.lines().filter_map(|line| line.split_once('='));
    let mut command = pool.gpudibs(&format!("run {keys}"));
    command.env_clear().envs(variables);
    command
}

#[test]
fn twenty_jobs_under_four_gpus_go_four_at_a_time() {
    let pool = TestPool::new();
    let outer = pool.holder("--devices 2-5");
    let mut jobs: Vec<_> = (0..20)
        .map(|_| Job::start(&mut under(&pool, &outer, "-g 1")))
        .collect();
    while !jobs.is_empty() {
        let started = || jobs.iter().filter(|job| job.has_started());
        let width = jobs.len().min(4);
        wait_until("a full set of jobs", || started().count() >= width);
        let status = pool.wait_status("all to arrive", |s| s.leases().len() == 1 + jobs.len());
        assert_eq!(status.leases_in("held").len(), 1 + width);
        assert_eq!(status.devices_in("free"), [0, 1, 6, 7]);

        let mut used: Vec<_> = started().flat_map(Job::indices).collect();
        used.sort();
        used.dedup();
        assert!(
            used.len() == width && used.iter().all(|index| (2..=5).contains(index)),
            "{used:?}"
        );
        let done = jobs.iter().position(Job::has_started).unwrap();
        jobs.remove(done).finish().succeeds();
    }
}

#[test]
fn inner_run_finds_a_pool_that_was_named_by_flags() {
    let pool = TestPool::new();
    let mut command = pool.gpudibs("run --dir state --simulate dgx-h100 --devices 6 --");
    let inner = "cd / && gpudibs run --no-wait -- printenv CUDA_VISIBLE_DEVICES";
    command
        .env_remove("GPUDIBS_DIR")
        .env_remove("GPUDIBS_SIMULATE");
    // The first check keeps a broken build out of the default directory.
    command.args(["sh", "-c", &format!("test -n \"$GPUDIBS_DIR\" && {inner}")]);
    assert_eq!(command.run().succeeds().stdout, "6\n");
}

#[test]
fn inner_request_passes_waiters_that_are_outside() {
    let pool = TestPool::new();
    let outer = pool.holder("-g 4");
    let _outside = pool.waiter("-g 8");
    let inner = Job::start(&mut under(&pool, &outer, "-g all"));
    assert_eq!(inner.indices(), outer.indices());
    assert_eq!(
        pool.status().lease(&inner.lease()).unwrap()["within"],
        outer.lease()
    );
}

#[test]
fn inner_request_larger_than_the_outer_lease_fails_at_once() {
    let pool = TestPool::new();
    let outer = pool.holder("--devices 0-1");
    refusal_of(&pool, &mut under(&pool, &outer, "-g 3"), FAILED).says("within");
    refusal_of(&pool, &mut under(&pool, &outer, "--devices 5"), FAILED);
}

#[test]
fn within_none_sees_past_the_leases_mask_to_the_original_one() {
    let pool = TestPool::new();
    let outer = Job::start(
        pool.gpudibs("run --devices 2")
            .env("CUDA_VISIBLE_DEVICES", "2,4,6"),
    );
    assert_eq!(
        mask_from(&mut under(&pool, &outer, "--within none -g 2")),
        "4,6"
    );
    refusal_of(
        &pool,
        &mut under(&pool, &outer, "--within none -g 3 --no-wait"),
        BUSY,
    );
    refusal_of(
        &pool,
        &mut under(&pool, &outer, "--within none -g 4"),
        FAILED,
    );
}

#[test]
fn within_none_reaches_the_pool_from_two_levels_down() {
    let pool = TestPool::new();
    let outer = pool.holder("--devices 0-3");
    let inner = Job::start(&mut under(&pool, &outer, "--devices 1-2"));
    assert_eq!(mask_from(&mut under(&pool, &inner, "-g all")), "1,2");
    assert_eq!(
        mask_from(&mut under(&pool, &inner, "--within none -g 4")),
        "4,5,6,7"
    );
}

#[test]
fn mask_that_the_user_set_under_a_lease_is_respected() {
    let pool = TestPool::new();
    let outer = pool.holder("--devices 0-3");
    let masked = |keys| mask_from(under(&pool, &outer, keys).env("CUDA_VISIBLE_DEVICES", "3,6"));
    assert_eq!(masked("-g all"), "3");
    assert_eq!(masked("--within none"), "6");
}

#[test]
fn within_names_a_lease_from_outside_it() {
    let pool = TestPool::new();
    let outer = pool.holder("--devices 6-7");
    assert_eq!(
        mask_for(&pool, &format!("--within {} -g 2", outer.lease())),
        "6,7"
    );
}

#[test]
fn inherited_lease_that_has_ended_is_ignored_but_a_named_one_is_an_error() {
    let pool = TestPool::new();
    let mut outer = pool.holder("");
    outer.finish().succeeds();
    assert_eq!(
        mask_from(&mut under(&pool, &outer, "-g 8")),
        "0,1,2,3,4,5,6,7"
    );
    refusal(&pool, &format!("--within {}", outer.lease()), FAILED).says(&outer.lease());
}

#[test]
fn lease_without_gpus_does_not_confine_requests_under_it() {
    let pool = TestPool::new();
    let outer = pool.holder("-g 0");
    assert_eq!(
        mask_from(&mut under(&pool, &outer, "-g 8")),
        "0,1,2,3,4,5,6,7"
    );
}

#[test]
fn outer_lease_lasts_until_its_inner_leases_end() {
    let pool = TestPool::new();
    let mut outer = pool.holder("-g 8");
    let mut inner = Job::start(&mut under(&pool, &outer, ""));
    inner.wait_started();
    let waiter = pool.waiter("");

    outer.finish().succeeds();
    assert_eq!(pool.status().state_of(&outer.lease()), "orphaned");
    assert_waiting(&pool, &waiter);
    inner.finish().succeeds();
    waiter.wait_started();
}

#[test_with::root()]
#[test]
fn another_user_cannot_draw_on_or_release_a_lease() {
    let pool = TestPool::new();
    let outer = Job::start(&mut pool.gpudibs_as(Identity::user(60_001), "run -g 2"));
    let id = outer.lease();
    let other = |arguments: String| pool.gpudibs_as(Identity::user(60_002), &arguments);
    refusal_of(&pool, &mut other(format!("run --within {id}")), FAILED);
    other(format!("release --force {id}")).run().exits(FAILED);
    assert_eq!(pool.status().state_of(&id), "held");
}

#[test]
fn inner_request_is_not_held_up_by_a_request_that_waits_for_its_outer_lease() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'\n[capacity]\ncpus = 4");
    let outer = pool.holder("--devices 3");
    let _blocked = pool.waiter("-g 8 --cpus 4");
    refusal(&pool, "-g 0 --cpus 1 --no-wait", BUSY);
    assert_eq!(mask_from(&mut under(&pool, &outer, "--cpus 1")), "3");
}

#[test]
fn separate_lease_does_not_inherit_the_sizes_of_the_one_it_was_asked_under() {
    let pool = TestPool::new();
    pool.write_config("[capacity]\ncpus = 4\n[resources]\nfpga = [\"f1\"]");
    let outer = pool.holder("--cpus 2 --host-mem 64M --ports 1 --resource fpga=1");
    let inner = Job::start(&mut under(&pool, &outer, "--within none -g 0 --cpus 1"));
    let script = r#"eval "$(gpudibs acquire --within none --owner $$)"; env"#;
    let acquired = under(&pool, &outer, "-- sh -c")
        .arg(script)
        .run()
        .succeeds();
    for name in ["HOST_MEM_BYTES", "PORTS", "RESOURCE_FPGA"].map(|it| format!("GPUDIBS_{it}")) {
        assert!(outer.env(&name).is_some(), "{name}");
        assert_eq!(inner.env(&name), None, "{name}");
        assert!(!acquired.stdout.contains(&format!("\n{name}=")), "{name}");
    }
    assert_eq!(inner.env("GPUDIBS_CPUS").unwrap(), "0.99");
    assert_eq!(inner.env("GPUDIBS_UUIDS").unwrap(), "");
}
