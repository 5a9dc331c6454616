//! Recording processes that keep a lease.

use std::cell::LazyCell;

use rustix::fs::OFlags;

use super::Shared;
use super::transaction::Transaction;
use crate::ledger::Attached;
use crate::liveness::{self, fifo, process};
use crate::sys::users;
use crate::{Error, ErrorKind, LeaseId, Result, policy};

/// Records for those of the processes that still run.
pub(super) fn identify(pids: &[u32], has_descriptor: bool) -> Result<Vec<Attached>> {
    let record = |(process, name)| Attached {
        process,
        name,
        has_descriptor,
        ..Attached::default()
    };
    let mut found = Vec::new();
    for &pid in pids {
        found.extend(process::try_identify(pid)?.map(record));
    }
    if found.is_empty() && !pids.is_empty() {
        let message = format!("cannot attach pid {}: no such process is running", pids[0]);
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(found)
}

pub(super) fn attach(pool: &Shared, id: LeaseId, pids: &[u32]) -> Result<()> {
    let newcomers = identify(pids, false)?;
    let mut transaction = Transaction::open(pool, true)?;
    record(&mut transaction, id, newcomers)?;
    transaction.finish().map(drop)
}

pub(super) fn record(
    transaction: &mut Transaction<'_>,
    id: LeaseId,
    newcomers: Vec<Attached>,
) -> Result<()> {
    transaction.reap_around(id);
    let entry = transaction.entry(id)?.clone();
    entry.check_user(users::current())?;
    let hold = entry.state().granted().ok_or_else(|| id.not_granted())?;
    let dir = transaction.dir();
    let keep = LazyCell::new(|| dir.open_fifo(&fifo::keep_name(id, hold.attempt), OFlags::WRONLY));
    let has_descriptor = |pid| keep.as_ref().is_ok_and(|keep| process::has_open(pid, keep));
    let mut attached = hold.attached.clone();
    attached.retain(|one| !liveness::attached(dir, &entry, hold, one).is_dead());
    for mut added in newcomers {
        if attached.iter().all(|one| one.process != added.process) {
            added.has_descriptor = added.has_descriptor || has_descriptor(added.process.pid);
            attached.push(added);
        }
    }
    transaction.grows = true;
    policy::attach(&mut transaction.ledger, id, attached)
}
