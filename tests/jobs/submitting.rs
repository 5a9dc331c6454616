//! One job, from its submission to its result.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use crate::*;

#[test]
fn job_has_its_callers_surroundings_and_no_input() {
    let pool = pool();
    let script = "pwd; umask; echo $SECRET $GPUDIBS_JOB ${GPUDIBS_TASK-none} $CUDA_VISIBLE_DEVICES; cat; \
                  grep SigIgn /proc/self/status | tail -c 8 >&2; exit 3";
    let submitted = pool.shell(&format!(
        "mkdir work; cd work; umask 027; trap '' INT HUP; echo typed | \
         SECRET='a b' GPUDIBS_TASK=9 gpudibs submit -g 2 -- sh -c '{script}'"
    ));
    assert_eq!(submitted.succeeds().stdout, "1\n");
    pool.run("wait 1")
        .exits(1)
        .says("job 1: failed, with exit status 3");
    let directory = pool.path("work");
    let expected = format!("{}\n0027\na b 1 none 0,1\n0000000\n", directory.display());
    assert_eq!(pool.log("1"), expected);
    let job = &pool.jobs("")[0];
    assert_eq!((&job["id"], &job["exit_code"]), (&"1".into(), &3.into()));
    assert_eq!(fs::read_to_string(text(&job["log"])).unwrap(), expected);
    assert!(pool.run("history").stdout.contains(&text(&job["lease"])));
}

#[test]
fn job_outlives_its_callers_process_group_and_keeps_no_pipe_open() {
    let pool = pool();
    let script =
        format!("id=$(gpudibs submit -- sh -c '{HOLD}; echo done' 2>&1 3>&1); echo $id; read line");
    let shell = pool.command("sh").args(["-c", &script]).start();
    wait_until("the id", || shell.stdout() == "1\n");
    shell.signal_group(Signal::HUP);
    drop(shell);
    pool.wait_states("1", "running");
    pool.run("wait --timeout 10ms")
        .exits(75)
        .says("job 1: running");
    pool.let_go();
    pool.run("wait").succeeds();
    assert_eq!(pool.log("1"), "done\n");
}

#[test]
fn loop_of_submits_starts_in_order() {
    let pool = pool();
    let mut holder = pool.holder("-g 8");
    for number in 1..=8 {
        assert_eq!(
            pool.submit("-g 8", "echo $GPUDIBS_JOB >> order"),
            number.to_string()
        );
        assert_eq!(pool.status().leases_in("waiting").len(), number);
    }
    holder.finish();
    pool.run("wait").succeeds();
    assert_eq!(pool.read("order"), "1\n2\n3\n4\n5\n6\n7\n8\n");
}

#[test]
fn what_can_never_run_fails_at_once_and_leaves_no_job() {
    let pool = pool();
    pool.write("plain", "");
    for (arguments, code, cause) in [
        ("-g 9 -- true", 125, "only 8"),
        ("-g 9 --begin 1h -- true", 125, "only 8"),
        ("-g 9 --array 1-5 -- true", 125, "only 8"),
        ("--queue nowhere -- true", 2, "nowhere"),
        ("-- no-such-program", 127, "not found"),
        ("-- ./no-such-program", 127, "not there"),
        ("-- ./plain", 126, "not executable"),
        ("--after 99 -- true", 125, "no job 99"),
        ("--output plain/log -- true", 125, "plain/log"),
        ("--output ~/log -- true", 2, "$HOME"),
        ("--name 12 -- true", 2, "id"),
        ("--array 1-2000000 -- true", 2, "a million"),
        ("--lines missing.txt", 2, "missing.txt"),
        ("--dependency 1 -- true", 2, "--after"),
    ] {
        let refused = pool
            .run(&format!("submit {arguments}"))
            .exits(code)
            .says(cause);
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(pool.run("jobs").stdout, "No jobs.\n");
    assert_eq!(pool.run("history").stdout, "No events.\n");
    for command in ["jobs", "logs", "wait", "cancel", "retry"] {
        pool.run(&format!("{command} 1"))
            .exits(125)
            .says("gpudibs jobs");
    }
}

#[test]
fn submit_under_a_lease_says_that_the_job_draws_on_it() {
    let pool = pool();
    let script = r#"eval "$(gpudibs acquire --devices 5 --owner $$)"; gpudibs submit printenv CUDA_VISIBLE_DEVICES; gpudibs wait"#;
    pool.shell(script).succeeds().says("--within none");
    assert_eq!(pool.log("1"), "5\n");
}

#[test]
fn name_serves_as_an_id_and_leads_to_the_latest_job() {
    let pool = pool();
    pool.submit("--name train", &format!("echo first; {HOLD}"));
    pool.run("submit --name train -- true")
        .exits(125)
        .says("job 1 has the name");
    pool.let_go();
    pool.run("wait train").succeeds();
    pool.submit("--name train", "echo second");
    assert_eq!(pool.log("-f train"), "second\n");
    assert_eq!(pool.jobs("train")[0]["name"], "train");
}

#[test]
fn failed_task_is_tried_again_as_often_as_asked() {
    let pool = pool();
    let script = "echo try >> tries-$GPUDIBS_JOB; [ $(wc -l < tries-$GPUDIBS_JOB) = 3 ]";
    pool.submit("--retries 5", script);
    pool.submit("--retries 1", script);
    pool.run("wait").exits(1);
    assert_eq!(pool.states(""), ["succeeded", "failed"]);
    assert_eq!(
        [pool.read("tries-1"), pool.read("tries-2")],
        ["try\n".repeat(3), "try\n".repeat(2)]
    );
    assert_eq!(pool.jobs("1")[0]["tries"], 3);
}

#[test]
fn output_is_appended_to_the_named_file_under_the_callers_umask() {
    let pool = pool();
    let submit = "umask 027; gpudibs submit --array 4,5 --output 'out/{job}-{task}.log' -- sh -c 'echo {task} >&2; false'";
    pool.shell(submit).succeeds();
    pool.run("wait").exits(1);
    pool.run("retry 1.5").succeeds();
    pool.run("wait").exits(1);
    assert_eq!(pool.log("1"), "==> 1.4 <==\n4\n==> 1.5 <==\n5\n5\n");
    pool.run("clean").succeeds();
    let mode = fs::metadata(pool.path("out/1-5.log"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn logs_follows_until_the_job_is_over() {
    let pool = pool();
    let mut holder = pool.holder("-g 8");
    pool.submit("", &format!("echo early; {HOLD}; echo late"));
    pool.run("logs 1")
        .succeeds()
        .says("has no log; it is waiting");
    let follower = pool.gpudibs("logs -f 1").start();
    holder.finish();
    wait_until("the first line", || follower.stdout() == "early\n");
    pool.let_go();
    assert_eq!(follower.wait().succeeds().stdout, "early\nlate\n");
}

#[test]
fn any_bytes_reach_the_command_and_none_steers_the_terminal() {
    let pool = pool();
    let word = OsStr::from_bytes(b"\x1b[2J\xff$(touch x) {task}");
    let mut submit = pool.gpudibs("submit --array 7 -- sh -c");
    submit
        .arg(r#"printf %s "$0$ODD" > seen"#)
        .arg(word)
        .env("ODD", word);
    submit.run().succeeds();
    pool.run("wait").succeeds();
    let expected = [b"\x1b[2J\xff$(touch x) 7", word.as_bytes()].concat();
    assert_eq!(fs::read(pool.path("seen")).unwrap(), expected);
    for listing in ["jobs", "jobs 1", "jobs --json"] {
        let shown = pool.run(listing).succeeds().stdout;
        assert!(
            shown.contains("touch x") && !shown.contains('\x1b'),
            "{shown}"
        );
    }
}

#[test]
fn history_has_the_exit_or_signal_and_the_name_of_every_run_and_job() {
    let pool = pool();
    for (keys, script) in [
        ("--name first", "exit 0"),
        ("", "exit 3"),
        ("", "kill -KILL $$"),
        ("--name windowed --restart-window 1ms", "exit 4"),
        ("", &format!("({HOLD}) > /dev/null 2>&1 & exit 5")),
    ] {
        pool.gpudibs(&format!("run {keys} -- sh -c"))
            .arg(script)
            .run();
        if script.contains("hold") {
            pool.let_go();
        }
        pool.wait_empty();
    }
    pool.submit("--time-limit 50ms", "exec sleep 600");
    pool.run("wait").exits(1);
    let events = pool.open().history(None).unwrap().events;
    let ends = events.iter().filter(|it| it.held_ms.is_some());
    let ends: Vec<_> = ends.map(|it| (it.exit_code, it.signal)).collect();
    let exits = |code| (Some(code), None);
    assert_eq!(
        ends,
        [
            exits(0),
            exits(3),
            (None, Some(9)),
            exits(4),
            exits(5),
            (None, Some(15))
        ]
    );
    let shown = pool.run("history").stdout;
    for part in ["first, sh, held", "exit 3", "killed by signal 9"] {
        assert!(shown.contains(part), "{shown}");
    }
}
