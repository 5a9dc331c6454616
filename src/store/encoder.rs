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
        let Ledger {
            requires,
            last_id,
            devices,
            capacity,
            leases,
            unknown,
        } = ledger;
        // Those that ended would put the rest out of line.
        (self.leases.0).retain(|(known, _)| ledger.position(known.id).is_some());

        append(out, r#"{"requires":"#, requires)?;
        append(out, r#","last_id":"#, last_id)?;
        self.devices.append(out, r#","devices":"#, devices)?;
        if !capacity.is_empty() {
            append(out, r#","capacity":"#, capacity)?;
        }
        self.leases.append(out, r#","leases":"#, leases)?;
        for (name, value) in &unknown.0 {
            append(out, ",", name)?;
            append(out, ":", value)?;
        }
        out.push(b'}');
        debug_assert_eq!(Some(&*out), serde_json::to_vec(ledger).ok().as_ref());
        Ok(())
    }
}

fn append(out: &mut Vec<u8>, before: &str, value: &impl Serialize) -> Result<()> {
    out.extend_from_slice(before.as_bytes());
    serde_json::to_writer(out, value)
}

/// A list as it was last written: each record, and its JSON.
#[derive(Default)]
struct Texts<T>(Vec<(T, Vec<u8>)>);

impl<T: Clone + Default + PartialEq + Serialize> Texts<T> {
    fn append(&mut self, out: &mut Vec<u8>, before: &str, records: &[T]) -> Result<()> {
        out.extend_from_slice(before.as_bytes());
        out.push(b'[');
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
            *known = record.clone();
            out[start..].clone_into(text);
        }
        out.push(b']');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ledger::{Amount, LeaseId, Unknown};

    #[test]
    fn every_change_to_a_record_or_a_list_shows() {
        let mut ledger = Ledger {
            requires: vec!["later".into()],
            capacity: [(Amount::Cpus, 1000)].into(),
            unknown: Unknown(vec![("la\"ter".into(), json!({"leases": []}))]),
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
