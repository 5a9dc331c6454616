//! `gpudibs release`.

use clap::ArgMatches;
use gpudibs::{Options, Pool};

use crate::failure::{Exit, Failure, Result};
use crate::nearest::absence;
use crate::output::say;

/// Tries every lease, and exits as for the first that failed.
pub fn release(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let leases: Vec<String> = match matches.get_many("lease") {
        Some(named) => named.cloned().collect(),
        None => vec![current_lease()?],
    };
    let pool = Pool::open_with(options)?;
    let mut failed = None;
    for lease in &leases {
        if let Err(failure) = release_one(&pool, lease, matches.get_flag("force")) {
            failed.get_or_insert(failure.report());
        }
    }
    Ok(failed.unwrap_or(Exit::SUCCESS))
}

fn current_lease() -> Result<String> {
    let lease = std::env::var("GPUDIBS_LEASE").ok();
    lease.filter(|id| !id.is_empty()).ok_or_else(|| {
        Failure::usage("no lease was named and GPUDIBS_LEASE is not set; gpudibs status lists them")
    })
}

fn release_one(pool: &Pool, lease: &str, force: bool) -> Result<()> {
    let released = pool.release(lease, force)?;
    if released.is_empty() {
        say(absence(pool, lease, "nothing to release"));
    }
    for kept in released.iter().filter(|it| !it.ended) {
        say(format_args!(
            "lease {} will end when its processes and inner leases have; --force ends it now",
            kept.id
        ));
    }
    Ok(())
}
