//! What can be done to a pool without owning the lease.

use super::transaction::Transaction;
use super::{Pool, Shared, attach};
use crate::ledger::{Attached, Entry, Ledger, Now};
use crate::liveness::{self, process};
use crate::sys::users;
use crate::{Error, ErrorKind, LeaseId, Result, Survivor, policy, printable};

/// A lease that [`Pool::release`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Released {
    /// Its id.
    pub id: LeaseId,
    /// False if attached processes or inner leases still keep it.
    pub ended: bool,
}

impl Pool {
    /// The leases that an id, name or app stands for in calls such as [`release`](Self::release).
    pub fn look_up(&self, lease: &str) -> Result<Vec<LeaseId>> {
        let transaction = Transaction::open(&self.0, false)?;
        policy::look_up(&transaction.ledger, lease, users::current())
    }

    /// Releases a lease by its id, name or app, and gives nothing if it was already gone.
    /// `force` ends it whatever still runs on its devices.
    pub fn release(&self, lease: &str, force: bool) -> Result<Vec<Released>> {
        let mut transaction = Transaction::open(&self.0, true)?;
        let ids = policy::look_up(&transaction.ledger, lease, users::current())?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        for &id in &ids {
            release(&mut transaction, id, force)?;
        }
        transaction.reap_front(&ids);
        let ledger = transaction.finish()?.ledger;
        Ok(ids
            .into_iter()
            .map(|id| Released {
                id,
                ended: ledger.get(id).is_none(),
            })
            .collect())
    }

    /// Asks leases, found by id, name or app, to stop, each with the rest of its gang. They stay
    /// charged until their processes are gone. Gives those that it found.
    pub fn evict(&self, lease: &str) -> Result<Vec<LeaseId>> {
        self.change(lease, policy::evict)
    }

    /// Ends leases for good. A holder is asked to stop as by [`evict`](Self::evict), but does not
    /// requeue, and a waiting or suspended request is withdrawn.
    pub fn cancel(&self, lease: &str) -> Result<Vec<LeaseId>> {
        self.change(lease, policy::cancel)
    }

    /// Parks leases until they are resumed. A holder is first asked to stop, and needs `requeue`.
    pub fn suspend(&self, lease: &str) -> Result<Vec<LeaseId>> {
        self.change(lease, policy::suspend)
    }

    /// Puts suspended leases back in the queue, in their old places.
    pub fn resume(&self, lease: &str) -> Result<Vec<LeaseId>> {
        self.change(lease, policy::resume)
    }

    fn change(
        &self,
        lease: &str,
        change: fn(&mut Ledger, &[LeaseId], Now) -> Result<()>,
    ) -> Result<Vec<LeaseId>> {
        let mut transaction = Transaction::begin(&self.0)?;
        transaction.require_known_features()?;
        let found = policy::look_up(&transaction.ledger, lease, users::current())?;
        let ids = policy::whole_gangs(&transaction.ledger, &found);
        change(&mut transaction.ledger, &ids, transaction.now)?;
        transaction.reap();
        transaction.finish().map(|_| ids)
    }

    /// [`Lease::attach`](crate::Lease::attach), for a process that has only the lease's id.
    pub fn attach(&self, id: LeaseId, pids: &[u32]) -> Result<()> {
        attach::attach(&self.0, id, pids)
    }
}

fn release(transaction: &mut Transaction<'_>, id: LeaseId, force: bool) -> Result<()> {
    let (me, _) = process::current();
    let entry = transaction
        .ledger
        .get(id)
        .cloned()
        .ok_or_else(|| id.ended())?;
    let is_mine = entry.hold.iter().any(|hold| hold.has_attached(&me));
    let owner_runs = || !liveness::probe(transaction.dir(), &entry, transaction.now).owner_gone;
    if entry.supervised && !force && !is_mine && entry.owner != me && owner_runs() {
        let message = format!(
            "lease {id} is in use by {} (pid {}); end that, or force the release",
            printable(&entry.program),
            entry.owner.pid
        );
        return Err(Error::new(ErrorKind::InUse, message));
    }
    // Whatever a later version has written, a process may let go of its own lease.
    if force || !(is_mine || entry.owner == me) {
        transaction.require_known_features()?;
    }
    if force {
        transaction.recorder.note_force(
            &transaction.ledger,
            &entry,
            users::current(),
            transaction.now,
        );
        policy::force_end(&mut transaction.ledger, id, transaction.now);
    } else {
        policy::release(&mut transaction.ledger, id, &me);
    }
    if !is_mine {
        transaction.wake(id);
    }
    Ok(())
}

/// The attached processes that are not known to be gone.
pub(super) fn survivors(pool: &Shared, entry: &Entry) -> Vec<Survivor> {
    let Some(hold) = entry.hold.as_ref().filter(|hold| !hold.attached.is_empty()) else {
        return Vec::new();
    };
    let dir = pool.location.open().ok();
    let runs = |one: &&Attached| {
        dir.as_ref()
            .is_none_or(|dir| !liveness::attached(dir, entry, hold, one).is_dead())
    };
    hold.attached
        .iter()
        .filter(runs)
        .map(Survivor::of)
        .collect()
}
