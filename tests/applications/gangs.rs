//! Placeholders, and the members that take them.

use crate::common::*;
use crate::*;

const MEMBER: &str = "--app etl --group worker";

fn gang(members: u32) -> String {
    format!("--app etl --gang worker:members={members},gpus=1")
}

fn placeholders(status: &Status, launcher: &Job) -> u64 {
    let lease = status.lease(&launcher.lease()).unwrap();
    lease["placeholders"].as_u64().unwrap()
}

#[test]
fn five_members_get_their_gpus_while_an_outsider_and_a_sixth_queue() {
    let pool = TestPool::new();
    let _others = pool.holder("-g 3");
    let launcher = pool.holder(&gang(5));
    assert!(launcher.indices().is_empty());
    assert!(pool.run("status").stdout.contains("placeholders: 5"));
    let mut outsider = pool.job("");
    assert_waits_for(&pool, &outsider, &[&pid_of(&launcher)]);

    let claim = |_| pool.holder(&format!("{MEMBER} --no-wait"));
    let mut members: Vec<Job> = (0..5).map(claim).collect();
    let used: std::collections::BTreeSet<u32> = members.iter().flat_map(Job::indices).collect();
    assert_eq!(
        (used.len(), placeholders(&pool.status(), &launcher)),
        (5, 0)
    );

    let sixth = pool.waiter(MEMBER);
    members[0].finish().succeeds();
    assert_eq!(outsider.indices(), members[0].indices());
    pool.wait_queued(&sixth);
    outsider.finish().succeeds();
    sixth.wait_started();
}

#[test]
fn two_gangs_of_six_on_eight_gpus_run_one_after_the_other() {
    let pool = TestPool::new();
    let launch = || pool.gpudibs("run --gang worker:members=6,gpus=1");
    let members = "for n in 1 2 3 4 5 6; do \
        gpudibs run --group worker --no-wait -- sh -c 'echo member; read line <&3' & done 3<&0; wait";
    let start = || launch().args(["--", "sh", "-c", members]).start();
    let wait_for_six = |gang: &Process| wait_output(gang, &"member\n".repeat(6));
    let mut first = start();
    wait_for_six(&first);
    let mut second = start();
    let status = pool.wait_status("a waiter", |it| it.leases_in("waiting").len() == 1);
    assert_eq!(status.devices_in("held").len(), 6);
    assert_eq!(second.stdout(), "");

    first.finish().succeeds();
    wait_for_six(&second);
    second.finish().succeeds();
    assert!(pool.status().leases().is_empty());
}

#[test]
fn any_end_of_the_launcher_frees_its_placeholders_and_leaves_members_alone() {
    let ends: [fn(&mut Job); 3] = [
        |launcher| launcher.signal(Signal::KILL),
        |launcher| signal(launcher.command_pid(), Signal::KILL),
        |launcher| launcher.close_stdin(),
    ];
    for end in ends {
        let pool = TestPool::new();
        let mut launcher = pool.holder(&gang(8));
        let mut member = pool.holder(MEMBER);
        let outsider = pool.waiter("-g 7");
        end(&mut launcher);
        assert!(!outsider.indices().contains(&member.indices()[0]));
        assert_eq!(state(&pool, &member), "held");
        member.finish().succeeds();
    }
}

#[test]
fn claim_within_frees_only_the_unclaimed() {
    let pool = TestPool::new();
    // However slow the member is to start, it comes in time: the gang is granted after it queues.
    let mut blocker = pool.holder("-g 8");
    let launcher = pool.waiter(&format!("{} --claim-within 3s", gang(8)));
    let member = pool.waiter(MEMBER);
    let outsider = pool.waiter("-g 7");
    blocker.finish().succeeds();

    assert!(!outsider.indices().contains(&member.indices()[0]));
    assert_eq!(placeholders(&pool.status(), &launcher), 0);
    assert_eq!([&launcher, &member].map(|it| state(&pool, it)), ["held"; 2]);
}

#[test]
fn gang_that_times_out_holds_nothing() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g 3");
    let refused = pool.run(&format!("run {} --timeout 200ms -- echo started", gang(6)));
    assert_eq!(refused.exits(BUSY).stdout, "");
    assert_eq!(pool.status().leases().len(), 1);
    pool.holder("-g 5 --no-wait");
}

#[test]
fn bad_gang_or_member_is_refused_and_costs_no_placeholder() {
    let pool = TestPool::new();
    let launcher = pool.holder(&gang(2));
    for (keys, code, named) in [
        ("--app etl --group worker -g 2", BAD_USAGE, "2 GPUs"),
        ("--app etl --group wroker", BAD_USAGE, "worker"),
        ("--group worker", BAD_USAGE, "needs an app"),
        ("--app etl --gang other:members=1", FAILED, "already has"),
        ("--gang worker:members=1025,gpus=0", BAD_USAGE, "1024"),
        (
            "--gang worker:members=9,gpus=1",
            FAILED,
            "could not all fit",
        ),
    ] {
        let refused = pool.run(&format!("run {keys} -- true"));
        refused.exits(code).says(named);
    }
    assert_eq!(placeholders(&pool.status(), &launcher), 2);
}

#[test]
fn evicting_one_member_stops_the_whole_gang() {
    let pool = TestPool::new();
    let launcher = pool.holder(&gang(3));
    let members = [pool.holder(MEMBER), pool.holder(MEMBER)];
    pool.run(&format!("evict {}", members[0].lease()))
        .succeeds();
    for job in members.iter().chain([&launcher]) {
        assert_terminated(job, "was evicted");
    }
    assert!(pool.status().leases().is_empty());
}

#[test]
fn gang_is_requeued_even_if_its_members_stop_before_its_launcher() {
    let pool = TestPool::new();
    let script = "attempt=$GPUDIBS_ATTEMPT gpudibs run --group worker -- \
        sh -c 'echo member of attempt $attempt; read line' || true";
    let mut run = pool.gpudibs(&format!("run {} --requeue -- sh -c", gang(1)));
    let mut launcher = run.arg(script).start();
    wait_output(&launcher, "member of attempt 1");
    pool.pause(&launcher);
    pool.run("evict etl").succeeds();
    wait_output(&launcher, "was evicted");
    launcher.signal(Signal::CONT);
    wait_output(&launcher, "member of attempt 2");
    launcher.finish().succeeds();
}

#[test]
fn members_outside_the_launchers_tree_are_suspended_and_resumed_with_it() {
    let pool = TestPool::new();
    pool.write_config("order = 'best-effort'");
    let launcher = pool.holder(&format!("{} --requeue", gang(8)));
    let member = pool.holder(&format!("{MEMBER} --requeue"));
    pool.run(&format!("suspend {}", member.lease())).succeeds();
    pool.wait_status("both to park", |it| it.leases_in("suspended").len() == 2);
    let mut other = pool.holder("");
    pool.run(&format!("resume {}", launcher.lease())).succeeds();
    assert_waits_for(&pool, &member, &["its launcher"]);
    other.finish().succeeds();
    wait_output(&member, "GPUDIBS_ATTEMPT=2");
    assert_eq!(placeholders(&pool.status(), &launcher), 7);
}

#[test]
fn member_stops_at_the_limit_of_a_launcher_that_has_ended() {
    let pool = TestPool::new();
    let mut launcher = pool.holder(&format!("{} --time-limit 1h", gang(1)));
    // Its hour is nearly up when the member comes.
    pool.rewrite_ledger_file(|file| {
        file["ledger"]["leases"][0]["held_before"] = 3_590_000.into();
    });
    let member = pool.holder(MEMBER);
    launcher.finish();
    assert_terminated(&member, "time limit");
}

#[test]
fn reason_names_only_those_in_the_way() {
    let pool = TestPool::new();
    let _others = pool.holder("-g 6");
    let _first = pool.holder("--app x");
    let large = pool.waiter("-g 8");
    let second = pool.job("--app x -g 2");
    assert_waits_for(&pool, &second, &["1 free"]);
    let id = pool.wait_queued(&second);
    let shown = pool.status().lease(&id).unwrap().to_string();
    assert!(!shown.contains(&format!("{},", pid_of(&large))), "{shown}");
}
