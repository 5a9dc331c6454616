//! How an owner notices that its lease or its FIFOs have gone from the directory, and puts them back.

use std::time::{Duration, Instant};

use rustix::io::DupFlags;

use super::lease::{Handle, Phase, State};
use super::transaction::{Outcome, Transaction};
use crate::liveness::fifo::{self, Fifo};
use crate::policy::Backup;
use crate::store::{Dir, MAIN};
use crate::sys::fork::PrivateFd;
use crate::{Error, ErrorKind, Result};

/// How often an owner with no other timer looks at the directory.
pub(super) const PERIOD: Duration = Duration::from_secs(2);
/// How long the directory's parent must be missing before the pool counts as gone for good.
const PATIENCE: Duration = Duration::from_secs(10);

impl State {
    /// Empties the owner's FIFO, and says whether it had been woken.
    pub fn take_wakeups(&mut self) -> bool {
        let heard = self
            .owner_fifo
            .as_ref()
            .and_then(|own| fifo::take_wakeups(&**own));
        self.backup.take_if(|_| heard == Some(true));
        heard.is_some()
    }

    /// The backup, unless somebody has ended the lease. Any wake-up is left to be found.
    pub fn backup_to_restore(&mut self) -> Option<&Backup> {
        if self.take_wakeups() {
            self.owner_fifo
                .iter()
                .for_each(|own| fifo::wake_own(&**own));
        }
        self.backup.as_ref()
    }

    /// Lets the history show a release, if the process exits before the ledger can be told.
    pub fn note_clean_end(&self) {
        self.owner_fifo
            .iter()
            .for_each(|own| fifo::note_clean_end(&**own));
    }
}

impl Handle {
    /// Opens a transaction in which the lease and its FIFOs are in place, unless it was ended.
    pub fn open_transaction(&self, state: &mut State) -> Result<Transaction<'_>> {
        let mut transaction = Transaction::restoring(&self.pool, true, state.backup_to_restore())?;
        if transaction.own_entry(self.token()).is_err() {
            return Ok(transaction);
        }
        for fifo in lost_fifos(state, transaction.dir()) {
            let fresh = transaction.hold_fifo(fifo)?;
            if fifo.1.is_none() {
                let fresh = PrivateFd::new(fresh, transaction.dir().fork_guard());
                state.owner_fifo = Some(self.reactor.watch(self.id, fresh)?);
                continue;
            }
            let mark = transaction.mark(self.id)?;
            let mut granted = self.granted(transaction.dir().fork_guard());
            granted.mark = mark;
            if let Some(keep) = &mut granted.keep {
                // The descriptor keeps its number, which the caller may have been told.
                let replaced = rustix::io::dup3(&fresh, keep, DupFlags::CLOEXEC);
                replaced.map_err(|cause| Error::io("restore the lease's descriptor", cause))?;
            }
        }
        Ok(transaction)
    }

    pub fn back_up(&self, state: &mut State, outcome: &Outcome) {
        let entry = outcome
            .ledger
            .owned(self.token())
            .filter(|it| !it.owner_gone);
        state.backup = entry.map(|entry| Backup::of(&outcome.ledger, entry));
    }

    /// Whether there is nothing to put back, judged without the lock. It ends a holder's handle once the
    /// pool is gone for good.
    pub fn audit(&self, state: &mut State) -> bool {
        let location = &self.pool.location;
        if state.phase != Phase::Waiting && location.is_orphaned() {
            if state.orphaned_at.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
                let message = format!(
                    "lease {} has ended, as {} is gone",
                    self.id,
                    location.path().display()
                );
                self.close(state, Error::new(ErrorKind::Ended, message), None);
                self.reactor.set_news(self.id, true);
            }
            return true;
        }
        state.orphaned_at = None;
        location.open().is_ok_and(|dir| {
            location.remember_access(&dir);
            dir.inode(MAIN).is_ok() && lost_fifos(state, &dir).is_empty()
        })
    }
}

/// The FIFOs that the owner holds and the directory no longer has.
fn lost_fifos(state: &State, dir: &Dir<'_>) -> Vec<Fifo> {
    let Some(entry) = state.backup.as_ref().map(Backup::entry) else {
        return Vec::new();
    };
    let keep = entry
        .state()
        .granted()
        .map(|hold| (Some(hold.attempt), hold.fifo));
    let held = [(None, entry.fifo)].into_iter().chain(keep);
    let held = held.map(|(attempt, inode)| ((entry.id, attempt), inode));
    let lost = held.filter(|&(fifo, inode)| dir.inode(&fifo::name(fifo)).ok() != inode);
    lost.map(|(fifo, _)| fifo).collect()
}
