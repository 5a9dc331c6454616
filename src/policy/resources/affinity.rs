//! Which devices each user last had. Their next request prefers those, where all else is equal.

use crate::ledger::{Entry, Kind, LeaseId, Ledger, Slot};

/// How many users a device remembers.
const MOST_USERS: usize = 16;

pub(crate) fn last_had(ledger: &Ledger, entry: &Entry) -> Vec<Slot> {
    let user = entry.account();
    let slots = 0..ledger.devices.len();
    slots
        .filter(|&slot| ledger.devices[slot].last_had_by.contains(&user))
        .collect()
}

/// An inner lease changes nothing, as its user has those devices already.
pub(crate) fn note_grant(ledger: &mut Ledger, id: LeaseId) {
    let is_outermost = |entry: &&Entry| ledger.source(entry.within, Kind::Gpus).is_none();
    let Some(entry) = ledger.get(id).filter(is_outermost) else {
        return;
    };
    let (user, slots) = (entry.account(), Vec::from_iter(entry.booked_slots()));
    if slots.is_empty() {
        return;
    }
    for (slot, record) in ledger.devices.iter_mut().enumerate() {
        let users = &mut record.last_had_by;
        users.retain(|other| *other != user);
        users.extend(slots.contains(&slot).then(|| user.clone()));
        users.drain(..users.len().saturating_sub(MOST_USERS));
    }
}
