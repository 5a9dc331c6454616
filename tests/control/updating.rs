//! `gpudibs update` on leases. tests/jobs has it on jobs.

use super::*;

#[test]
fn a_waiter_keeps_its_place_until_its_priority_changes() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let waiters = ["-g all --name first", "-g all --name second"].map(|keys| pool.waiter(keys));
    let updated = pool
        .run("update first --note soon --time-limit 2h")
        .succeeds();
    updated.says("is waiting, #1 in the queue: priority 0, time limit 2h, note: soon");
    let updated = pool.run("update second --priority 5").succeeds();
    updated.says("#1 in the queue: priority 5, no time limit");
    holder.finish().succeeds();
    waiters[1].wait_started();
    assert!(!waiters[0].has_started());
}

#[test]
fn a_running_command_follows_its_new_limit() {
    let pool = TestPool::new();
    let job = pool.holder("--time-limit 1h");
    let update = |flags: &str| pool.run(&format!("update {} {flags}", job.lease()));
    update("--time-limit +30m")
        .succeeds()
        .says("time limit 1h30m (");
    update("--time-limit none").succeeds().says("no time limit");
    // A limit that is already over is refused.
    assert!((1..3600).any(|limit| update(&format!("--time-limit {limit}s")).code == Some(0)));
    job.wait().says("reached its time limit");
}

#[test]
fn taking_gpus_from_a_running_command_warns_of_its_mask() {
    let pool = TestPool::new();
    let _job = pool.holder("--devices 0,1 --name train");
    let released = pool.run("release train --devices 1").succeeds();
    released.says("still see the GPUs that it gave back");
}

#[test]
fn the_default_is_the_shells_own_lease() {
    let pool = TestPool::new();
    let text = r#"eval "$(gpudibs acquire --for 1h --note a)"
        gpudibs update --for +1h --note ''; gpudibs release"#;
    let ended = script(&pool, text).succeeds().says("time limit 2h");
    assert!(!ended.stderr.contains("note:"), "{}", ended.stderr);
}

#[test]
fn the_time_limit_of_a_lease_with_only_a_term_is_that_term() {
    let pool = TestPool::new();
    let lease = acquire(&pool, "--for 1h");
    let update = |limit| pool.run(&format!("update {lease} --time-limit {limit}"));
    update("+1h").succeeds().says("time limit 2h");
    update("3h").succeeds().says("time limit 3h");
    update("none").exits(2).says("must have an end");
}

#[test]
fn a_bad_update_names_its_cause_and_changes_nothing() {
    let pool = TestPool::new();
    let _job = pool.holder("--name train");
    for (arguments, code, cause) in [
        ("train", 2, "--priority"),
        ("--priority 1", 2, "GPUDIBS_LEASE"),
        ("train --priority high", 2, "priority"),
        (
            "train --priority 1 --time-limit +1h",
            2,
            "no time limit to extend",
        ),
        ("train --priority 1 --for 1h", 2, "time-limit"),
        ("trian --priority 1", 125, "did you mean"),
    ] {
        pool.run(&format!("update {arguments}"))
            .exits(code)
            .says(cause);
    }
    assert_eq!(pool.status().leases()[0]["priority"], 0);
}
