//! Arrays and files of lines.

use crate::*;

#[test]
fn array_fills_every_gpu_and_keeps_only_a_few_tasks_in_the_queue() {
    let pool = pool();
    pool.submit("--array 1-100000", HOLD);
    pool.wait_states("1.1-9", &format!("{}waiting", "running ".repeat(8)));
    pool.wait_status("the next tasks", |status| {
        status.leases_in("waiting").len() == 3
    });
    let listing = pool.run("jobs").stdout;
    assert!(
        listing.lines().count() == 2 && listing.contains("8 running, 99992 waiting"),
        "{listing}"
    );
    assert_eq!(pool.status().leases().len(), 11);
    pool.run("cancel 1").succeeds();
    pool.run("wait").exits(1).says("100000 cancelled");
}

#[test]
fn submit_returns_while_short_tasks_never_fill_the_pool() {
    let pool = pool();
    pool.submit("-g 0 --array 1-1000000", "true");
    pool.run("cancel 1").succeeds();
    pool.run("wait").exits(1).says("cancelled");
}

#[test]
fn each_task_runs_once_with_its_number_and_within_the_limit() {
    let pool = pool();
    let script = "mkdir alone && echo {task} $GPUDIBS_TASK >> ran && rmdir alone";
    pool.submit("--array 0-38:2,5%1", script);
    pool.run("wait").succeeds();
    let mut tasks: Vec<u32> = (0..40).step_by(2).chain([5]).collect();
    tasks.sort_unstable();
    let expected: String = tasks.iter().map(|it| format!("{it} {it}\n")).collect();
    assert_eq!(pool.read("ran"), expected);
    let ids: Vec<_> = pool.jobs("").iter().map(|it| text(&it["id"])).collect();
    assert_eq!(
        ids,
        tasks.iter().map(|it| format!("1.{it}")).collect::<Vec<_>>()
    );

    pool.submit("--array 1-4%2", HOLD);
    pool.wait_states("2", "running running waiting waiting");
    assert_eq!(pool.status().leases().len(), 2);
}

#[test_with::root()]
#[test]
fn array_takes_its_turn_against_another_user() {
    let pool = pool();
    pool.submit("-g 8 --array 1-6", &format!("echo task >> order; {HOLD}"));
    pool.wait_status("the next tasks", |status| {
        status.leases_in("waiting").len() == 3
    });
    wait_until("the first task", || pool.read("order") == "task\n");
    set_mode(&pool.path("order"), 0o666);
    let mut other = pool.gpudibs_as(Identity::user(60_001), "submit -g 8 -- sh -c");
    other
        .arg("echo other >> order")
        .env("XDG_STATE_HOME", pool.path("other"));
    assert_eq!(other.run().succeeds().stdout, "1\n");
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(
        pool.read("order"),
        format!("task\nother\n{}", "task\n".repeat(5))
    );
}

#[test]
fn task_that_kills_its_process_group_spares_the_others() {
    let pool = pool();
    pool.submit("--array 1-3%1", "[ {task} != 1 ] || kill 0");
    pool.run("wait").exits(1);
    assert_eq!(pool.states("1.2-3"), ["succeeded", "succeeded"]);
}

#[test]
fn lines_are_read_as_people_save_them_and_are_the_jobs_own_copy() {
    let pool = pool();
    pool.write(
        "list.txt",
        "\u{feff}# sweep\r\necho one >> ran\r\n\r\n  echo {task} | tee -a ran; false\r\n",
    );
    assert_eq!(
        pool.run("submit --lines list.txt --max-running 1")
            .succeeds()
            .stdout,
        "1\n"
    );
    pool.write("list.txt", "echo changed >> ran");
    pool.run("wait").exits(1);
    pool.run("retry 1").succeeds();
    pool.run("wait").exits(1);
    assert_eq!(pool.read("ran"), "one\n2\n2\n");
    assert!(pool.run("jobs 1.1").stdout.contains("echo one >> ran"));

    pool.shell("echo 'echo piped' | gpudibs submit --lines -")
        .succeeds();
    assert_eq!(pool.log("-f 2"), "piped\n");
    pool.shell("yes true | gpudibs submit --lines -")
        .exits(2)
        .says("a million");
}

#[test]
fn retry_runs_only_what_did_not_succeed_and_keeps_the_logs() {
    let pool = pool();
    pool.submit(
        "--array 1-5",
        "echo {task} | tee -a ran; [ -e mended ] || [ $(({task} % 2)) = 1 ]",
    );
    pool.run("wait").exits(1).says("2 failed, 3 succeeded");
    assert_eq!(pool.states("--failed"), ["failed", "failed"]);
    pool.run("retry 1.3").exits(125).says("nothing to retry");
    pool.write("mended", "");
    pool.run("retry --failed")
        .succeeds()
        .says("2 tasks of job 1");
    pool.run("wait").succeeds();
    assert_eq!(
        sorted(&pool.read("ran")),
        ["1", "2", "2", "3", "4", "4", "5"]
    );
    assert_eq!(
        pool.log("1_2").lines().filter(|line| *line == "2").count(),
        2
    );
    assert_eq!(pool.run("jobs --failed").stdout, "No failed jobs.\n");
}

#[test]
fn task_is_retried_while_the_rest_of_its_array_runs() {
    let pool = pool();
    let script = format!("if [ {{task}} = 1 ]; then [ -e mended ]; else {HOLD}; fi");
    pool.submit("--array 1-2 --on-end date>>ended", &script);
    pool.wait_states("1", "failed running");
    pool.write("mended", "");
    pool.run("retry 1").succeeds();
    pool.run("wait 1.1").succeeds();
    assert_eq!(pool.states("1"), ["succeeded", "running"]);
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(pool.read("ended").lines().count(), 1);
}

#[test]
fn trouble_with_the_pool_holds_the_later_tasks_up_and_fails_none() {
    let pool = pool();
    pool.submit("--array 1-3%1", HOLD);
    pool.wait_states("1.1", "running");
    pool.write_config("order = 'nonsense'");
    pool.let_go();
    wait_until("the reason", || {
        pool.run("jobs").stdout.contains("config.toml")
    });
    assert_eq!(pool.states(""), ["succeeded", "waiting", "waiting"]);
    pool.write_config("");
    pool.run("wait").succeeds();
}

#[test]
fn task_gets_nothing_of_the_one_before_it() {
    let pool = pool();
    let script = format!("ls /proc/self/fd | wc -l; if [ {{task}} = 3 ]; then ({HOLD}) & fi");
    pool.submit("--array 1-6%1", &script);
    pool.run("wait").succeeds();
    let first = pool.log("1.1");
    assert_eq!(first.lines().count(), 1);
    for task in [2, 4, 5, 6] {
        assert_eq!(pool.log(&format!("1.{task}")), first);
    }
    assert_eq!(
        pool.status().leases().len(),
        1,
        "the daemon of task 3 keeps its lease"
    );
}
