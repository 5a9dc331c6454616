//! Ledgers that are damaged, foreign, full or locked.

use std::fs;

use gpudibs::ErrorKind;

use crate::common::*;
use crate::*;

type Harm = fn(&TestPool, &str);

const HARMS: [Harm; 5] = [
    |pool, name| pool.damage(name),
    |pool, name| pool.edit_file(name, |content| content.clear()),
    |pool, name| pool.edit_file(name, |content| content.truncate(90)),
    |pool, name| pool.edit_file(name, |content| content.fill(0xff)),
    |pool, name| fs::remove_file(pool.dir().join(name)).unwrap(),
];

#[test]
fn either_file_repairs_the_other() {
    let pool = TestPool::new();
    let holder = pool.holder("--devices 0-6");
    for harm in HARMS {
        // Each round relies on the file that the last one repaired.
        for name in LEDGER_FILES {
            harm(&pool, name);
            assert_eq!(mask_for(&pool, ""), "7");
            assert_eq!(pool.status().state_of(&holder.lease()), "held");
        }
    }
}

#[test]
fn higher_generation_wins() {
    for name in LEDGER_FILES {
        let pool = TestPool::new();
        mask_for(&pool, "");
        let stale = fs::read(pool.dir().join(name)).unwrap();
        let _holder = pool.holder("-g 8");
        pool.edit_file(name, |content| *content = stale);
        refusal(&pool, "--no-wait", BUSY);
    }
}

#[test]
fn two_damaged_files_refuse_requests_until_the_holders_are_gone() {
    for harm in HARMS {
        let pool = TestPool::new();
        let mut holder = pool.holder("-g 8");
        // Or it would restore its lease.
        pool.pause(&holder);
        LEDGER_FILES.iter().for_each(|name| harm(&pool, name));
        let ledgers =
            || LEDGER_FILES.map(|name| fs::read(pool.dir().join(name)).unwrap_or_default());
        let before = (ledgers(), pool.fifos());
        pool.run("run -- true")
            .exits(FAILED)
            .says("damaged")
            .says("afresh");
        assert_eq!((ledgers(), pool.fifos()), before);

        holder.signal(Signal::CONT);
        holder.finish().succeeds();
        wait_until("a fresh start", || {
            pool.run("run -g 8 -- true").code == Some(0)
        });
    }
}

#[test]
fn newer_format_is_refused_and_left_alone() {
    let pool = TestPool::new();
    mask_for(&pool, "");
    pool.rewrite_ledger_file(|file| file["format"] = json!(2));
    let before = pool.contents();
    pool.run("run -- true")
        .exits(FAILED)
        .says("format 2")
        .says("upgrade");
    let error = open(&pool).submit(&request(&[])).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::LedgerTooNew);
    assert_eq!(pool.contents(), before);
}

#[test]
fn ledger_that_requires_an_unknown_feature_allows_only_reading_and_release() {
    let pool = TestPool::new();
    let (mut leaving, staying) = (pool.holder(""), pool.holder(""));
    pool.rewrite_ledger_file(|file| file["ledger"]["requires"] = json!(["teleport"]));
    refusal(&pool, "", FAILED).says("teleport");

    leaving.finish().succeeds();
    let status = pool.status();
    // Ending it is left to a version that knows what that involves.
    assert_eq!(status.state_of(&leaving.lease()), "orphaned");
    assert_eq!(
        pool.ledger_file()["ledger"]["leases"][0]["hold"]["released"],
        true
    );
    pool.run(&format!("release --force {}", staying.lease()))
        .exits(FAILED)
        .says("teleport");
    assert_eq!(status.state_of(&staying.lease()), "held");
    assert_eq!(
        pool.ledger_file()["ledger"]["requires"],
        json!(["teleport"])
    );
}

#[test]
fn deleting_a_later_versions_ledger_frees_the_pool_once_its_jobs_end() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    pool.rewrite_ledger_file(|file| file["ledger"]["requires"] = json!(["teleport"]));
    for name in LEDGER_FILES {
        fs::remove_file(pool.dir().join(name)).unwrap();
    }
    pool.run("run -- true").exits(FAILED).says("afresh");

    holder.finish().succeeds();
    assert_eq!(mask_for(&pool, "-g 8"), "0,1,2,3,4,5,6,7");
}

#[test]
fn unknown_fields_survive_a_rewrite() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    let extra = json!({"list": [1, "two", null], "large": u64::MAX});
    pool.rewrite_ledger_file(|file| {
        file["ledger"]["later"] = extra.clone();
        file["ledger"]["leases"][0]["later"] = extra.clone();
    });
    let _second = pool.holder("");
    let ledger = &pool.ledger_file()["ledger"];
    assert_eq!(ledger["leases"].as_array().unwrap().len(), 2);
    assert_eq!(
        [&ledger["later"], &ledger["leases"][0]["later"]],
        [&extra; 2]
    );
}

#[test]
fn lease_id_in_the_ledger_is_never_used_as_a_path() {
    let pool = TestPool::new();
    let mut holder = pool.holder("");
    pool.write("outside.owner", "precious");
    pool.rewrite_ledger_file(|file| file["ledger"]["leases"][0]["id"] = json!("../outside"));
    holder.finish();
    pool.run("run --no-wait -- true");
    assert_eq!(
        fs::read_to_string(pool.path("outside.owner")).unwrap(),
        "precious"
    );
}

#[test]
fn link_in_place_of_a_ledger_file_is_not_written_through() {
    for link in [&["-s"][..], &[]] {
        let pool = TestPool::new();
        pool.write("thesis", "precious");
        let mut ln = pool.command("ln");
        ln.args(link)
            .arg(pool.path("thesis"))
            .arg("state/allocations.json")
            .run()
            .succeeds();
        pool.run("run -- true")
            .exits(FAILED)
            .says("allocations.json");
        assert_eq!(fs::read_to_string(pool.path("thesis")).unwrap(), "precious");
    }
}

#[test]
fn oversized_ledger_is_not_read() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    for name in LEDGER_FILES {
        let file = fs::File::options().write(true).open(pool.dir().join(name));
        // Sparse, and more than could be read into memory.
        file.unwrap().set_len(1 << 40).unwrap();
    }
    pool.run("run -- true").exits(FAILED).says("64 MiB");
}

#[test]
fn stuck_lock_times_out_naming_its_holder_and_is_never_stolen() {
    let pool = TestPool::new();
    mask_for(&pool, "");
    let before = pool.contents();
    let lock = pool.lock();
    let holder = format!("pid {}", std::process::id());
    pool.run("run --no-wait -- true").exits(BUSY).says(&holder);

    let mut impatient = options(&pool);
    impatient.set("lock-timeout", "50ms").unwrap();
    let submitted = Pool::open_with(&impatient).and_then(|library| library.submit(&request(&[])));
    assert_eq!(submitted.err().unwrap().kind(), ErrorKind::LockTimeout);
    assert_eq!(pool.contents(), before);

    drop(lock);
    mask_for(&pool, "");
}

#[test]
fn release_that_met_a_stuck_lock_counts_without_another_call() {
    let pool = TestPool::new();
    let mut impatient = options(&pool);
    impatient.set("lock-timeout", "50ms").unwrap();
    let library = Pool::open_with(&impatient).unwrap();
    let lease = library.acquire(&request(&[("gpus", "8")]), None).unwrap();
    let lock = pool.lock();
    assert_eq!(lease.release().unwrap_err().kind(), ErrorKind::LockTimeout);
    drop(lock);
    // A queued request, as another test's fork may have the lease's FIFO open for a moment.
    pool.run("run -g 8 -- true").succeeds();
}

#[test]
fn ledger_takes_twenty_thousand_leases_and_refuses_the_next() {
    let pool = TestPool::new();
    let _template = pool.holder("-g 0");
    pool.rewrite_ledger_file(|file| {
        let leases = file["ledger"]["leases"].as_array_mut().unwrap();
        let mut template = leases[0].clone();
        template["hold"]["attached"] = json!([]);
        let copies = (1..19_999).map(|number| {
            let mut copy = template.clone();
            copy["id"] = json!(format!("{number:010}"));
            copy
        });
        leases.splice(0..0, copies);
    });
    let mut last = pool.holder("");
    pool.run("run -- true").exits(FAILED).says("20000 leases");
    last.finish().succeeds();
    mask_for(&pool, "");
}
