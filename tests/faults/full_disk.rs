//! A pool on a small tmpfs with no block or no inode left.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};

use crate::common::*;

/// Runs `test` on a thread with a mount namespace of its own, which its children inherit.
fn on_small_disk(test: impl FnOnce(&TestPool) + Send) {
    let pool = TestPool::new();
    let mount = |arguments: &str| {
        pool.command("mount")
            .args(arguments.split(' '))
            .run()
            .succeeds()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // SAFETY: only this thread's mounts change; the descriptor table stays shared.
            let outcome = unsafe { libc::unshare(libc::CLONE_NEWNS) };
            assert_eq!(outcome, 0, "{}", io::Error::last_os_error());
            mount("--make-rprivate /");
            mount("-t tmpfs -o size=512k,nr_inodes=256,mode=777 tmpfs state");
            test(&pool);
        });
    });
}

fn use_up_blocks(pool: &TestPool) {
    let mut ballast = File::create(pool.dir().join("ballast")).unwrap();
    let error = ballast.write_all(&vec![1; 1 << 20]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
}

#[test_with::root()]
#[test]
fn full_disk_refuses_growth_but_still_releases_and_hands_over() {
    on_small_disk(|pool| {
        fs::write(pool.dir().join("config.toml"), "order = 'fifo'").unwrap();
        let mut first = pool.holder("-g 4");
        let second = pool.holder("-g 4");
        let mut waiter = pool.waiter("-g 8");
        use_up_blocks(pool);

        // These use up the ledger's padding.
        let mut crowd = Vec::new();
        let refused = loop {
            let job = pool.job(&format!("--note {}", "x".repeat(1000)));
            let expected = crowd.len() + 4;
            pool.wait_status("a place or a refusal", |status| {
                status.leases().len() == expected || job.try_wait().is_some()
            });
            match job.try_wait() {
                Some(outcome) => break outcome,
                None => crowd.push(job),
            }
        };
        refused.exits(125).says("No space left");
        assert_eq!(pool.status().leases().len(), crowd.len() + 3);

        first.finish().succeeds();
        pool.run(&format!("release --force {}", second.lease()))
            .succeeds();
        assert_eq!(waiter.indices().len(), 8);
        waiter.finish().succeeds();
        for mut job in crowd {
            job.finish().succeeds();
        }
        pool.wait_empty();
    });
}

#[test_with::root()]
#[test]
fn pool_first_used_on_a_full_disk_works_once_there_is_room() {
    on_small_disk(|pool| {
        use_up_blocks(pool);
        pool.run("run -- true").exits(125).says("No space left");
        fs::remove_file(pool.dir().join("ballast")).unwrap();
        pool.run("run -g 8 --no-wait -- true").succeeds();
    });
}

#[test_with::root()]
#[test]
fn disk_without_inodes_refuses_new_leases_but_still_releases() {
    on_small_disk(|pool| {
        let mut holder = pool.holder("-g 4");
        let create = |number| File::create(pool.dir().join(format!("ballast{number}"))).err();
        assert_eq!(
            (0..).find_map(create).unwrap().kind(),
            io::ErrorKind::StorageFull
        );

        pool.run("run -- true").exits(125).says("No space left");
        assert_eq!(pool.status().devices_in("held"), holder.indices());
        holder.finish().succeeds();
        pool.wait_empty();
        pool.run("run -g 8 --no-wait -- true").succeeds();
    });
}

#[test_with::root()]
#[test]
fn waiters_outlast_a_full_disk_and_start_when_there_is_room() {
    on_small_disk(|pool| {
        let mut holder = pool.holder("-g 8");
        let waiters = Vec::from_iter((0..30).map(|_| pool.waiter("--gpu-mem 2G")));
        use_up_blocks(pool);
        holder.finish().succeeds();
        pool.wait_status("a job to lack room", |status| {
            waiters
                .iter()
                .any(|it| it.stderr().contains("No space left"))
                || status.leases().len() < 30
        });
        fs::remove_file(pool.dir().join("ballast")).unwrap();
        waiters.iter().for_each(|it| _ = it.wait_started());
    });
}
