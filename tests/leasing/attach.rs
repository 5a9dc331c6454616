//! Processes that keep a lease by pid, without its descriptor.

use std::time::Duration;

use gpudibs::{ErrorKind, Lease, Pool};

use crate::common::*;
use crate::*;

/// A lease on all GPUs, and an attached process that runs until told.
fn lease_with_worker(pool: &TestPool, library: &Pool) -> (Lease, Process) {
    let lease = library
        .acquire(&request(&[("gpus", "8")]), Some(Duration::ZERO))
        .unwrap();
    let worker = pool.command("cat").start();
    lease.attach(&[worker.pid()]).unwrap();
    (lease, worker)
}

#[test]
fn attached_process_keeps_a_released_lease_until_it_ends() {
    let pool = TestPool::new();
    let (lease, mut worker) = lease_with_worker(&pool, &open(&pool));
    let waiter = pool.waiter("");
    lease.release().unwrap();

    let status = pool.status();
    let orphan = status.lease(&lease.id().to_string()).unwrap();
    assert_eq!(orphan["state"], "orphaned");
    assert_eq!(
        orphan["survivors"],
        json!([{"pid": worker.pid(), "name": "cat"}])
    );
    assert_waiting(&pool, &waiter);

    // It stays a zombie, which counts as gone.
    worker.finish().succeeds();
    waiter.wait_started();
}

#[test]
fn lease_waits_for_the_last_of_its_attached_processes() {
    let pool = TestPool::new();
    let (lease, first) = lease_with_worker(&pool, &open(&pool));
    let second = pool.command("cat").start();
    lease.attach(&[second.pid()]).unwrap();
    lease.detach().unwrap();
    let waiter = pool.waiter("");

    drop(first);
    assert_waiting(&pool, &waiter);
    drop(second);
    waiter.wait_started();
}

#[test]
fn force_ends_a_lease_despite_attached_processes() {
    let pool = TestPool::new();
    let (lease, worker) = lease_with_worker(&pool, &open(&pool));
    lease.release().unwrap();
    pool.run(&format!("release {}", lease.id())).succeeds();
    assert_eq!(pool.status().leases().len(), 1);

    pool.run(&format!("release --force {}", lease.id()))
        .succeeds();
    assert!(pool.status().leases().is_empty());
    assert!(is_running(worker.pid()));
}

#[test]
fn attaching_a_process_or_to_a_lease_that_is_gone_is_an_error() {
    let pool = TestPool::new();
    let (lease, worker) = lease_with_worker(&pool, &open(&pool));
    for pid in [5_000_000, 0, u32::MAX] {
        assert_eq!(
            lease.attach(&[pid]).unwrap_err().kind(),
            ErrorKind::NotFound,
            "{pid}"
        );
    }
    pool.run(&format!("release --force {}", lease.id()))
        .succeeds();
    assert_eq!(
        lease.attach(&[worker.pid()]).unwrap_err().kind(),
        ErrorKind::Ended
    );
}

#[test_with::root()]
#[test]
fn container_that_cannot_see_an_attached_process_keeps_the_lease() {
    let pool = TestPool::new();
    let (lease, worker) = lease_with_worker(&pool, &open(&pool));
    lease.release().unwrap();
    let contained = |arguments| pool.gpudibs_as(Identity::CONTAINER, arguments).run();
    contained("run --no-wait -- true").exits(BUSY);

    drop(worker);
    contained("run --no-wait -- true").exits(BUSY);
    let advice = contained("status").succeeds().stdout;
    assert!(advice.contains("release --force"), "{advice}");

    // A look from the worker's own namespace settles it.
    pool.wait_empty();
    contained("run -g 8 --no-wait -- true").succeeds();
}

#[test_with::root()]
#[test]
fn lease_of_a_container_ends_with_the_container() {
    let pool = TestPool::new();
    let holder = Job::start(&mut pool.gpudibs_as(Identity::CONTAINER, "run -g 8"));
    holder.wait_started();
    let waiter = Job::start(&mut pool.gpudibs_as(Identity::CONTAINER, "run -g 8"));
    wait_until("the waiter to say that it waits", || {
        !waiter.stderr().is_empty()
    });
    assert!(!waiter.has_started());
    holder.signal(Signal::KILL);
    waiter.wait_started();
}

#[test_with::env(IN_INITIAL_PID_NAMESPACE)]
#[test_with::root()]
#[test]
fn host_sees_a_contained_process_that_has_closed_its_descriptor() {
    let pool = TestPool::new();
    pool.write(
        "alone.sh",
        r#"for fd in $(ls /proc/$$/fd); do ((fd > 2 && fd < 255)) && exec {fd}>&-; done
           run=$(cut -d' ' -f4 /proc/$PPID/stat)
           kill -9 $run $PPID
           while [ -e /proc/$run ] || [ -e /proc/$PPID ]; do sleep 0.01; done
           echo alone; exec sleep infinity"#,
    );
    let container = pool
        .command_as(Identity::CONTAINER, "sh")
        .args(["-c", "gpudibs run -g 8 -- bash alone.sh; cat"])
        .start();
    wait_until("run and its keeper to be gone", || {
        container.stdout().contains("alone")
    });
    pool.run("run --no-wait -- true").exits(BUSY);

    let waiter = pool.waiter("");
    drop(container);
    waiter.wait_started();
}

#[test]
fn lease_that_is_held_for_a_time_outlasts_its_detach() {
    let pool = TestPool::new();
    let lease = open(&pool).acquire(&request(&[("gpus", "8")]), None);
    let lease = lease.unwrap();
    let id = lease.id();
    lease.hold_for(Duration::from_secs(3600)).unwrap();
    lease.detach().unwrap();
    drop(lease);
    refusal(&pool, "--no-wait", BUSY).says(&id.to_string());
    pool.run(&format!("release {id}")).succeeds();
    assert!(pool.status().leases().is_empty());
}

#[test]
fn enlisted_process_is_attached_by_a_grant_that_is_immediate_or_awaited() {
    for is_awaited in [false, true] {
        let pool = TestPool::new();
        let holder = is_awaited.then(|| pool.holder("-g 8"));
        let mut worker = pool.command("cat").start();
        let library = open(&pool);
        let lease = library.submit(request(&[]).enlist(&[worker.pid()]));
        let lease = lease.unwrap();
        assert_eq!(lease.grant().is_none(), is_awaited);
        drop(holder);
        assert!(lease.wait(Some(DEADLINE)).unwrap());
        lease.release().unwrap();

        let status = pool.status();
        let orphan = status.lease(&lease.id().to_string()).unwrap();
        assert_eq!(orphan["survivors"][0]["pid"], worker.pid());
        worker.finish().succeeds();
        pool.wait_empty();
    }
}

#[test]
fn enlisting_a_process_that_is_gone_is_an_error_and_queues_nothing() {
    let pool = TestPool::new();
    let refusal = open(&pool).submit(request(&[]).enlist(&[5_000_000]));
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(pool.status().leases().is_empty());
}

#[test]
fn call_after_a_warm_up_sees_what_has_changed_since() {
    let pool = TestPool::new();
    pool.run("run -- true").succeeds();
    let library = open(&pool);
    library.warm_up();
    let _holder = pool.holder("-g 8");
    let refusal = library.acquire(&request(&[]), Some(Duration::ZERO));
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Busy);
}

#[test_with::root()]
#[test]
fn second_attempt_ends_with_a_container_that_has_no_proc_of_its_own() {
    let pool = TestPool::new();
    let run = "--pid --fork --kill-child gpudibs run -g 8 --name job --requeue";
    let holder = Job::start(pool.command("unshare").args(run.split(' ')));
    holder.wait_started();
    pool.run("evict job").succeeds();
    wait_until("the second attempt", || {
        holder.stdout().contains("GPUDIBS_ATTEMPT=2")
    });
    holder.signal(Signal::KILL);
    Job::start(&mut pool.gpudibs_as(Identity::CONTAINER, "run -g 8")).wait_started();
}

#[test]
fn request_can_enlist_its_processes_with_the_grant() {
    let pool = TestPool::new();
    let mut job = pool.command("cat").start();
    let mut keys = request(&[]);
    keys.enlist(&[job.pid()]);
    let lease = open(&pool).acquire(&keys, None).unwrap();
    lease.release().unwrap();
    assert_eq!(pool.status().state_of(&lease.id().to_string()), "orphaned");
    job.finish();
    pool.wait_empty();
}
