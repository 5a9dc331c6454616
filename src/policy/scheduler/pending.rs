//! Why a request has to wait, as the scheduler records it. `report` puts it in words.

use std::sync::Arc;

use super::quota::Limit;
use crate::ledger::{Amount, Booking, Entry, Kind, LeaseId, Ledger, PORTS, Part, Slot, Ticket};
use crate::policy::resources::allocator::Allocator;

#[derive(Clone, Debug)]
pub(crate) enum PendingReason {
    /// Its process did not answer when it was woken.
    Unresponsive,
    /// The driver does not answer, or a GPU that it is to take over is unhealthy.
    Outage,
    /// The processes of its previous attempt still run.
    PreviousAttempt,
    /// Its launcher has yet to book the gang again.
    Launcher(LeaseId),
    /// It cannot fit until some of these devices are undrained.
    Drains(Vec<Slot>),
    /// It would pass a limit. The figures are millionths of a GPU.
    Quota { limit: Limit, held: u64, bound: u64 },
    /// A request ahead of it waits for a limit that they share.
    Behind(LeaseId),
    /// It will fit once these leases have stopped.
    Victims(Vec<LeaseId>),
    /// Empty if each kind of resource is there, but not in one arrangement.
    Shortages(Arc<[Shortage]>),
}

/// One kind of resource of which a request finds too little.
#[derive(Debug)]
pub(crate) struct Shortage {
    pub resource: Resource,
    pub free: u64,
    /// With the devices concerned, if the resource is GPUs.
    pub blockers: Vec<(Blocker, Vec<Slot>)>,
}

#[derive(Debug)]
pub(crate) enum Resource {
    Gpus,
    Amount(Amount),
    Addresses(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Blocker {
    Holder(LeaseId),
    /// A request ahead in the queue, for which the resource is reserved.
    Waiter(LeaseId),
    Unmanaged(Slot),
    Drains,
    /// Programs that listen on ports without a lease.
    Listeners,
}

/// What was taken out of an allocator, and for whom.
pub(crate) struct Occupant<'a> {
    pub blocker: Blocker,
    pub within: Option<LeaseId>,
    pub bookings: Vec<&'a Booking>,
}

/// `allocator` is what the request did not fit in, and `occupants` are what has been taken out of it.
pub(crate) fn shortages(
    ledger: &Ledger,
    allocator: &Allocator<'_>,
    occupants: &[Occupant<'_>],
    (entry, ticket): (&Entry, &Ticket),
) -> Arc<[Shortage]> {
    let Some((part, kinds)) = allocator.lacking(entry, ticket) else {
        return Arc::new([]);
    };
    let shortage = |kind| {
        let rivals = occupants.iter().filter(|it| {
            it.bookings.iter().any(|booking| booking.has(kind))
                && allocator.is_shared_with(it.within, kind)
        });
        let (resource, free) = match kind {
            Kind::Gpus => return of_gpus(ledger, allocator, part, rivals),
            Kind::Amount(amount) => (Resource::Amount(amount), allocator.free_amount(amount)),
            Kind::Addresses(name) => {
                let free = allocator.free_addresses(name, &ticket.busy_ports, usize::MAX);
                (Resource::Addresses(name.to_owned()), free.len() as u64)
            }
        };
        let has_listeners = kind == Kind::Addresses(PORTS) && !ticket.busy_ports.is_empty();
        let blockers = rivals
            .map(|it| it.blocker)
            .chain(has_listeners.then_some(Blocker::Listeners));
        let blockers = blockers.map(|blocker| (blocker, Vec::new())).collect();
        Shortage {
            resource,
            free,
            blockers,
        }
    };
    kinds.into_iter().map(shortage).collect()
}

fn of_gpus<'a>(
    ledger: &Ledger,
    allocator: &Allocator<'_>,
    part: Part<'_>,
    rivals: impl Iterator<Item = &'a Occupant<'a>>,
) -> Shortage {
    let candidates = part.candidates.iter();
    let (free, blocked): (Vec<Slot>, Vec<Slot>) =
        candidates.partition(|&&slot| allocator.devices.is_free(slot, part));
    let (drained, blocked): (Vec<Slot>, Vec<Slot>) = blocked
        .iter()
        .partition(|&&slot| allocator.devices.is_drained(slot));
    let booked = rivals.map(|rival| {
        let has = |&slot: &Slot| {
            let mut devices = rival.bookings.iter().flat_map(|booking| &booking.devices);
            devices.any(|&it| ledger.overlap(it, slot) || ledger.siblings(it).any(|it| it == slot))
        };
        (rival.blocker, blocked.iter().copied().filter(has).collect())
    });
    let in_use = blocked
        .iter()
        .filter(|&&slot| allocator.devices.is_blocked_by_use(slot, part));
    let in_use = in_use.map(|&slot| (Blocker::Unmanaged(slot), vec![slot]));
    let blockers = booked.chain(in_use).chain([(Blocker::Drains, drained)]);
    Shortage {
        resource: Resource::Gpus,
        free: free.len() as u64,
        blockers: blockers.filter(|(_, slots)| !slots.is_empty()).collect(),
    }
}
