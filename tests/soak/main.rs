//! Whole GPUs, shares, gangs and evictions under kill -9: no double grant, no lost wake-up, no growth.
//!
//! `SOAK_GRANTS` and `SOAK_KILLS` set the size. `SOAK_SEED` fixes each process's choices, though not
//! how the kernel interleaves them. `overnight` has the milder disturbances.

#[path = "../common/mod.rs"]
mod common;
#[path = "../stand_in/mod.rs"]
mod stand_in;

mod actor;
mod arena;
mod board;
mod footprint;
mod overnight;

use std::io::Write;
use std::time::{Duration, Instant};

use fastrand::Rng;

use arena::{Arena, KILLS_PER_ROUND, Sabotage};
use board::Count::{self, *};

const VIOLATIONS: [Count; 3] = [DoubleGrants, Hangs, Errors];
/// Rounds beyond those that the kills take, in which the rarer counts can catch up.
const SPARE_ROUNDS: u64 = 2000;
const PROGRESS_EVERY: Duration = Duration::from_secs(30);

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().expect(name))
}

/// Not by `eprintln`, which the harness would hide when the test passes.
fn report_skipped(part: &str) {
    _ = writeln!(std::io::stderr(), "skipped, as it needs root: {part}");
}

/// The least that has to happen, so that no part of the mix can drop out unnoticed.
fn quotas(grants: u64, kills: u64, has_containers: bool) -> [(Count, u64); 11] {
    [
        (Grants, grants),
        (Shares, grants / 10),
        (GangMembers, grants / 20),
        (Evictions, grants / 500),
        (Requeues, grants / 1000),
        (Waits, grants / 20),
        (Runs, kills / 50),
        (Kills, kills),
        (KillsUnderLock, kills / 100),
        (KillsInContainers, u64::from(has_containers) * kills / 50),
        (KillsOfRun, kills / 50),
    ]
}

#[test]
fn soak() {
    if let Ok(role) = std::env::var(actor::ROLE) {
        actor::play(&role);
    }
    let grants = setting("SOAK_GRANTS").unwrap_or(3000);
    let kills = setting("SOAK_KILLS").unwrap_or(200);
    let seed = setting("SOAK_SEED").unwrap_or(1);
    let mut random = Rng::with_seed(seed);
    let arena = Arena::new(None, &mut random);
    if !arena.has_containers {
        report_skipped("the soak's containers");
    }
    let board = arena.board;
    let quotas = quotas(grants, kills, arena.has_containers);
    let are_met = || {
        quotas
            .iter()
            .all(|&(count, least)| board.get(count) >= least)
    };
    let is_clean = || VIOLATIONS.iter().all(|&count| board.get(count) == 0);

    let (start, mut told) = (Instant::now(), Instant::now());
    let (mut rounds, mut most_files, mut warm) = (0, 0, None);
    while !are_met() && is_clean() && rounds < kills + grants / 100 + SPARE_ROUNDS {
        // Spreads the kills over all of the grants.
        let rounds_left = kills.saturating_sub(board.get(Kills)) / KILLS_PER_ROUND + 1;
        let grants_left = grants.saturating_sub(board.get(Grants));
        arena.round(grants_left / rounds_left, &mut random);
        rounds += 1;
        most_files = most_files.max(footprint::assert_directory_is_bounded(&arena.pool));
        if board.get(Grants) >= grants / 10 && is_clean() {
            warm.get_or_insert_with(|| footprint::of_workers(&arena));
        }
        if told.elapsed() > PROGRESS_EVERY {
            told = Instant::now();
            println!("{} grants, {} kills", board.get(Grants), board.get(Kills));
        }
    }

    let took = start.elapsed();
    println!("seed {seed}: {rounds} rounds in {took:.0?}, at most {most_files} files");
    for (count, least) in quotas {
        println!("{:>9} {count:?} (at least {least})", board.get(count));
    }
    for count in VIOLATIONS {
        println!("{:>9} {count:?}", board.get(count));
    }
    assert!(is_clean(), "a promise was broken");
    assert!(are_met(), "a count fell short");
    footprint::assert_no_growth(&warm.unwrap(), &footprint::of_workers(&arena));
    footprint::assert_nothing_is_left(&arena.pool);
}

fn assert_is_noticed(sabotage: Sabotage, violation: Count) {
    let mut random = Rng::with_seed(1);
    let arena = Arena::new(Some(sabotage), &mut random);
    let is_noticed = (0..SPARE_ROUNDS).any(|_| {
        arena.round(40, &mut random);
        arena.board.get(violation) > 0
    });
    assert!(is_noticed);
}

#[test_with::root()]
#[test]
fn double_grant_is_noticed_when_liveness_is_broken() {
    assert_is_noticed(Sabotage::Blind, DoubleGrants);
}

#[test]
fn lost_wake_up_is_noticed_when_nobody_is_woken() {
    assert_is_noticed(Sabotage::Mute, Hangs);
}
