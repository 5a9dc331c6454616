//! `gpudibs run` under a pseudo-terminal.

mod common;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use common::{
    CTRL_BACKSLASH, CTRL_C, CTRL_Z, Signal, Terminal, TestPool, is_running, is_stopped,
    project_path, signal, wait_until,
};
use rustix::termios::tcgetsid;

fn signal_reporter(pool: &TestPool) -> Terminal {
    let script = project_path("tests/programs/report_signals.py");
    let run = ["gpudibs", "run", "python3", script.to_str().unwrap()];
    let mut terminal = Terminal::start(pool, &run);
    terminal.expect("listening");
    terminal
}

/// Types `gpudibs run` with a script, and returns the command's pid once it runs.
fn type_job(terminal: &mut Terminal, prelude: &str, script: &str) -> u32 {
    terminal.press(&format!(
        "gpudibs run -g all -- sh -c '{prelude} echo \"pid\"=$$.; {script}'\n"
    ));
    terminal.expect("pid=");
    terminal.expect(".").parse().unwrap()
}

#[test]
fn an_interactive_command_has_the_terminal() {
    let pool = TestPool::new();
    let mut terminal = Terminal::shell(&pool);
    let script = "test -t 0 -a -t 1 -a -t 2 && read word </dev/tty && echo heard-$word";
    type_job(&mut terminal, "", script);
    terminal.press("hello\n");
    terminal.expect("heard-hello");
    terminal.expect("prompt> ");
    assert_eq!(pool.status().leases().len(), 0);
}

#[test]
fn a_shell_under_run_has_job_control() {
    let pool = TestPool::new();
    let mut terminal = Terminal::shell(&pool);
    terminal.press("PS1=inner'> ' gpudibs run -- bash --norc --noediting -i\n");
    terminal.expect("inner> ");
    terminal.press("tr a-z A-Z\nhello\n");
    terminal.expect("HELLO");
    terminal.press(CTRL_C);
    terminal.expect("inner> ");
    terminal.press("exit 9\n");
    terminal.expect("prompt> ");
    terminal.press("echo status=$?\n");
    terminal.expect("status=9");
}

#[test]
fn each_key_press_is_one_signal() {
    let pool = TestPool::new();
    let mut terminal = signal_reporter(&pool);
    let run = terminal.leader.id();
    for (key, name) in [(CTRL_C, "INT"), (CTRL_BACKSLASH, "QUIT"), (CTRL_C, "INT")] {
        // Holding `run` back keeps a second signal from merging with the first.
        signal(run, Signal::STOP);
        wait_until("run to stop", || is_stopped(run));
        terminal.press(key);
        terminal.expect(&format!("got SIG{name}"));
        signal(run, Signal::USR1);
        signal(run, Signal::CONT);
        assert_eq!(terminal.expect("got SIGUSR1").trim(), "");
    }
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it() {
    let pool = TestPool::new();
    let mut terminal = Terminal::shell(&pool);
    let command = type_job(&mut terminal, "", "read word; echo heard-$word; exit 4");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.expect("prompt> ");
    wait_until("the command to stop", || is_stopped(command));
    assert_eq!(pool.status().devices_in("held").len(), 8);

    terminal.press("fg; echo status=$?\n");
    wait_until("the command to go on", || !is_stopped(command));
    terminal.press("again\n");
    terminal.expect("heard-again");
    terminal.expect("status=4");
    assert_eq!(pool.status().leases().len(), 0);
}

#[test]
fn ctrl_c_withdraws_a_waiting_run_or_acquire() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    let files = pool.files();
    for command in ["gpudibs run true", "gpudibs acquire --for 1h"] {
        let mut terminal = Terminal::start(&pool, &command.split(' ').collect::<Vec<_>>());
        terminal.expect("waiting as lease");
        terminal.press(CTRL_C);
        assert_eq!(terminal.wait().signal(), Some(libc::SIGINT));
        assert_eq!(pool.files(), files);
        assert_eq!(pool.status().leases().len(), 1);
    }
}

#[test]
fn ctrl_c_at_any_moment_ends_the_job_and_leaves_nothing() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    let files = pool.files();
    for round in 0..150 {
        let mut terminal = Terminal::start(&pool, &["gpudibs", "run", "cat"]);
        // Not `wait_until`, whose pauses are as long as the moments to be tried.
        let deadline = Instant::now() + common::DEADLINE;
        while tcgetsid(terminal.master.as_ref().unwrap()).is_err() {
            assert!(Instant::now() < deadline, "the session did not start");
            std::thread::sleep(Duration::from_micros(100));
        }
        std::thread::sleep(Duration::from_micros(round * round / 2));
        terminal.press(CTRL_C);
        assert_eq!(terminal.wait().signal(), Some(libc::SIGINT));
        assert_eq!(pool.files(), files);
    }
}

#[test]
fn a_hang_up_reaches_the_command_when_run_leads_the_session() {
    let pool = TestPool::new();
    let mut terminal = signal_reporter(&pool);
    terminal.hang_up();
    assert_eq!(terminal.wait().code(), Some(100 + libc::SIGHUP));
    assert_eq!(pool.status().leases().len(), 0);
}

#[test]
fn the_gpus_stay_held_while_a_command_outlives_a_hang_up() {
    let pool = TestPool::new();
    pool.write("alive", "");
    let mut terminal = Terminal::shell(&pool);
    let life = "while [ -e alive ]; do sleep 0.05; done";
    let command = type_job(&mut terminal, "trap \"\" HUP;", life);
    terminal.hang_up();
    terminal.wait();
    pool.run("run --no-wait true").exits(75);
    let waiter = pool.waiter("-g all");
    assert!(is_running(command));
    fs::remove_file(pool.path("alive")).unwrap();
    waiter.wait_started();
}

#[test]
fn a_hang_up_frees_the_gpus_of_a_command_that_dies_of_it() {
    let pool = TestPool::new();
    let mut terminal = Terminal::shell(&pool);
    type_job(&mut terminal, "", "exec sleep 600");
    let waiter = pool.waiter("-g all");
    terminal.hang_up();
    waiter.wait_started();
}
