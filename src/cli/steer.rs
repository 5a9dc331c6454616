//! `gpudibs evict`, `suspend` and `resume`.

use clap::ArgMatches;
use gpudibs::{LeaseId, LeaseState, Options, Pool, Snapshot, printable};

use crate::failure::{Exit, Failure, Result};
use crate::nearest::absence;
use crate::output::say;

type Change = fn(&Pool, &str) -> gpudibs::Result<Vec<LeaseId>>;

pub fn evict(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    steer(options, matches, Pool::evict, |pool, lease| {
        say(absence(pool, lease, "nothing to evict"));
        Ok(())
    })
}

pub fn suspend(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    steer(options, matches, Pool::suspend, refuse)
}

pub fn resume(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    steer(options, matches, Pool::resume, refuse)
}

fn refuse(pool: &Pool, lease: &str) -> Result<()> {
    Err(Failure::other(absence(
        pool,
        lease,
        "gpudibs status lists them",
    )))
}

/// Tries every lease, and exits as for the first that failed.
fn steer(
    options: &Options,
    matches: &ArgMatches,
    change: Change,
    if_absent: fn(&Pool, &str) -> Result<()>,
) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let (mut changed, mut failed) = (Vec::new(), None);
    for lease in matches.get_many::<String>("lease").unwrap_or_default() {
        let outcome = change(&pool, lease).map_err(Failure::from).and_then(|ids| {
            if ids.is_empty() {
                return if_absent(&pool, lease);
            }
            changed.extend(ids);
            Ok(())
        });
        if let Err(failure) = outcome {
            failed.get_or_insert(failure.report());
        }
    }
    if !changed.is_empty() {
        let snapshot = pool.snapshot()?;
        changed.iter().for_each(|&id| say(standing(id, &snapshot)));
    }
    Ok(failed.unwrap_or(Exit::SUCCESS))
}

fn standing(id: LeaseId, snapshot: &Snapshot) -> String {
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
