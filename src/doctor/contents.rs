//! The config, the lock, the ledger and the history.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::OFlags;

use super::Check;
use crate::config::FILE_NAME;
use crate::inventory::Machine;
use crate::ledger::{Account, Entry, WHOLE, fraction};
use crate::pool::Shared;
use crate::pool::Transaction;
use crate::request::Selector;
use crate::store::{Dir, LedgerFiles, Locked, MAIN, history};
use crate::sys::users;
use crate::text::{counted, quoted};
use crate::{format_duration, liveness, policy};

pub(super) fn config(pool: &Shared, machine: &Machine, check: &mut Check<'_>) {
    let path = pool.location.path().join(FILE_NAME);
    let edit = format!("correct {}", path.display());
    let config = match pool
        .location
        .open()
        .and_then(|dir| pool.local().config(&dir))
    {
        Ok(config) => config,
        Err(error) => {
            let sentences = error.to_string().replace("?\n", "? ").replace('\n', ". ");
            return check.problem(&sentences, &edit);
        }
    };
    if let Some(mode) = mode_that_shuts_out(pool.location.path(), &path) {
        let path = path.display();
        check.problem(
            &format!("{path} has mode {mode:o}, so users who cannot read it are granted nothing"),
            &format!("`chmod a+r {path}`"),
        );
    }
    for name in config.delegates.iter().filter(|name| !is_a_user(name)) {
        check.warning(
            &format!(
                "`delegates` names {}, and no user here is called that",
                quoted(name)
            ),
            &format!("compare with `id -un` as that user, and {edit}"),
        );
    }
    for warning in &config.warnings {
        check.warning(
            warning,
            &format!("{edit}, unless a later gpudibs reads that key"),
        );
    }
    let devices = machine.list();
    let is_stale = |selector: &&Selector| {
        !devices.is_empty()
            && !devices
                .iter()
                .any(|device| selector.matches(device.uuid(), device.bus_id()))
    };
    for stale in config.exclude.iter().filter(is_stale) {
        check.warning(
            &format!("`exclude` names {stale}, and no device here has that UUID"),
            &format!("compare with `gpudibs devices`, and {edit}"),
        );
    }
    let usable = devices
        .iter()
        .filter(|&&device| device.instance.is_none() && !config.excludes(device));
    let usable = usable.count() as u64;
    let promised: u64 = config.queues.values().filter_map(|queue| queue.quota).sum();
    if !devices.is_empty() && promised > usable * WHOLE {
        let promised = fraction(promised);
        check.warning(
            &format!(
                "the queues' quotas add up to {promised}, and the pool has {}",
                counted(usable, "GPU")
            ),
            &format!(
                "lower them in {}, or they cannot all be met",
                path.display()
            ),
        );
    }
    check.otherwise(&if path.exists() {
        format!("{} is valid", path.display())
    } else {
        format!("there is no {FILE_NAME}, so the defaults apply")
    });
}

/// The file's mode, if some who may lease in the directory cannot read it.
fn mode_that_shuts_out(dir: &Path, file: &Path) -> Option<u32> {
    let (dir, file) = (dir.metadata().ok()?, file.metadata().ok()?);
    let all_read = file.mode() & 0o004 != 0;
    let group_reads = if file.gid() == dir.gid() {
        file.mode() & 0o040 != 0
    } else {
        all_read
    };
    let shuts_out =
        (dir.mode() & 0o002 != 0 && !all_read) || (dir.mode() & 0o020 != 0 && !group_reads);
    shuts_out.then_some(file.mode() & 0o7777)
}

/// Only a user without a name is known by number.
fn is_a_user(name: &str) -> bool {
    matches!(users::account(name), Account::Uid(uid) if users::name(uid) == name)
}

/// Checks the lock, and says whether it could be taken.
pub(super) fn lock(pool: &Shared, check: &mut Check<'_>) -> bool {
    let taken = Locked::take(&pool.location, pool.lock_timeout).map(drop);
    if let Err(error) = &taken {
        check.failed(error, "use a file system that supports flock");
    }
    check.otherwise("free");
    taken.is_ok()
}

pub(super) fn ledger(pool: &Shared, check: &mut Check<'_>) {
    let opened = Transaction::open(pool, false);
    let mut transaction = match opened.and_then(|one| one.require_known_features().map(|()| one)) {
        Ok(transaction) => transaction,
        Err(error) => {
            let remedy =
                "make both allocations files plain files that every user of the pool can write";
            return check.failed(&error, remedy);
        }
    };
    copies(transaction.dir(), check);
    transaction.reap();
    let is_unknown = |entry: &&Entry| {
        let life = liveness::first_alive(transaction.dir(), entry, transaction.now);
        matches!(life, liveness::Life::Unknown)
    };
    for Entry { id, .. } in transaction.ledger.leases.iter().filter(is_unknown) {
        check.warning(
            &format!("lease {id} is kept because its processes cannot be seen from here"),
            &format!("run `gpudibs status` on the host itself, or `gpudibs release --force {id}` if they are gone"),
        );
    }
    for entry in &transaction.ledger.leases {
        let (id, now) = (entry.id, transaction.now);
        if let Some(stop) = entry
            .stop()
            .filter(|it| policy::is_missed(it.deadline, now))
        {
            let late = format_duration(Duration::from_millis(now.millis - stop.deadline));
            check.warning(
                &format!("lease {id} was asked to stop, and is {late} past its grace"),
                &format!("`gpudibs evict --kill {id}`, as its user or as root. If that finds nothing to end, `gpudibs release --force {id}`"),
            );
        }
    }
    check.otherwise(&format!(
        "whole, with {}",
        counted(transaction.ledger.leases.len(), "lease")
    ));
}

/// Damage that the next transaction would mend in silence.
fn copies(dir: &Dir<'_>, check: &mut Check<'_>) {
    let was_used = dir.path().join(MAIN).exists();
    match LedgerFiles::open(dir, false, None) {
        Ok((_, None)) if was_used => check.warning(
            "both copies are damaged, and no lease depends on them",
            "`gpudibs status` starts afresh; repeat any drains afterwards",
        ),
        Ok((files, Some(_))) if files.needs_repair() => check.warning(
            "one of its two copies is damaged or behind, as after a kill in mid-write",
            "`gpudibs status` restores it from the other",
        ),
        _ => {}
    }
}

pub(super) fn history(pool: &Shared, check: &mut Check<'_>) {
    let path = pool.location.path().join(history::CURRENT);
    let opened = pool
        .location
        .open()
        .map(|dir| dir.open_file(history::CURRENT, OFlags::WRONLY));
    match opened {
        Ok(Err(cause)) => check.warning(
            &format!(
                "nothing that you do is recorded in {}: {cause}",
                path.display()
            ),
            "move it away, and the next lease starts a new one",
        ),
        _ => check.otherwise("is being recorded"),
    }
}
