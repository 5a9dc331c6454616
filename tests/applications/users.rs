//! Who may change a lease, and who is charged for it.

use crate::common::*;
use crate::*;

const OWNER: Identity = Identity::user(60_001);
const STRANGER: Identity = Identity::user(60_002);

#[test_with::root()]
#[test]
fn only_its_user_and_root_can_evict_suspend_resume_or_release_a_lease() {
    let pool = TestPool::new();
    let job = Job::start(&mut pool.gpudibs_as(OWNER, "run --name train --app etl --requeue"));
    let id = job.lease();
    for command in ["evict", "suspend", "resume", "release", "release --force"] {
        for lease in [&id, "train", "etl"] {
            let mut refused = pool.gpudibs_as(STRANGER, &format!("{command} {lease}"));
            refused.run().exits(FAILED).says("another user's");
        }
    }
    assert_eq!(state(&pool, &job), "held");

    pool.gpudibs_as(OWNER, "evict train").run().succeeds();
    wait_output(&job, "GPUDIBS_ATTEMPT=2");
    pool.run("evict train").succeeds();
    wait_output(&job, "GPUDIBS_ATTEMPT=3");
}

#[test_with::root()]
#[test]
fn priority_evicts_another_users_preemptible_job() {
    let pool = TestPool::new();
    let victim = Job::start(&mut pool.gpudibs_as(OWNER, "run -g 8 --preemptible"));
    victim.wait_started();
    let mut urgent = pool.gpudibs_as(STRANGER, "run --priority 1 -- true");
    urgent.run().succeeds();
    assert_terminated(&victim, "preempted");
}

#[test_with::root()]
#[test]
fn max_gpus_per_user_holds_up_that_user_alone() {
    let pool = TestPool::new();
    pool.write_config("max-gpus-per-user = 3");
    let too_large = pool.run("run -g 4 -- true");
    too_large.exits(FAILED).says("max-gpus-per-user");
    let mut first = pool.holder("-g 2");
    let second = pool.job("-g 2");
    assert_waits_for(&pool, &second, &["holds 2", "max-gpus-per-user is 3"]);
    let mut other = pool.gpudibs_as(STRANGER, "run -g 3 --no-wait -- true");
    other.run().succeeds();
    first.finish().succeeds();
    second.wait_started();
}

#[test_with::root()]
#[test]
fn only_root_and_delegates_can_charge_another_user() {
    let pool = TestPool::new();
    // A user without an account is known by number.
    pool.write_config("max-gpus-per-user = 2\ndelegates = [\"60001\"]");
    let mut refused = pool.gpudibs_as(STRANGER, "run --user team-a -- true");
    refused.run().exits(FAILED).says("delegates");

    let job = Job::start(&mut pool.gpudibs_as(OWNER, "run -g 2 --user team-a"));
    let id = job.lease();
    assert_eq!(pool.status().lease(&id).unwrap()["user"], "team-a");
    assert_waits_for(&pool, &pool.job("--user team-a"), &["team-a holds 2"]);
    let mut own = pool.gpudibs_as(OWNER, "run -g 2 --no-wait -- true");
    own.run().succeeds();
}
