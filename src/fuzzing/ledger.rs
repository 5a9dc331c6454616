//! Any ledger that the reader accepts can be served, shown and written back.

use serde_json::Value;

use super::document::{self, Header};
use super::{CONFIG, MACHINE, admit, apply, request};
use crate::config::Config;
use crate::history::{self, EventRecorder};
use crate::ledger::{Entry, LeaseId, Ledger, Now};
use crate::policy::{self, Liveness};
use crate::report::Report;

/// The names are those of the seed's leases.
const REQUESTS: [&str; 8] = [
    "gpus=1",
    "gpus=2 priority=9 queue=prod",
    "gpu-mem=10% cpus=1 host-mem=1G ports=1 resource=fpga",
    "mig=1g.20gb",
    "gang=worker:members=2,gpu-mem=5G",
    "app=pipeline group=worker",
    "name=reserved gpu-mem=5G restart-window=1h",
    "gpus=all priority=9",
];

/// The bytes of allocations.json.
pub fn ledger_file(bytes: &[u8]) {
    let Some(header) = Header::parse(bytes) else {
        assert!(document::later_format(bytes).is_none_or(|format| format > document::FORMAT));
        return;
    };
    if let Some(body) = header.body(bytes) {
        assert!(header.size() <= bytes.len());
        assert_eq!(header.body(&bytes[..header.size() - 1]), None);
        let mut damaged = bytes.to_vec();
        damaged[header.size() - 3] ^= 1;
        assert!(body.is_empty() || header.body(&damaged).is_none());
        ledger_body(body);
    }
}

/// A ledger's JSON, which is given a valid checksum.
pub fn ledger_body(body: &[u8]) {
    let Some(mut ledger) = store_and_load(body) else {
        return;
    };
    assert_survives_storage(&ledger);
    // The input also picks the time, who has died and what is done.
    let mut dice = crc32fast::hash(body) as usize;
    let mut roll = |sides: usize| {
        dice = dice.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (dice >> 33) % sides
    };
    let granted = ledger.holders().map(|(_, hold)| hold.granted_at).min();
    let now = Now {
        millis: granted.unwrap_or(0).min(1 << 40) + [0, 6_000, 1 << 42][roll(3)],
        unix_micros: 1 << 50,
    };
    for _ in 0..3 {
        let mut recorder = EventRecorder::begin(&ledger);
        for (entry, _) in ledger.holders() {
            recorder.note_possible_end(&ledger, entry, now);
        }
        let liveness = |entry: &Entry| {
            let owner_gone = entry.owner_gone || roll(10) == 0;
            let keepers_gone = (owner_gone || entry.state().previous().is_some()) && roll(3) == 0;
            let liveness = Liveness {
                owner_gone,
                keepers_gone,
            };
            (entry.id, liveness)
        };
        let liveness: Vec<_> = ledger.leases.iter().map(liveness).collect();
        policy::reap(&mut ledger, &liveness, now);
        let caller = act(&mut ledger, &mut roll, now);
        serve(&mut ledger, &CONFIG, caller, now);
        let events = recorder.finish(&ledger, now);
        assert_eq!(history::parse(&history::encode(&events)), events);
    }
}

/// One of the things that a transaction is for. Gives the waiter that is calling, if any.
fn act(ledger: &mut Ledger, roll: &mut impl FnMut(usize) -> usize, now: Now) -> Option<LeaseId> {
    let request = request(REQUESTS[roll(REQUESTS.len())]);
    let chosen = ledger.leases.get(roll(ledger.leases.len() + 1));
    let Some((id, waits)) = chosen.map(|entry| (entry.id, entry.ticket.is_some())) else {
        return admit(ledger, &CONFIG, &request, now).ok();
    };
    let gang = policy::whole_gangs(ledger, &[id]);
    match roll(10) {
        0 => policy::force_end(ledger, id, now),
        1 => _ = policy::evict(ledger, &gang, now),
        2 => _ = policy::suspend(ledger, &gang, now),
        3 => _ = policy::resume(ledger, &gang, now),
        4 => policy::release(ledger, id, &Default::default()),
        5 if !waits => {
            _ = apply(ledger, &CONFIG, &request, now, |ledger, admission| {
                policy::requeue(ledger, admission, id, now)
            });
        }
        5 | 6 if waits => return Some(id),
        _ => return admit(ledger, &CONFIG, &request, now).ok(),
    }
    policy::reap(ledger, &[], now);
    None
}

/// The rest of a transaction, and its report.
pub(super) fn serve(ledger: &mut Ledger, config: &Config, caller: Option<LeaseId>, now: Now) {
    let new_entry = caller.filter(|&id| ledger.get(id).is_some_and(|entry| entry.hold.is_none()));
    let plan = policy::schedule(ledger, config, caller, now);
    policy::assign_watches(ledger, &plan, caller, now);
    if let Some(entry) = new_entry.and_then(|id| ledger.get(id)) {
        assert_no_double_grant(ledger, entry);
    }
    assert_survives_storage(ledger);
    for machine in [Some(&**MACHINE), None] {
        let report = Report::new(ledger, Ok(config), now, machine);
        let devices = report.devices(&vec![None; MACHINE.list().len()]);
        let shown = report.in_order().map(|entry| {
            report.lease(entry, Vec::new()).note_use(&devices);
            entry.id
        });
        let mut shown: Vec<_> = shown.collect();
        shown.sort();
        assert!(shown.iter().eq(ledger.leases.iter().map(|entry| &entry.id)));
        report.resources();
    }
}

/// Whatever the others hold among themselves, a whole device comes from those that none has.
fn assert_no_double_grant(ledger: &Ledger, new_entry: &Entry) {
    let is_plain = |entry: &Entry| entry.within.is_none() && entry.group.is_none();
    if !is_plain(new_entry) || new_entry.need.share.is_some() {
        return;
    }
    let others = ledger
        .leases
        .iter()
        .filter(|other| other.id != new_entry.id);
    for taken in others
        .filter(|other| is_plain(other))
        .flat_map(Entry::booked_slots)
    {
        assert!(new_entry.held_slots().all(|slot| slot != taken));
    }
}

fn store_and_load(body: &[u8]) -> Option<Ledger> {
    let (written, file) = document::encode(u64::MAX, body);
    let header = Header::parse(&file).expect("a header that was just written");
    assert_eq!((header, header.body(&file)), (written, Some(body)));
    assert_eq!(Header::parse(&file[..header.own_size()]), Some(header));
    document::decode(body)
}

/// A ledger that its own reader refused would cost every lease in it.
fn assert_survives_storage(ledger: &Ledger) {
    let body = serde_json::to_vec(ledger).expect("plain records always serialise");
    let loaded = store_and_load(&body).expect("what is written can be read");
    assert!(loaded == *ledger || has_float(&serde_json::json!(ledger)));
}

/// Only an unknown field can have one, and reading it may change its last digit.
fn has_float(node: &Value) -> bool {
    match node {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        other => other.is_f64(),
    }
}
