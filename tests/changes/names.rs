//! Finding a lease by its name, and finding its script and its processes.

use crate::*;

#[test]
fn within_takes_a_name() {
    let pool = TestPool::new();
    // The second name is also a well-formed id.
    for name in ["My-Sweep", "experiment1"] {
        let outer = pool.holder(&format!("-g 2 --name {name}"));
        let inner = pool.holder(&format!("--within {name}"));
        assert_eq!(field(&pool, &inner.lease(), "within"), outer.lease());
    }
    let mistyped = pool.run("run --within sweep -- true");
    mistyped
        .exits(2)
        .says("no lease has the id or name \"sweep\"");
}

#[test]
fn owners_script_is_stored_and_its_arguments_are_not() {
    let pool = TestPool::new();
    pool.write("train.sh", "gpudibs acquire --owner $$; read line");
    let _shell = pool
        .command("sh")
        .args(["-e", "train.sh", "secret"])
        .start();
    let status = pool.wait_status("the lease", |it| !it.leases_in("held").is_empty());
    assert_eq!(status.leases()[0]["script"], "train.sh");
    let ledger = std::fs::read_to_string(pool.dir().join(LEDGER_FILES[0])).unwrap();
    assert!(!ledger.contains("secret"));
    pool.run("run -g 8 --no-wait -- true").says("sh train.sh");
}

#[test]
fn keepers_are_the_holders_of_the_fifos_and_neither_watchers_nor_attached_pids() {
    let pool = TestPool::new();
    let library = pool.open();
    let job = pool.holder("-g 8");
    let id = job.lease().parse().unwrap();
    let bystander = pool.command("cat").start();
    library.attach(id, &[bystander.pid()]).unwrap();
    let watcher = pool.waiter("");
    let keepers = library.keepers(id).unwrap();
    let is_keeper = |pid| keepers.contains(&pid);
    assert!(
        is_keeper(job.pid()) && is_keeper(job.command_pid()),
        "{keepers:?}"
    );
    assert!(!is_keeper(bystander.pid()) && !is_keeper(watcher.pid()));
}
