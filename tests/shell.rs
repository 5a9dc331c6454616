//! `acquire`, `release`, `status` and `devices`, as a shell uses them.

mod common;

use std::fs;
use std::time::{Duration, Instant};

use common::{Identity, Process, Run, Signal, TestPool, is_running, signal, wait_for, wait_until};
use serde_json::Value;

fn shell(pool: &TestPool, script: &str) -> Process {
    pool.command("sh").args(["-c", script]).start()
}

/// A shell that has acquired a lease and waits for a line, and the lease's id.
fn owning_shell(pool: &TestPool, flags: &str) -> (Process, String) {
    let script =
        format!(r#"set -e; eval "$(gpudibs acquire {flags})"; echo $GPUDIBS_LEASE; read line"#);
    let shell = shell(pool, &script);
    let lease = wait_for("the lease", || {
        assert!(shell.try_wait().is_none(), "{}", shell.stderr());
        Some(shell.stdout().strip_suffix('\n')?.to_owned())
    });
    (shell, lease)
}

/// The running keepers that have this pool in their environment, and so are this test's own.
fn keepers(pool: &TestPool) -> Vec<u32> {
    let variable = format!("GPUDIBS_DIR={}\0", pool.dir().display());
    let read = |pid, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&pid| read(pid, "comm") == "gpudibs-keeper\n")
        .filter(|&pid| read(pid, "environ").contains(&variable) && is_running(pid))
        .collect()
}

#[track_caller]
fn wait_for_keepers_to_exit(pool: &TestPool) {
    wait_until("the keepers to exit", || keepers(pool).is_empty());
}

#[track_caller]
fn end_the_keeper(pool: &TestPool, how: Signal) {
    let keepers = keepers(pool);
    assert_eq!(keepers.len(), 1);
    signal(keepers[0], how);
    wait_for_keepers_to_exit(pool);
}

#[test]
fn a_shell_holds_its_gpus_until_it_dies() {
    let pool = TestPool::new();
    let (shell, lease) = owning_shell(&pool, "-g all --owner $$");
    let status = pool.status();
    assert_eq!(status.state_of(&lease), "held");
    assert_eq!(status.lease(&lease).unwrap()["pid"], shell.pid());
    assert_eq!(keepers(&pool).len(), 1);
    let mut waiter = pool.waiter("-g all");
    shell.signal_group(Signal::KILL);
    waiter.finish().succeeds();
    wait_for_keepers_to_exit(&pool);
}

#[test]
fn release_defaults_to_the_shells_lease_and_ends_the_keeper() {
    let pool = TestPool::new();
    let script = r#"set -e; eval "$(gpudibs acquire --devices 1,3 --owner $$)"
        printenv CUDA_VISIBLE_DEVICES; gpudibs release; echo released; read line"#;
    let shell = shell(&pool, script);
    wait_until("the release", || shell.stdout().contains("released"));
    assert_eq!(shell.stdout(), "1,3\nreleased\n");
    assert!(shell.stderr().contains("CUDA_VISIBLE_DEVICES is stale"));
    assert_eq!(pool.status().leases().len(), 0);
    wait_for_keepers_to_exit(&pool);
}

#[test]
fn the_keeper_exits_on_a_release_even_while_an_inner_lease_goes_on() {
    for release in ["release", "release --force"] {
        let pool = TestPool::new();
        let (_shell, lease) = owning_shell(&pool, "--owner $$");
        let mut request = gpudibs::Request::new();
        request.set("within", &lease).unwrap();
        let _inner = pool.open().acquire(&request, None).unwrap();
        pool.run(&format!("{release} {lease}")).succeeds();
        wait_for_keepers_to_exit(&pool);
        assert_eq!(pool.status().devices_in("held").len(), 1);
    }
}

#[test]
fn a_timed_lease_outlives_its_caller_until_released() {
    let pool = TestPool::new();
    let (shell, lease) = owning_shell(&pool, "-g 2 --for 10m");
    shell.signal_group(Signal::KILL);
    shell.wait();
    assert_eq!(pool.status().state_of(&lease), "held");
    assert_eq!(keepers(&pool).len(), 1);
    pool.run(&format!("release {lease}")).succeeds();
    assert_eq!(pool.status().leases().len(), 0);
    wait_for_keepers_to_exit(&pool);
}

#[test]
fn a_timed_lease_ends_no_sooner_than_its_time() {
    let pool = TestPool::new();
    let started = Instant::now();
    pool.run("acquire -g all --for 700ms").succeeds();
    pool.run("run -- true").succeeds();
    assert!(started.elapsed() >= Duration::from_millis(700));
    wait_for_keepers_to_exit(&pool);
}

#[test]
fn an_inner_lease_outlasts_the_owner_of_the_outer_one() {
    let pool = TestPool::new();
    let (mut shell, outer) = owning_shell(&pool, "-g all --owner $$");
    let mut inner = pool.holder(&format!("--within {outer}"));
    shell.finish();
    pool.wait_status("the owner to go", |it| it.state_of(&outer) == "orphaned");
    pool.run("run -g all --no-wait -- true").exits(75);
    inner.finish().succeeds();
    pool.wait_empty();
}

#[test]
fn a_lease_outlives_its_keeper() {
    for how in [Signal::TERM, Signal::KILL] {
        let pool = TestPool::new();
        let (mut shell, _) = owning_shell(&pool, "-g all --owner $$");
        end_the_keeper(&pool, how);
        pool.run("run --no-wait -- true").exits(75);
        let waiter = pool.waiter("-g all");
        shell.finish();
        waiter.wait_started();

        let pool = TestPool::new();
        let (_shell, lease) = owning_shell(&pool, "-g all --for 10m");
        end_the_keeper(&pool, how);
        pool.run("run --no-wait -- true").exits(75);
        pool.run(&format!("release {lease}")).succeeds();
        pool.run("run --no-wait -- true").succeeds();
    }
}

#[test]
fn acquire_waits_its_turn() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g all");
    let script = r#"eval "$(gpudibs acquire --devices 6 --owner $$)"; echo $CUDA_VISIBLE_DEVICES"#;
    let shell = shell(&pool, script);
    wait_until("the notice", || shell.stderr().contains("waiting as lease"));
    holder.finish().succeeds();
    assert_eq!(shell.wait().succeeds().stdout, "6\n");
    pool.wait_empty();
}

#[test]
fn a_waiting_request_goes_with_acquire_or_with_the_owner() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    let waiting = |flags: &str| {
        let acquire = pool.gpudibs(&format!("acquire {flags}")).start();
        wait_until("the notice", || acquire.stderr().contains("waiting as"));
        acquire
    };

    let acquire = waiting("--for 10m");
    acquire.signal(Signal::TERM);
    let ended = acquire.wait();
    assert_eq!((ended.signal, &*ended.stdout), (Some(15), "(exit 143)\n"));
    assert_eq!(pool.status().leases().len(), 1);

    let acquire = waiting("--for 10m");
    acquire.signal(Signal::KILL);
    pool.wait_status("the request to go", |it| it.leases().len() == 1);

    let mut owner = pool.command("cat").start();
    let acquire = waiting(&format!("--owner {}", owner.pid()));
    owner.finish();
    acquire.wait().exits(125);
    assert_eq!(pool.status().leases().len(), 1);
}

#[test]
fn a_lease_that_cannot_be_printed_is_given_back() {
    let pool = TestPool::new();
    let ended = shell(&pool, "gpudibs acquire --for 10m >/dev/full").finish();
    ended.exits(125).says("standard output");
    assert_eq!(pool.status().leases().len(), 0);
}

#[test]
fn any_failure_of_acquire_stops_a_script_under_set_e() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g all");
    for (flags, code) in [
        ("--owner $$ --no-wait", 75),
        ("--owner $$ --timeout 20ms", 75),
        ("--owner $$ -g 9", 125),
        ("--owner $$ -g x", 2),
        ("--owner $$ --nonsense", 2),
        ("--owner $$ --format yaml", 2),
        ("--owner $$ --for 1h", 2),
        ("--owner 0", 2),
        ("--owner 2000000000", 2),
        ("--for 0", 2),
        ("", 2),
    ] {
        let script = format!(r#"set -e; eval "$(gpudibs acquire {flags})"; echo went on"#);
        let ended = shell(&pool, &script).finish().exits(code);
        assert_eq!(ended.stdout, "");
        assert_ne!(ended.stderr, "");
    }
    for format in ["env", "json"] {
        let ended = pool.run(&format!("acquire --for 1h --no-wait --format {format}"));
        assert_eq!(ended.exits(75).stdout, "");
    }
}

#[test]
fn exports_stay_text_whatever_they_hold() {
    let pool = TestPool::new();
    let dir = pool.path("it's $(touch ran) `touch ran` \"a\"\\ ;\n*");
    let script = r#"eval "$(gpudibs acquire --dir "$0" --owner $$)"; printf %s "$GPUDIBS_DIR""#;
    let ended = pool.command("sh").args(["-c", script]).arg(&dir).run();
    assert_eq!(ended.succeeds().stdout, dir.to_str().unwrap());
    assert!(!pool.path("ran").exists());

    let mut unquoted = pool.gpudibs("acquire --for 10m --format env --dir");
    unquoted.arg(&dir).run().exits(2).says("line break");
    wait_for_keepers_to_exit(&pool);
}

#[test]
fn env_and_json_carry_the_lease() {
    let pool = TestPool::new();
    let owner = pool.command("cat").start();
    let acquire = |flags: &str| {
        let ended = pool.run(&format!("acquire --owner {} {flags}", owner.pid()));
        ended.succeeds().stdout
    };
    let env = acquire("--devices 2,3 --format env");
    assert!(env.lines().any(|line| line == "CUDA_VISIBLE_DEVICES=2,3"));

    let json: Value = serde_json::from_str(&acquire("--devices 5 --format json")).unwrap();
    let status = pool.status();
    assert_eq!(status.state_of(json["id"].as_str().unwrap()), "held");
    assert_eq!(json["env"]["GPUDIBS_LEASE"], json["id"]);
    assert_eq!(json["devices"][0]["index"], 5);
    assert_eq!(json["devices"][0]["uuid"], status.devices()[5]["uuid"]);
}

#[test]
fn release_refuses_a_live_run_unless_forced() {
    let pool = TestPool::new();
    let mut job = pool.holder("-g all");
    let lease = job.lease();
    let refused = pool.run(&format!("release {lease}"));
    refused.exits(125).says("force");
    assert_eq!(pool.status().state_of(&lease), "held");
    pool.run(&format!("release --force {lease}")).succeeds();
    assert_eq!(pool.status().leases().len(), 0);
    assert!(is_running(job.command_pid()));
    job.finish().succeeds();
}

#[test]
fn release_says_when_processes_still_keep_the_lease() {
    let pool = TestPool::new();
    let mut job = pool.holder("");
    job.signal(Signal::KILL);
    job.wait();
    let release = pool.run(&format!("release {}", job.lease()));
    release.succeeds().says("will end when");
    assert_eq!(pool.status().state_of(&job.lease()), "orphaned");
    job.close_stdin();
    pool.wait_empty();
}

#[test]
fn release_goes_on_after_a_failure_and_accepts_what_is_gone() {
    let pool = TestPool::new();
    let job = pool.holder("");
    let (_shell, lease) = owning_shell(&pool, "--owner $$");
    pool.run(&format!("release {} {lease}", job.lease()))
        .exits(125);
    assert_eq!(pool.status().state_of(&lease), "ended");
    let again = pool.run(&format!("release {lease}"));
    again.succeeds().says("nothing to release");
    pool.run("release").exits(2).says("GPUDIBS_LEASE");
}

#[test_with::root()]
#[test]
fn another_user_cannot_release_a_lease() {
    let pool = TestPool::new();
    let (_shell, lease) = owning_shell(&pool, "--owner $$");
    let release = format!("release --force {lease}");
    let mut stranger = pool.gpudibs_as(Identity::user(61_001), &release);
    stranger.run().exits(125);
    assert_eq!(pool.status().state_of(&lease), "held");
}

#[test_with::root()]
#[test]
fn another_users_holder_of_the_same_name_does_not_spare_a_waiter() {
    let pool = TestPool::new();
    pool.wait_empty();
    let run = "run -g 8 --name dev -- cat";
    let _theirs = pool.gpudibs_as(Identity::user(61_001), run).start();
    pool.wait_status("their grant", |it| it.leases_in("held").len() == 1);
    let _ours = pool.waiter("--name dev");
    pool.run("cancel dev --waiting").succeeds();
    let status = pool.status();
    assert_eq!(
        (status.leases().len(), status.leases_in("held").len()),
        (1, 1)
    );
}

#[test]
fn status_is_the_default_command_and_shows_holders_and_the_queue() {
    let pool = TestPool::new();
    let holder = pool.holder("--devices 0-6 --note first-try");
    let waiter = pool.job("-g 2");
    let waiting = pool.wait_queued(&waiter);
    let text = pool.run("").succeeds().stdout;
    let row = |start: &str| {
        let line = text.lines().find(|line| line.starts_with(start));
        let words: Vec<_> = line.expect(&text).split_whitespace().collect();
        words.join(" ")
    };
    assert!(row("6 ").contains(" held "), "{text}");
    assert!(row("7 ").contains(" free "), "{text}");
    assert!(row(&holder.lease()).contains(" held 0-6 "), "{text}");
    assert!(row(&waiting).contains(" waiting #1 wants 2 "), "{text}");
    assert!(text.contains("note: first-try"), "{text}");

    let json: Value = serde_json::from_str(&pool.run("--json").stdout).unwrap();
    assert_eq!(json["leases"][1]["id"], waiting);
}

#[test]
fn status_and_devices_print_no_control_characters() {
    let pool = TestPool::editable("rtx-3090-x4");
    pool.edit_machine(|machine| {
        machine["devices"][0]["name"] = "evil\x1b[2J".into();
        machine["devices"][1]["fault"] = "evil\x1b[2J".into();
    });
    for command in ["status", "devices"] {
        let text = pool.run(command).succeeds().stdout;
        assert_eq!(text.matches("evil").count(), 2, "{text}");
        assert!(!text.contains('\x1b'), "{text:?}");
    }
}

#[test]
fn devices_shows_the_links_and_its_json_is_a_machine_file() {
    let pool = TestPool::simulating("dgx-1");
    let json = pool.run("devices --json").succeeds().stdout;
    pool.write("copy.json", &json);
    let copy = pool.run("devices --json --simulate ./copy.json");
    assert_eq!(copy.succeeds().stdout, json);

    let text = pool.run("devices").succeeds().stdout;
    let machine: Value = serde_json::from_str(&json).unwrap();
    for gpu in machine["devices"].as_array().unwrap() {
        assert!(text.contains(gpu["uuid"].as_str().unwrap()), "{text}");
        let mut row: Vec<String> = serde_json::from_value(gpu["links"].clone()).unwrap();
        row.insert(0, gpu["index"].to_string());
        let is_row = |line: &str| line.split_whitespace().eq(&row);
        assert!(text.lines().any(is_row), "{text}");
    }
}

#[test]
fn help_lists_every_request_key_that_the_command_takes() {
    let pool = TestPool::new();
    for command in ["run", "acquire"] {
        let help = pool.run(&format!("{command} --help")).succeeds().stdout;
        for key in gpudibs::KEYS {
            let is_taken = (command, key.name) != ("acquire", "requeue");
            assert_eq!(
                help.contains(&format!("--{}", key.name)),
                is_taken,
                "{help}"
            );
        }
    }
}
