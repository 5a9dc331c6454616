//! How long holders' GPUs have been idle, and which holders to stop for that.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::lifecycle::stop;
use super::{Blocker, PendingReason, Resource, explain, is_missed, reap};
use crate::config::Config;
use crate::inventory::Machine;
use crate::ledger::{Entry, IdleSpan, LeaseId, Ledger, Millis, Now, Slot, StopCause};

const SHORTEST_PERIOD: Millis = 200;
const LONGEST_PERIOD: Millis = 30_000;
/// A longer time between two samples is a gap. This lets a timer for `metrics` miss one minute.
const LONGEST_INTERVAL: Millis = 150_000;

/// The lease's own timeout, or else the config's.
pub(crate) fn timeout(entry: &Entry, config: Option<&Config>) -> Option<Millis> {
    let default = config.map(|config| config.idle_timeout);
    entry.terms.idle_timeout.or(default).filter(|&it| it > 0)
}

fn period(timeout: Option<Millis>) -> Millis {
    timeout.map_or(LONGEST_PERIOD, |timeout| {
        (timeout / 10).clamp(SHORTEST_PERIOD, LONGEST_PERIOD)
    })
}

/// How often the first waiter takes a sample. None if no lease has a GPU.
pub(crate) fn sample_period(ledger: &Ledger, config: &Config) -> Option<Millis> {
    let holders = ledger
        .holders()
        .filter(|(_, hold)| !hold.booking.devices.is_empty());
    holders
        .map(|(entry, _)| period(timeout(entry, Some(config))))
        .min()
}

/// The lease's idle samples, unless a gap has followed them.
fn current_span(entry: &Entry, timeout: Option<Millis>, now: Now) -> Option<IdleSpan> {
    let longest = (5 * period(timeout)).min(LONGEST_INTERVAL);
    let span = entry.hold.as_ref()?.idle?;
    (!now.is_past(span.last, longest)).then_some(span)
}

/// How long the lease is known to have been idle.
pub(crate) fn length(entry: &Entry, timeout: Option<Millis>, now: Now) -> Option<Millis> {
    current_span(entry, timeout, now).map(|span| span.last.saturating_sub(span.first))
}

/// Records what `machine` has just shown, and stops the idle leases that somebody waits for. Only a
/// fresh sample stops a lease, since its user may have come back. Says whether anything changed.
pub(crate) fn sample(ledger: &mut Ledger, config: &Config, machine: &Machine, now: Now) -> bool {
    let devices = machine.list();
    // None for a device that this process cannot see, which says nothing.
    let is_idle = |slot: Slot| {
        let uuid = &ledger.devices[slot].uuid;
        let device = devices.iter().find(|device| device.uuid() == uuid)?;
        Some(device.utilization() == Some(0) && device.fault().is_none())
    };
    let mut spans = Vec::new();
    let mut expired = BTreeSet::new();
    for (entry, hold) in ledger.holders() {
        let seen = Vec::from_iter(entry.held_slots().map(is_idle));
        let timeout = timeout(entry, Some(config));
        if seen.is_empty() || seen.contains(&Some(false)) {
            spans.extend(hold.idle.map(|_| (entry.id, None)));
        } else if !seen.contains(&None) {
            let known = current_span(entry, timeout, now);
            let first = known.map_or(now.millis, |span| span.first);
            let is_over = timeout.is_some_and(|timeout| now.is_past(first, timeout));
            expired.extend(is_over.then_some(entry.id));
            // `status --watch` would otherwise write the ledger at every look.
            let spacing = (period(timeout) / 2).min(1000);
            if known.is_none_or(|span| now.is_past(span.last, spacing)) {
                let last = now.millis;
                spans.push((entry.id, Some(IdleSpan { first, last })));
            }
        }
    }
    for &(id, span) in &spans {
        if let Some(hold) = ledger.get_mut(id).and_then(|entry| entry.hold.as_mut()) {
            hold.idle = span;
        }
    }
    stop_wanted(ledger, config, &expired, now) || !spans.is_empty()
}

/// A lease that is stopped for being idle does not requeue, as it would be first in line again.
fn stop_wanted(
    ledger: &mut Ledger,
    config: &Config,
    expired: &BTreeSet<LeaseId>,
    now: Now,
) -> bool {
    let victims = find_victims(ledger, config, expired, now);
    for &(victim, waiter) in &victims {
        for id in stop::whole_gangs(ledger, &[victim]) {
            stop::end_for_good(ledger, id, StopCause::Idle, Some(waiter), now);
        }
    }
    if !victims.is_empty() {
        // A reserved lease has no process to wait for.
        reap(ledger, &[], now);
    }
    !victims.is_empty()
}

/// Each victim with its waiter. A waiter counts first on leases that are stopping anyway, and then takes
/// the longest idle, for only as many GPUs as it lacks.
fn find_victims(
    ledger: &Ledger,
    config: &Config,
    expired: &BTreeSet<LeaseId>,
    now: Now,
) -> Vec<(LeaseId, LeaseId)> {
    let is_expired = |holder: &Entry| {
        let gang = ledger
            .holders()
            .filter(|(one, _)| one.gang_id() == holder.gang_id());
        let mut with_gpus = gang.filter(|(_, hold)| !hold.booking.devices.is_empty());
        expired.contains(&holder.id) && with_gpus.all(|(one, _)| expired.contains(&one.id))
    };
    let may_stop = |holder: &Entry| holder.stop().is_none() && is_expired(holder);
    if !ledger.holders().any(|(holder, _)| may_stop(holder)) {
        return Vec::new();
    }
    let plan = explain(ledger, config, now);
    let (mut victims, mut claimed) = (Vec::new(), BTreeSet::new());
    for waiter in plan.queue.iter().filter_map(|&id| ledger.get(id)) {
        let Some(PendingReason::Shortages(shortages)) = plan.pending.get(&waiter.id) else {
            continue;
        };
        let Some(shortage) = shortages
            .iter()
            .find(|it| matches!(it.resource, Resource::Gpus))
        else {
            continue;
        };
        let holders = shortage
            .blockers
            .iter()
            .filter_map(|(blocker, slots)| match blocker {
                Blocker::Holder(id) => Some((ledger.get(*id)?, slots)),
                _ => None,
            });
        let mut holders = Vec::from_iter(holders.filter(|(holder, _)| match holder.stop() {
            Some(stop) => !is_missed(stop.deadline, now),
            None => is_expired(holder) && !may_wait_for(holder, waiter),
        }));
        let idle_for = |holder| length(holder, timeout(holder, Some(config)), now);
        holders.sort_by_key(|&(holder, _)| (holder.stop().is_none(), Reverse(idle_for(holder))));
        let lacking = u64::from(waiter.gpus_asked()).saturating_sub(shortage.free);
        let each_slot = holders
            .iter()
            .flat_map(|&(holder, slots)| slots.iter().map(move |&slot| (holder, slot)));
        let unclaimed = each_slot.filter(|&(_, slot)| claimed.insert(slot));
        for (holder, _) in unclaimed.take(lacking.max(1) as usize) {
            if holder.stop().is_none() && victims.iter().all(|&(id, _)| id != holder.id) {
                victims.push((holder.id, waiter.id));
            }
        }
    }
    victims
}

/// Whether the holder may be idle only because it waits for this request of its own.
fn may_wait_for(holder: &Entry, waiter: &Entry) -> bool {
    let under = waiter.ticket.as_ref().and_then(|ticket| ticket.under);
    holder.owner == waiter.owner || under == Some(holder.id) || holder.is_of_same_app(waiter)
}
