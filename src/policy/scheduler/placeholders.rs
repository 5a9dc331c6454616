//! What a gang's launcher books for its members, and how a member takes its part.

use std::collections::BTreeSet;

use crate::ledger::{Booking, Entry, Kind, LeaseId, Ledger, Need, Placeholder, Slot, Ticket};
use crate::policy::admission::gang::{inherit, lacks_links, launchers, launchers_of};
use crate::policy::resources::devices::{DeviceAllocator, Horizon};

/// The placeholders that no waiter has been offered yet in this cycle.
pub(crate) struct OpenPlaceholders<'a> {
    ledger: &'a Ledger,
    launchers: Vec<&'a Entry>,
    taken: BTreeSet<(LeaseId, usize)>,
}

impl<'a> OpenPlaceholders<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            launchers: launchers(ledger).filter(|one| one.hold.is_some()).collect(),
            taken: BTreeSet::new(),
        }
    }

    /// Finds a placeholder that the member can use, and the part of it that the member needs. The size
    /// is checked here too, since a member may have queued before its launcher.
    pub fn take(&mut self, member: &Entry, ticket: &Ticket) -> Option<((LeaseId, usize), Booking)> {
        let name = member.group.as_ref()?;
        let [launcher] = launchers_of(self.launchers.iter().copied(), member, None)[..] else {
            return None;
        };
        let group = launcher.gang.iter().find(|group| group.name == *name)?;
        if lacks_links(&member.need, group) {
            return None;
        }
        let outer = self.ledger.outer_booking(launcher.within, Kind::Gpus);
        let devices = DeviceAllocator::new(self.ledger, outer, Horizon::Unlimited);
        let placeholders = launcher.hold.as_ref()?.placeholders.iter().enumerate();
        let cuts = placeholders
            .map(|(at, placeholder)| ((launcher.id, at), placeholder))
            .filter(|(place, placeholder)| {
                placeholder.group == *name && !self.taken.contains(place)
            })
            .filter_map(|(place, placeholder)| {
                Some((
                    place,
                    cut(&devices, &placeholder.booking, &member.need, ticket)?,
                ))
            });
        let is_preferred = |booking: &Booking| {
            booking
                .devices
                .iter()
                .any(|slot| ticket.prefer.contains(slot))
        };
        let best = cuts.min_by_key(|(_, booking)| !is_preferred(booking))?;
        self.taken.insert(best.0);
        Some(best)
    }
}

fn cut(
    devices: &DeviceAllocator<'_>,
    whole: &Booking,
    need: &Need,
    ticket: &Ticket,
) -> Option<Booking> {
    let mut cut = Booking::default();
    let wants = |slot| need.share().map(|share| share.of(devices.capacity(slot)));
    let will_do = |&(slot, has): &(Slot, Option<u64>)| {
        let capacity = devices.capacity(slot);
        ticket.candidates.contains(&slot)
            && wants(slot).unwrap_or(capacity) <= has.unwrap_or(capacity)
    };
    for (slot, has) in whole.parts().filter(will_do).take(need.gpus as usize) {
        cut.devices.push(slot);
        cut.bytes.extend(wants(slot).or(has));
    }
    for (amount, &size) in need.amounts.iter() {
        cut.amounts.insert(
            *amount,
            whole
                .amounts
                .get(amount)
                .filter(|&&has| has >= size)
                .and(Some(size))?,
        );
    }
    for (name, &count) in &need.counts {
        cut.addresses.insert(
            name.clone(),
            whole.addresses.get(name)?.get(..count as usize)?.to_vec(),
        );
    }
    (cut.devices.len() == need.gpus as usize).then_some(cut)
}

/// Takes the placeholder out, which also frees what the member does not need of it.
pub(crate) fn take_placeholder(ledger: &mut Ledger, member: LeaseId, launcher: LeaseId, at: usize) {
    let Some(launcher) = ledger.get_mut(launcher) else {
        return;
    };
    launcher
        .hold
        .iter_mut()
        .for_each(|hold| _ = hold.placeholders.remove(at));
    let launcher = launcher.clone();
    if let Some(member) = ledger.get_mut(member) {
        inherit(member, &launcher);
        member.launcher = Some(launcher.id);
    }
}

/// Pairs the members' bookings, in the order of [`Entry::parts`], with their groups.
pub(crate) fn placeholders(
    launcher: &Entry,
    bookings: impl Iterator<Item = Booking>,
) -> Vec<Placeholder> {
    let groups = launcher
        .gang
        .iter()
        .flat_map(|group| std::iter::repeat_n(&group.name, group.members as usize));
    let placeholder = |(group, booking): (&String, _)| Placeholder {
        group: group.clone(),
        booking,
        ..Placeholder::default()
    };
    groups.zip(bookings).map(placeholder).collect()
}
