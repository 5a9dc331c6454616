//! Turns a ledger into JSON. Most records are the same in one commit as in the last, and comparing
//! one is far quicker than writing it out, so their text is kept.

use serde::Serialize;
use serde_json::Result;

use crate::ledger::{DeviceRecord, Entry, Ledger};

#[derive(Default)]
pub(super) struct Encoder {
    devices: Texts<DeviceRecord>,
    leases: Texts<Entry>,
}

impl Encoder {
    /// The same bytes as serde gives.
    pub fn write(&mut self, ledger: &Ledger, out: &mut Vec<u8>) -> Result<()> {
        let frame = serde_json::to_string(&Ledger {
            requires: ledger.requires.clone(),
            last_id: ledger.last_id,
            devices: Vec::new(),
            capacity: ledger.capacity.clone(),
            leases: Vec::new(),
            unknown: ledger.unknown.clone(),
        })?;
        let (head, rest) = split_in_list(&frame, r#""devices":["#);
        let (middle, tail) = split_in_list(rest, r#""leases":["#);
        // Those that ended would put the rest out of line.
        (self.leases.0).retain(|(known, _)| ledger.position(known.id).is_some());

        out.extend_from_slice(head.as_bytes());
        self.devices.write(&ledger.devices, out)?;
        out.extend_from_slice(middle.as_bytes());
        self.leases.write(&ledger.leases, out)?;
        out.extend_from_slice(tail.as_bytes());
        debug_assert_eq!(Some(&*out), serde_json::to_vec(ledger).ok().as_ref());
        Ok(())
    }
}

/// No string can hold the opening, whose quotes it would escape, and unknown fields come last.
fn split_in_list<'a>(frame: &'a str, opening: &str) -> (&'a str, &'a str) {
    let at = frame.find(opening).expect("every ledger has both lists");
    frame.split_at(at + opening.len())
}

/// A list as it was last written: each record, and its JSON.
#[derive(Default)]
struct Texts<T>(Vec<(T, Vec<u8>)>);

impl<T: Clone + Default + PartialEq + Serialize> Texts<T> {
    fn write(&mut self, records: &[T], out: &mut Vec<u8>) -> Result<()> {
        self.0.resize_with(records.len(), Default::default);
        for (at, (record, (known, text))) in records.iter().zip(&mut self.0).enumerate() {
            if at > 0 {
                out.push(b',');
            }
            if !text.is_empty() && known == record {
                out.extend_from_slice(text);
                continue;
            }
            let start = out.len();
            serde_json::to_writer(&mut *out, record)?;
            (*known, *text) = (record.clone(), out[start..].to_vec());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::LeaseId;

    #[test]
    fn every_change_to_a_record_or_a_list_shows() {
        let decoy = r#""devices":[],"leases":[]"#;
        let mut ledger = Ledger {
            requires: vec![decoy.into()],
            unknown: [("later".into(), json!({"devices": [], "leases": []}))].into(),
            ..Ledger::default()
        };
        let (mut encoder, mut random) = (Encoder::default(), fastrand::Rng::with_seed(1));
        for step in 1..2000 {
            let (lease, device) = (random.usize(..8), random.usize(..8));
            match random.u8(..6) {
                0 => ledger.leases.push(Entry {
                    id: LeaseId(step),
                    ..Entry::default()
                }),
                1 => ledger.devices.push(DeviceRecord::default()),
                2 if lease < ledger.leases.len() => _ = ledger.leases.remove(lease),
                3 if device < ledger.devices.len() => _ = ledger.devices.remove(device),
                4 if lease < ledger.leases.len() => ledger.leases[lease].since = step,
                5 if device < ledger.devices.len() => ledger.devices[device].unbooked = step,
                _ => {}
            }
            let mut text = Vec::new();
            encoder.write(&ledger, &mut text).unwrap();
            assert_eq!(serde_json::from_slice::<Ledger>(&text).unwrap(), ledger);
        }
    }
}
