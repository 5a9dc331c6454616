//! What a user outside the state directory's group is told.

use std::os::unix::fs::chown;

use crate::common::*;

const GROUP: u32 = 60_100;
const RUN: &str = "run -- true";
const JOIN: &str = "`sudo usermod --append --groups gpu ana`";

/// Runs gpudibs as ana, with no supplementary group, where /etc/group has these lines.
fn as_ana(pool: &TestPool, groups: &str, arguments: &str) -> Finished {
    pool.write("passwd", "ana:x:60001:60001::/:/bin/sh\n");
    pool.write("group", groups);
    let script = "mount --bind passwd /etc/passwd && mount --bind group /etc/group && \
                  exec setpriv --reuid=60001 --regid=60001 --clear-groups \"$@\"";
    let mut command = pool.command("unshare");
    command.args(["--mount", "sh", "-c", script, "sh"]);
    command.arg(pool.reachable_binary());
    command.args(arguments.split(' ')).run()
}

fn pool_of_the_group(mode: u32) -> TestPool {
    let pool = TestPool::new();
    chown(pool.dir(), None, Some(GROUP)).unwrap();
    set_mode(&pool.dir(), mode);
    pool
}

#[test_with::root()]
#[test]
fn outsider_is_told_the_group_and_how_to_join_it() {
    for bits in [0o2770, 0o2775] {
        let pool = pool_of_the_group(bits);
        // Before there is a ledger, and after.
        for _ in 0..2 {
            let refused = as_ana(&pool, "gpu:x:60100:\n", RUN).exits(125);
            refused.says("is for the group gpu").says(JOIN);
            pool.run(RUN).succeeds();
        }
        let doctor = as_ana(&pool, "gpu:x:60100:\n", "doctor");
        assert!(doctor.stdout.contains(JOIN), "{doctor:#?}");
    }
}

#[test_with::root()]
#[test]
fn new_member_is_told_to_log_in_again() {
    let refused = as_ana(&pool_of_the_group(0o2770), "gpu:x:60100:ana\n", RUN);
    refused.says("Log in again").says("`newgrp gpu`");
}

#[test_with::root()]
#[test]
fn group_without_a_name_is_given_by_number() {
    as_ana(&pool_of_the_group(0o2770), "", RUN).says("--group-add 60100");
}

#[test_with::root()]
#[test]
fn group_that_would_not_help_is_not_named() {
    let refused = as_ana(&pool_of_the_group(0o2750), "gpu:x:60100:\n", RUN);
    let refused = refused.says("Permission denied");
    assert!(!refused.stderr.contains("group"), "{refused:#?}");
}
