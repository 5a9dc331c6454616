//! `gpudibs run`: exit codes, signals, streams, and what keeps its lease.

mod common;
mod stand_in;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use common::{
    Job, Process, Run, Signal, TestPool, is_running, project_path, signal, wait_for, wait_until,
    with_default_signals,
};
use stand_in::{Driver, StandIn, scenario};

fn shell(pool: &TestPool, script: &str) -> Process {
    pool.command("bash").args(["-c", script]).start()
}

fn run_script(pool: &TestPool, flags: &str, script: &str) -> Process {
    let mut run = pool.gpudibs(&format!("run {flags} -- sh -c"));
    run.arg(script).start()
}

fn parent_of(pid: u32) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
    parent.unwrap().trim().parse().unwrap()
}

fn kill_keeper_of(command: u32) {
    let keeper = parent_of(command);
    let name = fs::read_to_string(format!("/proc/{keeper}/comm")).unwrap();
    assert_eq!(name, "gpudibs-keeper\n");
    signal(keeper, Signal::KILL);
    wait_until("the keeper to die", || !is_running(keeper));
}

#[track_caller]
fn assert_busy(pool: &TestPool) {
    pool.run("run -g all --no-wait -- true").exits(75);
}

/// Looks at the directory first, since status would tidy it.
#[track_caller]
fn assert_nothing_left(pool: &TestPool) {
    let mut files = pool.files();
    files.retain(|name| name.ends_with(".owner") || name.ends_with(".keep"));
    assert_eq!(files, [""; 0]);
    assert_eq!(pool.status().leases().len(), 0);
}

fn pid_in(pool: &TestPool, file: &str) -> u32 {
    wait_for(file, || {
        let text = fs::read_to_string(pool.path(file)).ok()?;
        text.strip_suffix('\n')?.parse().ok()
    })
}

/// Starts a grandchild in its own session with no inherited descriptor, which writes `daemon.pid`
/// and lives as long as that file does. The script goes on once it is there.
fn daemon(pool: &TestPool, prelude: &str) -> &'static str {
    let life = "echo $$ >daemon.pid; while [ -e daemon.pid ]; do sleep 0.05; done";
    pool.write("daemon.sh", format!("{prelude}\n{life}"));
    "python3 -c 'from subprocess import *; Popen([\"sh\", \"daemon.sh\"], start_new_session=True, \
     stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)'; until [ -s daemon.pid ]; do sleep 0.01; done"
}

fn end_daemon(pool: &TestPool) {
    fs::remove_file(pool.path("daemon.pid")).unwrap();
}

fn signal_reporter(pool: &TestPool) -> Process {
    let mut run = with_default_signals(pool, "gpudibs run -- python3");
    let run = run
        .arg(project_path("tests/programs/report_signals.py"))
        .start();
    wait_until("it to listen", || run.stdout().contains("listening"));
    run
}

#[test]
fn the_command_gets_its_gpus_and_they_come_back() {
    let pool = TestPool::new();
    let mut job = pool.holder("--devices 2,5 --note tuning");
    assert_eq!(job.indices(), [2, 5]);
    assert_eq!(job.env("CUDA_DEVICE_ORDER").unwrap(), "PCI_BUS_ID");
    let status = pool.status();
    assert_eq!(status.devices_in("held"), [2, 5]);
    let lease = status.lease(&job.lease()).unwrap();
    assert_eq!(lease["pid"], job.pid());
    assert_eq!(lease["program"], "sh");
    assert_eq!(lease["note"], "tuning");
    assert_eq!(job.finish().succeeds().stderr, "");
    assert_nothing_left(&pool);
}

#[test]
fn the_exit_code_is_the_commands() {
    let pool = TestPool::new();
    for code in [0, 1, 75, 130, 255] {
        let ended = run_script(&pool, "", &format!("exit {code}")).finish();
        assert_eq!(ended.exits(code).stderr, "");
    }
}

#[test]
fn run_dies_of_the_signal_that_killed_the_command_but_dumps_no_core() {
    let pool = TestPool::new();
    for number in [libc::SIGKILL, libc::SIGPIPE, libc::SIGSEGV, libc::SIGTERM] {
        let script = format!(
            "ulimit -c $(ulimit -Hc); exec gpudibs run -- sh -c 'ulimit -c 0; kill -{number} $$'"
        );
        let status = pool.command("sh").args(["-c", &script]).status().unwrap();
        assert_eq!(
            (status.signal(), status.core_dumped()),
            (Some(number), false)
        );
        assert_nothing_left(&pool);
    }
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell() {
    let pool = TestPool::new();
    pool.write("data", "not a program");
    pool.run("run -- no-such-command")
        .exits(127)
        .says("cannot run no-such-command");
    pool.run("run -- ./data").exits(126).says("./data");
    pool.run("run -- ./state").exits(126);
    assert_nothing_left(&pool);
}

#[test]
fn bad_usage_exits_2_and_an_impossible_request_125() {
    let pool = TestPool::new();
    for (flags, code, message) in [
        ("run --gpu 1", 2, "--gpus"),
        ("run -g many", 2, "many"),
        ("run -g -1", 2, "-1"),
        ("run --timeout soon", 2, "soon"),
        ("run --timeout 1 --no-wait", 2, "--no-wait"),
        ("run --survivors spare", 2, "spare"),
        ("run --simulate no-such-machine", 2, "no-such-machine"),
        ("--json run", 2, "--json"),
        ("run -g 9", 125, "9"),
        ("run --devices 11", 125, "11"),
    ] {
        let ended = pool.run(&format!("{flags} -- touch ran"));
        assert_eq!(ended.exits(code).says(message).stdout, "");
    }
    pool.run("run").exits(2).says("COMMAND");
    assert!(!pool.path("ran").exists());
    assert_nothing_left(&pool);
}

#[test]
fn a_busy_pool_exits_75_and_names_the_holder() {
    let pool = TestPool::new();
    let holder = pool.holder("-g all");
    let pid = format!("pid {}", holder.pid());
    for flags in ["--no-wait", "--timeout 0", "--timeout 50ms --quiet"] {
        let ended = pool.run(&format!("run {flags} -- touch ran"));
        ended.exits(75).says(&pid);
    }
    assert!(!pool.path("ran").exists());
    assert_eq!(pool.status().leases().len(), 1);
}

#[test]
fn a_waiting_run_says_once_what_for_unless_quiet() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let (mut loud, mut quiet) = (pool.waiter("--timeout 1d"), pool.waiter("--quiet"));
    let pid = format!("pid {}", holder.pid());
    wait_until("the notice", || loud.stderr().contains(&pid));
    holder.finish().succeeds();
    let stderr = loud.finish().succeeds().stderr;
    assert_eq!(stderr.matches("gpudibs:").count(), 1, "{stderr}");
    assert_eq!(quiet.finish().succeeds().stderr, "");
}

#[test]
fn a_nested_run_says_so() {
    let pool = TestPool::new();
    let script = "echo $GPUDIBS_LEASE; gpudibs run -- true";
    let ended = run_script(&pool, "-g 2", script).finish().succeeds();
    let outer = ended.stdout.trim().to_owned();
    ended.says(&format!("within {outer}"));
    assert_nothing_left(&pool);
}

#[test]
fn an_unknown_config_key_is_a_warning() {
    let pool = TestPool::new();
    pool.write_config("odrer = \"fifo\"\n");
    pool.run("run -- true").succeeds().says("odrer");
    pool.run("status").succeeds().says("odrer");
}

#[test]
fn streams_arguments_and_descriptors_reach_the_command_untouched() {
    let pool = TestPool::new();
    let script = r#"printf 'a\0\377' | gpudibs run -- cat | od -An -tx1
        gpudibs run printf '%s|' $'\xff' '' --quiet -g | tr '\377' x
        gpudibs run -- sh -c 'echo seven >&7' 7>&1"#;
    let ended = shell(&pool, script).finish().succeeds();
    assert_eq!(ended.stdout, " 61 00 ff\nx||--quiet|-g|seven\n");
    assert_eq!(ended.stderr, "");
}

#[test]
fn closed_streams_stay_closed_and_harm_nothing() {
    let pool = TestPool::new();
    pool.write_config("unknown = 1\n");
    let check = "for n in 0 1 2; do [ ! -e /proc/$$/fd/$n ] || exit 1; done";
    let script = format!("gpudibs run -- sh -c '{check}' <&- >&- 2>&-");
    shell(&pool, &script).finish().succeeds();
    assert_nothing_left(&pool);
}

#[test]
fn a_broken_stderr_does_not_stop_the_job() {
    let pool = TestPool::new();
    pool.write_config("unknown = 1\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = pool.gpudibs("run -- true").stderr(writer).status();
    assert!(status.unwrap().success());
}

#[test]
fn the_command_inherits_the_callers_signal_mask_and_dispositions() {
    let pool = TestPool::new();
    for setup in [
        "signal(SIGPIPE, SIG_DFL)",
        "[signal(s, SIG_IGN) for s in (SIGHUP, SIGPIPE, SIGCHLD)]; \
         pthread_sigmask(SIG_BLOCK, [SIGUSR1, SIGTSTP])",
    ] {
        let launch = format!(
            "import os, sys; from signal import *; {setup}; os.execvp(sys.argv[1], sys.argv[1:])"
        );
        let signal_state = |wrapper: &[&str]| {
            let mut python = pool.command("python3");
            python.args(["-c", &launch]).args(wrapper);
            python.args(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]);
            python.run().succeeds().stdout
        };
        assert_eq!(signal_state(&["gpudibs", "run", "--"]), signal_state(&[]));
    }
}

#[test]
fn signals_sent_to_run_reach_the_command() {
    let pool = TestPool::new();
    let run = signal_reporter(&pool);
    let mut expected = "listening\n".to_owned();
    for name in ["INT", "QUIT", "USR1", "RTMIN", "TERM"] {
        let kill = format!("kill -s {name} {}", run.pid());
        shell(&pool, &kill).finish().succeeds();
        expected += &format!("got SIG{name}\n");
        wait_until(name, || run.stdout() == expected);
    }
    run.wait().exits(100 + libc::SIGTERM);
    assert_nothing_left(&pool);
}

#[test]
fn a_fatal_signal_ends_a_waiting_run_and_withdraws_its_request() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    let files = pool.files();
    for fatal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::USR1] {
        let waiter = Job::start(&mut with_default_signals(&pool, "gpudibs run"));
        pool.wait_queued(&waiter);
        waiter.signal(fatal);
        assert_eq!(waiter.wait().signal, Some(fatal.as_raw()));
        assert_eq!(pool.files(), files);
        assert_eq!(pool.status().leases().len(), 1);
    }
}

#[test]
fn a_waiting_run_outlives_ignored_and_harmless_signals() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let mut waiter = Job::start(pool.command("nohup").args(["gpudibs", "run"]));
    pool.wait_queued(&waiter);
    for harmless in [Signal::HUP, Signal::WINCH, Signal::CHILD, Signal::CONT] {
        waiter.signal(harmless);
    }
    holder.finish().succeeds();
    waiter.wait_started();
    waiter.finish().succeeds();
}

#[test]
fn an_interrupt_at_any_moment_ends_the_job_and_leaves_nothing() {
    let pool = TestPool::new();
    for round in 0..150 {
        let run = with_default_signals(&pool, "gpudibs run -- cat").start();
        std::thread::sleep(Duration::from_micros(round * round));
        match round % 2 {
            0 => run.signal(Signal::INT),
            _ => run.signal_group(Signal::INT),
        }
        let ended = run.wait();
        assert_eq!(ended.signal, Some(libc::SIGINT), "{ended:#?}");
        assert_nothing_left(&pool);
    }
}

#[test]
fn the_gpus_stay_held_when_only_run_is_killed() {
    let pool = TestPool::new();
    let mut job = pool.holder("-g all");
    job.signal(Signal::KILL);
    job.wait();
    assert_eq!(pool.status().state_of(&job.lease()), "orphaned");
    assert_busy(&pool);
    let waiter = pool.waiter("-g all");
    assert!(is_running(job.command_pid()));
    job.close_stdin();
    waiter.wait_started();
}

#[test]
fn the_gpus_come_back_when_the_jobs_group_is_killed() {
    let pool = TestPool::new();
    let job = pool.holder("-g all");
    let keeper = parent_of(job.command_pid());
    let waiter = pool.waiter("-g all");
    job.signal_group(Signal::KILL);
    waiter.wait_started();
    wait_until("the keeper to exit", || !is_running(keeper));
}

#[test]
fn a_detached_grandchild_keeps_the_gpus_and_is_named() {
    let pool = TestPool::new();
    let script = format!("{}; exit 3", daemon(&pool, ""));
    let ended = run_script(&pool, "-g all", &script).finish().exits(3);
    let daemon = pid_in(&pool, "daemon.pid");
    let named = format!("pid {daemon} (sh)");
    ended.says(&named);
    assert_eq!(pool.status().leases_in("orphaned").len(), 1);
    assert!(pool.run("status").stdout.contains(&named));
    assert_busy(&pool);
    let waiter = pool.waiter("-g all");
    end_daemon(&pool);
    waiter.wait_started();
    assert!(!is_running(daemon));
}

#[test]
fn a_detached_grandchild_keeps_the_gpus_when_the_jobs_group_is_killed() {
    let pool = TestPool::new();
    let script = format!("{}; echo $$ >command.pid; read line", daemon(&pool, ""));
    let run = run_script(&pool, "-g all", &script);
    let command = pid_in(&pool, "command.pid");
    run.signal_group(Signal::KILL);
    run.wait();
    wait_until("the command to die", || !is_running(command));
    assert_busy(&pool);
    let waiter = pool.waiter("-g all");
    end_daemon(&pool);
    waiter.wait_started();
}

#[test]
fn the_keeper_holds_nothing_of_the_callers() {
    let pool = TestPool::new();
    let script = format!(
        "exec gpudibs run --dir state -- sh -c \"$0\" 9>&1 2>&1 <{}",
        project_path("Cargo.toml").display()
    );
    let mut run = pool.command("sh");
    run.args(["-c", &script, daemon(&pool, "")]);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let pipe = run.stdout.take().unwrap();
    let reader = std::thread::spawn(|| std::io::read_to_string(pipe));
    wait_until("the pipe to close", || reader.is_finished());
    assert!(run.wait().unwrap().success());

    let keeper = parent_of(pid_in(&pool, "daemon.pid"));
    for (link, target) in [("cwd", "/"), ("fd/0", "/dev/null")] {
        let found = fs::read_link(format!("/proc/{keeper}/{link}")).unwrap();
        assert_eq!(found.to_str(), Some(target));
    }
    end_daemon(&pool);
    wait_until("the keeper to exit", || !is_running(keeper));
    assert_nothing_left(&pool);
}

#[test]
fn survivors_kill_sends_term_and_then_kill() {
    let pool = TestPool::new();
    let script = daemon(&pool, "trap ': >terminated' TERM");
    let ended = run_script(&pool, "--survivors kill", script).finish();
    assert_eq!(ended.succeeds().stderr, "");
    assert!(pool.path("terminated").exists());
    assert!(!is_running(pid_in(&pool, "daemon.pid")));
    assert_nothing_left(&pool);
}

#[test]
fn survivors_kill_lets_a_paused_survivor_act_on_its_term() {
    let pool = TestPool::new();
    let daemon = daemon(&pool, "trap ': >terminated; exit' TERM");
    let script = format!("{daemon}; kill -STOP $(cat daemon.pid)");
    run_script(&pool, "--survivors kill", &script)
        .finish()
        .succeeds();
    assert!(pool.path("terminated").exists());
}

#[test]
fn a_helper_that_the_command_starts_on_term_gets_the_grace_period() {
    let pool = TestPool::new();
    let script = "trap 'sleep 1 && : >saved; exit 1' TERM; echo $$ >command.pid; read line";
    let run = run_script(&pool, "--name job --grace 1h", script);
    pid_in(&pool, "command.pid");
    pool.run("evict job").succeeds();
    run.wait().exits(1);
    assert!(pool.path("saved").exists());
}

#[test]
fn run_takes_over_when_only_the_keeper_is_killed() {
    let pool = TestPool::new();
    let script = "echo $$ >command.pid; read line; exit 7";
    for (ending, expected) in [
        (None, (Some(7), None)),
        (Some(Signal::TERM), (None, Some(15))),
    ] {
        let mut run = run_script(&pool, "-g all", script);
        kill_keeper_of(pid_in(&pool, "command.pid"));
        assert_busy(&pool);
        match ending {
            Some(signal) => run.signal(signal),
            None => run.close_stdin(),
        }
        let ended = run.wait();
        assert_eq!((ended.code, ended.signal), expected);
        assert_nothing_left(&pool);
        fs::remove_file(pool.path("command.pid")).unwrap();
    }
}

#[test]
fn a_grandchild_keeps_the_gpus_after_run_has_taken_over() {
    let pool = TestPool::new();
    let script = format!("{}; echo $$ >command.pid; cat", daemon(&pool, ""));
    let mut run = run_script(&pool, "-g all", &script);
    kill_keeper_of(pid_in(&pool, "command.pid"));
    let daemon = pid_in(&pool, "daemon.pid");
    run.finish().succeeds().says(&format!("pid {daemon}"));
    assert_busy(&pool);
    end_daemon(&pool);
    pool.wait_empty();
}

#[test]
fn survivors_kill_spares_children_from_before_run() {
    let pool = TestPool::new();
    let script = "sleep 600 & echo $! >stranger.pid
        exec gpudibs run --survivors kill -- sh -c 'sleep 600 & echo $$ >command.pid; cat'";
    let mut run = shell(&pool, script);
    kill_keeper_of(pid_in(&pool, "command.pid"));
    assert_eq!(run.finish().succeeds().stderr, "");
    assert!(is_running(pid_in(&pool, "stranger.pid")));
    assert_nothing_left(&pool);
}

#[test]
fn the_command_keeps_the_gpus_when_run_and_the_keeper_are_both_killed() {
    let pool = TestPool::new();
    let mut job = pool.holder("-g all");
    job.signal(Signal::KILL);
    kill_keeper_of(job.command_pid());
    job.wait();
    assert_busy(&pool);
    let waiter = pool.waiter("-g all");
    job.close_stdin();
    waiter.wait_started();
}

#[test]
fn signals_reach_a_command_whose_gpus_came_from_nvml() {
    let pool = TestPool::unsimulated();
    let nvml = StandIn::new(Driver::Current, &scenario("dgx-h100"));
    let job = Job::start(&mut nvml.serve(pool.gpudibs("run -g all")));
    assert_eq!(job.indices().len(), 8);
    job.signal(Signal::TERM);
    assert_eq!(job.wait().signal, Some(libc::SIGTERM));
    assert!(!is_running(job.command_pid()));
    assert_nothing_left(&pool);
}

#[test]
fn a_signal_ends_a_run_that_hangs_in_nvml() {
    let pool = TestPool::unsimulated();
    let nvml = StandIn::new(Driver::Current, &scenario("dgx-h100"));
    nvml.start_log();
    nvml.hang_at_start();
    let run = nvml.serve(pool.gpudibs("run -- true")).start();
    wait_until("the call", || !nvml.calls().is_empty());
    run.signal(Signal::TERM);
    assert_eq!(run.wait().signal, Some(libc::SIGTERM));
    assert_nothing_left(&pool);
}

#[test_with::root()]
#[test]
fn a_granted_run_waits_until_it_can_fork() {
    let pool = TestPool::new();
    // No other test uses this user, whose processes the limit counts.
    let user = common::Identity::user(47_113);
    let mut other = pool.command_as(user, "sh");
    let other = other.args(["-c", "echo ready; exec cat"]).start();
    wait_until("the other process", || other.stdout().contains("ready"));
    let mut run = pool.command_as(user, "prlimit");
    let run = run
        .args(["--nproc=3", "gpudibs", "run", "--", "true"])
        .start();
    wait_until("the notice", || {
        run.stderr().contains("cannot start a process")
    });
    assert_eq!(pool.status().leases_in("held").len(), 1);
    drop(other);
    assert_eq!(run.wait().succeeds().stderr.matches("gpudibs:").count(), 1);
}
