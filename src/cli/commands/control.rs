//! `gpudibs suspend` and `resume`, and what other commands on leases share with them.

use clap::ArgMatches;
use gpudibs::{LeaseId, LeaseState, LeaseStatus, Options, Pool, Snapshot, printable};

use super::variables::LEASE;
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::ui::output::{report, say};
use crate::ui::suggestions::no_such_lease;

/// The words that were typed, or else the caller's own lease.
pub fn named_or_own(matches: &ArgMatches) -> Result<Vec<String>> {
    let own = || std::env::var(LEASE).ok().filter(|it| !it.is_empty());
    match args::values(matches, "lease") {
        named if !named.is_empty() => Ok(named.into_iter().map(str::to_owned).collect()),
        _ => own().map(|own| vec![own]).ok_or_else(|| {
            Failure::usage(
                "no lease was named and GPUDIBS_LEASE is not set; gpudibs status lists them",
            )
        }),
    }
}

/// The leases that the pool takes this id, name or app to mean.
pub fn named(pool: &Pool, word: &str) -> Result<Vec<LeaseStatus>> {
    let ids = pool.look_up(word)?;
    let mut leases = pool.snapshot()?.leases;
    leases.retain(|it| ids.contains(&it.id));
    Ok(leases)
}

/// Runs `suspend` or `resume`, and then says what state each lease is in.
pub fn change_state(command: &str, options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let mut changed = Vec::new();
    let exit = try_each(args::values(matches, "lease"), |lease| {
        let ids = match command {
            "suspend" => pool.suspend(lease),
            _ => pool.resume(lease),
        }?;
        if ids.is_empty() {
            let message = no_such_lease(&pool, lease, "gpudibs status lists them");
            return Err(Failure::other(message));
        }
        changed.extend(ids);
        Ok(())
    });
    describe_all(&pool, &changed).map(|()| exit)
}

/// Says how each lease stands now.
pub fn describe_all(pool: &Pool, ids: &[LeaseId]) -> Result<()> {
    if !ids.is_empty() {
        let snapshot = pool.snapshot()?;
        ids.iter().for_each(|&id| say(describe(id, &snapshot)));
    }
    Ok(())
}

/// Tries every item and reports every failure. The exit code is that of the first failure.
pub fn try_each<T>(
    items: impl IntoIterator<Item = T>,
    mut action: impl FnMut(T) -> Result<()>,
) -> Exit {
    let failures = items.into_iter().filter_map(|item| action(item).err());
    let exits: Vec<Exit> = failures.map(report).collect();
    exits.first().copied().unwrap_or(Exit::SUCCESS)
}

fn describe(id: LeaseId, snapshot: &Snapshot) -> String {
    let Some(lease) = snapshot.leases.iter().find(|lease| lease.id == id) else {
        return format!("lease {id} has ended");
    };
    let state = lease.state.as_str();
    match &lease.reason {
        Some(reason) if lease.state != LeaseState::Suspended => {
            format!("lease {id} is {state}: {}", printable(reason))
        }
        _ => format!("lease {id} is {state}"),
    }
}
