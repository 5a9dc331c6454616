//! Queues of real `gpudibs run` jobs under what happens to a host overnight, with the timers running.
//!
//! `SOAK_ROUNDS` says how often each disturbance comes, and `SOAK_WAITERS` how long the idle queue is.

mod disk;
mod host;
mod idle;
mod rounds;
mod tally;

use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use fastrand::Rng;

use crate::common::{TestPool, compile_c};
use crate::setting;
use host::Host;
use rounds::Disturbance::{self, *};
use tally::{Count, Tally, Violation};

const HAS_RELEASED: bool = option_env!("RELEASED_GPUDIBS").is_some();
/// A round mostly waits for timers, so several pools run side by side.
const HOSTS: usize = 4;
const FEW_WAITERS: usize = 60;
/// How many rounds a sabotage may take to show.
const TRIES: usize = 20;

/// A way to break gpudibs on purpose. `sabotage.c` says what each does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    Fragile,
    Tacit,
    /// No waiter has a timer.
    Timeless,
    Traceless,
    Lax,
    Careless,
    Suspicious,
    Anxious,
}

impl Sabotage {
    fn compile(self, pool: &TestPool) -> PathBuf {
        let source = match self {
            Self::Timeless => "tests/soak/timeless.c",
            _ => "tests/soak/overnight/sabotage.c",
        };
        let shim = pool.path("sabotage");
        compile_c(source, &shim, &["-shared", "-fPIC", &format!("-D{self:?}")]);
        shim
    }
}

/// The least that has to happen, so that no part of the mix can drop out unnoticed.
fn quotas(each: u64) -> Vec<(Count, u64)> {
    let kinds = Disturbance::all();
    let rounds = each * kinds.len() as u64;
    let released = u64::from(HAS_RELEASED) * rounds / 4;
    let mut quotas = Vec::from_iter(kinds.into_iter().map(|kind| (Count::Rounds(kind), each)));
    quotas.extend([
        (Count::Grants, 6 * rounds),
        (Count::Holders, 2 * rounds),
        (Count::Waiters, 2 * rounds),
        (Count::ReleasedHolders, released),
        (Count::ReleasedWaiters, released),
        (Count::Refusals, rounds),
        (Count::Kills, rounds),
        (Count::Stops, each),
    ]);
    quotas
}

#[test]
fn queue_survives_disturbances() {
    let each = setting("SOAK_ROUNDS").unwrap_or(1);
    let seed = setting("SOAK_SEED").unwrap_or(1);
    let mut random = Rng::with_seed(seed);
    let mut agenda = Disturbance::all().repeat(each as usize);
    random.shuffle(&mut agenda);
    let (agenda, tally, start) = (Mutex::new(agenda), Tally::default(), Instant::now());
    let quotas = quotas(each);
    let is_met = |&(count, least): &(Count, u64)| tally.get(count) >= least;
    let violations = Mutex::new(Vec::new());
    // Spare rounds let the counts that depend on chance catch up.
    let spare = Mutex::new([StoppedWaiters; TRIES].to_vec());
    let next = || {
        let is_short = !quotas[Disturbance::all().len()..].iter().all(is_met);
        let is_clean = violations.lock().unwrap().is_empty();
        let planned = agenda.lock().unwrap().pop();
        planned.or_else(|| spare.lock().unwrap().pop().filter(|_| is_short && is_clean))
    };
    thread::scope(|scope| {
        for _ in 0..HOSTS {
            let (mut random, next, tally, violations) = (random.fork(), &next, &tally, &violations);
            scope.spawn(move || {
                let mut host = Host::new(tally, None, random.fork());
                while let Some(kind) = next() {
                    if let Err((violation, evidence)) = rounds::play(&mut host, kind) {
                        eprintln!("{violation:?} in a round of {kind:?}: {evidence}\n");
                        violations.lock().unwrap().push((kind, violation));
                        drop(host);
                        host = Host::new(tally, None, random.fork());
                    }
                }
            });
        }
    });

    println!("seed {seed}: {HOSTS} pools in {:.0?}", start.elapsed());
    for &(count, least) in &quotas {
        println!("{:>9} {count:?} (at least {least})", tally.get(count));
    }
    let violations = violations.into_inner().unwrap();
    println!("{:>9} Violations", violations.len());
    assert_eq!(violations, [], "a promise was broken");
    assert!(quotas.iter().all(is_met), "a count fell short");
}

#[test]
fn idle_queue_is_idle() {
    let waiters = setting("SOAK_WAITERS").map_or(FEW_WAITERS, |count| count as usize);
    for order in ["fair", "fifo"] {
        idle::check(waiters, order, None).unwrap();
    }
}

fn assert_is_noticed(sabotage: Sabotage, kind: Disturbance, expected: Violation) {
    let (tally, mut random) = (Tally::default(), Rng::with_seed(1));
    // A sabotage may break another promise first.
    let is_noticed = (0..TRIES).any(|_| {
        let mut host = Host::new(&tally, Some(sabotage), random.fork());
        let outcome = rounds::play(&mut host, kind);
        println!("{outcome:?}");
        outcome.is_err_and(|(violation, _)| violation == expected)
    });
    assert!(is_noticed);
}

#[test_with::root()]
#[test]
fn lost_request_is_noticed_when_a_full_disk_is_fatal() {
    assert_is_noticed(Sabotage::Fragile, FullDisk, Violation::LostRequests);
}

#[test_with::root()]
#[test]
fn silence_is_noticed_when_a_waiter_does_not_say_why() {
    assert_is_noticed(Sabotage::Tacit, FullDisk, Violation::Silences);
}

#[test]
fn idle_gpu_is_noticed_when_nobody_stands_in_for_a_stopped_waiter() {
    assert_is_noticed(Sabotage::Timeless, StoppedWaiters, Violation::Hangs);
}

#[test]
fn double_grant_is_noticed_when_a_lost_directory_leaves_no_trace() {
    assert_is_noticed(Sabotage::Traceless, LostDirectory, Violation::DoubleGrants);
}

#[test]
fn exposure_is_noticed_when_a_directory_is_made_again_for_all() {
    assert_is_noticed(Sabotage::Lax, LostDirectory, Violation::Exposures);
}

#[test]
fn survivor_is_noticed_when_the_keeper_adopts_no_orphans() {
    assert_is_noticed(Sabotage::Careless, Daemon, Violation::Survivors);
}

#[test]
fn harm_is_noticed_when_a_snapshot_is_taken_for_an_attack() {
    assert_is_noticed(Sabotage::Suspicious, Housekeeping, Violation::Harms);
}

#[test]
fn busy_queue_is_noticed_when_there_is_no_heartbeat() {
    let outcome = idle::check(FEW_WAITERS, "fair", Some(Sabotage::Anxious));
    assert_eq!(outcome.unwrap_err().0, Violation::Restlessness);
}
