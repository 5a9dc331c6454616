//! One attempt of a lease, for a process that keeps the lease and need not own it.

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use super::lease::Handle;
use super::transaction::Transaction;
use super::{Lease, Shared};
use crate::ledger::{Entry, Ledger, Millis, StopCause};
use crate::liveness::process;
use crate::store::heartbeat::{self, Beat};
use crate::store::{LedgerFiles, Locked, Mark};
use crate::sys::clock;
use crate::{Result, StopNotice, policy};

/// A wait for the lock must not hold up a stop. Any other transaction records the time limit too.
const BRIEF_WAIT: Duration = Duration::from_millis(100);

/// One grant of a lease, as last read from the ledger. Unlike a [`Lease`], it works in a forked
/// child, and it is read without the lock or the driver.
pub struct Attempt {
    pool: Arc<Shared>,
    lease: Arc<Handle>,
    number: u32,
    /// Kept when the ledger is lost, so that the time limit still holds.
    entry: Option<Entry>,
    requeues: bool,
    /// The ledger's stamps at the last two reads. Two commits in one clock tick can share a stamp.
    stamps: [Option<Beat>; 2],
    ended_at: Option<Millis>,
    exit: Option<ExitStatus>,
}

impl Lease {
    /// The attempt that it holds now, which knows nothing until [`Attempt::refresh`].
    pub fn attempt(&self) -> Option<Attempt> {
        self.keep_fd().ok()?;
        Some(Attempt {
            pool: Arc::clone(&self.0.pool),
            lease: Arc::clone(&self.0),
            number: self.grant()?.attempt,
            entry: None,
            requeues: false,
            stamps: [None; 2],
            ended_at: None,
            exit: None,
        })
    }
}

impl Attempt {
    /// Whether the ledger has been read, and had this attempt.
    pub fn is_known(&self) -> bool {
        self.entry.is_some()
    }

    /// Reads the ledger if it may have changed. A failure leaves what was known.
    pub fn refresh(&mut self) {
        let stamp = heartbeat::read(&self.pool.location);
        if self.stamps != [stamp; 2]
            && let Some(ledger) = self.read_ledger()
        {
            self.stamps = [self.stamps[1], stamp];
            if let Some(entry) = self.entry_in(&ledger) {
                self.requeues = entry.why_no_requeue(&ledger, clock::now()).is_none();
                self.entry = Some(entry.clone());
            }
        }
    }

    /// How long until its time limit, if it has one and has not been asked to stop.
    pub fn time_left(&self) -> Option<Duration> {
        let limit = self.entry.as_ref()?.time_is_up_at()?;
        let left = limit.saturating_sub(clock::now().millis);
        Some(Duration::from_millis(left))
    }

    /// How long until the end of the term from [`release_after`](crate::Request::release_after).
    pub fn term_left(&self) -> Option<Duration> {
        let end = self.entry.as_ref()?.term_ends_at()?;
        Some(Duration::from_millis(
            end.saturating_sub(clock::now().millis),
        ))
    }

    /// The request to stop, if there is one. A time limit makes one by this process's own clock,
    /// and is recorded in the ledger if that can be done at once.
    pub fn stop(&self) -> Option<StopNotice> {
        let (entry, now) = (self.entry.as_ref()?, clock::now());
        let (cause, deadline, preemptor) = match entry.stop() {
            Some(stop) => (entry.stop_cause(stop, now), stop.deadline, stop.preemptor),
            None if self.time_left()?.is_zero() => {
                self.record_time_limit();
                let deadline = now.millis.saturating_add(entry.terms.grace());
                (StopCause::TimeLimit, deadline, None)
            }
            None => return None,
        };
        Some(StopNotice {
            cause,
            deadline_ms: deadline.saturating_add_signed(clock::namespace_offset()),
            remaining_ms: deadline.saturating_sub(clock::now().millis),
            preemptor,
            requeue: self.requeues && cause != StopCause::TimeLimit,
        })
    }

    /// Says how the attempt's command ended. The history has it after [`release`](Self::release) or
    /// [`record_exit`](Self::record_exit).
    pub fn set_exit(&mut self, status: ExitStatus) {
        self.exit = Some(status);
    }

    /// Writes the command's exit to the ledger, for an attempt that is not released at once.
    pub fn record_exit(&self) -> Result<()> {
        let mut transaction = self.open_noting_exit()?;
        transaction.reap_around(self.lease.id);
        transaction.finish().map(drop)
    }

    fn open_noting_exit(&self) -> Result<Transaction<'_>> {
        let mut transaction = Transaction::open(&self.pool, true)?;
        if let (Some(status), Some(_)) = (self.exit, self.entry_in(&transaction.ledger)) {
            policy::note_exit(&mut transaction.ledger, self.lease.id, status);
        }
        Ok(transaction)
    }

    /// Releases the lease, unless it has passed to another attempt or owner. After a failure, call
    /// it again: the attempt counts as having ended at the first call.
    pub fn release(&mut self) -> Result<()> {
        let ended_at = *self.ended_at.get_or_insert(clock::now().millis);
        // A paused owner shares the mark, and would hold a lost pool back for a job that has ended.
        let mark = self.lease.with_granted(|granted| granted.mark.take());
        mark.into_iter().for_each(Mark::erase);
        let (id, tenure) = self.lease.token();
        let mut transaction = self.open_noting_exit()?;
        let entry = self.entry_in(&transaction.ledger);
        let Some(entry) = entry.filter(|it| it.tenure == tenure && !it.state().is_pending()) else {
            return Ok(());
        };
        if entry.time_is_up_at().is_some_and(|limit| limit <= ended_at) {
            // Reaping records the stop, so that the history shows an eviction.
            transaction.reap_around(id);
        }
        policy::release(&mut transaction.ledger, id, &process::current().0);
        transaction.reap_front(&[id]);
        transaction.finish()?;
        // In the owner's process, the lease then has nothing left to release.
        if self.lease.epoch.is_current() {
            self.lease.close(&mut self.lease.state(), id.ended(), None);
        }
        Ok(())
    }

    /// A restart that waits for this attempt's processes shares its entry.
    fn entry_in<'a>(&self, ledger: &'a Ledger) -> Option<&'a Entry> {
        let entry = ledger.get(self.lease.id)?;
        (entry.hold.as_ref()?.attempt == self.number).then_some(entry)
    }

    /// No lock is needed, since a copy that is being written fails its checksum.
    fn read_ledger(&self) -> Option<Ledger> {
        let dir = self.pool.location.open_existing().ok()?;
        LedgerFiles::open(&dir, false, None).ok()?.1
    }

    /// Inner leases and gang members learn of the limit from the ledger.
    fn record_time_limit(&self) {
        let location = &self.pool.location;
        if heartbeat::read(location).is_some() && Locked::take(location, BRIEF_WAIT).is_ok() {
            let _ = Transaction::begin(&self.pool).and_then(Transaction::finish);
        }
    }
}
