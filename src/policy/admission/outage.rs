//! Waiting out a fault, or a change to the host that leaves a request no way to fit, without losing a
//! place in the queue.
//!
//! The affected devices are taken out of the ticket's candidates, which every version reads, so nothing
//! is reserved for a waiter that could not use it.

use std::collections::BTreeSet;

use crate::Error;
use crate::inventory::{Detail, Query};
use crate::ledger::{LeaseId, Ledger, Millis, Now, Outage, Scope, Slot, Ticket};
use crate::policy::Admission;

const SHORTEST_POLL: Millis = 100;
const LONGEST_POLL: Millis = 4000;

impl Ticket {
    /// Leaves out the candidates that have a fault now.
    pub fn withhold_faulty(&mut self, admission: &Admission<'_>, now: Now) {
        let devices = admission.facts.machine.list().into_iter();
        let faults: Vec<_> = devices
            .zip(admission.slots)
            .filter(|(_, slot)| self.all_candidates().any(|candidate| candidate == **slot))
            .filter_map(|(device, &slot)| Some((slot, device.fault()?.to_owned())))
            .collect();
        if faults.is_empty() {
            return;
        }
        let outage = Outage {
            faults,
            ..self.outage_from(now)
        };
        self.retain_candidates(|slot| !outage.affects(slot));
        self.outage = Some(outage);
    }

    /// Carries over the age of an outage that has not changed.
    pub fn continue_outage(&mut self, before: Option<Outage>) {
        if let Some((outage, before)) = self.outage.as_mut().zip(before)
            && (&outage.faults, &outage.error) == (&before.faults, &before.error)
        {
            (outage.since, outage.was_retried) = (before.since, before.was_retried);
        }
    }

    fn outage_from(&self, now: Now) -> Outage {
        Outage {
            since: now.millis,
            candidates: self.candidates.clone(),
            groups: self.groups.clone(),
            ..Outage::default()
        }
    }

    fn retain_candidates(&mut self, keeps: impl Fn(Slot) -> bool) {
        for list in self.groups.iter_mut().chain([&mut self.candidates]) {
            list.retain(|&slot| keeps(slot));
        }
    }

    pub(super) fn restore_candidates(&mut self) {
        if let Some(outage) = &self.outage {
            (self.candidates, self.groups) = (outage.candidates.clone(), outage.groups.clone());
        }
    }
}

/// Notes that a waiter cannot be served at all.
pub(crate) fn stall(ledger: &mut Ledger, id: LeaseId, error: &Error, now: Now) {
    let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) else {
        return;
    };
    ticket.restore_candidates();
    let outage = Outage {
        error: Some(error.to_string()),
        ..ticket.outage_from(now)
    };
    ticket.retain_candidates(|_| false);
    ticket.is_outdated = false;
    let before = ticket.outage.replace(outage);
    ticket.continue_outage(before);
}

/// Notes that a waiter no longer fits the host or the config.
pub(crate) fn stall_unfit(
    ledger: &mut Ledger,
    admission: &Admission<'_>,
    id: LeaseId,
    refusal: &Error,
    now: Now,
) {
    stall(ledger, id, refusal, now);
    let ticket = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut());
    if let Some(outage) = ticket.and_then(|ticket| ticket.outage.as_mut()) {
        // If every device is healthy already, finding one so is no reason for a retry.
        outage.was_retried |= !admission.facts.machine.has_fault();
    }
}

/// Gives a device that the caller found healthy back to the waiters that saw it fail, so that they keep
/// their turn. Each waiter gets one such retry, since the fault may be its own.
pub(crate) fn note_healthy(ledger: &mut Ledger, slot: Slot) {
    for ticket in ledger.leases.iter_mut().flat_map(|entry| &mut entry.ticket) {
        let outage = ticket.outage.as_mut();
        if let Some(outage) = outage.filter(|it| !it.was_retried && it.affects(slot)) {
            outage.was_retried = true;
            ticket.restore_candidates();
            ticket.is_outdated = true;
        }
    }
}

/// What a waiter must read to learn whether its outage is over, or its devices have changed. The health
/// of drained GPUs is not asked.
pub(crate) fn recheck(ledger: &Ledger, id: LeaseId) -> Query {
    let ticket = ledger.get(id).and_then(|entry| entry.ticket.as_ref());
    let mut query = match ticket.is_some_and(Ticket::doubts_device_list) {
        true => Query::all(Detail::Identity),
        false => Query::nothing(),
    };
    let Some(outage) = ticket.and_then(|ticket| ticket.outage.as_ref()) else {
        return query;
    };
    for slot in outage.slots().filter(|&slot| outage.affects(slot)) {
        match ledger.drain_of(slot) {
            None if outage.error.is_some() => return Query::all(Detail::Health),
            None => query.add(&ledger.devices[slot].uuid, Detail::Health),
            Some(_) => {}
        }
    }
    query
}

impl Outage {
    /// How soon its waiter should ask the driver again, if at all. One waiter asks for all those
    /// that see the same fault or error from the same container.
    pub fn poll_period<'a>(
        &'a self,
        scope: Scope,
        polled: &mut BTreeSet<(Scope, Option<Slot>, &'a str)>,
        now: Now,
    ) -> Option<Millis> {
        let known = polled.len();
        let faults = self.faults.iter();
        polled.extend(faults.map(|(slot, why)| (scope, Some(*slot), why.as_str())));
        polled.extend(self.error.as_deref().map(|error| (scope, None, error)));
        let age = now.millis.abs_diff(self.since);
        (polled.len() > known).then(|| (age / 4).clamp(SHORTEST_POLL, LONGEST_POLL))
    }
}
