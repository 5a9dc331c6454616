//! The events of one transaction, found by comparing the holders before it and after it.

use std::collections::BTreeMap;

use super::{EventKind, Line};
use crate::ledger::{Entry, Hold, LeaseId, Ledger, Now, Process};
use crate::liveness::process;

pub(crate) struct EventRecorder {
    /// Each holder and its attempt, in order of id.
    before: Vec<(LeaseId, u32)>,
    leaving: BTreeMap<LeaseId, Holder>,
    /// Events that no comparison shows.
    told: Vec<Line>,
}

/// A holder that the transaction may end.
struct Holder {
    owner: Process,
    since: u64,
    /// The event to record if the lease ends. It is made early, as the ledger may then forget its
    /// devices.
    end: Line,
}

impl EventRecorder {
    pub fn begin(ledger: &Ledger) -> Self {
        let holders = ledger.holders();
        Self {
            before: holders
                .map(|(entry, hold)| (entry.id, hold.attempt))
                .collect(),
            leaving: BTreeMap::new(),
            told: Vec::new(),
        }
    }

    /// Call this before reaping a lease that has lost its owner or asks for another attempt. No other
    /// lease can end, except by force.
    pub fn note_possible_end(&mut self, ledger: &Ledger, entry: &Entry, now: Now) {
        let holder = entry.hold.as_ref().map(|hold| Holder {
            owner: entry.owner,
            since: entry.since,
            end: end(ledger, entry, hold, now),
        });
        self.leaving.extend(holder.map(|holder| (entry.id, holder)));
    }

    pub fn note_force(&mut self, ledger: &Ledger, entry: &Entry, by: u32, now: Now) {
        self.note_possible_end(ledger, entry, now);
        if let Some(Holder { end, .. }) = self.leaving.get_mut(&entry.id) {
            (end.event, end.by) = (EventKind::Force, Some(by));
        }
    }

    /// `part` is the lease with only the devices that it gave back.
    pub fn note_partial_release(&mut self, ledger: &Ledger, part: &Entry, now: Now) {
        self.told.extend(part.hold.as_ref().map(|hold| Line {
            event: EventKind::Release,
            partial: true,
            held_ms: Some(now.millis.saturating_sub(hold.granted_at)),
            ..grant(ledger, part, hold, now)
        }));
    }

    pub fn tell(&mut self, line: Line) {
        self.told.push(line);
    }

    /// Ends come before grants, so that no device seems to be held twice.
    pub fn finish(self, ledger: &Ledger, now: Now) -> Vec<Line> {
        let is_new = |(entry, hold): &(&Entry, &Hold)| {
            self.before
                .binary_search(&(entry.id, hold.attempt))
                .is_err()
        };
        let grants = ledger.holders().filter(is_new);
        let grants = grants.map(|(entry, hold)| grant(ledger, entry, hold, now));
        let has_ended = |id, attempt| {
            let hold = ledger.get(id).and_then(|entry| entry.hold.as_ref());
            hold.is_none_or(|hold| hold.attempt != attempt)
        };
        debug_assert!(
            self.before
                .iter()
                .all(|&(id, attempt)| !has_ended(id, attempt) || self.leaving.contains_key(&id))
        );
        let ends = self.leaving.into_iter().rev();
        let ends = ends.filter(|(id, holder)| has_ended(*id, holder.end.attempt));
        let ends = ends.map(|(_, holder)| holder.into_line(now));
        ends.chain(self.told).chain(grants).collect()
    }
}

impl Holder {
    /// A lease from before a reboot is counted up to that boot.
    fn into_line(mut self, now: Now) -> Line {
        if process::rebooted_since(&self.owner, self.since, now) {
            let booted = now.unix_seconds().saturating_sub(now.millis / 1000);
            self.end.time = booted;
            self.end.held_ms = Some(booted.saturating_sub(self.since) * 1000);
        }
        self.end
    }
}

/// For each running lease, the line that its end now would have.
pub(crate) fn held_so_far(ledger: &Ledger, now: Now) -> impl Iterator<Item = Line> {
    let holders = ledger.holders();
    holders.map(move |(entry, hold)| end(ledger, entry, hold, now))
}

fn end(ledger: &Ledger, entry: &Entry, hold: &Hold, now: Now) -> Line {
    // A restart window may have run out long before anyone looked.
    let until = entry
        .reserved_until()
        .map_or(now.millis, |end| end.min(now.millis));
    Line {
        event: match &hold.stop {
            Some(_) => EventKind::Evict,
            None if hold.released || hold.until.is_some() => EventKind::Release,
            None => EventKind::Crash,
        },
        held_ms: Some(until.saturating_sub(hold.granted_at)),
        cause: hold.stop.as_ref().map(|stop| stop.cause.clone()),
        preemptor: hold.stop.as_ref().and_then(|stop| stop.preemptor),
        later_cause: hold.stop.as_ref().and_then(|stop| stop.later_cause.clone()),
        exit_code: hold.exit_code,
        signal: hold.signal,
        ..grant(ledger, entry, hold, now)
    }
}

fn grant(ledger: &Ledger, entry: &Entry, hold: &Hold, now: Now) -> Line {
    let devices = ledger.uuids(entry.held_slots());
    Line {
        lease: Some(entry.id),
        attempt: hold.attempt,
        queue: Some(entry.terms.queue().to_owned()),
        program: Some(entry.program.clone()),
        name: entry.name.clone(),
        app: entry.app.clone(),
        note: entry.note.clone(),
        charge: ledger.charge(entry, [&hold.booking]),
        ..Line::new(
            now.unix_seconds(),
            EventKind::Grant,
            entry.account(),
            devices,
        )
    }
}
