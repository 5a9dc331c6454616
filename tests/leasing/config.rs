//! `config.toml`, and files as editors save them. The `order` key is in queue.rs.

use std::fs;

use crate::common::*;
use crate::*;

/// With CRLF: bare, behind a UTF-8 byte order mark, and as UTF-16.
fn as_saved_on_windows(text: &str) -> [Vec<u8>; 3] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [crlf.into(), marked.into(), utf16]
}

#[test]
fn unmanaged_above_sets_the_threshold() {
    let pool = TestPool::editable("rtx-3090-x4");
    occupy(&pool, 0, GIB);
    occupy(&pool, 1, GIB + 1);
    assert_eq!(pool.status().devices_in("unmanaged"), [1]);

    pool.write_config("unmanaged-above = \"512MiB\"");
    refusal(&pool, "--devices 0 --no-wait", BUSY);
    pool.write_config("unmanaged-above = \"2G\"");
    assert_eq!(mask_for(&pool, "-g 4"), "0,1,2,3");
}

#[test]
fn excluded_gpu_is_not_granted_but_its_holder_keeps_it() {
    let pool = TestPool::simulating("rtx-3090-x4");
    let mut holder = pool.holder("--devices 1");
    pool.write_config(format!("exclude = {:?}", holder.uuids()));
    assert_eq!(pool.status().state_of(&holder.lease()), "held");

    holder.finish().succeeds();
    assert_eq!(mask_for(&pool, "-g all"), "0,2,3");
    refusal(&pool, "--devices 1", FAILED).says("exclude");
    refusal(&pool, "-g 4", FAILED);
}

#[test]
fn waiter_is_not_given_a_gpu_that_was_excluded_meanwhile() {
    let pool = TestPool::new();
    let mut holder = pool.holder("--devices 1");
    let waiter = pool.waiter("--devices 1");
    pool.write_config(format!("exclude = {:?}", holder.uuids()));
    holder.finish().succeeds();
    wait_until("the reason", || waiter.stderr().contains("exclude"));
    assert!(!waiter.has_started());
    pool.write_config("");
    assert_eq!(waiter.indices(), [1]);
}

#[test]
fn bad_config_refuses_requests_with_line_and_column() {
    let pool = TestPool::new();
    let cases = [
        ("# ours\norder = \"random\"", "line 2, column 9"),
        ("order = fifo", "line 1, column 9"),
        ("unmanaged-above = 1024", "line 1, column 19"),
        ("\n\nunmanaged-above = \"lots\"", "line 3, column 19"),
        ("exclude = [0]", "line 1, column 11"),
        ("order = \"fifo\"\norder = \"fair\"", "line 2, column 1"),
    ];
    for (config, place) in cases {
        pool.write_config(config);
        refusal(&pool, "", FAILED).says("config.toml").says(place);
    }
}

#[test]
fn status_and_release_work_with_a_bad_config() {
    let pool = TestPool::new();
    let (mut first, second) = (pool.holder(""), pool.holder(""));
    pool.write_config("order = ");
    let status = pool.status();
    assert_eq!(status.leases_in("held").len(), 2);
    assert!(status.0["warnings"].to_string().contains("config.toml"));

    assert_eq!(first.finish().succeeds().stderr, "");
    pool.run(&format!("release --force {}", second.lease()))
        .succeeds();
    assert!(pool.status().leases().is_empty());
}

#[test]
fn unknown_config_key_warns_and_the_rest_applies() {
    let pool = TestPool::simulating("rtx-3090-x4");
    pool.write_config(format!(
        "ordre = \"fifo\"\nexclude = [{:?}]",
        pool.status().uuids()[0]
    ));
    pool.run("run -- true")
        .succeeds()
        .says("did you mean \"order\"");
    assert_eq!(mask_for(&pool, "-g all"), "1,2,3");
}

#[test]
fn config_that_is_huge_or_not_text_is_refused() {
    let pool = TestPool::new();
    pool.write_config(vec![b'#'; (1 << 20) + 1]);
    refusal(&pool, "", FAILED).says("config.toml").says("1 MiB");
    pool.write_config(b"# caf\xe9");
    refusal(&pool, "", FAILED).says("config.toml").says("UTF-8");
}

#[test]
fn config_that_is_not_a_file_is_refused_without_hanging() {
    for make in ["mkfifo", "mkdir"] {
        let pool = TestPool::new();
        pool.command(make).arg("state/config.toml").run().succeeds();
        refusal(&pool, "", FAILED).says("config.toml");
    }
}

#[test]
fn config_saved_on_windows_reads_like_a_clean_one() {
    let pool = TestPool::simulating("rtx-3090-x4");
    let config = format!(
        "exclude = [\n  {:?}, # the display\n]\n",
        pool.status().uuids()[2]
    );
    for saved in as_saved_on_windows(&config) {
        pool.write_config(saved);
        assert_eq!(mask_for(&pool, "-g all"), "0,1,3");
    }
}

#[test]
fn machine_file_saved_on_windows_reads_like_a_clean_one() {
    let pool = TestPool::editable("a100-mig");
    let clean = pool.run("devices --json").succeeds().stdout;
    for saved in as_saved_on_windows(&fs::read_to_string(pool.path("machine.json")).unwrap()) {
        pool.write("machine.json", saved);
        assert_eq!(pool.run("devices --json").succeeds().stdout, clean);
    }
}
