//! What a waiter lacks, and who has it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::some_of;
use crate::ledger::{Entry, Kind, Slot, State, Ticket};
use crate::policy::{Blocker, Limit, Resource, Shortage, Usage};
use crate::report::Report;
use crate::{format_duration, format_indices, printable};

const MOST_LINES: usize = 32;

/// What keeps a resource from a waiter.
#[derive(Clone, Copy)]
pub(super) enum Obstacle<'a> {
    Holder(&'a Entry),
    Ahead(&'a Entry),
    Unmanaged(Slot),
    /// With the drain's reason.
    Drained(Option<&'a str>),
    /// With the fault's reason.
    Unhealthy(&'a str),
    Listeners,
}

/// Each obstacle, after the name of what it keeps.
type Found<'a> = Vec<(String, Obstacle<'a>)>;

impl<'a> Report<'a> {
    /// The reason and obstacles of a waiter that simply lacks room.
    pub(super) fn shortages(
        &self,
        entry: &Entry,
        ticket: &'a Ticket,
        all: &[Shortage],
    ) -> (String, Vec<String>) {
        let (mut figures, mut found) = (Vec::new(), Found::new());
        for Shortage {
            resource,
            free,
            blockers,
        } in all
        {
            let (label, free) = match resource {
                Resource::Gpus => (None, free.to_string()),
                Resource::Amount(amount) => (Some(amount.key().into()), amount.show(*free)),
                Resource::Addresses(name) => (Some(printable(name)), free.to_string()),
            };
            for (blocker, slots) in blockers {
                let obstacle = match *blocker {
                    Blocker::Holder(id) => self.ledger.get(id).map(Obstacle::Holder),
                    Blocker::Waiter(id) => self.ledger.get(id).map(Obstacle::Ahead),
                    Blocker::Unmanaged(slot) => Some(Obstacle::Unmanaged(slot)),
                    Blocker::Listeners => Some(Obstacle::Listeners),
                    Blocker::Drains => {
                        found.extend(self.drains(slots));
                        None
                    }
                };
                let what = label
                    .as_deref()
                    .map_or_else(|| self.device_list(slots), str::to_owned);
                found.extend(obstacle.map(|obstacle| (what, obstacle)));
            }
            match label {
                Some(label) => figures.push(format!("{free} {label} free")),
                None => {
                    figures.push(format!("{free} free"));
                    found.extend(self.faults(ticket));
                }
            }
        }
        let within = entry.within.map(|outer| format!(" within lease {outer}"));
        let (size, within) = (entry.size_in_words(), within.unwrap_or_default());
        let (why, lines) = self.waiting_for(found);
        (
            format!("{size} requested{within}, {}; {why}", figures.join(", ")),
            lines,
        )
    }

    /// The holders whose GPUs count towards a waiter's limit.
    pub(super) fn under_limit(&self, entry: &Entry, limit: Limit) -> Found<'a> {
        let counts = |holder: &&Entry| {
            limit.joins(entry, holder) && self.ledger.source(holder.within, Kind::Gpus).is_none()
        };
        let found = self
            .holders
            .iter()
            .copied()
            .filter(counts)
            .filter_map(|holder| {
                let slots: Vec<Slot> = holder.booked_slots().collect();
                (!slots.is_empty()).then(|| (self.device_list(&slots), Obstacle::Holder(holder)))
            });
        found.collect()
    }

    /// One obstacle for each reason given.
    pub(super) fn drains(&self, slots: &[Slot]) -> Found<'a> {
        let mut by_reason: BTreeMap<_, Vec<Slot>> = BTreeMap::new();
        for &slot in slots {
            let drain = self.ledger.drain_of(slot);
            let reason = drain.and_then(|drain| drain.reason.as_deref());
            by_reason.entry(reason).or_default().push(slot);
        }
        by_reason
            .into_iter()
            .map(|(reason, slots)| (self.device_list(&slots), Obstacle::Drained(reason)))
            .collect()
    }

    /// One obstacle for each run of devices with the same fault.
    pub(super) fn faults(&self, ticket: &'a Ticket) -> Found<'a> {
        let faults = ticket.outage.iter().map(|outage| &outage.faults);
        let runs = faults.flat_map(|faults| faults.chunk_by(|a, b| a.1 == b.1));
        let obstacle = |run: &'a [(Slot, String)]| {
            let slots: Vec<Slot> = run.iter().map(|&(slot, _)| slot).collect();
            (self.device_list(&slots), Obstacle::Unhealthy(&run[0].1))
        };
        runs.map(obstacle).collect()
    }

    /// The obstacles in one phrase, and then a line for each.
    pub(super) fn waiting_for(&self, found: Found<'_>) -> (String, Vec<String>) {
        let names = found
            .iter()
            .map(|(what, obstacle)| self.briefly(what, *obstacle));
        (
            format!("waiting for {}", some_of(names.collect())),
            self.lines(&found),
        )
    }

    pub(super) fn lines(&self, found: &Found<'_>) -> Vec<String> {
        let line = |(what, obstacle): &(String, _)| format!("{what:<4} {}", self.fully(*obstacle));
        found.iter().take(MOST_LINES).map(line).collect()
    }

    fn briefly(&self, what: &str, obstacle: Obstacle<'_>) -> String {
        match obstacle {
            Obstacle::Holder(entry) => self.who(entry),
            Obstacle::Ahead(entry) => format!("{} ahead in the queue", self.who(entry)),
            Obstacle::Unmanaged(_) => "unmanaged use".to_owned(),
            Obstacle::Drained(None) => format!("the drain of {what}"),
            Obstacle::Drained(Some(reason)) => {
                format!("the drain of {what} ({})", printable(reason))
            }
            Obstacle::Unhealthy(why) => format!("the recovery of {what} ({})", printable(why)),
            Obstacle::Listeners => "listeners without a lease".to_owned(),
        }
    }

    fn fully(&self, obstacle: Obstacle<'_>) -> String {
        match obstacle {
            Obstacle::Holder(entry) => {
                let age = Duration::from_secs(self.now.unix_seconds().saturating_sub(entry.since));
                let orphaned = match entry.state() {
                    State::Orphaned(_) => ", orphaned",
                    _ => "",
                };
                format!(
                    "held by {} for {}, lease {}{orphaned}",
                    self.who(entry),
                    format_duration(age),
                    entry.id
                )
            }
            Obstacle::Ahead(entry) => format!(
                "kept for {}, who is ahead in the queue for {}, lease {}",
                self.who(entry),
                entry.size_in_words(),
                entry.id
            ),
            Obstacle::Drained(None) => "drained".to_owned(),
            Obstacle::Drained(Some(reason)) => format!("drained: {}", printable(reason)),
            Obstacle::Unhealthy(why) => format!("unhealthy: {}", printable(why)),
            Obstacle::Listeners => "something listens on them without a lease".to_owned(),
            Obstacle::Unmanaged(slot) => {
                let usage = self.seen(slot).zip(self.config.ok());
                let usage =
                    usage.map(|(device, config)| Usage::of(device, self.ledger, None, config));
                format!(
                    "unmanaged: {}",
                    self.unmanaged_use(&usage.unwrap_or_default())
                )
            }
        }
    }

    /// By index, or by UUID where this process cannot see them all.
    fn device_list(&self, slots: &[Slot]) -> String {
        let indices = slots.iter().map(|&slot| Some(self.seen(slot)?.gpu.index));
        match indices.collect::<Option<Vec<u32>>>() {
            Some(mut indices) => {
                indices.sort_unstable();
                indices.dedup();
                format_indices(&indices)
            }
            None => some_of(
                slots
                    .iter()
                    .map(|&slot| printable(&self.ledger.devices[slot].uuid).into_owned())
                    .collect(),
            ),
        }
    }
}
