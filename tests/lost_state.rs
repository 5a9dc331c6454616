//! State that is removed, renamed or replaced under live leases, and ordinary housekeeping.

mod common;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use common::*;

const BUSY: i32 = 75;
const FAILED: i32 = 125;

/// Each is a shell command in the parent of the state directory.
const LOSSES: [&str; 7] = [
    "rm -r state",
    "mv state moved",
    "rm state/*",
    "rm state/allocations*",
    "find state -type p -delete",
    "cp -a state copy && mv state moved && mv -T copy state",
    "for f in allocations.json allocations.mirror.json; do cat early/$f >state/$f; done",
];

fn shell(pool: &TestPool, script: &str) -> Finished {
    pool.command("sh").args(["-c", script]).run()
}

/// A pool that has been used, with a copy of it from then.
fn used_pool() -> TestPool {
    let pool = TestPool::new();
    pool.run("run -- true").succeeds();
    shell(&pool, "cp -a state early").succeeds();
    pool
}

/// With the owners stopped, so that none makes the directory again in the middle of it.
fn lose(pool: &TestPool, script: &str, owners: &[&Job]) {
    owners.iter().for_each(|job| pool.pause(job));
    shell(pool, script).succeeds();
}

fn assert_is_refused(pool: &TestPool, loss: &str) {
    let tried = pool.run("run --no-wait -- true");
    assert!(
        matches!(tried.code, Some(BUSY | FAILED)),
        "{loss}: {tried:?}"
    );
}

#[test]
fn owners_restore_their_leases_and_nothing_is_granted_twice() {
    std::thread::scope(|scope| {
        for loss in LOSSES {
            scope.spawn(move || {
                let pool = used_pool();
                let mut holder = pool.holder("-g 8 --name first");
                let mut waiters = [pool.waiter("-g 8"), pool.waiter("-g 8")];
                let all = [&holder, &waiters[0], &waiters[1]];
                lose(&pool, loss, &all);
                assert_is_refused(&pool, loss);
                all.iter().for_each(|job| job.signal(Signal::CONT));
                let is_restored = || {
                    let fifos = fs::read_dir(pool.dir()).ok()?.flatten();
                    let fifos =
                        fifos.filter(|it| it.path().extension().is_some_and(|it| it == "owner"));
                    let shown = pool.run("status --json").stdout;
                    let is_whole = shown.matches("\"position\"").count() == 3
                        && !shown.contains("passed over");
                    (fifos.count() == 3 && is_whole).then_some(())
                };
                assert!(
                    poll(is_restored).is_some(),
                    "{loss}: {:?}",
                    pool.run("status")
                );
                assert_eq!(
                    pool.status().leases_in("held")[0]["name"],
                    "first",
                    "{loss}"
                );
                assert_is_refused(&pool, loss);
                assert!(!waiters[0].has_started(), "{loss}");
                holder.finish().succeeds();
                for waiter in &mut waiters {
                    waiter.wait_started();
                    waiter.finish().succeeds();
                }
                pool.wait_empty();
            });
        }
    });
}

#[test]
fn job_whose_run_was_killed_holds_a_lost_pool_back_until_it_ends() {
    for loss in LOSSES {
        let pool = used_pool();
        let job = pool.holder("-g 8");
        job.signal(Signal::KILL);
        pool.wait_status("its owner to be gone", |it| {
            it.leases_in("orphaned").len() == 1
        });
        shell(&pool, loss).succeeds();
        assert_is_refused(&pool, loss);
        shell(&pool, &format!("kill {}", job.command_pid())).succeeds();
        let serves = || (pool.run("run -g 8 --no-wait -- true").code == Some(0)).then_some(());
        assert!(poll(serves).is_some(), "{loss}: {:?}", pool.run("status"));
    }
}

#[test]
fn library_holder_that_never_polls_holds_back_with_the_cause_and_restores_when_asked() {
    let pool = used_pool();
    let lease = pool
        .open()
        .acquire(gpudibs::Request::new().set("devices", "5").unwrap(), None)
        .unwrap();
    shell(&pool, "rm -r state").succeeds();
    pool.run("run -- true")
        .exits(FAILED)
        .says("was removed or replaced, and 1 lease");
    assert!(!pool.dir().exists());
    assert_eq!(lease.info().unwrap().state, gpudibs::LeaseState::Held);
    assert_eq!(pool.status().devices_in("held"), [5]);
    pool.run("run -g 7 --no-wait -- true").succeeds();
    lease.release().unwrap();
    pool.wait_empty();
}

#[test]
fn library_waiter_outlasts_a_ledger_that_it_cannot_open_and_says_why() {
    let pool = used_pool();
    let mut holder = pool.holder("-g 8");
    let library = pool.open();
    let lease = library.submit(&gpudibs::Request::new()).unwrap();
    {
        let _lock = pool.lock();
        shell(
            &pool,
            "cd state && mv allocations.json ../kept && mkdir allocations.json",
        )
        .succeeds();
    }
    wait_until("a check-in to fail", || {
        let is_granted = lease.wait(Some(Duration::from_millis(100))).unwrap();
        assert!(!is_granted && library.next() == Ok(None));
        lease
            .info()
            .unwrap()
            .reason
            .unwrap()
            .contains("allocations.json")
    });
    let _ = lease.wait(Some(Duration::from_secs(2))).unwrap();
    shell(&pool, "cd state && rmdir allocations.json").succeeds();
    holder.finish().succeeds();
    assert_eq!(lease.wait(Some(DEADLINE)), Ok(true));
}

#[test]
fn lease_that_was_ended_by_force_is_not_restored() {
    let pool = used_pool();
    let lease = pool.open().acquire(&gpudibs::Request::new(), None).unwrap();
    pool.run(&format!("release --force {}", lease.id()))
        .succeeds();
    assert_eq!(lease.info().unwrap().state, gpudibs::LeaseState::Ended);
    pool.run("run -g 8 --no-wait -- true").succeeds();
}

#[test]
fn directory_is_made_again_no_more_open_than_it_was() {
    let pool = used_pool();
    fs::set_permissions(pool.dir(), fs::Permissions::from_mode(0o750)).unwrap();
    let jobs = [pool.holder("-g 8"), pool.waiter("")];
    shell(&pool, "mv state moved").succeeds();
    assert_is_refused(&pool, "mv");
    assert_eq!(
        poll(|| pool.dir().metadata().ok()).unwrap().mode() & 0o7777,
        0o750
    );
    assert!(!jobs[1].has_started());
}

#[test]
fn keeper_exits_once_its_pool_is_gone_for_good() {
    let pool = TestPool::new();
    let state = format!("--dir {}", pool.path("parent/state").display());
    pool.run(&format!("{state} acquire --for 1h")).succeeds();
    let shown = pool.run(&format!("{state} status --json")).stdout;
    let keeper =
        serde_json::from_str::<serde_json::Value>(&shown).unwrap()["leases"][0]["pid"].clone();
    shell(&pool, "mv parent moved").succeeds();
    wait_until("the keeper to exit", || {
        !is_running(keeper.as_u64().unwrap() as u32)
    });
    assert!(!pool.path("parent").exists());
}

#[test_with::root()]
#[test]
fn default_directory_that_appears_or_vanishes_waits_for_the_others_holders() {
    let pool = TestPool::new();
    // The binary is opened first, as it may lie under /tmp.
    let script = r#"
        exec 9<"$(command -v gpudibs)" && mount -t tmpfs none /tmp && mount -t tmpfs none /var/lib
        cd /tmp && install /dev/fd/9 dibs && mkfifo started end
        for change in "mkdir /var/lib/gpudibs" "mv /var/lib/gpudibs /var/lib/moved"; do
            ./dibs --dir "${old:-/tmp/gpudibs}" run -g 8 -- sh -c 'echo >started; read _ <end' &
            read _ <started; kill -STOP $!; $change
            new=/var/lib/gpudibs; [ -d $new ] || new=/tmp/gpudibs
            ./dibs --dir $new run -- true; echo "refused $?"
            kill -CONT $!; echo >end; wait
            until ./dibs --dir $new run -- true 2>/dev/null; do :; done
            old=$new
        done"#;
    let ran = pool
        .command("unshare")
        .args(["--mount", "sh", "-c", script])
        .run();
    assert_eq!(ran.stdout, "refused 125\nrefused 125\n", "{ran:?}");
    ran.says("leases from /tmp/gpudibs")
        .says("leases from /var/lib/gpudibs");
}

#[test]
fn backup_by_hard_links_or_by_copy_is_harmless() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let mut holder = pool.holder("-g 8");
    let waiter = pool.waiter("-g 8");
    shell(
        &pool,
        "echo \"order = 'fifo'\" >state/new && mv state/new state/config.toml",
    )
    .succeeds();
    shell(&pool, "cp -al state linked && cp -a state copied").succeeds();
    assert_eq!(pool.status().0["warnings"], serde_json::json!([]));
    holder.finish().succeeds();
    waiter.wait_started();
    assert!(pool.run("history").stdout.contains("release"));
}

#[test_with::executable("systemd-tmpfiles")]
#[test]
fn old_config_is_not_aged_out() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    pool.write("state/stray", "");
    pool.run("run -- true").succeeds();
    pool.write("rule.conf", format!("e {} - - - 0", pool.dir().display()));
    shell(&pool, "systemd-tmpfiles --clean $PWD/rule.conf").succeeds();
    assert!(pool.dir().join("config.toml").exists() && !pool.dir().join("stray").exists());
}

#[test_with::executable(strace)]
#[test]
fn drain_is_synced_and_a_lease_is_not() {
    let pool = TestPool::new();
    let syncs = |command: &str| {
        let traced = shell(
            &pool,
            &format!("strace -y -e trace=fsync gpudibs {command}"),
        )
        .succeeds();
        ["allocations.json>", "allocations.mirror.json>", "state>"]
            .map(|it| traced.stderr.contains(it))
    };
    assert_eq!(
        [syncs("drain 3"), syncs("run -- true")],
        [[true; 3], [false; 3]]
    );
}

fn wait_restored(pool: &TestPool, leases: usize) {
    let count = || {
        pool.run("status --json")
            .stdout
            .matches("\"position\"")
            .count()
    };
    wait_until("the leases to be restored", || count() == leases);
}

#[test]
fn restored_launcher_does_not_give_a_members_place_again() {
    let pool = used_pool();
    let launcher = pool.holder("--app a --gang w:members=2,gpus=1");
    let member = pool.holder("--app a --group w");
    lose(&pool, "rm state/alloc*", &[&launcher, &member]);
    [&launcher, &member]
        .iter()
        .for_each(|it| it.signal(Signal::CONT));
    wait_restored(&pool, 2);
    assert_ne!(pool.holder("--app a --group w").indices(), member.indices());
}

#[test]
fn leases_that_were_ended_while_their_owners_were_stopped_stay_ended() {
    let pool = used_pool();
    let (old, cancelled) = (pool.holder("-g 8"), pool.waiter("-g 8"));
    let ids = [pool.wait_queued(&cancelled), old.lease()];
    for (job, id) in [&cancelled, &old].into_iter().zip(ids) {
        pool.pause(job);
        pool.run(&format!("release --force {id}")).succeeds();
    }
    let new = pool.holder("-g 8");
    lose(&pool, "rm -r state", &[&new]);
    [&old, &cancelled, &new]
        .iter()
        .for_each(|it| it.signal(Signal::CONT));
    assert_ne!(cancelled.wait().code, Some(0));
    wait_restored(&pool, 1);
    wait_until("the old mark to go", || {
        pool.run("run -g 0 -- true").code == Some(0)
    });
    assert_eq!(pool.status().leases_in("held").len(), 1);
}

#[test]
fn pool_behind_a_link_survives_the_loss_of_either_end() {
    for loss in ["rm state", "rm -r real"] {
        let pool = used_pool();
        shell(&pool, "mv state real && ln -s real state").succeeds();
        let mut holder = pool.holder("-g 8");
        let waiter = pool.waiter("");
        lose(&pool, loss, &[&holder, &waiter]);
        assert_is_refused(&pool, loss);
        [&holder, &waiter]
            .iter()
            .for_each(|it| it.signal(Signal::CONT));
        wait_restored(&pool, 2);
        holder.finish().succeeds();
        waiter.wait_started();
    }
}

#[test]
fn keeper_enforces_a_limit_in_a_pool_behind_a_link() {
    let pool = used_pool();
    shell(&pool, "mv state real && ln -s real state").succeeds();
    shell(
        &pool,
        "gpudibs run --time-limit 2s -- setsid -f sleep 600 >/dev/null 2>&1",
    );
    pool.wait_empty();
}

#[test]
fn killed_owner_that_never_restored_its_fifos_frees_its_gpus() {
    let pool = used_pool();
    let mut owner = pool.command("cat").start();
    pool.run(&format!("acquire -g 8 --owner {}", owner.pid()))
        .succeeds();
    let keeper = shell(
        &pool,
        "for p in /proc/[0-9]*; do ls -l $p/fd 2>/dev/null | grep -q \"$PWD/state/.*keep\" && echo ${p#/proc/}; done",
    );
    signal(keeper.stdout.trim().parse().unwrap(), Signal::KILL);
    shell(&pool, "find state -type p -delete").succeeds();
    assert_is_refused(&pool, "the FIFOs");
    owner.finish();
    pool.wait_empty();
}

#[test]
fn job_that_ends_while_its_run_is_stopped_does_not_hold_a_lost_pool_back() {
    let pool = used_pool();
    let mut job = pool.holder("-g 8");
    lose(&pool, "rm -r state", &[&job]);
    job.close_stdin();
    wait_until("the pool to serve", || {
        pool.run("run -g 8 -- true").code == Some(0)
    });
}

#[test]
fn queue_with_no_holder_keeps_a_newcomer_from_opening_the_directory_to_all() {
    let pool = used_pool();
    set_mode(&pool.dir(), 0o750);
    pool.run("drain 0").succeeds();
    let waiter = pool.waiter("-g 8");
    wait_until("the waiter to say why", || {
        waiter.stderr().contains("drain")
    });
    lose(&pool, "mv state moved", &[&waiter]);
    assert_is_refused(&pool, "mv");
    waiter.signal(Signal::CONT);
    assert_eq!(
        poll(|| pool.dir().metadata().ok()).unwrap().mode() & 0o7777,
        0o750
    );
}
