//! Recording processes that keep a lease.

use std::cell::LazyCell;

use rustix::fs::OFlags;

use super::Shared;
use super::admin::not_granted;
use super::transaction::Transaction;
use crate::ledger::{Attached, Hold};
use crate::liveness::{self, fifo, process};
use crate::sys::users;
use crate::{Error, ErrorKind, LeaseId, Result, limits};

/// Those of the processes that still run.
pub(super) fn identify(pids: &[u32], has_descriptor: bool) -> Result<Vec<Attached>> {
    let record = |(process, name)| Attached {
        process,
        name,
        has_descriptor,
        ..Attached::default()
    };
    let found: Vec<_> = pids
        .iter()
        .filter_map(|&pid| process::identify(pid))
        .map(record)
        .collect();
    if found.is_empty() && !pids.is_empty() {
        let message = format!("cannot attach pid {}: no such process is running", pids[0]);
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(found)
}

pub(super) fn check_count(attached: &[Attached]) -> Result<()> {
    if attached.len() <= limits::ATTACHED {
        return Ok(());
    }
    let message = format!(
        "a lease cannot have more than {} processes attached",
        limits::ATTACHED
    );
    Err(Error::new(ErrorKind::Limit, message))
}

pub(super) fn attach(pool: &Shared, id: LeaseId, pids: &[u32]) -> Result<()> {
    record(pool, id, identify(pids, false)?)
}

pub(super) fn record(pool: &Shared, id: LeaseId, newcomers: Vec<Attached>) -> Result<()> {
    let mut transaction = Transaction::open(pool, true)?;
    transaction.reap_around(id);
    let entry = transaction.entry(id)?.clone();
    entry.check_user(users::current())?;
    let hold = entry.hold.as_ref().filter(|_| entry.ticket.is_none());
    let hold = hold.ok_or_else(|| not_granted(id))?;
    let dir = transaction.dir();
    let keep = LazyCell::new(|| dir.open_fifo(&fifo::keep_name(id, hold.attempt), OFlags::WRONLY));
    let has_descriptor = |pid| keep.as_ref().is_ok_and(|keep| process::has_open(pid, keep));
    let mut attached = hold.attached.clone();
    attached.retain(|one| !liveness::attached(dir, &entry, hold, one).is_dead());
    for mut newcomer in newcomers {
        if attached.iter().all(|one| one.process != newcomer.process) {
            newcomer.has_descriptor =
                newcomer.has_descriptor || has_descriptor(newcomer.process.pid);
            attached.push(newcomer);
        }
    }
    check_count(&attached)?;
    transaction.entry(id)?.hold = Some(Hold {
        attached,
        deserted_at: None,
        ..hold.clone()
    });
    transaction.adds = true;
    transaction.finish().map(drop)
}
