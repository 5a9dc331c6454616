//! `cancel`, on jobs and on plain leases.

use crate::*;

#[test]
fn evict_restarts_a_requeueing_job_and_cancel_ends_it() {
    let pool = pool();
    pool.submit(
        "--name train --requeue --retries 3",
        &format!("echo $GPUDIBS_ATTEMPT >> ran; {HOLD}"),
    );
    wait_until("the start", || pool.read("ran") == "1\n");
    pool.run("evict train").succeeds();
    wait_until("the restart", || pool.read("ran") == "1\n2\n");
    pool.run("cancel train").succeeds();
    pool.run("wait").exits(1).says("cancelled");
    pool.wait_empty();
    assert_eq!(pool.read("ran"), "1\n2\n");
    pool.run("cancel train").succeeds().says("already over");
    let history = pool.run("history").stdout;
    assert!(
        history.contains("signal 15, evicted") && history.contains("signal 15, cancelled"),
        "{history}"
    );
    assert!(
        !pool
            .read("state/history.jsonl")
            .contains(r#""cause":"cancelled""#)
    );

    pool.let_go();
    pool.run("retry train").succeeds();
    pool.run("wait").succeeds();
}

#[test]
fn cancelled_job_is_killed_after_its_grace_and_never_counts_as_a_success() {
    let pool = pool();
    pool.submit(
        "--grace 100ms",
        &format!("trap '' TERM; echo >> ready; {HOLD}"),
    );
    pool.submit("", &format!("trap 'exit 0' TERM; echo >> ready; {HOLD}"));
    wait_until("both traps", || pool.read("ready").len() == 2);
    pool.run("cancel --all").succeeds();
    pool.wait_states("", "cancelled cancelled");
    let codes: Vec<_> = pool
        .jobs("")
        .iter()
        .map(|it| it["exit_code"].clone())
        .collect();
    assert_eq!(codes, [137, 0]);
}

#[test]
fn cancelling_everything_starts_nothing_in_the_freed_place() {
    let pool = pool();
    pool.submit("-g 8", HOLD);
    pool.submit("-g 8 --array 1-9", "touch started");
    pool.submit("--after-any 1", "touch started");
    pool.wait_states("1", "running");
    pool.run("cancel --all").succeeds();
    pool.wait_states("", ["cancelled"; 11].join(" ").as_str());
    assert!(!pool.path("started").exists());
}

#[test]
fn some_tasks_or_only_the_waiting_ones_can_be_cancelled() {
    let pool = pool();
    pool.submit("-g 4 --array 1-9", HOLD);
    pool.wait_states("1.1-3", "running running waiting");
    pool.run("cancel 1.1 1.3 1.9").succeeds();
    pool.wait_states(
        "1",
        "cancelled running cancelled running waiting waiting waiting waiting cancelled",
    );
    pool.run("cancel --all --waiting").succeeds();
    pool.let_go();
    pool.run("wait").exits(1).says("7 cancelled, 2 succeeded");
    pool.run("cancel 1.10").exits(125).says("no task 10");
}

#[test]
fn job_is_cancelled_through_its_lease_too() {
    let pool = pool();
    pool.submit("-g 8 --retries 3", HOLD);
    pool.submit("--retries 3", HOLD);
    pool.wait_states("", "running waiting");
    for job in pool.jobs("").iter().rev() {
        pool.run(&format!("cancel {}", text(&job["lease"])))
            .succeeds();
    }
    pool.wait_states("", "cancelled cancelled");
}

#[test]
fn plain_run_is_cancelled_by_id_name_or_app_even_with_requeue() {
    let pool = pool();
    let holder = pool.holder("-g 8 --requeue");
    let named = pool.waiter("--name queued --requeue");
    let parked = pool.waiter("--app parked --requeue");
    pool.run("suspend parked").succeeds();
    pool.run(&format!("cancel --waiting {}", holder.lease()))
        .succeeds()
        .says("stays");
    pool.run("cancel queued typo parked")
        .exits(125)
        .says("no lease typo");
    named.wait().exits(125);
    parked.wait().exits(125);
    pool.run(&format!("cancel {}", holder.lease())).succeeds();
    assert_eq!(holder.wait().says("was cancelled").signal, Some(15));
    pool.wait_empty();
}

#[test_with::env(RELEASED_GPUDIBS)]
#[test]
fn released_run_is_cancelled_for_good_and_reads_the_history() {
    let pool = pool();
    let old = Job::start(&mut pool.released(None, "run --requeue"));
    pool.run(&format!("cancel {}", old.lease())).succeeds();
    assert_eq!(old.wait().signal, Some(15));
    pool.submit("", HOLD);
    pool.wait_states("1", "running");
    pool.run("cancel 1").succeeds();
    pool.wait_empty();
    let history = pool.released(None, "history").run().succeeds().stdout;
    assert_eq!(history.matches("evicted").count(), 2, "{history}");
}

#[test]
fn cancelling_an_app_ends_its_arrays_whole_and_its_plain_runs() {
    let pool = pool();
    let plain = pool.holder("--app study");
    pool.submit("--app study --array 1-30", HOLD);
    pool.run("cancel study").succeeds();
    pool.run("wait").exits(1).says("30 cancelled");
    assert_eq!(plain.wait().signal, Some(15));
}
