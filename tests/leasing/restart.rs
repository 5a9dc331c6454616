//! Named leases: restart, adopt and detach.

use std::time::Duration;

use gpudibs::{ErrorKind, Lease, LeaseState};

use crate::common::{Job, Process, Run, Signal, TestPool, signal, wait_for};
use crate::*;

const WORKER: &str = "-g 2 --name worker --restart-window 1h";

#[track_caller]
fn wait_state(pool: &TestPool, id: &str, state: &str) {
    pool.wait_status(state, |status| status.state_of(id) == state);
}

#[track_caller]
fn assert_second_attempt(again: &Job, first: &Job) {
    assert_eq!(
        (again.lease(), again.uuids()),
        (first.lease(), first.uuids())
    );
    assert_eq!(again.env("GPUDIBS_ATTEMPT").unwrap(), "2");
}

#[test]
fn only_a_command_that_fails_leaves_its_lease_reserved() {
    for (script, reserved) in [
        ("exit 3", 1),
        ("kill -KILL $$", 1),
        ("exit 0", 0),
        ("exit 130", 0),
    ] {
        let pool = TestPool::new();
        let mut run = pool.gpudibs(&format!("run {WORKER} -- sh -c"));
        let said = run.arg(script).run().stderr;
        assert_eq!(said.matches("reserved for a restart").count(), reserved);
        let status = pool.status();
        let counts = (status.leases().len(), status.leases_in("reserved").len());
        assert_eq!(counts, (reserved, reserved), "{script}");
    }
}

#[test]
fn failure_without_a_window_releases() {
    let pool = TestPool::new();
    pool.run("run --name worker -- false").exits(1);
    assert!(pool.status().leases().is_empty());
}

#[test]
fn restart_gets_the_same_id_and_gpus_which_nobody_else_could_have() {
    let pool = TestPool::new();
    let first = pool.holder(&format!("{WORKER} --prefer 5,6"));
    signal(first.command_pid(), Signal::KILL);
    first.wait();
    let shown = pool.run("status").succeeds().stdout;
    assert!(
        shown.contains(" reserved ") && shown.contains("name: worker"),
        "{shown}"
    );
    refusal(&pool, "-g 7 --no-wait", BUSY);
    refusal(&pool, "-g 3 --name worker", BAD_USAGE).says("has 2 GPUs, not 3");

    let mut again = pool.holder(WORKER);
    assert_second_attempt(&again, &first);
    refusal(&pool, WORKER, FAILED).says("still has its owner");
    again.finish().succeeds();
    assert!(pool.status().leases().is_empty());
}

#[test]
fn waiter_gets_reserved_gpus_when_the_window_ends() {
    let pool = TestPool::new();
    pool.run("run -g 8 --name worker --restart-window 1s -- false")
        .exits(1);
    assert_eq!(pool.job("-g 8").indices().len(), 8);
}

#[test]
fn release_by_name_ends_a_reservation() {
    let pool = TestPool::new();
    pool.run(&format!("run {WORKER} -- false")).exits(1);
    let waiter = pool.waiter("-g 8");
    pool.run("release worker").succeeds();
    waiter.wait_started();
}

#[test]
fn restart_waits_for_the_old_attempt_whose_end_does_not_end_it() {
    let pool = TestPool::new();
    let mut first = pool.holder(WORKER);
    first.signal(Signal::KILL);
    wait_state(&pool, &first.lease(), "orphaned");
    let status = pool.status();
    let reason = &status.lease(&first.lease()).unwrap()["reason"];
    assert_eq!(*reason, format!("kept by pid {} (sh)", first.command_pid()));

    let again = pool.waiter(WORKER);
    assert_waiting(&pool, &again);
    first.close_stdin();
    assert_second_attempt(&again, &first);
    assert_eq!(pool.status().state_of(&first.lease()), "held");
}

#[test]
fn survivors_delay_the_outcome_but_do_not_change_it() {
    for (code, outcome) in [(0, "ended"), (1, "reserved")] {
        let pool = TestPool::new();
        let script =
            format!("exec 3<&0; cat <&3 >/dev/null 2>&1 & echo $GPUDIBS_LEASE; exit {code}");
        let mut run = pool.gpudibs(&format!("run {WORKER} -- sh -c"));
        let mut run = run.arg(script).start();
        let id = run.wait().exits(code).stdout;
        assert_eq!(pool.status().state_of(id.trim()), "orphaned");
        run.close_stdin();
        wait_state(&pool, id.trim(), outcome);
    }
}

#[test]
fn acquired_lease_is_reserved_when_its_owner_dies() {
    let pool = TestPool::new();
    let owner = pool.command("cat").start();
    let acquire = format!("acquire {WORKER} --format json --owner {}", owner.pid());
    let printed = pool.run(&acquire).succeeds().stdout;
    let printed: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let id = printed["id"].as_str().unwrap();
    owner.signal(Signal::KILL);
    wait_state(&pool, id, "reserved");
    assert_eq!(pool.holder(WORKER).lease(), id);
}

#[test]
fn scheduler_adopts_a_detached_lease_with_its_running_job() {
    let pool = TestPool::new();
    let mut job = pool.command("cat").start();
    let keys = request(&[("gpus", "2"), ("name", "job-7")]);
    let lease = open(&pool).acquire(&keys, None).unwrap();
    lease.attach(&[job.pid()]).unwrap();
    let restarted = open(&pool);
    let refused = |name| restarted.adopt(name).unwrap_err().kind();
    assert_eq!(refused("job-7"), ErrorKind::InUse);
    assert_eq!(refused("job-8"), ErrorKind::NotFound);
    lease.detach().unwrap();
    let id = lease.id().to_string();
    wait_state(&pool, &id, "orphaned");

    let adopted = restarted.adopt("job-7").unwrap();
    let info = adopted.info().unwrap();
    assert_eq!(
        (info.id, info.state, info.attempt),
        (lease.id(), LeaseState::Held, 1)
    );
    let survivors: Vec<u32> = info.survivors.iter().map(|it| it.pid).collect();
    assert_eq!(survivors, [job.pid()]);
    assert_eq!(adopted.grant().unwrap().env, lease.grant().unwrap().env);
    job.finish();
    assert_eq!(pool.status().state_of(&id), "held");
    adopted.release().unwrap();
    assert_eq!(pool.status().state_of(&id), "ended");
}

#[test]
fn library_restart_learns_of_survivors_and_is_granted_after_them() {
    let pool = TestPool::new();
    let mut executor = pool.command("cat").start();
    let keys = request(&[("name", "worker")]);
    let first = open(&pool).acquire(&keys, None).unwrap();
    first.attach(&[executor.pid()]).unwrap();
    first.detach().unwrap();

    let again = open(&pool).submit(&keys).unwrap();
    let info = again.info().unwrap();
    assert_eq!((info.id, info.state), (first.id(), LeaseState::Waiting));
    assert_eq!(info.survivors[0].pid, executor.pid());
    executor.finish();
    let grant = wait_for("the restart's grant", || {
        again.wait(Some(Duration::from_secs(1))).unwrap();
        again.grant()
    });
    assert_eq!(grant.attempt, 2);
    assert_eq!(
        grant.devices[0].uuid,
        first.grant().unwrap().devices[0].uuid
    );
}

/// A lease that was released by command without its owner noticing, and the process that keeps it.
fn released_behind_its_owners_back(pool: &TestPool) -> (Lease, Process) {
    let job = pool.command("cat").start();
    let keys = request(&[("name", "worker")]);
    let former = open(pool).acquire(&keys, None).unwrap();
    former.attach(&[job.pid()]).unwrap();
    pool.run("release worker").succeeds();
    (former, job)
}

#[test]
fn former_owners_release_does_not_end_a_lease_that_was_adopted() {
    let pool = TestPool::new();
    let (former, mut job) = released_behind_its_owners_back(&pool);
    let adopted = open(&pool).adopt("worker").unwrap();
    former.release().unwrap();
    job.finish();
    assert_eq!(adopted.info().unwrap().state, LeaseState::Held);
}

#[test]
fn former_owners_release_does_not_end_a_lease_that_was_taken_over() {
    let pool = TestPool::new();
    let (former, mut job) = released_behind_its_owners_back(&pool);
    let again = pool.waiter("--name worker");
    former.release().unwrap();
    job.finish();
    assert_eq!(again.lease(), former.id().to_string());
    assert_eq!(again.env("GPUDIBS_ATTEMPT").unwrap(), "2");
}

#[test]
fn adopted_lease_is_requeued_with_its_whole_request() {
    for (key, value) in [("devices", "5"), ("prefer", "5"), ("model", "H200")] {
        let pool = TestPool::editable("dgx-h100");
        pool.edit_machine(|machine| machine["devices"][5]["name"] = "NVIDIA H200".into());
        let mut job = pool.command("cat").start();
        let keys = request(&[(key, value), ("requeue", "true"), ("name", "svc")]);
        let first = open(&pool).acquire(&keys, None).unwrap();
        first.attach(&[job.pid()]).unwrap();
        first.detach().unwrap();

        let adopted = open(&pool).adopt("svc").unwrap();
        pool.run("evict svc").succeeds();
        job.finish();
        adopted.requeue().unwrap();
        assert!(adopted.wait(None).unwrap());
        let grant = adopted.grant().unwrap();
        assert_eq!((grant.attempt, grant.devices[0].index), (2, 5), "{key}");
    }
}

#[test]
fn eviction_cuts_a_term_to_the_grace_with_no_process_left() {
    let pool = TestPool::new();
    let keys = request(&[("gpus", "all"), ("grace", "100ms")]);
    let lease = open(&pool).acquire(&keys, None).unwrap();
    lease.hold_for(Duration::from_secs(3600)).unwrap();
    lease.detach().unwrap();
    pool.run(&format!("evict {}", lease.id())).succeeds();
    pool.wait_empty();
}
