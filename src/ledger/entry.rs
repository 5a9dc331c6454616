//! One lease in the ledger.

use serde::{Deserialize, Serialize};

use super::{
    Account, Booking, Filters, Group, Hold, Kind, LeaseId, Ledger, Millis, Need, Now, Outage, Part,
    Process, Slot, State, Stop, StopCause, Terms, Ticket, Unknown, is_default,
};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: LeaseId,
    pub attempt: u32,
    pub uid: u32,
    pub owner: Process,
    /// The inode of its owner's FIFO, which a copy of that FIFO does not have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fifo: Option<u64>,
    /// How many owners it had before this one, so that a former owner cannot act for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenure: u32,
    /// The entry as it was before a restart. It is put back if the restart gives up before its grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub displaced: Option<Box<Entry>>,
    /// The owner has exited or detached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner_gone: bool,
    /// The program's name, never its arguments.
    pub program: String,
    /// The name of the script, if the program is an interpreter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub script: Option<String>,
    /// The owner runs a command under the lease, and releases it when that ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supervised: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub restart_window: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub export_uuids: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub within: Option<LeaseId>,
    /// Unix seconds, of the grant or else of arrival.
    pub since: u64,
    pub need: Need,
    /// Stored only with `requeue`, for an owner that adopts the lease and queues it again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filters: Filters,
    /// Whom it is charged to, if not its own user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<Account>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "is_default")]
    pub app: Option<String>,
    /// For a launcher, what it books for its members.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gang: Vec<Group>,
    /// For a member, the group that it asks for a place in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// For a member, whose placeholder it took, in this attempt or an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launcher: Option<LeaseId>,
    /// It is out of the queue, or will be once it has stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// How long its earlier attempts were held.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_before: Millis,
    /// Present while it waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<Ticket>,
    /// Present while it is charged. With a ticket, it is what the previous attempt still has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Entry {
    pub fn state(&self) -> State<'_> {
        State::of(self)
    }

    /// Every device that the entry refers to.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let waiting = self.ticket.iter().flat_map(|ticket| {
            let others = ticket.prefer.iter().chain(&ticket.tolerates).copied();
            let withheld = ticket.outage.iter().flat_map(Outage::slots);
            ticket.all_candidates().chain(others).chain(withheld)
        });
        waiting.chain(self.booked_slots())
    }

    pub fn account(&self) -> Account {
        self.user.clone().unwrap_or(Account::Uid(self.uid))
    }

    pub fn bookings(&self) -> impl Iterator<Item = &Booking> {
        self.hold.iter().flat_map(Hold::bookings)
    }

    /// The devices that are booked for it and for its placeholders.
    pub fn booked_slots(&self) -> impl Iterator<Item = Slot> {
        self.bookings()
            .flat_map(|booking| booking.devices.iter().copied())
    }

    /// The lease's own GPUs, and while it waits, its members' too.
    pub fn gpus_asked(&self) -> u32 {
        let groups = self.gang.iter().filter(|_| self.state().is_pending());
        groups
            .map(|group| group.members.saturating_mul(group.need.gpus))
            .fold(self.need.gpus, u32::saturating_add)
    }

    pub fn size_in_words(&self) -> String {
        let groups = self.gang.iter().map(|group| {
            format!(
                "{} x {} for {}",
                group.members,
                group.need,
                crate::printable(&group.name)
            )
        });
        let own =
            (self.gang.is_empty() || self.need != Need::default()).then(|| self.need.to_string());
        own.into_iter()
            .chain(groups)
            .collect::<Vec<_>>()
            .join(" and ")
    }

    /// The devices booked for the lease itself, without its placeholders.
    pub fn held_slots(&self) -> impl Iterator<Item = Slot> {
        self.hold
            .iter()
            .flat_map(|hold| hold.booking.devices.iter().copied())
    }

    pub fn has_given_devices_back(&self) -> bool {
        self.hold.is_some() && self.held_slots().count() < self.need.gpus as usize
    }

    pub fn is_of(&self, uid: u32) -> bool {
        uid == self.uid || self.user == Some(Account::Uid(uid))
    }

    /// Only a lease's user, or root, may use or change it.
    pub fn check_user(&self, uid: u32) -> Result<()> {
        if uid == 0 || self.is_of(uid) {
            return Ok(());
        }
        let message = format!(
            "lease {} is another user's; only they or root can do that",
            self.id
        );
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    /// The lease's own part, and then one for each member of its gang.
    pub fn parts<'a>(&'a self, ticket: &'a Ticket) -> impl Iterator<Item = Part<'a>> {
        let own = Part {
            need: &self.need,
            candidates: &ticket.candidates,
            ticket,
        };
        let members = self
            .gang
            .iter()
            .zip(&ticket.groups)
            .flat_map(move |(group, candidates)| {
                std::iter::repeat_n(
                    Part {
                        need: &group.need,
                        candidates,
                        ticket,
                    },
                    group.members as usize,
                )
            });
        std::iter::once(own).chain(members)
    }

    /// An id that a launcher shares with the members that took its placeholders.
    pub fn gang_id(&self) -> LeaseId {
        self.launcher.unwrap_or(self.id)
    }

    pub fn is_of_same_app(&self, other: &Self) -> bool {
        self.may_join(other) || other.may_join(self)
    }

    /// Whether this lease counts as part of the other's app. A process that a delegate started for a
    /// user need not name that user again.
    pub fn may_join(&self, other: &Self) -> bool {
        self.app.is_some()
            && self.app == other.app
            && (self.account() == other.account() || (self.user.is_none() && self.uid == other.uid))
    }

    pub fn has_evicted(&self) -> bool {
        self.ticket
            .as_ref()
            .is_some_and(|ticket| ticket.has_evicted)
    }

    /// Whether a holder has something that this waiter could use.
    pub fn competes_with(&self, holder: &Entry) -> bool {
        let mut parts = self.ticket.iter().flat_map(|ticket| self.parts(ticket));
        parts.any(|part| {
            part.need.kinds().any(|kind| match kind {
                Kind::Gpus => holder
                    .booked_slots()
                    .any(|slot| part.candidates.contains(&slot)),
                _ => holder.bookings().any(|booking| booking.has(kind)),
            })
        })
    }

    /// How long it has held resources, over all attempts.
    pub fn time_held(&self, now: Now) -> Millis {
        let latest = self.hold.as_ref().map_or(0, |hold| {
            let end = hold.deserted_at.unwrap_or(now.millis);
            end.saturating_sub(hold.granted_at)
        });
        self.held_before.saturating_add(latest)
    }

    /// When the restart window ends, once all its processes are gone.
    pub fn reserved_until(&self) -> Option<Millis> {
        let hold = self
            .hold
            .as_ref()
            .filter(|hold| !hold.released && hold.stop.is_none() && self.restart_window > 0)?;
        Some(hold.deserted_at?.saturating_add(self.restart_window))
    }

    pub fn stop(&self) -> Option<&Stop> {
        self.hold.as_ref()?.stop.as_ref()
    }

    /// When its held time, over all attempts, reaches its limit, or its launcher's does.
    pub fn time_is_up_at(&self) -> Option<Millis> {
        let hold = self.hold.as_ref().filter(|hold| hold.stop.is_none())?;
        let left = self
            .terms
            .time_limit
            .map(|limit| limit.saturating_sub(self.held_before));
        let own = left.map(|left| hold.granted_at.saturating_add(left));
        own.into_iter().chain(hold.gang_deadline).min()
    }

    /// When its term is over, if it has one.
    pub fn term_ends_at(&self) -> Option<Millis> {
        self.terms.term.and(self.hold.as_ref()?.until)
    }

    /// Time counts during a grace too, so a stop for any cause can use up the limit.
    pub fn has_time_left(&self, now: Now) -> bool {
        self.terms
            .time_limit
            .is_none_or(|limit| self.time_held(now) < limit)
    }

    pub fn placeholders_lapse_at(&self) -> Option<Millis> {
        let hold = self
            .hold
            .as_ref()
            .filter(|hold| !hold.placeholders.is_empty())?;
        Some(hold.granted_at.saturating_add(self.terms.claim_within()))
    }

    /// When a holder must next check in, even if nothing wakes it.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.time_is_up_at()
            .into_iter()
            .chain(self.placeholders_lapse_at())
            .min()
    }

    /// Why it is stopping. A time limit that is reached during the stop of a lease with `requeue`
    /// takes the place of the first cause, as it is why there will be no other attempt.
    pub fn stop_cause(&self, stop: &Stop, now: Now) -> StopCause {
        match self.terms.requeue && !self.has_time_left(now) {
            true => StopCause::TimeLimit,
            false => stop.cause(),
        }
    }

    /// Why it may not queue for another attempt, to complete "lease 12 ...".
    pub fn why_no_requeue(&self, ledger: &Ledger, now: Now) -> Option<&'static str> {
        let outer_stop = self.within.and_then(|outer| ledger.get(outer)?.stop());
        let time_was_called = self
            .stop()
            .is_some_and(|stop| stop.cause() == StopCause::TimeLimit);
        if !self.terms.requeue {
            Some("lacks `requeue`")
        } else if time_was_called || !self.has_time_left(now) {
            Some("reached its time limit")
        } else {
            outer_stop.map(|_| "is within a lease that is stopping")
        }
    }
}
