//! Whether a lease's processes still run, judged by its FIFOs and its recorded pids.

pub(crate) mod fifo;
pub(crate) mod process;
pub(crate) mod release_note;

use std::os::fd::OwnedFd;

use crate::ledger::{Attached, Entry, Hold, Now};
use crate::policy::Liveness;
use crate::store::{Dir, Marks};

/// A probe's answer.
#[derive(Debug)]
pub(crate) enum Life {
    /// With a descriptor that becomes ready when the process exits, if one can be had.
    Alive(Option<OwnedFd>),
    Unknown,
    Dead,
}

impl Life {
    pub fn is_dead(&self) -> bool {
        matches!(self, Self::Dead)
    }

    /// Alive if either is, and dead only if both are.
    fn or(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Alive(_) => self,
            Self::Dead => other(),
            Self::Unknown => match other() {
                Self::Dead => Self::Unknown,
                answer => answer,
            },
        }
    }
}

/// Probes a lease. While its owner lives, its other processes need no probe.
pub(crate) fn probe(dir: &Dir<'_>, entry: &Entry, now: Now) -> Liveness {
    let owner_gone = owner(dir, entry, now).is_dead();
    let keepers_gone =
        (owner_gone || entry.state().previous().is_some()) && keepers(dir, entry, now).is_dead();
    Liveness {
        owner_gone,
        keepers_gone,
    }
}

/// The first process or FIFO found that keeps the lease alive.
pub(crate) fn first_alive(dir: &Dir<'_>, entry: &Entry, now: Now) -> Life {
    if entry
        .state()
        .previous()
        .is_some_and(|hold| hold.deserted_at.is_none())
    {
        return keepers(dir, entry, now);
    }
    match owner(dir, entry, now) {
        // Only a transaction can work out what is left of the lease.
        Life::Dead if release_note::awaits(dir, entry) => Life::Dead,
        life => life.or(|| keepers(dir, entry, now)),
    }
}

fn owner(dir: &Dir<'_>, entry: &Entry, now: Now) -> Life {
    if entry.owner_gone {
        return Life::Dead;
    }
    let by_fifo =
        fifo::probe_own(dir, &fifo::owner_name(entry.id), entry.fifo).unwrap_or(Life::Unknown);
    let hold = entry.state().granted();
    let by_owner = match by_fifo {
        Life::Alive(_) => return by_fifo,
        // A request whose FIFO is closed can never be woken, so it is over even if its process lives.
        Life::Dead if hold.is_none() => return Life::Dead,
        _ if release_note::awaits(dir, entry) => return Life::Dead,
        _ if process::rebooted_since(&entry.owner, entry.since, now) => return Life::Dead,
        // The owner may have exec'd, or closed descriptors that it did not know of.
        _ => process::probe(&entry.owner).unwrap_or(by_fifo),
    };
    by_owner.or(|| hold.map_or(Life::Dead, |hold| by_timer(hold, now)))
}

fn by_timer(hold: &Hold, now: Now) -> Life {
    match hold.until {
        Some(until) if now.millis < until => Life::Alive(None),
        _ => Life::Dead,
    }
}

fn keepers(dir: &Dir<'_>, entry: &Entry, now: Now) -> Life {
    let Some(hold) = entry
        .hold
        .as_ref()
        .filter(|hold| hold.deserted_at.is_none())
    else {
        return Life::Dead;
    };
    let by_fifo = if hold.released {
        Life::Dead
    } else if let Some(life) = keep_fifo(dir, entry, hold) {
        life
    } else if entry.supervised && !hold.attached.is_empty() {
        // A supervisor attaches a process that outlives all others of the job.
        Life::Dead
    } else if !hold.has_unmarked_heirs && is_marked(dir, entry, hold) == Some(false) {
        Life::Dead
    } else {
        Life::Unknown
    };
    if !matches!(by_fifo, Life::Alive(_)) && process::rebooted_since(&entry.owner, entry.since, now)
    {
        return Life::Dead;
    }
    let others = hold.attached.iter();
    let by_process = others.fold(by_fifo, |life, one| {
        life.or(|| attached(dir, entry, hold, one))
    });
    by_process.or(|| by_timer(hold, now))
}

/// Whether the owner or a forked child of it runs, if its mark can be seen from here.
fn is_marked(dir: &Dir<'_>, entry: &Entry, hold: &Hold) -> Option<bool> {
    let stamp = hold
        .stamp
        .filter(|_| entry.owner.scope == process::current().0.scope)?;
    Some(Marks::of(dir.path()).ok()??.has(stamp))
}

/// Whether nothing but its keep FIFO shows that a lease with no owner is in use.
pub(crate) fn has_unmarked_heirs(dir: &Dir<'_>, entry: &Entry, hold: &Hold) -> bool {
    hold.attached.is_empty()
        && matches!(keep_fifo(dir, entry, hold), Some(Life::Alive(_)))
        && is_marked(dir, entry, hold) == Some(false)
}

/// None if processes may hold a keep FIFO that is no longer in the directory.
fn keep_fifo(dir: &Dir<'_>, entry: &Entry, hold: &Hold) -> Option<Life> {
    let life = fifo::probe_own(dir, &fifo::keep_name(entry.id, hold.attempt), hold.fifo);
    life.filter(|life| !(life.is_dead() && hold.fifo_was_remade))
}

pub(crate) fn attached(dir: &Dir<'_>, entry: &Entry, hold: &Hold, one: &Attached) -> Life {
    process::probe(&one.process).unwrap_or_else(|| {
        if one.has_descriptor {
            // It may have closed the descriptor since, or lost it to an exec.
            keep_fifo(dir, entry, hold)
                .unwrap_or(Life::Unknown)
                .or(|| process::find_from_outside(&one.process))
        } else {
            process::probe_from_outside(&one.process)
        }
    })
}
