//! How `run` stops its job.

use std::fs;
use std::time::{Duration, Instant};

use crate::common::*;
use crate::*;

/// Leaves a process that ignores TERM in a session of its own, and prints its pid.
const STRAY: &str =
    "exec 3<&0; trap '' TERM; setsid cat <&3 >/dev/null & echo STRAY=$!; trap - TERM";

#[track_caller]
fn evict(pool: &TestPool, job: &Job) {
    pool.run(&format!("evict {}", job.lease())).succeeds();
}

fn keeper_of(job: &Job) -> u32 {
    job.env("KEEPER").unwrap().parse().unwrap()
}

#[test]
fn job_that_ignores_term_stays_charged_until_kill_after_its_full_grace() {
    let pool = TestPool::new();
    let job = holder_after(&pool, "-g 8 --preemptible --grace 2s", STUBBORN);
    let asked = Instant::now();
    let urgent = pool.job("--priority 1");
    urgent.wait_started();
    assert!(!is_running(job.command_pid()));
    assert!(asked.elapsed() >= Duration::from_secs(2));
    assert_eq!(job.wait().says("KILL").signal, Some(libc::SIGKILL));
}

#[test]
fn term_reaches_every_descendant_even_a_paused_one() {
    let pool = TestPool::new();
    let prelude = "exec 3<&0; (setsid cat <&3 >/dev/null & echo ORPHAN=$!)";
    let job = holder_after(&pool, "--grace 1h", prelude);
    let orphan = job.env("ORPHAN").unwrap().parse().unwrap();
    signal(orphan, Signal::STOP);
    evict(&pool, &job);
    assert_terminated(&job, "was evicted");
    assert!(!is_running(orphan) && pool.status().leases().is_empty());
}

#[test]
fn next_attempt_starts_only_when_nothing_is_left_of_the_last() {
    let pool = TestPool::new();
    let prelude = format!("[ $GPUDIBS_ATTEMPT = 2 ] || {{ {STRAY}; }}");
    let mut job = holder_after(&pool, "--requeue --grace 1h", &prelude);
    let stray = job.env("STRAY").unwrap().parse().unwrap();
    evict(&pool, &job);
    wait_until("the command to end", || !is_running(job.command_pid()));
    assert_eq!(state(&pool, &job), "stopping");
    assert!(is_running(stray) && !job.stdout().contains("GPUDIBS_ATTEMPT=2"));

    signal(stray, Signal::KILL);
    wait_output(&job, "GPUDIBS_ATTEMPT=2");
    let status = pool.status();
    let lease = status.lease(&job.lease()).unwrap();
    assert!(lease["state"] == "held" && lease["attempt"] == 2 && lease["stop"].is_null());
    job.finish().succeeds().says("starting attempt 2");
    assert!(pool.status().leases().is_empty());
}

#[test]
fn next_attempt_is_told_of_its_own_gpus() {
    let pool = TestPool::new();
    let mut other = pool.holder("--devices 1");
    let job = pool.holder("--devices 0,1 -g 1 --preemptible --requeue");
    let _urgent = pool.holder("--devices 0 --priority 1");
    other.finish().succeeds();
    wait_output(&job, "CUDA_VISIBLE_DEVICES=1");
}

#[test]
fn job_that_ends_by_itself_while_being_evicted_keeps_its_result_and_does_not_run_again() {
    for (prelude, code) in [
        (STUBBORN, 0),
        ("trap '' TERM; trap 'exit 3' EXIT", 3),
        ("trap 'exit 0' TERM", 0),
    ] {
        let pool = TestPool::new();
        // CONT follows the TERM, and so shows that it was sent.
        let script = format!(
            "trap 'echo warned' CONT; {prelude}; echo ready; until [ -e done ]; do sleep 0.05; done"
        );
        let mut run = pool.gpudibs("run --requeue --grace 1h --name job -- sh -c");
        let mut job = run.arg(script).start();
        wait_output(&job, "ready");
        pool.run("evict job").succeeds();
        wait_until("the TERM", || {
            job.stdout().contains("warned") || job.try_wait().is_some()
        });
        pool.write("done", "");
        assert_eq!(job.finish().exits(code).stdout.matches("ready").count(), 1);
        assert!(pool.status().leases().is_empty());
    }
}

#[test]
fn job_that_failed_before_its_run_could_stop_it_does_not_run_again() {
    let pool = TestPool::new();
    let mut job = holder_after(&pool, "--requeue", "trap 'exit 3' EXIT; echo KEEPER=$PPID");
    pool.pause(&job);
    pool.pause_pid(keeper_of(&job));
    evict(&pool, &job);
    job.close_stdin();
    wait_until("the command to end", || !is_running(job.command_pid()));
    signal(keeper_of(&job), Signal::CONT);
    job.signal(Signal::CONT);
    assert!(!job.wait().exits(3).stdout.contains("GPUDIBS_ATTEMPT=2"));
    assert!(pool.status().leases().is_empty());
}

#[test]
fn job_that_answers_term_with_a_failure_runs_again() {
    let pool = TestPool::new();
    let job = holder_after(&pool, "--requeue", "trap 'exit 1' TERM");
    evict(&pool, &job);
    wait_output(&job, "GPUDIBS_ATTEMPT=2");
}

#[test]
fn term_to_run_during_a_stop_cancels_the_requeue() {
    let pool = TestPool::new();
    let job = holder_after(&pool, "--requeue --grace 1h", STUBBORN);
    evict(&pool, &job);
    wait_output(&job, "was evicted");
    job.signal(Signal::TERM);
    signal(job.command_pid(), Signal::KILL);
    assert!(!job.wait().stdout.contains("GPUDIBS_ATTEMPT=2"));
    assert!(pool.status().leases().is_empty());
}

#[test]
fn time_limit_counts_held_time_over_all_attempts() {
    let pool = TestPool::new();
    let job = pool.holder("--time-limit 2s --requeue");
    // No attempt is left alone for as long as the limit.
    let id = job.lease();
    wait_until("the job to run out of time", || {
        pool.run(&format!("evict {id}")).succeeds();
        job.try_wait().is_some()
    });
    job.wait().says("reached its time limit");
    assert!(pool.status().leases().is_empty());
}

#[test]
fn time_limit_stops_a_job_for_good() {
    let pool = TestPool::new();
    let started = Instant::now();
    let job = pool.job("--time-limit 1s --requeue --name job --restart-window 1h");
    job.wait().says("reached its time limit");
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert!(pool.status().leases().is_empty());
}

#[test]
fn any_caller_finishes_an_eviction_whose_run_is_dead_once_the_processes_are_gone() {
    let pool = TestPool::new();
    let mut job = holder_after(&pool, "-g 8 --grace 0 --requeue", "echo KEEPER=$PPID");
    pool.pause(&job);
    signal(keeper_of(&job), Signal::KILL);
    job.signal(Signal::KILL);
    job.wait();
    evict(&pool, &job);
    pool.run("run --timeout 300ms -- true").exits(BUSY);
    assert!(state(&pool, &job) == "stopping" && is_running(job.command_pid()));

    job.close_stdin();
    wait_until("the command to end", || !is_running(job.command_pid()));
    pool.run("run -g 8 -- true").succeeds();
}

#[test]
fn stop_goes_on_to_kill_if_either_run_or_its_keeper_dies() {
    for victim in [keeper_of, |job: &Job| job.pid()] {
        let pool = TestPool::new();
        let prelude = format!("{STUBBORN}; echo KEEPER=$PPID");
        let job = holder_after(&pool, "-g 8 --grace 2s", &prelude);
        evict(&pool, &job);
        wait_output(&job, "was evicted");
        signal(victim(&job), Signal::KILL);
        pool.holder("");
        assert!(!is_running(job.command_pid()));
    }
}

/// A `run` that has returned, and the pid of its daemon, which notes TERM and goes on.
fn leave_daemon(pool: &TestPool, keys: &str) -> (Process, u32) {
    let life = "trap ': >terminated' TERM; echo $$ >pid; while [ -e pid ]; do sleep 0.05; done";
    pool.write("daemon.sh", life);
    let script = "setsid -f sh daemon.sh; until [ -s pid ]; do sleep 0.01; done";
    let mut run = pool.gpudibs(&format!("run -g 8 {keys} -- sh -c"));
    let run = run.arg(script).start();
    run.wait().succeeds().says("lasts while these run");
    let pid = fs::read_to_string(pool.path("pid")).unwrap();
    (run, pid.trim().parse().unwrap())
}

/// How the first lease ended.
fn first_end(pool: &TestPool) -> gpudibs::EventKind {
    wait_for("a lease to end", || {
        let events = pool.open().history(None).unwrap().events;
        Some(events.iter().find(|it| it.held_ms.is_some())?.kind)
    })
}

#[test]
fn daemon_gets_term_and_then_kill_after_run_has_returned() {
    for (keys, rival) in [("--time-limit 6s", ""), ("--preemptible", "--priority 1")] {
        let pool = TestPool::new();
        let (_run, daemon) = leave_daemon(&pool, &format!("{keys} --grace 4s"));
        pool.holder(rival);
        assert!(!is_running(daemon) && pool.path("terminated").exists());
        assert_eq!(first_end(&pool), gpudibs::EventKind::Evict);
    }
}

#[test]
fn daemon_that_holds_up_a_restart_is_stopped_and_the_restart_goes_ahead() {
    let pool = TestPool::new();
    let keys = "--name job --grace 0 --requeue";
    let (_run, daemon) = leave_daemon(&pool, keys);
    let mut restart = pool.waiter(&format!("-g 8 {keys}"));
    pool.run("evict job").succeeds();
    assert_eq!(restart.env("GPUDIBS_ATTEMPT").unwrap(), "2");
    assert!(!is_running(daemon));
    assert_eq!(state(&pool, &restart), "held");
    restart.finish().succeeds();
}

#[test]
fn keeper_stops_the_job_of_a_killed_run() {
    let pool = TestPool::new();
    let job = holder_after(&pool, "-g 8 --preemptible --grace 1s", STUBBORN);
    job.signal(Signal::KILL);
    job.wait();
    pool.holder("--priority 1");
    assert!(!is_running(job.command_pid()));
}

#[test]
fn job_of_a_paused_run_is_stopped_and_keeps_its_requeue() {
    let pool = TestPool::new();
    let job = pool.holder("-g 8 --preemptible --requeue --grace 1h");
    pool.pause(&job);
    signal(job.command_pid(), Signal::STOP);
    let mut urgent = pool.holder("--priority 1");
    assert!(!is_running(job.command_pid()));
    urgent.finish().succeeds();
    wait_output(&job, "GPUDIBS_ATTEMPT=2");
}

#[test]
fn time_limit_needs_neither_the_lock_nor_the_pool() {
    for loses_pool in [false, true] {
        let pool = TestPool::new();
        let job = holder_after(&pool, "--time-limit 4s --grace 0", STUBBORN);
        let lock = pool.lock();
        if loses_pool {
            fs::remove_dir_all(pool.dir()).unwrap();
        }
        let ended = job.wait().says("reached its time limit");
        assert_eq!(ended.signal, Some(libc::SIGKILL));
        drop(lock);
        if !loses_pool {
            assert_eq!(first_end(&pool), gpudibs::EventKind::Evict);
        }
    }
}

#[test]
fn job_that_ends_while_the_lock_is_stuck_is_recorded_as_released() {
    for keys in ["", "--name job --restart-window 1h"] {
        let pool = TestPool::new();
        let mut job = pool.holder(keys);
        let lock = pool.lock();
        job.finish().succeeds();
        drop(lock);
        assert_eq!(first_end(&pool), gpudibs::EventKind::Release);
    }
}

/// A `run` that is granted and then stalls, as it prints a notice to a full pipe, and its evicted
/// lease. The file that comes with it empties the pipe when it is read.
fn evicted_before_its_start(pool: &TestPool, keys: &str) -> (Process, fs::File) {
    use rustix::fs::{Mode, OFlags, open};

    pool.command("mkfifo").arg("stderr").run().succeeds();
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = open(pool.path("stderr"), flags, Mode::empty()).unwrap();
    while rustix::io::write(&pipe, &[b'\n'; 4096]).is_ok() {}
    let script = format!("exec gpudibs run --name late {keys} -- tee started 2>stderr");
    let run = pool.command("sh").args(["-c", &script]).start();
    pool.wait_status("the grant", |status| {
        status.leases().iter().any(|it| it["name"] == "late")
    });
    pool.run("evict late").succeeds().says("is stopping");
    (run, pipe.into())
}

fn drain(mut pipe: &fs::File) -> String {
    let mut text = Vec::new();
    // It fails once the pipe is empty.
    let _ = std::io::Read::read_to_end(&mut pipe, &mut text);
    String::from_utf8(text).unwrap()
}

#[test]
fn stop_between_the_grant_and_the_start_keeps_the_command_from_starting() {
    let pool = TestPool::new();
    let outer = pool.holder("");
    let within = format!("--within {}", outer.lease());
    let (run, pipe) = evicted_before_its_start(&pool, &within);
    pool.run(&format!("run {within} --no-wait -- true"))
        .exits(BUSY);
    let said = drain(&pipe);
    run.wait().exits(BUSY);
    assert!((said + &drain(&pipe)).contains("was evicted before the command could start"));
    assert!(!pool.path("started").exists());
    assert_eq!(pool.status().leases().len(), 1);
}

#[test]
fn stop_while_the_keeper_starts_is_not_lost() {
    let pool = TestPool::new();
    let (run, pipe) = evicted_before_its_start(&pool, "-g 0 --bind-cpus --grace 1h");
    drain(&pipe);
    let end = run.wait();
    assert!(
        end.signal == Some(libc::SIGTERM) || end.code == Some(BUSY),
        "{end:?}"
    );
    assert!(pool.status().leases().is_empty());
}
