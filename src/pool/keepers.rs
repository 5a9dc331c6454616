//! Which processes keep a lease, by the kernel's word alone.

use super::Pool;
use super::transaction::Transaction;
use crate::liveness::fifo;
use crate::liveness::process::{self, FileId};
use crate::sys::users;
use crate::{LeaseId, Result};

impl Pool {
    /// The pids of the processes that hold a lease's FIFOs open, as far as the caller may look into them.
    /// No pid comes from the ledger, so a process that is merely attached is not among them.
    pub fn keepers(&self, id: LeaseId) -> Result<Vec<u32>> {
        // The search may be slow, so it is made without the lock.
        let fifos = fifos_of(&Transaction::open(&self.0, false)?, id)?;
        let mut pids = Vec::from_iter(process::all().filter(|&pid| process::holds(pid, &fifos)));
        // Whoever wakes an owner has its FIFO open for a moment, but only with the lock.
        let transaction = Transaction::open(&self.0, false)?;
        let fifos = fifos_of(&transaction, id)?;
        pids.retain(|&pid| process::holds(pid, &fifos));
        Ok(pids)
    }
}

fn fifos_of(transaction: &Transaction<'_>, id: LeaseId) -> Result<Vec<FileId>> {
    let Some(entry) = transaction.ledger.get(id) else {
        return Ok(Vec::new());
    };
    entry.check_user(users::current())?;
    // The owner of a lease that has queued again keeps nothing of its last attempt.
    let own = entry.state().granted().map(|_| (id, None));
    let keep = entry.hold.as_ref().map(|hold| (id, Some(hold.attempt)));
    let fifos = own.into_iter().chain(keep);
    Ok(fifos
        .filter_map(|it| fifo::file_id(transaction.dir(), it))
        .collect())
}
