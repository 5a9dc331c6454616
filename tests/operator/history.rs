//! What is recorded, and that recording never costs a lease.

use std::fs;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::common::*;
use crate::*;

const FILE: &str = "history.jsonl";
const LIMIT: usize = 16 << 20;
const HOUR: u64 = 3600;

fn events(pool: &TestPool) -> Vec<Value> {
    json_lines(&pool.run("history --json").succeeds().stdout)
}

fn kinds(pool: &TestPool) -> Vec<String> {
    events(pool)
        .iter()
        .map(|it| it["event"].as_str().unwrap().to_owned())
        .collect()
}

/// Waits for the end of a lease, which must have had one grant before it.
#[track_caller]
fn end_of(pool: &TestPool, lease: &str) -> Value {
    let mut own = wait_for("the lease's end", || {
        let own: Vec<_> = events(pool)
            .into_iter()
            .filter(|it| it["lease"] == lease)
            .collect();
        (own.len() > 1).then_some(own)
    });
    assert_eq!(
        (own.len(), &own[0]["event"]),
        (2, &json!("grant")),
        "{own:#?}"
    );
    own.remove(1)
}

fn summary(pool: &TestPool, flags: &str) -> Value {
    let text = pool
        .run(&format!("history --summary --json {flags}"))
        .succeeds()
        .stdout;
    serde_json::from_str(&text).unwrap()
}

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

/// Runs a job, and then leaves only its release in the file, as if it had taken `hours` and ended then.
fn backdated(pool: &TestPool, keys: &str, hours: u64, ended: u64) -> String {
    pool.run(&format!("run {keys} true")).succeeds();
    let stored = json_lines(&fs::read_to_string(pool.dir().join(FILE)).unwrap());
    let mut end = stored.last().unwrap().clone();
    (end["time"], end["held_ms"]) = (ended.into(), (hours * HOUR * 1000).into());
    format!("{end}\n")
}

#[test]
fn release_is_recorded_with_what_was_held() {
    let pool = TestPool::new();
    assert_eq!(printed(&pool, "history"), "No events.\n");
    let mut job = pool.holder("--devices 2-3 --note sweep --name night --app lm");
    job.finish().succeeds();
    let end = end_of(&pool, &job.lease());
    let expected = json!({
        "event": "release", "user": me(), "queue": "default", "program": "sh", "name": "night",
        "app": "lm", "note": "sweep", "devices": job.uuids(), "gpus": 2.0, "attempt": 1,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&end[field], value, "{field}");
    }
    assert!(end["held_ms"].is_u64());
    assert_has(
        &printed(&pool, "history"),
        &format!("grant {} {} 2-3 night, sh, sweep\n", job.lease(), me()),
    );
}

#[test]
fn kill_9_is_a_crash_and_a_failed_command_is_not() {
    let pool = TestPool::new();
    let job = Job::start_after(&mut pool.gpudibs("run"), "echo KEEPER=$PPID");
    let keeper = job.env("KEEPER").unwrap().parse().unwrap();
    // Either of the two would release the lease if it outlived the command.
    pool.pause(&job);
    signal(keeper, Signal::KILL);
    wait_until("the keeper to die", || !is_running(keeper));
    job.signal_group(Signal::KILL);
    assert_eq!(end_of(&pool, &job.lease())["event"], "crash");
    pool.run("run false").exits(1);
    assert_eq!(kinds(&pool), ["grant", "crash", "grant", "release"]);
    assert_eq!(summary(&pool, "")["users"][0]["crashes"], 1);
}

#[test]
fn eviction_is_recorded_with_its_cause() {
    let pool = TestPool::new();
    let victim = pool.holder("-g 8 --preemptible");
    let urgent = pool.holder("--priority 1");
    let end = end_of(&pool, &victim.lease());
    assert_eq!(
        [&end["event"], &end["cause"], &end["preemptor"]],
        ["evict", "preempted", &urgent.lease()]
    );
    pool.run(&format!("evict {}", urgent.lease())).succeeds();
    assert_eq!(end_of(&pool, &urgent.lease())["cause"], "evicted");
    assert_eq!(kinds(&pool), ["grant", "evict", "grant", "evict"]);
    assert_eq!(summary(&pool, "")["queues"][0]["evictions"], 2);
}

#[test]
fn force_and_drains_say_who_did_it() {
    let pool = TestPool::new();
    let mut job = pool.holder("");
    pool.run(&format!("release --force {}", job.lease()))
        .succeeds();
    job.finish();
    assert_eq!(end_of(&pool, &job.lease())["by"], me());
    for command in ["drain 1 --reason fans", "undrain 1", "undrain 1"] {
        pool.run(command).succeeds();
    }
    assert_eq!(kinds(&pool), ["grant", "force", "drain", "undrain"]);
    assert_has(
        &printed(&pool, "history"),
        &format!("drain - {} 1 fans\n", me()),
    );
}

#[test]
fn text_has_local_times() {
    let pool = TestPool::new();
    pool.write(&format!("state/{FILE}"), backdated(&pool, "", 1, 0));
    let mut history = pool.gpudibs("history");
    assert_has(
        &history.env("TZ", "JST-9").run().succeeds().stdout,
        "Jan 01 09:00:00  release",
    );
}

#[test]
fn gpu_hours_count_shares_as_fractions_and_only_what_is_since() {
    let pool = TestPool::new();
    pool.write_config("[queues.prod]\nquota = 4");
    let past = [
        backdated(&pool, "-g 4", 1, now() - 100 * HOUR),
        backdated(&pool, "--gpu-mem 25% --queue prod", 8, now() - HOUR),
    ];
    pool.write(&format!("state/{FILE}"), past.concat());
    let queues = "QUEUE GPU-HOURS LEASES CRASHES EVICTIONS\n";
    let all = printed(&pool, "history --summary");
    assert_has(&all, &format!("{} 6.00 2 0 0\n", me()));
    assert_has(
        &all,
        &format!("{queues}default 4.00 1 0 0\nprod 2.00 1 0 0\n"),
    );
    let recent = summary(&pool, "--since 5h");
    assert_eq!(recent["queues"].as_array().unwrap().len(), 1);
    assert!(
        (recent["queues"][0]["gpu_hours"].as_f64().unwrap() - 1.0).abs() < 0.01,
        "{recent}"
    );
    assert_eq!(
        json_lines(&pool.run("history --json --since 5h").stdout).len(),
        1
    );
    pool.run("history --since soon").exits(2);
}

#[test]
fn running_lease_counts_and_its_inner_lease_is_not_charged_again() {
    let pool = TestPool::new();
    let started = std::time::Instant::now();
    let outer = pool.holder("-g 2");
    let granted = started.elapsed();
    let _inner = pool.holder(&format!("-g 2 --within {}", outer.lease()));
    assert_eq!(events(&pool)[1]["gpus"], 0.0);
    wait_until("the leases to age", || {
        started.elapsed() > granted * 4 + std::time::Duration::from_secs(1)
    });
    let least = (started.elapsed() - granted).as_secs_f64();
    let user = &summary(&pool, "")["users"][0];
    let seconds_of_each = user["gpu_hours"].as_f64().unwrap() * HOUR as f64 / 2.0;
    assert!(
        (least - 0.01..started.elapsed().as_secs_f64() + 0.01).contains(&seconds_of_each),
        "{user}"
    );
    assert_eq!([&user["leases"], &user["crashes"]], [2, 0]);
}

#[test]
fn rotation_keeps_two_bounded_files() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    for note in ["first", "second"] {
        pool.edit_file(FILE, |content| {
            content.resize(LIMIT - 10, b' ');
            content.push(b'\n');
        });
        pool.run(&format!("run --note {note} true")).succeeds();
    }
    let notes: Vec<_> = events(&pool).iter().map(|it| it["note"].clone()).collect();
    assert_eq!(notes, ["first", "first", "second", "second"]);
    let files: Vec<_> = pool
        .files()
        .into_iter()
        .filter(|name| name.starts_with("history"))
        .collect();
    assert_eq!(files, ["history.1.jsonl", FILE]);
    assert!(
        files
            .iter()
            .all(|name| fs::metadata(pool.dir().join(name)).unwrap().len() <= LIMIT as u64)
    );
}

#[test]
fn torn_line_costs_only_itself() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    pool.edit_file(FILE, |content| content.truncate(content.len() - 30));
    pool.run("run true").succeeds();
    assert_eq!(kinds(&pool), ["grant", "grant", "release"]);
}

#[test]
fn nothing_in_the_files_place_fails_a_lease() {
    for make in ["mkdir", "mkfifo", "ln -s ../outside"] {
        let pool = TestPool::new();
        pool.write("outside", "");
        pool.command("sh")
            .args(["-c", &format!("{make} state/{FILE}")])
            .run()
            .succeeds();
        pool.run("run true").succeeds();
        pool.run("drain 0").succeeds();
        assert_eq!(fs::read(pool.path("outside")).unwrap(), b"");
        pool.run("history").exits(125).says(FILE);
        assert_has(&printed(&pool, "doctor"), "history warning");
    }
}

#[test_with::root()]
#[test]
fn unwritable_file_fails_no_lease() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    set_mode(&pool.dir().join(FILE), 0o444);
    pool.gpudibs_as(Identity::user(61_001), "run true")
        .run()
        .succeeds();
    assert_eq!(kinds(&pool), ["grant", "release"]);
    assert_has(&printed(&pool, "doctor"), "directory warning");
}

#[test]
fn file_size_limit_fails_no_lease() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    pool.edit_file(FILE, |content| content.resize(1 << 20, b'\n'));
    let script = "ulimit -f 128; gpudibs run true && gpudibs drain 0";
    pool.command("sh").args(["-c", script]).run().succeeds();
    assert_eq!(kinds(&pool), ["grant", "release"]);
}

#[test]
fn past_is_readable_without_a_driver_or_a_ledger() {
    let pool = TestPool::editable("rtx-3090-x4");
    let job = pool.holder("");
    pool.write("machine.json", "{");
    LEDGER_FILES.iter().for_each(|name| pool.damage(name));
    assert_has(&printed(&pool, "history"), &job.uuids()[0][..12]);
}

#[test]
fn arguments_of_a_command_are_stored_nowhere() {
    let pool = TestPool::new();
    let mut run = pool.gpudibs("run -g all -- cat - hunter2");
    let mut job = run.env("TOKEN", "hunter2").start();
    pool.wait_status("the grant", |status| status.leases_in("held").len() == 1);
    let _waiter = pool.gpudibs("run -- echo hunter2").start();
    pool.wait_status("the waiter", |status| status.leases().len() == 2);
    let during = pool.contents();
    job.finish();
    pool.wait_empty();
    for stored in [during, pool.contents()].map(|it| format!("{it:?}")) {
        assert!(
            stored.contains("echo") && !stored.contains("hunter2"),
            "{stored}"
        );
    }
}

#[test]
fn reservation_that_another_release_ends_is_recorded_up_to_the_end_of_its_window() {
    let pool = TestPool::new();
    let other = pool.open().acquire(&gpudibs::Request::new(), None).unwrap();
    let start = Instant::now();
    pool.run("run --name job --restart-window 200ms -- false")
        .exits(1);
    let latest_end = start.elapsed() + Duration::from_millis(200);
    wait_until("the window to be long over", || {
        start.elapsed() > latest_end + Duration::from_millis(500)
    });
    other.release().unwrap();
    let events = events(&pool);
    let end = events
        .iter()
        .find(|it| it["name"] == "job" && it["event"] == "crash");
    let held = u128::from(end.unwrap()["held_ms"].as_u64().unwrap());
    assert!((200..=latest_end.as_millis() + 2).contains(&held), "{held}");
}

#[test]
fn full_history_is_read_in_less_memory_than_it_takes() {
    let pool = TestPool::new();
    pool.run(&format!("run --note {} -- true", "x".repeat(1000)))
        .succeeds();
    let job = fs::read_to_string(pool.dir().join(FILE)).unwrap();
    let jobs = LIMIT / job.len();
    for name in [FILE, "history.1.jsonl"] {
        fs::write(pool.dir().join(name), job.repeat(jobs)).unwrap();
    }
    let history = |flags: &[&str]| {
        let mut limited = pool.command("prlimit");
        limited
            .arg(format!("--data={LIMIT}"))
            .args(["gpudibs", "history"]);
        limited.args(flags).run().succeeds().stdout
    };
    let summary: Value = serde_json::from_str(&history(&["--summary", "--json"])).unwrap();
    assert_eq!(summary["users"][0]["leases"], 2 * jobs);
    assert_eq!(history(&["--json"]).lines().count(), 4 * jobs);
    assert_eq!(history(&[]).lines().count(), 4 * jobs + 1);
}
