//! What a waiter lacks, and who has it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::some_of;
use crate::config::Config;
use crate::ledger::{Booking, Entry, Kind, LeaseId, PORTS, Slot, Ticket};
use crate::policy::{Limit, Outlook, Part, Room, Usage};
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

/// A holder, or a waiter ahead for which something is set aside.
struct Rival<'a> {
    obstacle: Obstacle<'a>,
    within: Option<LeaseId>,
    bookings: Vec<&'a Booking>,
}

impl<'a> Report<'a> {
    /// The reason and obstacles of a waiter that simply lacks room.
    pub(super) fn shortage(
        &self,
        entry: &Entry,
        ticket: &'a Ticket,
        config: &Config,
    ) -> (String, Vec<String>) {
        let size = entry.size_in_words();
        let rivals = self.rivals(entry);
        let mut room = Room::empty(self.ledger, config, entry.within, Outlook::Now);
        for rival in &rivals {
            room.take(rival.within, rival.bookings.iter().copied());
        }
        let Some((part, kinds)) = room.lacking(entry, ticket) else {
            return (
                format!("{size} requested; waiting for room for all of it"),
                Vec::new(),
            );
        };
        let (mut shortages, mut found) = (Vec::new(), Found::new());
        for kind in kinds {
            let rivals = rivals.iter().filter(|rival| {
                rival.bookings.iter().any(|booking| booking.has(kind))
                    && room.is_shared_with(rival.within, kind)
            });
            let (label, free) = match kind {
                Kind::Amount(amount) => (amount.key(), amount.show(room.free_amount(amount))),
                Kind::Addresses(name) => {
                    let free = room.free_addresses(name, &ticket.busy_ports, usize::MAX);
                    (name, free.len().to_string())
                }
                Kind::Gpus => {
                    let (free, blocked): (Vec<Slot>, Vec<Slot>) = part
                        .candidates
                        .iter()
                        .partition(|&&slot| room.shelf.is_free(slot, part));
                    shortages.push(format!("{} free", free.len()));
                    found.extend(self.on_devices(&blocked, &room, part, rivals));
                    found.extend(self.faults(ticket));
                    continue;
                }
            };
            shortages.push(format!("{free} {} free", printable(label)));
            found.extend(rivals.map(|rival| (printable(label).into_owned(), rival.obstacle)));
            if kind == Kind::Addresses(PORTS) && !ticket.busy_ports.is_empty() {
                found.push((PORTS.to_owned(), Obstacle::Listeners));
            }
        }
        let within = entry
            .within
            .map(|outer| format!(" within lease {outer}"))
            .unwrap_or_default();
        let (why, lines) = self.waiting_for(found);
        (
            format!("{size} requested{within}, {}; {why}", shortages.join(", ")),
            lines,
        )
    }

    fn rivals(&self, entry: &Entry) -> Vec<Rival<'a>> {
        let holders = self.holders.iter().map(|&holder| Rival {
            obstacle: Obstacle::Holder(holder),
            within: holder.within,
            bookings: holder.bookings().collect(),
        });
        let place = |id| self.positions.get(&id);
        let ahead = self
            .plan
            .claims
            .iter()
            .take_while(|claim| place(claim.by) < place(entry.id))
            .filter(|claim| claim.binds(entry.within));
        let claimants = ahead.filter_map(|claim| {
            Some(Rival {
                obstacle: Obstacle::Ahead(self.ledger.get(claim.by)?),
                within: claim.within,
                bookings: claim.bookings.iter().collect(),
            })
        });
        holders.chain(claimants).collect()
    }

    fn on_devices<'r>(
        &self,
        blocked: &[Slot],
        room: &Room<'_>,
        part: Part<'_>,
        rivals: impl Iterator<Item = &'r Rival<'a>>,
    ) -> Found<'a>
    where
        'a: 'r,
    {
        let (drained, blocked): (Vec<Slot>, Vec<Slot>) = blocked
            .iter()
            .partition(|&&slot| room.shelf.is_drained(slot));
        let booked = rivals.filter_map(|rival| {
            let has = |slot: &Slot| {
                let devices = rival.bookings.iter().flat_map(|booking| &booking.devices);
                devices.copied().any(|booked| {
                    self.ledger.overlap(booked, *slot)
                        || self.ledger.siblings(booked).any(|other| other == *slot)
                })
            };
            let slots: Vec<Slot> = blocked.iter().copied().filter(has).collect();
            (!slots.is_empty()).then(|| (self.device_list(&slots), rival.obstacle))
        });
        let spoiled = blocked
            .iter()
            .filter(|&&slot| room.shelf.is_spoiled(slot, part))
            .map(|&slot| (self.device_list(&[slot]), Obstacle::Unmanaged(slot)));
        booked.chain(spoiled).chain(self.drains(&drained)).collect()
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
                let orphaned = if entry.owner_gone { ", orphaned" } else { "" };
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
