//! What a waiting `run` or `acquire` says, and what saying it costs.

use std::fs;

use crate::common::*;
use crate::stand_in::{Driver, StandIn, scenario};
use crate::*;

#[test]
fn terminal_shows_the_place_in_one_line_and_erases_it_at_the_grant() {
    for command in [
        "run printenv CUDA_DEVICE_ORDER",
        "acquire --owner $$ --format env",
    ] {
        let pool = TestPool::new();
        let mut holder = pool.holder("-g all");
        let ahead = pool.waiter("");
        let script = format!("TERM=xterm gpudibs {command}; read line");
        let mut terminal = Terminal::start(&pool, &["sh", "-c", &script]);
        terminal.expect("\rgpudibs: #2 in the queue: 1 GPU requested");
        drop(ahead);
        let between = terminal.expect("\rgpudibs: #1 in the queue");
        assert!(!between.contains('\n'), "{between:?}");
        holder.finish().succeeds();
        terminal.expect("\r\x1b[K");
        terminal.expect("PCI_BUS_ID");
    }
}

#[test]
fn background_job_draws_nothing_until_it_is_in_the_foreground() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    let mut terminal = Terminal::shell(&pool);
    terminal.press("TERM=xterm gpudibs run -g all true &\n");
    terminal.expect("waiting as lease");
    pool.run("drain 0").succeeds();
    let logged = terminal.expect("waiting for the drain of 0\r\n");
    assert!(!logged.contains('\x1b'), "{logged:?}");
    terminal.press("fg\n");
    terminal.expect("\rgpudibs: #1 in the queue");
}

#[test]
fn quiet_waiter_says_nothing_of_a_drain_and_a_suspended_one_says_so() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    let (quiet, loud) = (pool.waiter("-g all --quiet"), pool.waiter("-g all"));
    wait_said(&loud, "waiting as lease");
    pool.run("drain 0").succeeds();
    wait_said(&loud, "the drain of 0");
    pool.run(&format!("suspend {}", pool.wait_queued(&loud)))
        .succeeds();
    wait_said(&loud, "is suspended until");
    assert_eq!(quiet.stderr(), "");
}

/// The timer's patrol only lists the devices, in a session that is open already.
#[test]
fn waiter_off_a_terminal_does_not_look_when_only_its_timer_wakes_it() {
    let pool = TestPool::unsimulated();
    let nvml = StandIn::new(Driver::Current, &scenario("rtx-3090-x4"));
    let start = || Job::start(&mut nvml.serve(pool.gpudibs("run -g all")));
    let holder = start();
    holder.wait_started();
    let waiter = start();
    wait_said(&waiter, "waiting as lease");
    let started = std::time::Instant::now();
    nvml.start_log();
    let heartbeat = || {
        fs::metadata(pool.dir().join(LEDGER_FILES[0]))
            .unwrap()
            .modified()
            .unwrap()
    };
    for _ in 0..3 {
        let before = heartbeat();
        wait_until("a patrol", || heartbeat() != before);
    }
    // Only the sample of idle holders, every 30 s, may look at a GPU.
    let listing = ["Count", "DriverVersion", "HandleByIndex", "UUID", "MigMode"];
    let mut calls = nvml.calls();
    calls.retain(|call| !listing.iter().any(|part| call.contains(part)));
    let samples = 1 + started.elapsed().as_secs() as usize / 30;
    for call in &calls {
        let times = calls.iter().filter(|it| *it == call).count();
        assert!(times <= samples, "{call} was made {times} times");
    }
    assert_eq!(waiter.stderr().matches("gpudibs: ").count(), 1);
}
