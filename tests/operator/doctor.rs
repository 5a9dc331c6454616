//! `doctor`.

use crate::common::*;
use crate::stand_in::{Driver, StandIn, scenario};
use crate::*;

/// Asserts a finding of `check`, whose message and remedy have these parts, and the exit status.
#[track_caller]
fn assert_finds(doctor: Finished, [check, severity]: [&str; 2], message: &str, remedy: &str) {
    let report = doctor.exits((severity == "problem").into()).stdout;
    let findings: Vec<Value> = serde_json::from_str(&report).expect(&report);
    let has = |text: &Value, part| text.as_str().is_some_and(|text| text.contains(part));
    let is_it = |it: &Value| {
        it["check"] == check
            && it["severity"] == severity
            && has(&it["message"], message)
            && has(&it["remedy"], remedy)
    };
    assert!(findings.iter().any(is_it), "{report}");
}

fn doctor(pool: &TestPool) -> Finished {
    pool.run("doctor --json")
}

#[test]
fn healthy_pool_passes_every_check_and_is_left_as_it_was() {
    let pool = TestPool::new();
    assert_eq!(printed(&pool, "doctor").matches(" ok ").count(), 7);
    let _holder = pool.holder("");
    let before = pool.contents();
    assert_has(&printed(&pool, "doctor"), "ledger ok whole, with 1 lease\n");
    assert_eq!(pool.contents(), before);
}

#[test]
fn missing_or_mismatched_driver_is_a_problem() {
    let (pool, mut machine) = (TestPool::unsimulated(), scenario("rtx-3090-x4"));
    let nvml = StandIn::new(Driver::Current, &machine);
    let doctor = || nvml.serve(pool.gpudibs("doctor --json")).run();
    for (code, message, remedy) in [
        (9, "is not loaded", "modprobe"),
        (18, "different versions", "Reboot"),
    ] {
        machine["errors"] = json!({"nvmlInit": code});
        nvml.play(&machine);
        assert_finds(doctor(), ["driver", "problem"], message, remedy);
    }
    nvml.break_library();
    assert_finds(
        doctor(),
        ["driver", "problem"],
        "libnvidia-ml.so.1",
        "--simulate",
    );
}

#[test]
fn faulty_gpu_is_a_warning() {
    let pool = TestPool::editable("rtx-3090-x4");
    pool.edit_machine(|machine| machine["devices"][2]["fault"] = "needs a reset".into());
    assert_finds(
        doctor(&pool),
        ["driver", "warning"],
        "GPU 2",
        "nvidia-smi -q -i 2",
    );
}

#[test]
fn modes_that_shut_users_out_come_with_their_chmod() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    for (mode, message, remedy) in [
        (0o755, "only its owner", "chmod 777"),
        (0o1777, "sticky", "chmod -t"),
    ] {
        set_mode(&pool.dir(), mode);
        assert_finds(doctor(&pool), ["directory", "warning"], message, remedy);
    }
    set_mode(&pool.dir(), 0o777);
    set_mode(&pool.dir().join(LEDGER_FILES[1]), 0o644);
    assert_finds(
        doctor(&pool),
        ["directory", "problem"],
        LEDGER_FILES[1],
        "chmod 1666",
    );
    assert_has(&pool.run("doctor").exits(1).stdout, "Remedy: `chmod 1666 ");
}

#[test]
fn directory_that_the_caller_cannot_use_is_a_problem() {
    let pool = TestPool::new();
    pool.write("file", "");
    assert_finds(
        pool.run("doctor --json --dir file"),
        ["directory", "problem"],
        "file",
        "directory",
    );
}

// Not in the test, which test_with would take for a module if it had these letters in it.
const CHMOD: &str = "chmod 777";

#[test_with::root()]
#[test]
fn directory_that_only_others_can_write_is_a_problem() {
    let pool = TestPool::new();
    pool.status();
    set_mode(&pool.dir(), 0o755);
    let doctor = pool
        .gpudibs_as(Identity::user(61_001), "doctor --json")
        .run();
    assert_finds(doctor, ["directory", "problem"], "you cannot write", CHMOD);
}

#[test]
fn config_is_checked_for_syntax_and_for_sense() {
    let pool = TestPool::new();
    for (config, severity, message) in [
        ("\norder = [", "problem", "line 2"),
        ("delegates = 1", "problem", "a sequence. Nothing is granted"),
        ("delegates = ['nosuch']", "warning", "nosuch"),
        ("delegates = ['0']", "warning", "no user here"),
        ("odrer = 'fifo'", "warning", "odrer"),
        ("exclude = ['GPU-gone']", "warning", "GPU-gone"),
        (
            "[queues.a]\nquota = 5\n[queues.b]\nquota = 5",
            "warning",
            "add up to 10",
        ),
    ] {
        pool.write_config(config);
        assert_finds(doctor(&pool), ["config", severity], message, "config.toml");
    }
}

#[test]
fn config_must_be_readable_by_all_who_may_lease() {
    let pool = TestPool::new();
    pool.write_config("delegates = ['root', '61001']");
    for (dir, file, is_fine) in [
        (0o777, 0o644, true),
        (0o777, 0o640, false),
        (0o770, 0o640, true),
        (0o770, 0o600, false),
    ] {
        set_mode(&pool.dir(), dir);
        set_mode(&pool.dir().join("config.toml"), file);
        if is_fine {
            assert_has(&printed(&pool, "doctor"), "config ok");
        } else {
            assert_finds(
                doctor(&pool),
                ["config", "problem"],
                "cannot read",
                "chmod a+r",
            );
        }
    }
}

#[test]
fn missing_directory_is_reported_and_not_created() {
    let pool = TestPool::new();
    let mut by_variable = pool.gpudibs("doctor --json");
    by_variable.env("GPUDIBS_DIR", "typo");
    for found in [pool.run("doctor --json --dir typo"), by_variable.run()] {
        assert_finds(
            found,
            ["directory", "warning"],
            "typo does not exist",
            "--dir",
        );
    }
    assert!(!pool.path("typo").exists());
}

#[test]
fn damaged_ledger_is_a_problem_only_while_leases_depend_on_it() {
    let pool = TestPool::new();
    let holder = pool.holder("");
    for name in LEDGER_FILES {
        pool.edit_file(name, |bytes| bytes[200] ^= 1);
        assert_finds(
            doctor(&pool),
            ["ledger", "warning"],
            "one of its two copies",
            "gpudibs status",
        );
        pool.status();
        assert_has(&printed(&pool, "doctor"), "ledger ok");
    }
    // Or it would restore its lease.
    pool.pause(&holder);
    LEDGER_FILES.iter().for_each(|name| pool.damage(name));
    assert_finds(doctor(&pool), ["ledger", "problem"], "damaged", "fuser");
    drop(holder);
    wait_until("the holder to be gone", || doctor(&pool).code == Some(0));
    assert_finds(
        doctor(&pool),
        ["ledger", "warning"],
        "both copies",
        "gpudibs status",
    );
    pool.status();
    assert_has(&printed(&pool, "doctor"), "ledger ok");
}

#[test]
fn newer_ledger_calls_for_an_upgrade() {
    let pool = TestPool::new();
    pool.run("run true").succeeds();
    pool.rewrite_ledger_file(|file| file["ledger"]["requires"] = json!(["teleport"]));
    assert_finds(doctor(&pool), ["ledger", "problem"], "teleport", "upgrade");
    pool.rewrite_ledger_file(|file| file["format"] = json!(2));
    assert_finds(doctor(&pool), ["ledger", "problem"], "format 2", "upgrade");
}

#[test]
fn stuck_lock_names_its_holder() {
    let pool = TestPool::new();
    let _lock = pool.lock();
    let holder = format!("pid {}", std::process::id());
    assert_finds(
        doctor(&pool),
        ["lock", "problem"],
        &holder,
        "continue that process",
    );
}

/// Runs a script where /tmp is the test's directory `tmp`, and /var/lib is empty.
fn with_own_tmp(pool: &TestPool, tmp: &str, script: &str) -> Finished {
    pool.reachable_binary();
    let prelude = format!(
        "set -e; PATH=bin:$PATH; mkdir -p {tmp}; mount -t tmpfs none /var/lib; mount --bind {tmp} /tmp"
    );
    let mut unshare = pool.command("unshare");
    unshare.args(["--mount", "--propagation", "private", "sh", "-c"]);
    unshare.arg(format!("{prelude}; {script}")).run()
}

#[test_with::root()]
#[test]
fn private_tmp_is_seen_from_inside_and_from_outside() {
    let pool = TestPool::new();
    let service = "host/systemd-private-1-worker.service-x/tmp";
    let inside = "export GPUDIBS_DIR=/tmp/gpudibs; gpudibs run true; gpudibs doctor --json";
    let found = with_own_tmp(&pool, service, inside);
    assert_finds(
        found,
        ["pools", "problem"],
        "PrivateTmp",
        "/var/lib/gpudibs",
    );
    let outside = "mkdir -m 777 /tmp/gpudibs; gpudibs --dir /tmp/gpudibs doctor --json";
    let found = with_own_tmp(&pool, "host", outside);
    assert_finds(
        found,
        ["pools", "warning"],
        "worker.service",
        "/var/lib/gpudibs",
    );
}

#[test_with::root()]
#[test]
fn both_default_directories_in_use_is_a_problem() {
    let script = "mkdir -m 777 /var/lib/gpudibs
        gpudibs --dir /tmp/gpudibs run -- gpudibs --dir /var/lib/gpudibs doctor --json";
    let found = with_own_tmp(&TestPool::new(), "host", script);
    assert_finds(
        found,
        ["pools", "problem"],
        "/tmp/gpudibs, has leases",
        "let its jobs end",
    );
}

#[test_with::root()]
#[test]
fn pool_in_any_other_directory_is_found_through_its_holders() {
    let pool = TestPool::unsimulated();
    let nvml = StandIn::new(Driver::Current, &scenario("rtx-3090-x4"));
    let mut nested = pool.gpudibs_as(
        Identity::CONTAINER,
        "--dir other run -- gpudibs doctor --json --dir",
    );
    nested.arg(pool.dir());
    assert_finds(
        nvml.serve(nested).run(),
        ["pools", "problem"],
        "/other as pid",
        "one directory",
    );
}
