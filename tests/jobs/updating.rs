//! `gpudibs update` on jobs.

use super::*;

/// A command that prints its own lease's priority, time limit in minutes, and note.
const REPORT: &str = r#"gpudibs status --json | jq -r '.leases[] | select(.id == env.GPUDIBS_LEASE)
    | "\(.priority) \((.time_limit_ms // 0) / 60000) \(.note)"'"#;

#[test]
fn running_waiting_and_later_tasks_all_get_the_change() {
    let pool = pool();
    let flags = "--name sweep --array 1-6 -g all --time-limit 1h";
    pool.submit(flags, &format!("{HOLD}; {REPORT}"));
    pool.wait_status("three to queue", |it| it.leases().len() == 4);
    let updated = pool.run("update sweep --priority 3 --time-limit +30m --note new");
    updated
        .succeeds()
        .says("is held: priority 3, time limit 1h30m");
    pool.run("update sweep.4-5 --time-limit +1m").succeeds();
    pool.let_go();
    pool.run("wait").succeeds();
    let expected = [90, 90, 90, 91, 91, 90].map(|it| format!("3 {it} new"));
    for (task, expected) in (1..).zip(expected) {
        assert_eq!(pool.log(&format!("sweep.{task}")).trim(), expected);
    }
}

#[test]
fn an_extension_reaches_each_task_once_while_tasks_come_and_go() {
    let pool = pool();
    pool.submit("--array 1-100000 --time-limit 1m", "true");
    for minutes in 2..8 {
        pool.run("update 1 --time-limit +1m").succeeds();
        for lease in pool.status().leases() {
            assert_eq!(lease["time_limit_ms"], minutes * 60_000, "{lease}");
        }
    }
    pool.run("cancel 1").succeeds();
    pool.run("wait").exits(1);
}

#[test]
fn a_blocked_job_starts_with_the_change() {
    let pool = pool();
    pool.submit("", HOLD);
    pool.submit("--after 1", REPORT);
    pool.run("update 2 --priority -2")
        .succeeds()
        .says("job 2 has --priority -2");
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(pool.log("2"), "-2 0 job 2\n");
}

#[test]
fn both_kinds_of_retry_get_the_change() {
    let pool = pool();
    let script = format!("{HOLD}; {REPORT} >> seen; exit 1");
    pool.submit("--retries 1 --time-limit 1h", &script);
    pool.run("update 1 --time-limit +1h").succeeds();
    pool.let_go();
    pool.run("wait").exits(1);
    pool.run("update 1 --time-limit +1h")
        .succeeds()
        .says("gpudibs retry");
    pool.run("retry 1").succeeds();
    pool.run("wait").exits(1);
    assert_eq!(
        pool.read("seen"),
        "0 120 job 1\n".repeat(2) + &"0 180 job 1\n".repeat(2)
    );
}

#[test]
fn an_app_means_its_jobs_and_its_other_leases_once_each() {
    let pool = pool();
    let _plain = pool.holder("--app exp --time-limit 1h");
    let flags = "--app exp --array 1-2%1 --time-limit 1h";
    pool.submit(flags, &format!("{HOLD}; {REPORT}"));
    pool.run("update exp --time-limit +1h").succeeds();
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(
        pool.log("1.1") + &pool.log("1.2"),
        "0 120 job 1.1\n0 120 job 1.2\n"
    );
    assert_eq!(pool.status().leases()[0]["time_limit_ms"], 7_200_000);
}

#[test]
fn a_refused_update_leaves_the_job_as_it_was() {
    let pool = pool();
    pool.submit("--array 1-2%1", &format!("{HOLD}; {REPORT}"));
    pool.run("update 1.1 --time-limit 1h").succeeds();
    for (flags, cause) in [
        ("--time-limit +1h", "no time limit to extend"),
        ("--time-limit 1ms", "already over"),
        ("--for 1h", "time-limit"),
    ] {
        pool.run(&format!("update 1 --priority 9 {flags}"))
            .exits(2)
            .says(cause);
    }
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(
        pool.log("1.1") + &pool.log("1.2"),
        "0 60 job 1.1\n0 0 job 1.2\n"
    );
}

#[test]
fn status_has_the_script_of_a_run_and_of_each_task() {
    let pool = pool();
    for name in ["0.sh", "1.sh", "2.sh"] {
        pool.write(name, "gpudibs status --json | jq -r '.leases[0].script'");
    }
    assert_eq!(
        pool.run("run -- sh 0.sh secret").succeeds().stdout,
        "0.sh\n"
    );
    pool.run("submit --array 1-2%1 -- sh {task}.sh").succeeds();
    pool.run("wait").succeeds();
    assert_eq!(pool.log("1.1") + &pool.log("1.2"), "1.sh\n2.sh\n");
}
