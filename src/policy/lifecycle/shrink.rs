//! Giving back some of a lease's devices. Its next attempt, if it has one, asks for them all again.

use crate::ledger::{Booking, Entry, Kind, LeaseId, Ledger, Now, Slot};
use crate::policy::fair_share;
use crate::{Error, ErrorKind, Result};

/// `devices` has each slot with the name that the caller knows it by. Returns the lease as it would be
/// with only those devices.
pub(crate) fn release_devices(
    ledger: &mut Ledger,
    id: LeaseId,
    devices: &[(Slot, String)],
    now: Now,
) -> Result<Entry> {
    let entry = ledger.get(id).ok_or_else(|| id.ended())?;
    let hold = entry.state().granted().ok_or_else(|| id.not_granted())?;
    for (slot, name) in devices {
        if !hold.booking.devices.contains(slot) {
            return Err(Error::invalid(format!("lease {id} does not have {name}")));
        }
    }
    let goes = |slot: Slot| devices.iter().any(|(given, _)| *given == slot);
    let draws_on_it = |one: &&Entry| ledger.source(one.within, Kind::Gpus) == Some(id);
    let inner = Vec::from_iter(ledger.leases.iter().filter(draws_on_it));
    inner.iter().try_for_each(|it| check_inner(it, devices))?;
    let inner = Vec::from_iter(inner.iter().map(|it| it.id));

    let (mut returned, mut kept) = (entry.clone(), hold.booking.clone());
    keep_devices(&mut kept, |slot| !goes(slot));
    if let Some(hold) = &mut returned.hold {
        keep_devices(&mut hold.booking, goes);
        hold.placeholders.clear();
    }
    fair_share::charge_part(ledger, &returned, now);
    for (slot, _) in devices {
        ledger.devices[*slot].freed_at = Some(now.millis);
    }
    for entry in &mut ledger.leases {
        if let Some(hold) = entry.hold.as_mut().filter(|_| entry.id == id) {
            hold.booking = kept.clone();
        } else if let Some(ticket) = entry.ticket.as_mut().filter(|_| inner.contains(&entry.id)) {
            let lists = ticket.groups.iter_mut().chain([&mut ticket.candidates]);
            lists.for_each(|list| list.retain(|&slot| !goes(slot)));
        }
    }
    Ok(returned)
}

/// Refuses to take devices from under an inner lease that has them, or that could not start without them.
fn check_inner(inner: &Entry, devices: &[(Slot, String)]) -> Result<()> {
    let goes = |slot: &Slot| devices.iter().any(|(given, _)| given == slot);
    let mut parts = inner.ticket.iter().flat_map(|ticket| inner.parts(ticket));
    let needed = parts.find(|part| {
        let left = part.candidates.iter().filter(|slot| !goes(slot));
        left.count() < part.need.gpus as usize
    });
    for (slot, name) in devices {
        let verb = if inner.booked_slots().any(|held| held == *slot) {
            "has"
        } else if needed.is_some_and(|part| part.candidates.contains(slot)) {
            "waits for"
        } else {
            continue;
        };
        let message = format!("inner lease {} {verb} {name}; end that first", inner.id);
        return Err(Error::new(ErrorKind::InUse, message));
    }
    Ok(())
}

fn keep_devices(booking: &mut Booking, stays: impl Fn(Slot) -> bool) {
    let parts = Vec::from_iter(booking.parts().filter(|&(slot, _)| stays(slot)));
    booking.devices = parts.iter().map(|&(slot, _)| slot).collect();
    booking.bytes = parts.iter().filter_map(|&(_, bytes)| bytes).collect();
}
