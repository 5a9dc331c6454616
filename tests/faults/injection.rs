//! A fault at the Nth file operation, with N rising until the command runs out of operations.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::build_shim;
use crate::common::*;

/// See inject.c.
const KINDS: [&str; 6] = ["error", "outage", "death", "short", "torn", "limit"];

/// Prints its lease's id, and the pool as it is while the command runs.
const REPORT: &str = "unset LD_PRELOAD; echo $GPUDIBS_LEASE; gpudibs status --json";

struct Rig {
    pool: TestPool,
    shim: PathBuf,
    /// Suffers the faults, with umask 077.
    victim: Identity,
    /// Must be able to carry on.
    successor: Identity,
}

impl Rig {
    fn for_one_user() -> Self {
        let pool = TestPool::new();
        let shim = build_shim(&pool, "inject");
        Self {
            pool,
            shim,
            victim: Identity::default(),
            successor: Identity::default(),
        }
    }

    fn for_two_users() -> Self {
        let (victim, successor) = (Identity::user(60_001), Identity::user(60_002));
        Self {
            victim,
            successor,
            ..Self::for_one_user()
        }
    }

    /// Calls `trial` with every kind of fault at every step. It must call `Fault::strike` once.
    fn at_every_step(&self, mut trial: impl FnMut(&Fault<'_>)) {
        for kind in KINDS {
            for step in 1.. {
                println!("{kind} at step {step}");
                self.pool.write("counter", 0u64.to_ne_bytes());
                let fault = Fault {
                    rig: self,
                    kind,
                    step,
                };
                trial(&fault);
                if !fault.has_struck() {
                    // Even the shortest transaction writes the ledger and its mirror.
                    assert!(step > 2, "the shim missed the library's calls");
                    break;
                }
            }
        }
    }

    /// Runs a job under the fault. If its command starts, its lease must be in the ledger.
    fn faulty_job(&self, fault: &Fault<'_>, keys: &str) {
        let mut arguments = vec!["run", "--no-wait"];
        arguments.extend(keys.split(' ').chain(["--", "sh", "-c", REPORT]));
        let outcome = fault.strike(&arguments);
        let (id, report) = outcome.stdout.split_once('\n').unwrap_or_default();
        match serde_json::from_str(report).map(Status) {
            Ok(status) => assert!(
                ["held", "orphaned"].contains(&status.state_of(id)),
                "{outcome:#?}"
            ),
            Err(_) => assert_ne!(outcome.code, Some(0), "{outcome:#?}"),
        }
    }

    /// The successor can have `free` GPUs, and the pool is left with only `expected` in it.
    fn check(&self, free: u32, expected: &[Value]) {
        // Before root's status, which no permission stops, can tidy up.
        let probe = format!("run -g {free} -- true");
        self.pool
            .gpudibs_as(self.successor, &probe)
            .run()
            .succeeds();
        let status = self
            .pool
            .wait_status("the victim's lease to end", |status| {
                status.leases().len() <= expected.len()
            });
        assert_eq!(holdings(&status), expected);
    }
}

struct Fault<'a> {
    rig: &'a Rig,
    kind: &'static str,
    step: u64,
}

impl Fault<'_> {
    fn strike(&self, arguments: &[&str]) -> Finished {
        let Rig {
            pool, shim, victim, ..
        } = self.rig;
        let outcome = pool
            .gpudibs_as(*victim, "")
            .args(arguments)
            .env("LD_PRELOAD", shim)
            .env("FAULT_UNDER", pool.dir().parent().unwrap())
            .env("FAULT_COUNTER", pool.path("counter"))
            .env("FAULT_KIND", self.kind)
            .env("FAULT_AT", self.step.to_string())
            .run();
        assert!(!outcome.stderr.contains("panicked"), "{outcome:#?}");
        if !self.has_struck() || self.kind == "short" {
            return outcome.succeeds();
        }
        if self.kind == "limit" && outcome.code != Some(0) {
            return outcome.says("`ulimit -n`");
        }
        if ["error", "outage"].contains(&self.kind) && outcome.code != Some(0) {
            return outcome.says("gpudibs: ");
        }
        outcome
    }

    fn has_struck(&self) -> bool {
        let counter = fs::read(self.rig.pool.path("counter")).unwrap();
        u64::from_ne_bytes(counter.try_into().unwrap()) >= self.step
    }
}

fn holdings(status: &Status) -> Vec<Value> {
    let essentials =
        |lease: &Value| serde_json::json!([lease["id"], lease["state"], lease["devices"]]);
    status.leases().iter().map(essentials).collect()
}

/// A holder, an orphan, a holder in a container, and a waiter, all on GPUs 0 to 2.
fn bystanders(pool: &TestPool) -> (Vec<Job>, Vec<Value>) {
    let holder = pool.holder("--devices 0");
    let orphan = pool.holder("--devices 1");
    orphan.signal(Signal::KILL);
    orphan.wait();
    let contained = Job::start(&mut pool.gpudibs_as(Identity::CONTAINER, "run --devices 2"));
    contained.wait_started();
    let waiter = pool.waiter("--devices 0");
    let expected = holdings(&pool.status());
    assert_eq!(expected.len(), 4);
    (vec![holder, orphan, contained, waiter], expected)
}

#[test]
fn fault_while_making_the_directory_blocks_nobody() {
    let rig = Rig::for_one_user();
    rig.at_every_step(|fault| {
        fs::remove_dir_all(rig.pool.dir()).unwrap();
        rig.faulty_job(fault, "-g 2");
        rig.check(8, &[]);
    });
}

#[test_with::root()]
#[test]
fn fault_while_making_the_ledger_blocks_no_other_user() {
    let rig = Rig::for_two_users();
    rig.at_every_step(|fault| {
        for name in rig.pool.files() {
            fs::remove_file(rig.pool.dir().join(name)).unwrap();
        }
        rig.faulty_job(fault, "-g 2");
        rig.check(8, &[]);
    });
}

/// `prepare` gets the pool, locked, before each trial.
fn job_among_bystanders(prepare: impl Fn(&TestPool)) {
    let rig = Rig::for_two_users();
    let (_jobs, expected) = bystanders(&rig.pool);
    rig.at_every_step(|fault| {
        let lock = rig.pool.lock();
        prepare(&rig.pool);
        drop(lock);
        rig.faulty_job(fault, "-g 2");
        rig.check(5, &expected);
    });
}

#[test_with::root()]
#[test]
fn fault_in_a_job_that_grows_the_ledger_loses_no_lease() {
    job_among_bystanders(|pool| {
        for name in LEDGER_FILES {
            pool.edit_file(name, |content| {
                // The document ends with a newline.
                content.truncate(content.trim_ascii_end().len() + 1)
            });
        }
    });
}

#[test_with::root()]
#[test]
fn fault_while_repairing_the_ledger_loses_no_lease() {
    job_among_bystanders(|pool| pool.damage(LEDGER_FILES[0]));
}

#[test_with::root()]
#[test]
fn fault_while_repairing_the_mirror_loses_no_lease() {
    job_among_bystanders(|pool| pool.damage(LEDGER_FILES[1]));
}

#[test_with::root()]
#[test]
fn fault_in_a_release_does_not_strand_the_waiter() {
    let rig = Rig::for_two_users();
    let (_jobs, expected) = bystanders(&rig.pool);
    rig.at_every_step(|fault| {
        let holder = Job::start(&mut rig.pool.gpudibs_as(rig.victim, "run --devices 7"));
        let id = holder.lease();
        let mut waiter = rig.pool.waiter("--devices 7");
        let released = fault.strike(&["release", "--force", &id]).code == Some(0);
        if !released && rig.pool.status().lease(&id).is_some() {
            assert!(!waiter.has_started());
            rig.pool.run(&format!("release --force {id}")).succeeds();
        }
        assert_eq!(waiter.indices(), [7]);
        waiter.finish().succeeds();
        rig.check(5, &expected);
    });
}
