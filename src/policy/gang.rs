//! Gangs: placeholders booked all at once, and the members that take them.

use std::collections::BTreeSet;

use super::shelf::{Outlook, Shelf};
use crate::ledger::{
    Booking, Entry, Group, Kind, LeaseId, Ledger, Need, Now, Placeholder, Slot, Ticket,
};
use crate::request::Count;
use crate::text::{self, quoted};
use crate::{Error, ErrorKind, Request, Result};

fn launchers(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let is_live_gang = |entry: &&Entry| !entry.gang.is_empty() && !entry.owner_gone;
    ledger.leases.iter().filter(is_live_gang)
}

/// The live gangs that a member could mean. A delegate may have one for each user, so the one that
/// it runs `under` comes first, and then its own user's.
fn launchers_of<'a>(
    launchers: impl Iterator<Item = &'a Entry>,
    member: &Entry,
    under: Option<LeaseId>,
) -> Vec<&'a Entry> {
    let mut found: Vec<_> = launchers.filter(|one| member.may_join(one)).collect();
    let distance = |one: &&Entry| (Some(one.id) != under, one.account() != member.account());
    let nearest = found.iter().map(distance).min();
    found.retain(|one| Some(distance(one)) == nearest);
    found
}

pub(super) fn refuse_second_gang(ledger: &Ledger, entry: &Entry) -> Result<()> {
    let is_rival = |one: &&Entry| one.app == entry.app && one.account() == entry.account();
    let Some(live) = launchers(ledger).find(is_rival) else {
        return Ok(());
    };
    let app = quoted(live.app.as_deref().unwrap_or_default());
    let message = format!(
        "app {app} already has a gang, lease {}; end that or choose another app",
        live.id
    );
    Err(Error::new(ErrorKind::InUse, message))
}

/// A member's request with its group's size filled in, and that group. The entry gets the gang's terms.
pub(super) fn as_member<'a>(
    ledger: &'a Ledger,
    entry: &mut Entry,
    request: &Request,
    under: Option<LeaseId>,
) -> Result<Option<(Request, &'a Group)>> {
    let Some(name) = &entry.group else {
        return Ok(None);
    };
    if entry.app.is_none() {
        return Err(Error::invalid(
            "group needs an app; set `app`, or start the member under its launcher",
        ));
    }
    let launcher = match launchers_of(launchers(ledger), entry, under)[..] {
        [] => return Ok(None),
        [launcher] => launcher,
        _ => {
            return Err(Error::invalid(
                "several users have a gang of this app; set `user`",
            ));
        }
    };
    let Some(group) = launcher.gang.iter().find(|group| group.name == *name) else {
        return Err(Error::invalid(text::unknown(
            "group",
            name,
            launcher.gang.iter().map(|group| group.name.as_str()),
        )));
    };
    let (mut request, size) = (request.clone(), &group.need);
    request.gpus.get_or_insert(Count::Exactly(size.gpus));
    let need = &mut request.need;
    if request.gpus != Some(Count::Exactly(0)) {
        need.nvlink |= size.nvlink;
        need.share = need.share.take().or(size.share.clone());
        need.mig = need.mig.take().or(size.mig.clone());
    }
    for (&amount, &quantity) in size.amounts.iter() {
        need.amounts.entry(amount).or_insert(quantity);
    }
    for (name, &count) in &size.counts {
        need.counts.entry(name.clone()).or_insert(count);
    }
    inherit(entry, launcher);
    Ok(Some((request, group)))
}

fn inherit(member: &mut Entry, launcher: &Entry) {
    member.within = launcher.within;
    member.terms.queue = launcher.terms.queue.clone();
    member.terms.priority = launcher.terms.priority;
    member.terms.preemptible = launcher.terms.preemptible;
    member.terms.grace = member.terms.grace.or(launcher.terms.grace);
    if member.account() != launcher.account() {
        member.user = launcher.user.clone();
    }
}

fn lacks_links(need: &Need, group: &Group) -> bool {
    need.nvlink && need.gpus > 1 && !group.need.nvlink
}

/// `memory` is that of a device that the member could have, for comparing bytes with percent.
pub(super) fn refuse_larger_member(need: &Need, group: &Group, memory: u64) -> Result<()> {
    let size = &group.need;
    if lacks_links(need, group) {
        return Err(Error::invalid(format!(
            "this member asks for nvlink, but group {} was booked without; add nvlink to the group",
            quoted(&group.name)
        )));
    }
    let bytes = |need: &Need| need.share().map_or(memory, |share| share.of(memory));
    let fits = need.gpus <= size.gpus
        && (need.gpus == 0 || (bytes(need) <= bytes(size) && need.mig == size.mig))
        && need
            .amounts
            .iter()
            .all(|(amount, asked)| Some(asked) <= size.amounts.get(amount))
        && need
            .counts
            .iter()
            .all(|(name, asked)| Some(asked) <= size.counts.get(name));
    if fits {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "this member asks for {need}, but each of group {} has {size}",
        quoted(&group.name)
    )))
}

/// The placeholders that are still open in one pass over the queue.
pub(super) struct Places<'a> {
    ledger: &'a Ledger,
    launchers: Vec<&'a Entry>,
    taken: BTreeSet<(LeaseId, usize)>,
}

impl<'a> Places<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            launchers: launchers(ledger).filter(|one| one.hold.is_some()).collect(),
            taken: BTreeSet::new(),
        }
    }

    /// A placeholder that a waiting member can see, and the part of it that the member needs.
    /// A member that came before its launcher was never measured against its group.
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
        let shelf = Shelf::new(self.ledger, outer, Outlook::Ever);
        let placeholders = launcher.hold.as_ref()?.placeholders.iter().enumerate();
        let cuts = placeholders
            .map(|(at, placeholder)| ((launcher.id, at), placeholder))
            .filter(|(place, placeholder)| {
                placeholder.group == *name && !self.taken.contains(place)
            })
            .filter_map(|(place, placeholder)| {
                Some((
                    place,
                    cut(&shelf, &placeholder.booking, &member.need, ticket)?,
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

fn cut(shelf: &Shelf<'_>, whole: &Booking, need: &Need, ticket: &Ticket) -> Option<Booking> {
    let mut cut = Booking::default();
    let wants = |slot| need.share().map(|share| share.of(shelf.capacity(slot)));
    let will_do = |&(slot, has): &(Slot, Option<u64>)| {
        let capacity = shelf.capacity(slot);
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
pub(super) fn seat(ledger: &mut Ledger, member: LeaseId, launcher: LeaseId, at: usize, now: Now) {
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
        // The member carries the gang's limit itself, since the launcher may end first.
        let left = launcher
            .time_is_up_at()
            .map(|end| end.saturating_sub(now.millis));
        let limit = left.map(|left| left.saturating_add(member.held_before));
        member.terms.time_limit = limit.into_iter().chain(member.terms.time_limit).min();
    }
}

/// Pairs the members' bookings, in the order of [`Entry::parts`], with their groups.
pub(super) fn placeholders(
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
