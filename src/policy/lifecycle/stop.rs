//! Asking leases to stop, and suspending them.

use super::transitions::remove_owner;
use crate::ledger::{Entry, LeaseId, Ledger, Now, Stop, StopCause};
use crate::{Error, Result};

/// Asks a holder and its inner leases to stop. False if it had been asked before.
pub(crate) fn ask(
    ledger: &mut Ledger,
    id: LeaseId,
    cause: StopCause,
    preemptor: Option<LeaseId>,
    now: Now,
) -> bool {
    let Some(entry) = ledger.get_mut(id) else {
        return false;
    };
    let deadline = now.millis.saturating_add(entry.terms.grace());
    let Some(hold) = entry.hold.as_mut().filter(|hold| hold.stop.is_none()) else {
        return false;
    };
    hold.stop = Some(Stop::new(cause, deadline, preemptor));
    hold.until = hold.until.map(|until| until.min(deadline));
    // Placeholders have no process to wait for, and a restart must not take the resources back.
    hold.placeholders.clear();
    entry
        .ticket
        .iter_mut()
        .for_each(|ticket| ticket.takes_over = false);
    for inner in ledger.inner(id).map(|inner| inner.id).collect::<Vec<_>>() {
        dismiss(ledger, inner, cause, preemptor, now);
    }
    true
}

/// Asks a lease to stop if it holds anything, and withdraws it if it waits.
fn dismiss(
    ledger: &mut Ledger,
    id: LeaseId,
    cause: StopCause,
    preemptor: Option<LeaseId>,
    now: Now,
) {
    ask(ledger, id, cause, preemptor, now);
    ledger
        .get_mut(id)
        .filter(|entry| entry.state().is_pending())
        .map(remove_owner);
}

/// The leases, with the rest of their gangs.
pub(crate) fn whole_gangs(ledger: &Ledger, ids: &[LeaseId]) -> Vec<LeaseId> {
    let gangs: Vec<LeaseId> = ids
        .iter()
        .filter_map(|&id| ledger.get(id))
        .map(Entry::gang_id)
        .collect();
    ledger
        .leases
        .iter()
        .filter(|entry| gangs.contains(&entry.gang_id()))
        .map(|entry| entry.id)
        .collect()
}

/// Stops a lease at its time limit, and its members too if it is a launcher.
pub(crate) fn enforce_time_limit(ledger: &mut Ledger, id: LeaseId, now: Now) {
    ask(ledger, id, StopCause::TimeLimit, None, now);
    let members = ledger.leases.iter().filter(|one| one.launcher == Some(id));
    for member in members.map(|one| one.id).collect::<Vec<_>>() {
        dismiss(ledger, member, StopCause::TimeLimit, None, now);
        // A member that is already stopping for another cause must not queue again.
        let entry = ledger.get_mut(member).filter(|entry| entry.terms.requeue);
        if let Some(stop) = entry.and_then(|entry| entry.hold.as_mut()?.stop.as_mut()) {
            stop.set_cause(StopCause::TimeLimit);
        }
    }
}

/// A holder is asked to stop. A request that would not run again after that is withdrawn.
pub(crate) fn evict(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    for &id in ids {
        ask(ledger, id, StopCause::Evicted, None, now);
        ledger
            .get_mut(id)
            .filter(|entry| entry.state().is_pending() && !entry.terms.requeue)
            .map(remove_owner);
    }
    Ok(())
}

/// Like `evict`, but nothing runs again, whatever its terms or an earlier stop had said.
pub(crate) fn cancel(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    ids.iter()
        .for_each(|&id| end_for_good(ledger, id, StopCause::Cancelled, None, now));
    Ok(())
}

/// Its inner leases are merely evicted.
pub(crate) fn end_for_good(
    ledger: &mut Ledger,
    id: LeaseId,
    cause: StopCause,
    preemptor: Option<LeaseId>,
    now: Now,
) {
    dismiss(ledger, id, StopCause::Evicted, preemptor, now);
    if let Some(entry) = ledger.get_mut(id) {
        (entry.terms.requeue, entry.suspended) = (false, false);
        let stops = entry.hold.iter_mut().flat_map(|hold| &mut hold.stop);
        stops.for_each(|stop| stop.set_cause(cause));
    }
}

/// A request leaves the queue at once, and a holder once it has stopped.
pub(crate) fn suspend(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    for &id in ids {
        let Some(entry) = ledger.get(id) else {
            continue;
        };
        // A gang's member is resumed through its launcher.
        let launcher = ledger.get(entry.gang_id()).unwrap_or(entry);
        if ![entry, launcher]
            .iter()
            .any(|one| one.state().is_pending() || (one.terms.requeue && !one.owner_gone))
        {
            return Err(Error::invalid(format!(
                "lease {id} could not be resumed, as it lacks `requeue` or its owner is gone; evict it to stop it for good"
            )));
        }
        ask(ledger, id, StopCause::Suspended, None, now);
        if let Some(entry) = ledger.get_mut(id) {
            entry.suspended = true;
            // Other waiters may now have what its victims free, and its user's turn.
            for ticket in entry.ticket.iter_mut() {
                (ticket.has_evicted, ticket.turn_since) = (false, None);
            }
        }
    }
    Ok(())
}

pub(crate) fn resume(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    for entry in ledger
        .leases
        .iter_mut()
        .filter(|entry| entry.suspended && ids.contains(&entry.id))
    {
        entry.suspended = false;
        entry
            .ticket
            .iter_mut()
            .for_each(|ticket| (ticket.seen_at, ticket.rung_at) = (now.millis, None));
    }
    Ok(())
}
