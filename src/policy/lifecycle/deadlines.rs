//! When a lease is sure to have ended. The library signals nobody, so a time limit counts only if a
//! supervisor enforces it, and a term only if nothing else keeps the lease.

use std::collections::BTreeMap;

use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now, State};

/// How long after its deadline a lease is still expected to go, since a kill takes a moment.
const KILL_MILLIS: Millis = 2000;

/// Whether a lease that should have ended at `deadline` can no longer be counted on to.
pub(crate) fn is_missed(deadline: Millis, now: Now) -> bool {
    now.millis >= deadline.saturating_add(KILL_MILLIS)
}

/// Whether a request's time limit would be enforced. A gang's members may have no supervisor, and a
/// restart may bring another limit.
pub(crate) fn is_enforced(entry: &Entry) -> bool {
    (entry.supervised || entry.terms.term.is_some())
        && entry.gang.is_empty()
        && entry.restart_window == 0
}

/// When a request would be sure to have ended, if it were granted now.
pub(crate) fn end_if_granted(entry: &Entry, now: Now) -> Option<Millis> {
    let terms = Some(&entry.terms).filter(|_| is_enforced(entry))?;
    let left = terms
        .time_limit
        .map(|it| it.saturating_sub(entry.held_before));
    let limit = left.map(|left| left.saturating_add(terms.grace()));
    Some(now.millis.saturating_add(earliest(limit, terms.term)?))
}

fn earliest(one: Option<Millis>, other: Option<Millis>) -> Option<Millis> {
    one.into_iter().chain(other).min()
}

#[derive(Default)]
pub(crate) struct Deadlines {
    /// When each lease will be asked to stop, for its own limit or for an outer lease's.
    stops: BTreeMap<LeaseId, Millis>,
    ends: BTreeMap<LeaseId, Millis>,
}

impl Deadlines {
    pub fn of(ledger: &Ledger, now: Now) -> Self {
        let mut all = Self::default();
        let keepers = ledger.leases.iter().filter(|entry| match entry.state() {
            State::Waiting(_) => entry.within.is_some(),
            _ => entry.hold.is_some(),
        });
        for entry in keepers.clone() {
            let stop = earliest(entry.time_is_up_at(), all.stop_of_outer(entry));
            all.stops.extend(stop.map(|stop| (entry.id, stop)));
            let end = own_end(entry, stop).filter(|&end| !is_missed(end, now));
            all.ends.extend(end.map(|end| (entry.id, end)));
        }
        // An outer lease lasts as long as its inner ones, which come after it.
        for (inner, outer) in keepers.rev().filter_map(|it| Some((it.id, it.within?))) {
            let both = all.ends.remove(&outer).zip(all.end(inner));
            all.ends
                .extend(both.map(|(own, inner)| (outer, own.max(inner))));
        }
        all
    }

    /// When a holder is sure to have given its resources back.
    pub fn end(&self, id: LeaseId) -> Option<Millis> {
        self.ends.get(&id).copied()
    }

    /// When a lease will be stopped or withdrawn along with its outer lease.
    pub fn stop_of_outer(&self, entry: &Entry) -> Option<Millis> {
        self.stops.get(&entry.within?).copied()
    }
}

/// Leaves out the lease's inner leases. It will be asked to stop at `stop_at`, if it has not been.
fn own_end(entry: &Entry, stop_at: Option<Millis>) -> Option<Millis> {
    let after_grace = stop_at.map(|at| at.saturating_add(entry.terms.grace()));
    let deadline = entry.stop().map(|stop| stop.deadline).or(after_grace);
    let may_restart = entry.stop().is_none() && entry.restart_window > 0;
    let takes_over = entry.ticket.as_ref().is_some_and(|it| it.takes_over);
    let has_placeholders = entry.placeholders_lapse_at().is_some();
    let mut attached = entry.hold.iter().flat_map(|hold| &hold.attached);
    if may_restart || takes_over || has_placeholders {
        None
    } else if let Some(end) = entry.term_ends_at() {
        earliest(Some(end), deadline).filter(|_| attached.next().is_none())
    } else {
        // A process without the descriptor was attached from outside the supervisor's job.
        let is_supervised = entry.supervised && !entry.owner_gone;
        deadline.filter(|_| is_supervised && attached.all(|one| one.has_descriptor))
    }
}
