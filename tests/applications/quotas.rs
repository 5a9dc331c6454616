//! Two queues with a quota of four each, on eight GPUs.

use crate::common::*;
use crate::*;

fn two_queues(of_a: &str, of_b: &str) -> TestPool {
    let pool = TestPool::new();
    pool.write_config(format!(
        "[queues.a]\nquota = 4\n{of_a}\n[queues.b]\nquota = 4\n{of_b}\n"
    ));
    pool
}

#[test]
fn queue_reaches_eight_while_the_other_is_idle() {
    let pool = two_queues("", "");
    let _jobs = [4, 4].map(|gpus| pool.holder(&format!("--queue a -g {gpus} --no-wait")));
    assert_eq!(pool.status().devices_in("held").len(), 8);
}

#[test]
fn queue_stops_at_five_with_a_borrow_limit_or_a_lend_limit_of_one() {
    for (of_a, of_b) in [("borrow-limit = 1", ""), ("", "lend-limit = 1")] {
        let pool = two_queues(of_a, of_b);
        pool.run("run --queue a -g 6 -- true").exits(FAILED);
        let mut five = pool.holder("--queue a -g 5");
        let sixth = pool.job("--queue a");
        assert_waits_for(&pool, &sixth, &["quota", "queue \"a\" holds 5"]);
        let _other = pool.holder("--queue b -g 3 --no-wait");
        five.finish().succeeds();
        sixth.wait_started();
    }
}

#[test]
fn lender_gets_its_gpus_back_from_preemptible_borrowers_whatever_their_priority() {
    let pool = two_queues("", "");
    let jobs = [0; 4].map(|_| pool.holder("--queue a -g 2 --preemptible --priority 9"));
    let _lender = pool.holder("--queue b -g 4");
    let (older, newer) = jobs.split_at(2);
    newer
        .iter()
        .for_each(|it| assert_terminated(it, "preempted"));
    let _beyond_its_quota = pool.waiter("--queue b --priority 99");
    assert!(older.iter().all(|it| state(&pool, it) == "held"));
}

#[test]
fn lender_waits_for_a_borrower_that_is_not_preemptible() {
    let pool = two_queues("", "");
    let borrower = pool.holder("--queue a -g 8");
    assert_waits_for(&pool, &pool.job("--queue b"), &[&pid_of(&borrower)]);
    assert_eq!(state(&pool, &borrower), "held");
}

#[test]
fn unknown_queue_is_refused_with_the_nearest() {
    let pool = TestPool::new();
    pool.write_config("[queues.prod]\nquota = 4");
    let refused = pool.run("run --queue prd -- true");
    refused.exits(BAD_USAGE).says("\"prod\"");
}

#[test]
fn reason_names_the_request_ahead() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g 7 --time-limit 1h");
    let ahead = pool.waiter("-g 8");
    let parts = [&pid_of(&ahead), "ahead", "--time-limit would let it start"];
    assert_waits_for(&pool, &pool.job(""), &parts);
}
