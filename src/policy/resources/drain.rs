//! Taking devices out of service. What is held of them stays, and nothing new is granted.

use super::allocator::Allocator;
use super::devices::Horizon;
use crate::config::Config;
use crate::ledger::{Drain, Entry, Kind, Ledger, Part, Slot, Ticket};

/// A later drain replaces an earlier one.
pub(crate) fn drain(ledger: &mut Ledger, slots: &[Slot], drain: Drain) {
    for &slot in slots {
        ledger.devices[slot].drain = Some(drain.clone());
    }
}

/// A GPU brings its MIG instances back with it.
pub(crate) fn undrain(ledger: &mut Ledger, slots: &[Slot]) {
    for &slot in slots {
        let uuid = ledger.devices[slot].uuid.clone();
        for record in &mut ledger.devices {
            if record.uuid == uuid || record.parent.as_ref() == Some(&uuid) {
                record.drain = None;
            }
        }
    }
}

/// The drained candidates of a request that cannot fit without them, even if every lease ends.
pub(crate) fn in_the_way(
    ledger: &Ledger,
    config: &Config,
    entry: &Entry,
    ticket: &Ticket,
) -> Option<Vec<Slot>> {
    let is_drained = |slot: &Slot| ledger.drain_of(*slot).is_some();
    let parts = || entry.parts(ticket).filter(|part| part.need.gpus > 0);
    let candidates = parts().flat_map(|part| part.candidates.iter().copied());
    let mut drained: Vec<Slot> = candidates.filter(is_drained).collect();
    if drained.is_empty() || ledger.source(entry.within, Kind::Gpus).is_some() {
        return None;
    }
    let fits = if entry.gang.is_empty() && !entry.need.nvlink {
        let is_enough =
            |part: Part<'_>| part.candidates.len() - drained.len() >= part.need.gpus as usize;
        parts().all(is_enough)
    } else {
        Allocator::empty(ledger, config, entry.within, Horizon::Idle)
            .fit_all(entry, ticket)
            .is_some()
    };
    drained.sort_unstable();
    drained.dedup();
    (!fits).then_some(drained)
}
