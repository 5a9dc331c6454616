//! `gpudibs release`, `evict`, `suspend` and `resume`.

use clap::ArgMatches;
use gpudibs::{LeaseId, LeaseState, Options, Pool, Snapshot, printable};

use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::ui::output::{report, say};
use crate::ui::suggestions::no_such_lease;

pub fn release(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let current = std::env::var("GPUDIBS_LEASE").unwrap_or_default();
    let mut leases = args::values(matches, "lease");
    if leases.is_empty() && current.is_empty() {
        return Err(Failure::usage(
            "no lease was named and GPUDIBS_LEASE is not set; gpudibs status lists them",
        ));
    } else if leases.is_empty() {
        leases.push(&current);
    }
    let pool = Pool::open_with(options)?;
    Ok(try_each(leases, |lease| {
        let released = pool.release(lease, matches.get_flag("force"))?;
        if released.is_empty() {
            say(no_such_lease(&pool, lease, "nothing to release"));
        }
        for kept in released.iter().filter(|it| !it.ended) {
            say(format_args!(
                "lease {} will end when its processes and inner leases have; --force ends it now",
                kept.id
            ));
        }
        Ok(())
    }))
}

/// Runs `evict`, `suspend` or `resume`, and then says what state each lease is in.
pub fn change_state(command: &str, options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let mut changed = Vec::new();
    let exit = try_each(args::values(matches, "lease"), |lease| {
        let ids = match command {
            "evict" => pool.evict(lease),
            "suspend" => pool.suspend(lease),
            _ => pool.resume(lease),
        }?;
        if ids.is_empty() && command == "evict" {
            say(no_such_lease(&pool, lease, "nothing to evict"));
        } else if ids.is_empty() {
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
