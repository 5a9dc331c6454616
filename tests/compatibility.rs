//! Every version opens the files in tests/fixtures whole. They are never edited or recorded again.

mod common;

use std::fs::{self, File};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use common::*;

/// Fields that any transaction may bring up to date.
const VOLATILE: [&str; 6] = [
    "last_id",
    "seen_at",
    "rung_at",
    "duty",
    "deserted_at",
    "last_stamp",
];
/// What status works out from the clock, the host's users and its processes, or puts in words.
const NOT_STORED: [&str; 8] = [
    "reason",
    "obstacles",
    "survivors",
    "deadline_ms",
    "remaining_ms",
    "idle",
    "dir",
    "warnings",
];
/// Objects whose keys are data, or whose shape is fixed for the format.
const CLOSED: [&str; 8] = [
    "capacity",
    "amounts",
    "counts",
    "addresses",
    "share",
    "owner",
    "process",
    "scope",
];

fn fixture(name: &str) -> String {
    fs::read_to_string(project_path(&format!("tests/fixtures/format-1/{name}"))).unwrap()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The recorded pool, with this process standing in for those that kept its leases.
fn revive() -> (TestPool, Vec<File>) {
    let pool = TestPool::simulating("a100-mig");
    for name in ["config.toml", "history.jsonl"] {
        pool.write(&format!("state/{name}"), fixture(name));
    }
    for name in LEDGER_FILES {
        pool.write(&format!("state/{name}"), fixture("allocations.json"));
    }
    let mut held = Vec::new();
    let mut fifo = |name: String, is_held: bool| {
        let path = pool.dir().join(name);
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).unwrap();
        held.extend(is_held.then(|| File::options().read(true).write(true).open(path).unwrap()));
    };
    for lease in pool.ledger_file()["ledger"]["leases"].as_array().unwrap() {
        let id = lease["id"].as_str().unwrap();
        fifo(format!("{id}.owner"), lease["owner_gone"] != true);
        if let Some(hold) = lease.get("hold") {
            let name = format!("{id}.{}.keep", hold["attempt"]);
            fifo(name, hold["deserted_at"].is_null());
        }
    }
    (pool, held)
}

/// Later versions may add fields, and nothing else.
#[track_caller]
fn assert_contains(now: &Value, then: &Value, except: &[&str], path: &str) {
    match then {
        Value::Object(fields) => {
            for (name, field) in fields
                .iter()
                .filter(|(name, _)| !except.contains(&&***name))
            {
                assert_contains(&now[name], field, except, &format!("{path}/{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (at, item) in items.iter().enumerate() {
                assert_contains(&now[at], item, except, &format!("{path}/{at}"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// Has this version write the ledger anew, and checks that all that was in it still is.
#[track_caller]
fn assert_rewrite_loses_nothing(pool: &TestPool) {
    let before = pool.ledger_file();
    pool.run("run -g 0 --no-wait -- true").succeeds();
    pool.wait_status("that lease to end", |status| {
        status.leases().len() == before["ledger"]["leases"].as_array().unwrap().len()
    });
    let after = pool.ledger_file();
    assert_ne!(after["generation"], before["generation"]);
    assert_contains(&after["ledger"], &before["ledger"], &VOLATILE, "");
}

#[test]
fn status_shows_every_lease_and_device_as_it_was_recorded() {
    let (pool, _held) = revive();
    let status = pool.status();
    assert_eq!(status.0["warnings"], json!([]));
    assert_contains(&status.0, &parse(&fixture("status.json")), &NOT_STORED, "");
    for state in "waiting held orphaned reserved stopping suspended".split(' ') {
        assert!(!status.leases_in(state).is_empty(), "{state}");
    }
}

#[test]
fn recorded_leases_keep_their_gpus_until_their_processes_are_gone() {
    let (pool, held) = revive();
    pool.run("run --no-wait --devices 1 -- true").exits(75);
    drop(held);
    wait_until("GPU 1 to be granted", || {
        pool.run("run --no-wait --devices 1 -- true").code == Some(0)
    });
}

#[test]
fn history_shows_every_recorded_event() {
    let (pool, _held) = revive();
    let shown = json!(pool.open().history(None).unwrap().events);
    let recorded: Value = fixture("history-shown.jsonl").lines().map(parse).collect();
    assert_contains(&shown, &recorded, &[], "");
}

#[test]
fn every_recorded_field_survives_a_rewrite() {
    let (pool, _held) = revive();
    assert_rewrite_loses_nothing(&pool);
}

/// Gives each record a field of its own, and lists the keys that records were found under.
fn add_later_fields(node: &mut Value, key: &str, found: &mut Vec<String>) {
    match node {
        Value::Object(fields) if !CLOSED.contains(&key) => {
            for (name, field) in fields.iter_mut() {
                add_later_fields(field, name, found);
            }
            found.push(key.to_owned());
            let later = json!({"number": found.len(), "edges": [u64::MAX, i64::MIN, null, "é\n"]});
            fields.insert("later".to_owned(), later);
        }
        Value::Array(items) => {
            for item in items {
                add_later_fields(item, key, found);
            }
        }
        _ => {}
    }
}

#[test]
fn unknown_fields_of_every_record_survive_a_rewrite() {
    let (pool, _held) = revive();
    let mut found = Vec::new();
    pool.rewrite_ledger_file(|file| add_later_fields(&mut file["ledger"], "ledger", &mut found));
    found.sort();
    found.dedup();
    assert_eq!(
        found.join(" "),
        "attached booking devices displaced drain gang hold leases ledger need placeholders stop terms ticket"
    );
    assert_rewrite_loses_nothing(&pool);
}

#[test]
fn unknown_fields_survive_while_a_request_waits_and_is_granted() {
    let pool = TestPool::new();
    let (mut first, mut second) = (pool.holder("-g 4"), pool.holder("-g 4"));
    let waiter = pool.waiter("-g 8 --priority 1");
    pool.rewrite_ledger_file(|file| add_later_fields(&mut file["ledger"], "", &mut Vec::new()));
    let entry = || {
        let _lock = pool.lock();
        let file = pool.ledger_file();
        file["ledger"]["leases"].as_array().unwrap().last().cloned()
    };
    let before = entry().unwrap();

    first.finish().succeeds();
    let seen_at = |entry: &Value| entry["ticket"]["seen_at"].clone();
    let refreshed = wait_for("the waiter to call", || {
        entry().filter(|now| seen_at(now) != seen_at(&before))
    });
    assert_contains(&refreshed, &before, &VOLATILE, "");

    second.finish().succeeds();
    waiter.wait_started();
    assert_contains(&entry().unwrap(), &before, &["ticket", "since"], "");
}

#[test]
fn values_that_a_later_version_wrote_are_carried_through() {
    let (pool, _held) = revive();
    let leases = pool.status().leases().len();
    pool.rewrite_ledger_file(|file| {
        file["ledger"]["capacity"]["network"] = json!(100);
        for lease in file["ledger"]["leases"].as_array_mut().unwrap() {
            lease["need"]["amounts"]["network"] = json!(10);
            if let Some(share) = lease.pointer_mut("/need/share") {
                *share = json!({"compute": 25});
            }
            if let Some(cause) = lease.pointer_mut("/hold/stop/cause") {
                *cause = json!("idle");
            }
        }
    });
    assert_eq!(pool.status().leases().len(), leases);
    assert_rewrite_loses_nothing(&pool);
    let written = pool.ledger_file().to_string();
    assert!(written.contains("\"idle\"") && written.contains("\"compute\""));
}
