//! Which facts a decision rests on. A request is first decided on what is remembered of the
//! devices, and that decision stands only once these facts have been read afresh.

use std::collections::BTreeSet;

use crate::inventory::{Detail, Query};
use crate::ledger::{Entry, Ledger, Slot, Ticket};
use crate::policy::Admission;
use crate::policy::PendingReason;
use crate::policy::Plan;

/// The facts needed for a request that has just been scheduled. `ticket` is from before that.
pub(crate) fn needed(
    ledger: &Ledger,
    plan: &Plan,
    admission: &Admission<'_>,
    entry: &Entry,
    ticket: &Ticket,
    is_new: bool,
) -> Query {
    let is_granted = !entry.state().is_pending();
    let needs_gpus = entry.parts(ticket).any(|part| part.need.gpus > 0);
    // The cached list of GPUs may be another container's. A grant checks only its own GPUs, but a place
    // in the queue and the mask for nested requests depend on the whole list.
    let needs_list = match is_granted {
        true => admission.facts.allowed.is_some(),
        false => is_new,
    };
    let mut query = Query::all(match needs_gpus && needs_list {
        true => Detail::Identity,
        false => Detail::Remembered,
    });
    let mut add = |slot: Slot, detail| query.add(&ledger.devices[slot].uuid, detail);
    if is_granted {
        for_grant(ledger, admission, entry, ticket, &mut add);
    } else if is_new && needs_gpus {
        for_queueing(ledger, plan, admission, entry, ticket, &mut add);
    } else {
        let awaited = plan.awaited.iter().filter(|&(_, &id)| id == entry.id);
        let slots = awaited.filter_map(|(&slot, _)| slot);
        slots.for_each(|slot| add(slot, Detail::Usage));
    }
    query
}

fn for_grant(
    ledger: &Ledger,
    admission: &Admission<'_>,
    entry: &Entry,
    ticket: &Ticket,
    add: &mut impl FnMut(Slot, Detail),
) {
    let mut booked: Vec<Slot> = entry.booked_slots().collect();
    booked.sort_unstable();
    booked.iter().for_each(|&slot| add(slot, Detail::Usage));
    // A GPU that is lost or in MIG mode changes CUDA's numbers for those after it.
    let last = admission
        .slots
        .iter()
        .rposition(|it| booked.binary_search(it).is_ok());
    let before = &admission.slots[..last.unwrap_or(0)];
    before.iter().for_each(|&slot| add(slot, Detail::Identity));
    // Unmanaged use may have ended, which matters where one GPU is better than another.
    for slot in ticket.all_candidates() {
        let is_better = booked.len() > 1 || (!booked.is_empty() && ticket.prefer.contains(&slot));
        if is_better && ledger.devices[slot].unmanaged {
            add(slot, Detail::Usage);
        }
    }
}

fn for_queueing(
    ledger: &Ledger,
    plan: &Plan,
    admission: &Admission<'_>,
    entry: &Entry,
    ticket: &Ticket,
    add: &mut impl FnMut(Slot, Detail),
) {
    let bookings = ledger.holders().flat_map(|(holder, _)| holder.bookings());
    let whole = bookings.filter(|booking| booking.bytes.is_empty());
    let held: BTreeSet<Slot> = whole.flat_map(|booking| booking.devices.clone()).collect();
    // A request may queue only if enough candidates are healthy. For these kinds of request, checking
    // the first few is not enough.
    let needs_all = entry.need.share().is_some()
        || entry.need.nvlink
        || !entry.gang.is_empty()
        || admission.request.min_gpu_mem.is_some()
        || matches!(plan.pending.get(&entry.id), Some(PendingReason::Victims(_)));
    for (count, slot) in (0..).zip(ticket.all_candidates()) {
        if !held.contains(&slot) && ledger.drain_of(slot).is_none() {
            add(slot, Detail::Usage);
        } else if needs_all || count < entry.need.gpus {
            add(slot, Detail::Health);
        }
    }
}
