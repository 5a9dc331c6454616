//! One lease in the ledger.

use serde::{Deserialize, Serialize};

use super::{
    Account, Booking, Group, LeaseId, Millis, Need, Placeholder, Slot, Stop, Terms, Unknown,
    is_default,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: LeaseId,
    pub attempt: u32,
    pub uid: u32,
    pub owner: Process,
    /// How many owners it had before this one, so that a former owner cannot act for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenure: u32,
    /// What it was before a restart asked for it, should that give up before its grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub displaced: Option<Box<Entry>>,
    /// The owner has died or let go.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner_gone: bool,
    /// The program's name, never its arguments.
    pub program: String,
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
    /// Its ticket is parked, or will be once it has stopped.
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

/// A place in the queue, with all that another process needs to serve it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// The devices that would do, in the order in which the payload is to see them.
    pub candidates: Vec<Slot>,
    /// The same for each group of its gang.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<Vec<Slot>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefer: Vec<Slot>,
    /// Devices whose unmanaged use is the owner's own, or is accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerates: Vec<Slot>,
    /// Ports that something listens on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy_ports: Vec<u16>,
    /// Why some devices that would do are not among its candidates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<Outage>,
    /// It gets what the previous attempt has, without queueing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_over: bool,
    /// It goes first, so that what its victims free is not taken by others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_evicted: bool,
    /// It will not wait, so it evicts nobody and is never stored.
    #[serde(skip)]
    pub tries_once: bool,
    /// When the owner last called.
    pub seen_at: Millis,
    /// When it was rung, if it has not called since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rung_at: Option<Millis>,
    /// A digest of what it was last told to watch.
    #[serde(default)]
    pub duty: u32,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Ticket {
    /// Its own, and then its groups'.
    pub fn all_candidates(&self) -> impl Iterator<Item = Slot> {
        self.candidates
            .iter()
            .chain(self.groups.iter().flatten())
            .copied()
    }
}

/// Trouble with GPUs or with the driver, as one waiter last found it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub since: Millis,
    /// The unhealthy devices, each with its reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Vec<(Slot, String)>,
    /// Why it can use no device at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The ticket's lists as they would be without the trouble.
    pub candidates: Vec<Slot>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<Vec<Slot>>,
    /// Another process has found one of the devices well, and has put those lists back once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_retried: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Outage {
    pub fn affects(&self, slot: Slot) -> bool {
        self.error.is_some() || self.faults.iter().any(|(faulty, _)| *faulty == slot)
    }

    /// Every device that it refers to.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let lists = self.candidates.iter().chain(self.groups.iter().flatten());
        lists
            .chain(self.faults.iter().map(|(slot, _)| slot))
            .copied()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The attempt that was granted, which names its keep FIFO.
    pub attempt: u32,
    #[serde(default)]
    pub granted_at: Millis,
    pub booking: Booking,
    #[serde(default, skip_serializing_if = "is_default")]
    pub placeholders: Vec<Placeholder>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<Stop>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attached: Vec<Attached>,
    /// Released, and waiting only for attached processes and inner leases.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: bool,
    /// Kept until then with no process at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Millis>,
    /// When its last process was first seen gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deserted_at: Option<Millis>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attached {
    pub process: Process,
    pub name: String,
    /// It had the keep descriptor, so the FIFO speaks for it in other PID namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_descriptor: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A process's identity. Its shape is fixed for this format, so it has no room for other fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub pid: u32,
    /// Clock ticks since boot, or 0 if /proc could not say.
    pub start: u64,
    pub scope: Scope,
}

/// Where a pid and a start time have their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// A digest of the boot id.
    pub boot: u32,
    /// The PID namespace's inode, or 0 if /proc could not say.
    pub pids: u64,
    /// The time namespace's offset in milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clock: i64,
}

impl Entry {
    /// Every device that it refers to.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let waiting = self.ticket.iter().flat_map(|ticket| {
            let others = ticket.prefer.iter().chain(&ticket.tolerates).copied();
            let withheld = ticket.outage.iter().flat_map(Outage::slots);
            ticket.all_candidates().chain(others).chain(withheld)
        });
        waiting.chain(self.booked_slots())
    }

    /// Whether the next attempt waits for the processes of the previous one.
    pub fn is_changing_hands(&self) -> bool {
        self.ticket.is_some() && self.hold.is_some()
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

    /// Its own, and while it waits, its members' too.
    pub fn gpus_asked(&self) -> u32 {
        let groups = self.gang.iter().filter(|_| self.ticket.is_some());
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

    /// The devices that it has itself.
    pub fn held_slots(&self) -> impl Iterator<Item = Slot> {
        self.hold
            .iter()
            .flat_map(|hold| hold.booking.devices.iter().copied())
    }
}

impl Hold {
    /// Its own, and then its placeholders'.
    pub fn bookings(&self) -> impl Iterator<Item = &Booking> {
        std::iter::once(&self.booking).chain(
            self.placeholders
                .iter()
                .map(|placeholder| &placeholder.booking),
        )
    }
}
