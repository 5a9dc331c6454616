//! Bad input gets a clear error and changes nothing.

use std::fs;

use gpudibs::ErrorKind;

use crate::common::*;
use crate::*;

#[test]
fn bad_key_or_value_is_named_and_touches_no_file() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    let before = pool.contents();
    let cases = [
        ("--gpsu 2", "--gpus"),
        ("-g two", "two"),
        ("-g 1.5", "1.5"),
        ("--gpus=-1", "-1"),
        ("-g 99999999999999999999", "99999999999999999999"),
        ("--devices 3-1", "3-1"),
        ("--devices 0,,1", "devices"),
        ("--prefer first", "first"),
        ("--min-gpu-mem 20", "unit"),
        ("--min-gpu-mem 20X", "20X"),
        ("--within ../x", "../x"),
        ("--priority high", "high"),
        ("--priority -99999999999", "-99999999999"),
        ("--grace -1", "-1"),
        ("--time-limit soon", "soon"),
        ("--gang members=2", "no name"),
        ("--gang worker:membrs=2", "members"),
        ("--timeout soon", "soon"),
        ("--timeout 1s --no-wait", "--no-wait"),
    ];
    for (keys, named) in cases {
        let outcome = pool
            .run(&format!("run {keys} -- echo started"))
            .exits(BAD_USAGE);
        assert_eq!(outcome.says(named).stdout, "");
        assert_eq!(pool.contents(), before, "{keys}");
    }
}

#[test]
fn nine_gpus_of_eight_fail_at_once() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    refusal(&pool, "-g 9", FAILED).says("9 GPUs").says("8");
    refusal(&pool, "-g 4294967295", FAILED);
}

#[test]
fn unknown_or_ambiguous_device_is_named() {
    let pool = TestPool::new();
    for device in ["8", "GPU-00000000"] {
        refusal(&pool, &format!("--devices 0,{device} -g 1"), FAILED).says(device);
        refusal(&pool, &format!("--prefer {device}"), FAILED).says(device);
    }
    refusal(&pool, "--devices GPU-f", BAD_USAGE).says("GPU-f");
}

#[test]
fn texts_and_lists_are_taken_up_to_their_limits() {
    let pool = TestPool::new();
    mask_for(&pool, &format!("--note {}", "x".repeat(1024)));
    refusal(&pool, &format!("--note {}", "x".repeat(1025)), BAD_USAGE).says("1024");
    refusal(&pool, "--devices 0-4000000000", BAD_USAGE).says("1024");
    let error = Request::new()
        .set("devices", &"0,".repeat(10 << 20))
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidRequest);
    assert!(error.to_string().contains("64 KiB"), "{error}");
}

#[test]
fn argument_that_is_not_utf8_is_refused() {
    use std::os::unix::ffi::OsStrExt;

    let pool = TestPool::new();
    let latin1 = std::ffi::OsStr::from_bytes(b"caf\xe9");
    refusal_of(&pool, pool.gpudibs("run --note").arg(latin1), BAD_USAGE).says("UTF-8");
}

#[test]
fn unknown_machine_suggests_the_nearest_and_touches_no_file() {
    let pool = TestPool::simulating("dgx-h10");
    pool.run("run -- true")
        .exits(BAD_USAGE)
        .says("did you mean \"dgx-h100\"");
    assert!(pool.files().is_empty());
}

#[test]
fn bad_machine_file_is_named_and_loses_no_lease() {
    let pool = TestPool::editable("rtx-3090-x4");
    let holder = pool.holder("");
    let good = fs::read_to_string(pool.path("machine.json")).unwrap();
    let status = pool.status();
    let uuids = status.uuids();
    let cases = [
        (String::new(), "line 1"),
        (good[..200].to_owned(), "line 4"),
        (good.replace("memory_total", "memory"), "memory"),
        (good.replace(uuids[1], uuids[0]), "twice"),
        (good.replace("\"index\": 3", "\"index\": 7"), "7"),
        (good.replace("NV4", "NVLink"), "NVLink"),
        ("[".repeat(100_000), "line 1"),
        (" ".repeat((16 << 20) + 1), "16 MiB"),
    ];
    for (content, named) in cases {
        pool.write("machine.json", content);
        pool.run("run -- true")
            .exits(BAD_USAGE)
            .says("machine.json")
            .says(named);
    }
    pool.write("machine.json", good);
    assert_eq!(pool.status().devices_in("held"), holder.indices());
}

#[test]
fn unwritable_directory_is_an_error_with_no_fallback() {
    let pool = TestPool::new();
    let is_root = rustix::process::geteuid().is_root();
    let who = Identity {
        uid: is_root.then_some(60_001),
        ..Identity::default()
    };
    let dir = pool.dir();
    for mode in [0o555, 0o000] {
        set_mode(&dir, mode);
        for place in [&dir, &dir.join("below")] {
            let mut command = pool.gpudibs_as(who, "run -- echo started");
            let outcome = command.env("GPUDIBS_DIR", place).run().exits(FAILED);
            assert_eq!(
                outcome
                    .says(dir.to_str().unwrap())
                    .says("ermission denied")
                    .stdout,
                ""
            );
        }
    }
    set_mode(&dir, 0o777);
    assert!(pool.files().is_empty());
}

#[test]
fn file_in_place_of_the_directory_is_left_alone() {
    let pool = TestPool::new();
    pool.write("thesis", "precious");
    pool.run("run --dir thesis -- true")
        .exits(FAILED)
        .says("thesis");
    assert_eq!(fs::read_to_string(pool.path("thesis")).unwrap(), "precious");
}

#[test]
fn releasing_what_is_gone_succeeds() {
    let pool = TestPool::new();
    let (mut gone, other) = (pool.holder(""), pool.holder(""));
    gone.finish().succeeds();
    pool.run(&format!("release {}", gone.lease())).succeeds();
    assert_eq!(pool.status().state_of(&other.lease()), "held");
}

#[test_with::root()]
#[test]
fn unusable_admin_directory_is_an_error_and_not_a_second_pool() {
    let pool = TestPool::unsimulated();
    for spoil in ["ln -s /unmounted/pool", "touch"] {
        // Both default places are replaced, in this mount namespace only.
        let script = format!(
            "exec 3<'{BINARY}' && mount -t tmpfs none /var/lib && mount -t tmpfs none /tmp && \
             {spoil} /var/lib/gpudibs && /proc/self/fd/3 status"
        );
        pool.command("unshare")
            .env_remove("GPUDIBS_DIR")
            .args(["--mount", "sh", "-c", &script])
            .run()
            .exits(FAILED)
            .says("/var/lib/gpudibs");
    }
}
