//! The changes that owners and operators make to one lease.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::reaper::{give_back, move_inner_up, reap};
use crate::ledger::{Attached, Entry, Hold, LeaseId, Ledger, Millis, Now, OwnerToken, Process};
use crate::{Error, ErrorKind, Result, limits};

/// The ways in which an owner gives a lease up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Departure {
    /// The lease lasts while any process keeps it.
    Detach,
    /// The lease lasts only for its attached processes and inner leases.
    Release,
}

/// Does nothing if the lease has ended, or has passed to another owner.
pub(crate) fn leave(ledger: &mut Ledger, (id, tenure): OwnerToken, how: Departure) {
    if let Some(entry) = ledger.get_mut(id).filter(|entry| entry.tenure == tenure) {
        remove_owner(entry);
        entry
            .hold
            .iter_mut()
            .filter(|_| how == Departure::Release)
            .for_each(release_hold);
    }
}

/// Releases a lease for `caller`, which need not own it and no longer keeps it.
pub(crate) fn release(ledger: &mut Ledger, id: LeaseId, caller: &Process) {
    let Some(entry) = ledger.get_mut(id) else {
        return;
    };
    // A process of the previous attempt has no say over the request for the next.
    if !entry
        .state()
        .previous()
        .is_some_and(|hold| hold.has_attached(caller))
    {
        remove_owner(entry);
        entry.hold.iter_mut().for_each(release_hold);
    }
    if let Some(hold) = &mut entry.hold {
        hold.attached.retain(|one| one.process != *caller);
    }
}

/// Notes how the command of a lease's latest grant ended.
pub(crate) fn note_exit(ledger: &mut Ledger, id: LeaseId, status: ExitStatus) {
    if let Some(hold) = ledger.get_mut(id).and_then(|entry| entry.hold.as_mut()) {
        hold.exit_code = status.code().map(i32::unsigned_abs);
        hold.signal = status.signal().map(i32::unsigned_abs);
    }
}

/// Notes that an owner ended in good order. As after `hold_for(0)`, the history then shows a release.
pub(crate) fn note_clean_end(entry: &mut Entry) {
    if let Some(hold) = &mut entry.hold {
        hold.until.get_or_insert(0);
    }
}

/// Notes that processes which no FIFO speaks for may have outlived the owner.
pub(crate) fn note_unmarked_heirs(entry: &mut Entry) {
    if let Some(hold) = &mut entry.hold {
        hold.has_unmarked_heirs = true;
    }
}

/// Records which file the owner FIFO is.
pub(crate) fn note_owner_fifo(entry: &mut Entry, inode: Option<u64>) {
    entry.fifo = inode;
}

/// Records which file the keep FIFO is. A new file may have been given the old one's inode.
pub(crate) fn note_keep_fifo(entry: &mut Entry, inode: Option<u64>, is_new: bool) {
    if let Some(hold) = &mut entry.hold {
        hold.fifo_was_remade |= hold.fifo.is_some() && (is_new || hold.fifo != inode);
        hold.fifo = inode;
    }
}

/// The stamp of a lease's grant, which gets the next one if it has none yet.
pub(crate) fn stamp(ledger: &mut Ledger, id: LeaseId, now: Now) -> u64 {
    let known = ledger.get(id).and_then(|it| it.hold.as_ref()?.stamp);
    let stamp = known.unwrap_or_else(|| ledger.continuity.next_stamp(now));
    if let Some(hold) = ledger.get_mut(id).and_then(|it| it.hold.as_mut()) {
        hold.stamp = Some(stamp);
    }
    stamp
}

/// Takes a request out of the queue and out of the ledger.
pub(crate) fn withdraw(ledger: &mut Ledger, id: LeaseId, now: Now) {
    ledger.get_mut(id).map(remove_owner);
    reap(ledger, &[], now);
}

/// Replaces the list of processes that keep a granted lease.
pub(crate) fn attach(ledger: &mut Ledger, id: LeaseId, attached: Vec<Attached>) -> Result<()> {
    check_attached(&attached)?;
    let hold = granted_hold(ledger, id)?;
    (hold.attached, hold.deserted_at) = (attached, None);
    Ok(())
}

pub(crate) fn check_attached(attached: &[Attached]) -> Result<()> {
    let most = limits::ATTACHED;
    let message = || format!("a lease cannot have more than {most} processes attached");
    (attached.len() <= most)
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::Limit, message()))
}

/// Keeps a granted lease until then with no process, but never past the deadline of a stop.
pub(crate) fn hold_until(ledger: &mut Ledger, id: LeaseId, until: Millis) -> Result<()> {
    let hold = granted_hold(ledger, id)?;
    hold.until = Some(
        hold.stop
            .as_ref()
            .map_or(until, |stop| until.min(stop.deadline)),
    );
    Ok(())
}

fn granted_hold(ledger: &mut Ledger, id: LeaseId) -> Result<&mut Hold> {
    let entry = ledger
        .get_mut(id)
        .filter(|entry| !entry.state().is_pending());
    entry
        .and_then(|entry| entry.hold.as_mut())
        .ok_or_else(|| id.not_granted())
}

/// Ends a lease whoever keeps it. Its inner leases move up, so their devices stay booked.
pub(crate) fn force_end(ledger: &mut Ledger, id: LeaseId, now: Now) {
    let Some(at) = ledger.position(id) else {
        return;
    };
    give_back(ledger, id, now);
    move_inner_up(ledger, id);
    ledger.leases.remove(at);
}

/// Also drops its request, and puts back whatever that request had displaced.
pub(crate) fn remove_owner(entry: &mut Entry) {
    if let Some(before) = entry.displaced.take() {
        let Entry {
            id, within, tenure, ..
        } = *entry;
        *entry = Entry {
            id,
            within,
            tenure,
            hold: entry.hold.take(),
            ..*before
        };
    }
    entry.owner_gone = true;
    entry.ticket = None;
    if let Some(hold) = &mut entry.hold {
        hold.placeholders.clear();
        entry.attempt = hold.attempt;
    }
}

pub(crate) fn release_hold(hold: &mut Hold) {
    (hold.released, hold.until) = (true, None);
    hold.placeholders.clear();
}

/// Gives back what the latest attempt had, and counts its time.
pub(crate) fn end_attempt(entry: &mut Entry, now: Now) {
    entry.held_before = entry.time_held(now);
    (entry.hold, entry.displaced) = (None, None);
}
