//! `--after`, `--after-any`, `--begin` and `--on-end`.

use crate::*;

#[test]
fn job_after_another_holds_no_place_and_follows_its_result() {
    let pool = pool();
    pool.submit("--name first", &format!("{HOLD}; [ -e mended ]"));
    pool.submit("--after first", "true");
    pool.submit("--after 2 --array 1-2", "true");
    pool.submit("--after-any 1,2", "true");
    pool.wait_states("", "running blocked blocked blocked blocked");
    assert_eq!(pool.status().leases().len(), 1);
    assert!(pool.run("jobs 2").stdout.contains("waits for job 1"));
    pool.let_go();
    pool.run("wait").exits(1);
    assert_eq!(
        pool.states(""),
        ["failed", "skipped", "skipped", "skipped", "succeeded"]
    );

    pool.run("retry 2")
        .succeeds()
        .says("skipped, as job 1 had not succeeded");
    pool.write("mended", "");
    pool.run("retry 2 1").succeeds().says("gpudibs retry 3");
    pool.run("retry 3").succeeds();
    pool.run("wait").succeeds();
}

#[test]
fn job_may_come_after_one_task_and_run_what_that_builds() {
    let pool = pool();
    pool.submit(
        "--array 1-2",
        &format!("[ {{task}} = 1 ] || {{ {HOLD}; exit; }}; cp /bin/true built"),
    );
    pool.run("submit --after 1.1 -- ./built").succeeds();
    pool.run("wait 2").succeeds();
}

#[test]
fn job_begins_no_sooner_than_asked() {
    let pool = pool();
    pool.submit("--begin tomorrow", "true");
    pool.submit("--begin 1s", "true");
    pool.run("wait 2").succeeds();
    let [late, soon] = &pool.jobs("")[..] else {
        panic!()
    };
    assert!(soon["started_at"].as_u64() > soon["submitted_at"].as_u64());
    assert!(late["state"] == "blocked" && text(&late["reason"]).starts_with("begins"));
    pool.run("cancel 1").succeeds();
}

#[test]
fn on_end_runs_once_for_the_whole_job_however_it_ends() {
    let pool = pool();
    let on_end = "echo $GPUDIBS_JOB $GPUDIBS_JOB_STATE $GPUDIBS_EXIT_CODE >> ended; gpudibs wait $GPUDIBS_JOB";
    for rest in [
        "--array 1-20 -- true",
        "--array 1-5 --retries 1 -- sh -c 'exit $(({task} / 4 * 7))'",
        "--after 2 -- true",
        "--begin 1h -- true",
    ] {
        pool.shell(&format!("gpudibs submit --on-end '{on_end}' {rest}"))
            .succeeds();
    }
    pool.run("cancel 4").succeeds();
    pool.run("wait").exits(1);
    assert_eq!(
        sorted(&pool.read("ended")),
        ["1 succeeded 0", "2 failed 7", "3 skipped", "4 cancelled"]
    );
}

#[test]
fn job_is_skipped_as_soon_as_any_that_it_needs_has_failed() {
    let pool = pool();
    pool.submit("", HOLD);
    pool.submit("", "false");
    pool.submit("--after 1 --after 2", "true");
    pool.wait_states("", "running failed skipped");
}

#[test]
fn job_that_is_cut_short_does_not_succeed_unless_it_ignored_the_stop() {
    let pool = pool();
    for (name, action) in [("saves", "exit 0"), ("ignores", "")] {
        let script = format!("trap '{action}' TERM; echo >> ready; {HOLD}");
        pool.submit(&format!("--name {name} --grace 1h"), &script);
        pool.submit(&format!("--after {name}"), "true");
    }
    wait_until("both traps", || pool.read("ready").len() == 2);
    pool.run("evict saves ignores").succeeds();
    wait_until("the TERM", || pool.log("ignores").contains("was evicted"));
    pool.run("wait saves")
        .exits(1)
        .says("failed, with exit status 0; it was evicted");
    pool.let_go();
    pool.wait_states("", "failed skipped succeeded succeeded");
}

#[test]
fn wait_judges_jobs_as_they_are_at_its_end() {
    let pool = pool();
    pool.submit("", "[ -e mended ]");
    pool.submit("", "true");
    pool.submit("", HOLD);
    pool.run("wait 1 2").exits(1);
    let waiter = pool.gpudibs("wait").start();
    let status = || fs::read_to_string(format!("/proc/{}/status", waiter.pid())).unwrap();
    wait_until("it to rest", || status().contains("S (sleeping)"));
    pool.write("mended", "");
    pool.run("retry 1").succeeds();
    pool.let_go();
    waiter.wait().succeeds();
}
