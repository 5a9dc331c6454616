//! Nothing is lost: kills, a reboot, a full disk and a deleted directory.

use crate::files::store;
use crate::*;

#[test]
fn tasks_outlive_a_killed_dispatcher_and_none_runs_twice() {
    let pool = pool();
    pool.submit("--array 1-4%2", &format!("echo {{task}} >> ran; {HOLD}"));
    pool.wait_states("", "running running waiting waiting");
    kill(parent(pool.worker("1.1")));
    assert_eq!(pool.states(""), ["running", "running", "lost", "lost"]);
    pool.run("cancel 1.1").succeeds();
    pool.wait_states("1.1", "cancelled");
    pool.run("retry 1.2-4").succeeds().says("2 tasks");
    pool.wait_states("", "cancelled running running waiting");
    pool.let_go();
    pool.run("wait 1.2-4").succeeds();
    assert_eq!(sorted(&pool.read("ran")), ["1", "2", "3", "4"]);
}

#[test]
fn keeper_gives_the_result_if_the_worker_is_killed() {
    let pool = pool();
    pool.submit("-g 8", &format!("touch started; {HOLD}; exit 3"));
    pool.submit("", "true");
    wait_until("the start", || pool.path("started").exists());
    kill(pool.worker("2"));
    kill(pool.worker("1"));
    pool.wait_states("", "running lost");
    pool.run("retry 1").exits(125).says("running");
    pool.let_go();
    pool.run("wait 1")
        .exits(1)
        .says("failed, with exit status 3");
}

#[test]
fn task_is_not_lost_while_its_command_outlives_its_supervisors() {
    let pool = pool();
    pool.submit("", &format!("echo $PPID > keeper; {HOLD}"));
    let keeper: u32 = wait_for("the start", || pool.read("keeper").trim().parse().ok());
    let worker = pool.worker("1");
    [parent(worker), worker, keeper].into_iter().for_each(kill);
    pool.run("retry 1").exits(125).says("running");
    pool.let_go();
    pool.run("wait").exits(1).says("lost");
}

#[test_with::root()]
#[test]
fn after_a_reboot_what_had_no_result_is_lost_and_can_be_retried() {
    let pool = pool();
    let script = format!(
        "gpudibs submit --array 1-4%1 -- sh -c 'echo {{task}} >> ran; [ {{task}} = 1 ] || {HOLD}' && \
         gpudibs submit --after 1 true && read line"
    );
    // Every process of the namespace is killed when its first one exits.
    let mut host = pool
        .command_as(Identity::CONTAINER, "sh")
        .args(["-c", &script])
        .start();
    wait_until("both jobs", || {
        host.stdout() == "1\n2\n" && pool.read("ran") == "1\n2\n"
    });
    host.finish();
    pool.wait_states("", "succeeded lost lost lost lost");
    // A power cut can also leave files empty.
    for torn in ["1/progress.json", "1/tasks/2.json"] {
        fs::write(store(&pool).join(torn), "").unwrap();
    }
    pool.run("wait").exits(1).says("3 lost, 1 succeeded");
    pool.let_go();
    pool.run("retry --failed").succeeds();
    pool.run("wait").succeeds();
    assert_eq!(pool.read("ran"), "1\n2\n2\n3\n4\n");
}

#[test]
fn deleted_directory_fails_the_task_with_the_cause_and_a_new_one_serves() {
    let pool = pool();
    let mut holder = pool.holder("-g 8");
    let on_end = r#"ls > "$XDG_STATE_HOME/../ended""#;
    pool.shell(&format!(
        "mkdir work; cd work; gpudibs submit --on-end '{on_end}' touch made; rmdir ../work"
    ))
    .succeeds();
    holder.finish();
    pool.run("wait").exits(1);
    assert!(pool.log("1").contains("cannot enter the job's directory"));
    assert_eq!(fs::read(pool.path("ended")).unwrap(), b"");
    pool.shell("mkdir gone; cd gone; rmdir ../gone; gpudibs submit true")
        .exits(125)
        .says("working directory");
    pool.shell("mkdir work; gpudibs retry 1 && gpudibs wait && test -e work/made")
        .succeeds();
}

#[test_with::root()]
#[test]
fn full_disk_refuses_new_jobs_and_results_wait_for_room() {
    let pool = pool();
    let script = format!(
        r#"set -e
        mkdir home; mount -t tmpfs -o size=256k none home
        gpudibs submit --array 1-3%1 -- sh -c 'echo {{task}} >> ran; {HOLD}'
        gpudibs submit --begin 1h true
        until [ -e ran ] && [ -e home/gpudibs/*/2/progress.json ]; do sleep 0.02; done
        cat /dev/zero > home/ballast || true
        gpudibs submit true || echo refused
        gpudibs cancel 2
        rm hold
        until gpudibs history | grep -q 'exit 0'; do sleep 0.02; done
        gpudibs wait 1 --timeout 100ms || echo held up
        rm home/ballast
        gpudibs wait 1
        gpudibs wait 2 || true"#
    );
    let outcome = pool
        .command("unshare")
        .args(["--mount", "sh", "-c", &script])
        .run();
    let outcome = outcome
        .succeeds()
        .says("No space left")
        .says("job 2: cancelled");
    assert_eq!(outcome.stdout, "1\n2\nrefused\nheld up\n");
    assert_eq!(pool.read("ran"), "1\n2\n3\n");
}

/// Strikes the Nth operation on a job's files, whichever of its processes makes it.
fn at_every_step(kind: &str) {
    let pool = pool();
    let shim = pool.path("inject.so");
    compile_c(
        "tests/faults/inject.c",
        &shim,
        &["-shared", "-fPIC", "-ldl"],
    );
    for step in 1u64.. {
        println!("{kind} at step {step}");
        pool.write("counter", 0u64.to_ne_bytes());
        pool.write("ran", "");
        let mut submit = pool.gpudibs("submit --array 1-2%1 -- sh -c");
        submit.arg("echo {task} >> ran; [ {task} = 1 ]");
        submit
            .env("LD_PRELOAD", &shim)
            .env("FAULT_COUNTER", pool.path("counter"));
        submit
            .env("FAULT_UNDER", pool.path("home"))
            .env("FAULT_KIND", kind);
        let id = submit.env("FAULT_AT", step.to_string()).run().stdout;
        assert!(matches!(pool.run("wait").code, Some(0 | 1)));
        let count = u64::from_ne_bytes(fs::read(pool.path("counter")).unwrap().try_into().unwrap());

        let (states, ran) = (pool.states(id.trim()), pool.read("ran"));
        assert!(["", "1\n", "2\n", "1\n2\n"].contains(&&*ran), "{ran}");
        assert!(
            states.len() == 2 || (id.is_empty() && ran.is_empty()),
            "{states:?}"
        );
        if let [first, second] = &states[..] {
            assert!(first != "succeeded" || ran.contains('1'));
            assert_ne!(second, "succeeded");
            // The stored environment has the shim, so its count is moved past the fault.
            pool.write("counter", step.to_ne_bytes());
            pool.run("retry --failed").succeeds();
            pool.run("wait").exits(1).says("1 failed, 1 succeeded");
            assert!(first != "succeeded" || pool.read("ran").matches('1').count() == 1);
        }
        pool.run("clean").succeeds();
        assert_eq!(pool.shell("find home -mindepth 3 -type d").stdout, "");
        if count < step {
            assert!(step > 30, "the shim missed the calls");
            break;
        }
    }
}

#[test]
fn kill_at_every_step_loses_no_job_and_runs_nothing_twice() {
    at_every_step("death");
}

#[test]
fn error_at_every_step_loses_no_job_and_runs_nothing_twice() {
    at_every_step("error");
}
