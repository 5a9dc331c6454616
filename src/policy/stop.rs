//! Asking leases to stop, and parking them.

use super::lifetime;
use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now, Stop, StopCause};
use crate::{Error, Result};

/// Asks a holder, and all within it, to stop. Says whether it had not been asked before.
pub(super) fn ask(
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
    hold.stop = Some(Stop {
        cause,
        deadline,
        preemptor,
        unknown: Default::default(),
    });
    // No process has these, and nobody may come back for what is being taken away.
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

/// Asks a holder to stop, and withdraws a request.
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
        .filter(|entry| entry.ticket.is_some())
        .map(lifetime::let_go);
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

/// A launcher's limit is its whole gang's, and a member's is its own.
pub(super) fn call_time(ledger: &mut Ledger, id: LeaseId, now: Now) {
    ask(ledger, id, StopCause::TimeLimit, None, now);
    let members = ledger.leases.iter().filter(|one| one.launcher == Some(id));
    for member in members.map(|one| one.id).collect::<Vec<_>>() {
        dismiss(ledger, member, StopCause::TimeLimit, None, now);
    }
}

/// A holder is asked to stop. A request that would not run again after that is withdrawn.
pub(crate) fn evict(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    for &id in ids {
        ask(ledger, id, StopCause::Evicted, None, now);
        ledger
            .get_mut(id)
            .filter(|entry| entry.ticket.is_some() && !entry.terms.requeue)
            .map(lifetime::let_go);
    }
    Ok(())
}

/// A request is parked at once, and a holder once it has stopped.
pub(crate) fn suspend(ledger: &mut Ledger, ids: &[LeaseId], now: Now) -> Result<()> {
    for &id in ids {
        let Some(entry) = ledger.get(id) else {
            continue;
        };
        // A member comes back through its launcher.
        let launcher = ledger.get(entry.gang_id()).unwrap_or(entry);
        if ![entry, launcher]
            .iter()
            .any(|one| one.ticket.is_some() || (one.terms.requeue && !one.owner_gone))
        {
            return Err(Error::invalid(format!(
                "lease {id} could not be resumed, as it lacks `requeue` or its owner is gone; evict it to stop it for good"
            )));
        }
        ask(ledger, id, StopCause::Suspended, None, now);
        if let Some(entry) = ledger.get_mut(id) {
            entry.suspended = true;
            // Others take the room that it has made.
            entry
                .ticket
                .iter_mut()
                .for_each(|ticket| ticket.has_evicted = false);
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

impl Entry {
    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.hold.as_ref()?.stop.as_ref()
    }

    /// When its held time, over all attempts, reaches its limit.
    pub(super) fn time_is_up_at(&self) -> Option<Millis> {
        let left = self.terms.time_limit?.saturating_sub(self.held_before);
        Some(
            self.hold
                .as_ref()
                .filter(|hold| hold.stop.is_none())?
                .granted_at
                .saturating_add(left),
        )
    }

    /// Time goes on counting through a grace, so a stop for any cause can use it up.
    pub(super) fn has_time_left(&self, now: Now) -> bool {
        self.terms
            .time_limit
            .is_none_or(|limit| self.time_held(now) < limit)
    }

    pub(super) fn placeholders_lapse_at(&self) -> Option<Millis> {
        let hold = self
            .hold
            .as_ref()
            .filter(|hold| !hold.placeholders.is_empty())?;
        Some(hold.granted_at.saturating_add(self.terms.claim_within()))
    }

    /// When a holder should next look at the ledger, even if nobody rings.
    pub(crate) fn next_deadline(&self) -> Option<Millis> {
        self.time_is_up_at()
            .into_iter()
            .chain(self.placeholders_lapse_at())
            .min()
    }

    /// Why it is stopping. A time limit that is reached during the stop of a lease with `requeue`
    /// takes the place of the first cause, as it is why there will be no other attempt.
    pub(crate) fn stop_cause(&self, stop: &Stop, now: Now) -> StopCause {
        match self.terms.requeue && !self.has_time_left(now) {
            true => StopCause::TimeLimit,
            false => stop.cause,
        }
    }

    /// Why it may not queue for another attempt, to complete "lease 12 ...".
    pub(crate) fn bar_to_requeue(&self, ledger: &Ledger, now: Now) -> Option<&'static str> {
        let outer_stop = self.within.and_then(|outer| ledger.get(outer)?.stop());
        let time_was_called = self
            .stop()
            .is_some_and(|stop| stop.cause == StopCause::TimeLimit);
        if !self.terms.requeue {
            Some("lacks `requeue`")
        } else if time_was_called || !self.has_time_left(now) {
            Some("reached its time limit")
        } else {
            outer_stop.map(|_| "is within a lease that is stopping")
        }
    }
}
