//! How leases end.

use std::collections::{BTreeSet, HashSet};

use super::stop;
use super::transitions::{end_attempt, remove_owner};
use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now, State};
use crate::policy::fair_share;

/// The result of probing one lease. A flag is set only if the probe is certain.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Liveness {
    pub owner_gone: bool,
    pub keepers_gone: bool,
}

/// Notes who is gone, and ends the leases that nobody keeps.
pub(crate) fn reap(ledger: &mut Ledger, liveness: &[(LeaseId, Liveness)], now: Now) {
    for &(id, liveness) in liveness {
        let Some(entry) = ledger.get_mut(id) else {
            continue;
        };
        if liveness.owner_gone {
            remove_owner(entry);
        }
        if let Some(hold) = entry.hold.as_mut().filter(|_| liveness.keepers_gone) {
            // A time in the future is from an earlier boot.
            hold.deserted_at = Some(hold.deserted_at.map_or(now.millis, |at| at.min(now.millis)));
            hold.attached.clear();
        }
    }
    let holds = ledger.leases.iter_mut().flat_map(|entry| &mut entry.hold);
    for hold in holds.filter(|hold| hold.released) {
        hold.released_at.get_or_insert(now.millis);
    }
    enforce_deadlines(ledger, now);
    end_unkept(ledger, now);
    while end_requeued_attempts(ledger, now) {
        end_unkept(ledger, now);
    }
}

fn end_unkept(ledger: &mut Ledger, now: Now) {
    // Inner leases come after their outer one, so going backwards settles them first.
    let mut needed_by_inner = HashSet::new();
    let mut has_suspended_inner = false;
    let mut over = BTreeSet::new();
    for entry in ledger.leases.iter().rev() {
        let kept = entry.hold.as_ref().is_some_and(|hold| {
            hold.deserted_at.is_none()
                || needed_by_inner.contains(&entry.id)
                || entry.reserved_until().is_some_and(|end| now.millis < end)
        });
        if !kept && entry.owner_gone {
            over.insert(entry.id);
        } else if let State::Suspended { previous: None } = entry.state() {
            has_suspended_inner |= entry.within.is_some();
        } else {
            needed_by_inner.extend(entry.within);
        }
    }
    over.iter().for_each(|&id| give_back(ledger, id, now));
    if has_suspended_inner {
        over.iter().rev().for_each(|&id| move_inner_up(ledger, id));
    }
    ledger.leases.retain(|entry| !over.contains(&entry.id));
}

/// Ends each previous attempt whose processes are gone, and says whether there were any.
fn end_requeued_attempts(ledger: &mut Ledger, now: Now) -> bool {
    let has_requeued = |entry: &&Entry| {
        entry
            .ticket
            .as_ref()
            .is_some_and(|ticket| !ticket.takes_over)
            && ledger.is_vacated(entry)
    };
    let requeued = ledger.leases.iter().filter(has_requeued);
    let ids: Vec<LeaseId> = requeued.map(|entry| entry.id).collect();
    for &id in &ids {
        give_back(ledger, id, now);
        move_inner_up(ledger, id);
        if let Some(entry) = ledger.get_mut(id) {
            end_attempt(entry, now);
            if !entry.has_time_left(now) {
                remove_owner(entry);
            }
        }
    }
    !ids.is_empty()
}

/// Makes a lease's inner leases draw on its own outer lease, or on the pool.
pub(crate) fn move_inner_up(ledger: &mut Ledger, id: LeaseId) {
    let above = ledger.get(id).and_then(|entry| entry.within);
    for inner in ledger
        .leases
        .iter_mut()
        .filter(|one| one.within == Some(id))
    {
        inner.within = above;
        // Clearing the digest has the waiter woken, so that it finds its new candidates.
        inner.ticket.iter_mut().for_each(|ticket| ticket.duty = 0);
    }
}

fn enforce_deadlines(ledger: &mut Ledger, now: Now) {
    let is_due = |deadline: Option<Millis>| deadline.is_some_and(|deadline| deadline <= now.millis);
    for at in 0..ledger.leases.len() {
        let entry = &mut ledger.leases[at];
        if is_due(entry.placeholders_lapse_at()) {
            entry
                .hold
                .iter_mut()
                .for_each(|hold| hold.placeholders.clear());
        }
        // A launcher that is stopping for another cause can still use up its gang's time.
        let gang_is_out_of_time = !entry.gang.is_empty() && !entry.has_time_left(now);
        if gang_is_out_of_time || is_due(entry.time_is_up_at()) {
            let id = entry.id;
            stop::enforce_time_limit(ledger, id, now);
        }
    }
}

/// Records the end of an attempt, for its user and its devices.
pub(crate) fn give_back(ledger: &mut Ledger, id: LeaseId, now: Now) {
    fair_share::charge(ledger, id, now);
    for slot in ledger
        .get(id)
        .into_iter()
        .flat_map(Entry::held_slots)
        .collect::<Vec<_>>()
    {
        ledger.devices[slot].freed_at = Some(now.millis);
    }
}
