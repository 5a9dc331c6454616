//! `gpudibs release`: gives back leases or some of their GPUs, and keeps the caller's shell in step.

use clap::ArgMatches;
use gpudibs::{ErrorKind, LeaseId, Options, Pool, Snapshot, printable};

use super::control::{named_or_own, try_each};
use super::shell_env::ShellEnv;
use super::{shell, variables};
use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::sys::signals;
use crate::ui::leases::gpus_of;
use crate::ui::output::{print, say};
use crate::ui::suggestions::no_such_lease;

pub fn release(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let leases = named_or_own(matches)?;
    let pool = Pool::open_with(options)?;
    let mut released = Vec::new();
    let exit = match (args::values(matches, "devices").join(","), &leases[..]) {
        (_, leases) if !matches.contains_id("devices") => try_each(leases, |lease| {
            released.extend(release_whole(&pool, lease, matches.get_flag("force"))?);
            Ok(())
        }),
        (devices, [lease]) => release_part(&pool, lease, &devices).map(|()| Exit::SUCCESS)?,
        _ => return Err(Failure::usage("--devices is for one lease at a time")),
    };
    if variables::own_lease().is_none() {
        return Ok(exit);
    }
    let snapshot = pool.snapshot()?;
    let shell = ShellEnv::following(&snapshot, &released);
    if matches.contains_id("format") {
        print(&shell.script())?;
    } else if let Some(notice) = stale_notice(&shell) {
        say(notice);
    }
    if shell.changes_lease() {
        tell_of_other_leases(&snapshot, &released);
    }
    Ok(exit)
}

/// Returns the leases that it released.
fn release_whole(pool: &Pool, lease: &str, force: bool) -> Result<Vec<LeaseId>> {
    let released = match pool.release(lease, force) {
        Err(refusal) if refusal.kind() == ErrorKind::InUse && shell::is_shell(pool, lease) => {
            return close_shell(pool, lease).map(|()| Vec::new());
        }
        released => released?,
    };
    if released.is_empty() && variables::own_lease().is_none_or(|own| own.to_string() != lease) {
        say(no_such_lease(pool, lease, "nothing to release"));
    } else if released.is_empty() {
        say(format_args!(
            "lease {lease} has already ended; nothing to release"
        ));
    }
    for kept in released.iter().filter(|it| !it.ended) {
        say(format_args!(
            "lease {} will end when its processes and inner leases have; --force ends it now",
            kept.id
        ));
    }
    Ok(released.iter().map(|it| it.id).collect())
}

/// The lease of a `gpudibs shell` stays charged until what runs in the shell has stopped.
fn close_shell(pool: &Pool, lease: &str) -> Result<()> {
    // This process may be in that shell, and so get its TERM.
    signals::block(libc::SIGTERM);
    for id in pool.cancel(lease)? {
        say(format_args!(
            "lease {id} will end once its shell has closed"
        ));
    }
    Ok(())
}

fn release_part(pool: &Pool, lease: &str, devices: &str) -> Result<()> {
    let left = pool.release_devices(lease, devices)?;
    let gpus = gpus_of(&left, &pool.snapshot()?);
    say(format_args!("lease {} now has {gpus}", left.id));
    if variables::own_lease() != Some(left.id) {
        say("its programs still see the GPUs that it gave back, and must leave them alone");
    }
    Ok(())
}

fn stale_notice(shell: &ShellEnv) -> Option<String> {
    let what = match shell.lease() {
        _ if shell.hides_gpus() => {
            "CUDA_VISIBLE_DEVICES is stale: it names GPUs that this shell no longer has. To hide them".to_owned()
        }
        Some(earlier) if shell.changes_lease() => {
            format!("this shell's variables are stale. To go back to lease {earlier}")
        }
        _ => return None,
    };
    let remedy = match shell.changes_lease() {
        true => "eval \"$(gpudibs release --format sh)\"".to_owned(),
        // After a partial release, that would give back the rest too.
        false => shell.script().trim_end().replace('\n', "; "),
    };
    Some(format!("{what}:\n  {}", printable(&remedy)))
}

/// The variables of an earlier lease come back only with `eval`, and only for one lease at a time.
fn tell_of_other_leases(snapshot: &Snapshot, released: &[LeaseId]) {
    let mut others = ShellEnv::acquired(snapshot);
    others.retain(|it| !released.contains(&it.id));
    for lease in others {
        let (id, gpus) = (lease.id, gpus_of(lease, snapshot));
        say(format_args!(
            "this shell still has lease {id}, with {gpus}; `gpudibs release {id}` ends it"
        ));
    }
}
