//! The order in which waiters are served.

use std::time::Duration;

use crate::common::*;
use crate::*;

fn waiter_as(pool: &TestPool, uid: u32, keys: &str) -> Job {
    let job = Job::start(&mut pool.gpudibs_as(Identity::user(uid), &format!("run {keys}")));
    pool.wait_queued(&job);
    job
}

#[test]
fn five_waiters_start_in_arrival_order() {
    let pool = TestPool::new();
    let mut running = pool.holder("-g 8");
    let waiters: Vec<_> = (0..5).map(|_| pool.waiter("-g 8")).collect();

    let status = pool.status();
    for (at, lease) in status.leases_in("waiting").iter().enumerate() {
        assert_eq!(lease["pid"], waiters[at].pid());
        assert_eq!(lease["position"], at + 1);
    }
    for next in waiters {
        assert_waiting(&pool, &next);
        running.finish().succeeds();
        next.wait_started();
        running = next;
    }
}

#[test]
fn waiter_for_eight_is_not_starved_by_a_stream_of_ones() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let holders: Vec<_> = (0..8).map(|_| pool.holder("")).collect();
    let mut large = pool.waiter("-g 8");
    let mut stream = Vec::new();
    for mut holder in holders {
        assert_waiting(&pool, &large);
        stream.push(pool.waiter(""));
        holder.finish().succeeds();
    }
    assert_eq!(large.indices().len(), 8);
    assert_eq!(pool.status().leases_in("waiting").len(), 8);

    large.finish().succeeds();
    let mut granted: Vec<_> = stream.iter().flat_map(Job::indices).collect();
    granted.sort();
    assert_eq!(granted, [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn blocked_waiter_keeps_no_more_than_it_asked_for() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let _holder = pool.holder("--devices 0-2");
    let _waiter = pool.waiter("--devices 0-3 -g 2");
    assert_eq!(mask_for(&pool, "-g 4"), "4,5,6,7");
    refusal(&pool, "-g 5 --no-wait", BUSY);
}

#[test]
fn refusal_names_who_is_in_the_way() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let holder = pool.holder("-g 6");
    let in_the_way = |job: &Job| format!("pid {}", job.pid());
    refusal(&pool, "-g 4 --no-wait", BUSY)
        .says("4 GPUs")
        .says(&in_the_way(&holder));

    let waiter = pool.waiter("-g 4");
    refusal(&pool, "--no-wait", BUSY).says(&in_the_way(&waiter));
    wait_until("the waiter to say why", || {
        waiter.stderr().contains(&in_the_way(&holder))
    });
}

#[test]
fn waiter_that_times_out_leaves_the_queue() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g 7");
    refusal(&pool, "-g 2 --timeout 200ms", BUSY);
    pool.run("run --no-wait -- true").succeeds();
}

#[test]
fn killed_waiter_gives_up_what_it_kept() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let _holder = pool.holder("-g 7");
    let large = pool.waiter("-g 8");
    let small = pool.waiter("");
    large.signal(Signal::KILL);
    small.wait_started();
}

/// One user holds all GPUs and has three jobs queued when a second user asks. Then a GPU is freed.
fn second_user_goes_first(config: &str) -> bool {
    let pool = TestPool::new();
    pool.write_config(config);
    let hold = |keys| {
        let job = Job::start(&mut pool.gpudibs_as(Identity::user(60_001), keys));
        job.wait_started();
        job
    };
    let (_most, mut last) = (hold("run -g 7"), hold("run"));
    let sweep: Vec<_> = (0..3).map(|_| waiter_as(&pool, 60_001, "")).collect();
    let colleague = waiter_as(&pool, 60_002, "");

    last.finish().succeeds();
    wait_until("a job to start", || {
        colleague.has_started() || sweep[0].has_started()
    });
    assert_eq!(pool.status().leases_in("waiting").len(), 3);
    colleague.has_started()
}

#[test_with::root()]
#[test]
fn second_users_job_goes_ahead_of_the_first_users_sweep() {
    assert!(second_user_goes_first(""));
    assert!(second_user_goes_first("order = \"fair\""));
}

#[test_with::root()]
#[test]
fn fifo_order_ignores_who_asks() {
    assert!(!second_user_goes_first("order = \"fifo\""));
}

#[test]
fn best_effort_order_lets_small_jobs_pass_a_blocked_one() {
    let pool = TestPool::new();
    pool.write_config("order = \"best-effort\"");
    let mut holder = pool.holder("");
    let large = pool.waiter("-g 8");
    let mut small = pool.holder("-g 7 --no-wait");

    holder.finish().succeeds();
    assert_waiting(&pool, &large);
    small.finish().succeeds();
    large.wait_started();
}

#[test]
fn waiter_for_one_pinned_gpu_does_not_hold_up_the_other_seven() {
    let pool = TestPool::new();
    let mut holder = pool.holder("--devices 3");
    let pinned = pool.waiter("--devices 3");
    assert_eq!(mask_for(&pool, "-g 7"), "0,1,2,4,5,6,7");
    holder.finish().succeeds();
    assert_eq!(pinned.indices(), [3]);
}

#[test]
fn waiter_for_eight_with_one_unmanaged_does_not_hold_up_the_other_seven() {
    let pool = TestPool::editable("dgx-h100");
    occupy(&pool, 5, 20 * GIB);
    let large = pool.waiter("-g 8");
    assert_eq!(mask_for(&pool, "-g 7"), "0,1,2,3,4,6,7");
    vacate(&pool, 5);
    assert_eq!(large.indices().len(), 8);
}

#[test]
fn memory_that_lingers_after_a_job_does_not_cost_the_waiter_its_turn() {
    let pool = TestPool::editable("dgx-h100");
    let mut holder = pool.holder("--devices 5");
    occupy(&pool, 5, 20 * GIB);
    let large = pool.waiter("-g 8");
    holder.finish().succeeds();

    refusal(&pool, "--no-wait", BUSY);
    assert!(!large.has_started());
    vacate(&pool, 5);
    large.wait_started();
}

#[test]
fn stopped_waiter_is_passed_over_and_served_once_it_continues() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    let stopped = pool.waiter("-g 8");
    let mut next = pool.waiter("-g 8");
    pool.pause(&stopped);

    holder.finish().succeeds();
    next.wait_started();
    stopped.signal(Signal::CONT);
    assert_waiting(&pool, &stopped);
    next.finish().succeeds();
    stopped.wait_started();
}

#[test]
fn stopped_waiter_that_cannot_fit_yet_does_not_keep_free_gpus_for_good() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    let stopped = pool.waiter("-g 8");
    pool.pause(&stopped);
    pool.holder("-g 7");
}

#[test]
#[allow(unsafe_code)]
fn one_descriptor_reports_each_of_many_pending_leases() {
    use rustix::event::{PollFd, PollFlags, Timespec};

    let pool = TestPool::new();
    let holder = pool.holder("-g 8");
    let library = open(&pool);
    let mut pending: Vec<_> = (0..24)
        .map(|_| library.submit(&request(&[])).unwrap())
        .collect();
    assert_eq!(library.next().unwrap(), None);
    // SAFETY: the pool owns the descriptor and outlives this borrow.
    let events = unsafe { std::os::fd::BorrowedFd::borrow_raw(library.fd().unwrap()) };
    holder.signal_group(Signal::KILL);

    let deadline = Timespec::try_from(DEADLINE).unwrap();
    while !pending.is_empty() {
        let mut readable = [PollFd::new(&events, PollFlags::IN)];
        assert_eq!(rustix::event::poll(&mut readable, Some(&deadline)), Ok(1));
        while let Some(id) = library.next().unwrap() {
            let at = pending.iter().position(|lease| lease.id() == id).unwrap();
            assert!(at < 8, "served out of turn");
            let lease = pending.remove(at);
            assert!(lease.wait(Some(Duration::ZERO)).unwrap());
        }
    }
    pool.wait_empty();
}

#[test]
fn waiter_keeps_its_place_across_a_lock_stall_longer_than_its_lock_timeout() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    let mut impatient = options(&pool);
    impatient.set("lock-timeout", "1s").unwrap();
    let library = Pool::open_with(&impatient).unwrap();
    let first = library.submit(&request(&[("gpus", "8")])).unwrap();
    let second = pool.waiter("-g 8");
    // This wakes it, so that it needs the lock as soon as it waits.
    for command in ["suspend", "resume"] {
        pool.run(&format!("{command} {}", first.id())).succeeds();
    }

    let lock = pool.lock();
    assert!(!first.wait(Some(Duration::from_secs(2))).unwrap());
    drop(lock);
    assert_eq!(first.info().unwrap().position, Some(1));
    holder.close_stdin();
    assert!(first.wait(Some(DEADLINE)).unwrap());
    assert_waiting(&pool, &second);
}
