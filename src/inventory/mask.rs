//! `CUDA_VISIBLE_DEVICES`, read the way CUDA reads it.

use super::{Device, Machine, Unreachable};

/// The devices that a mask lets through, as positions in the device list, in ordinal order.
pub(crate) fn visible(mask: &str, machine: &Machine, devices: &[Device<'_>]) -> Vec<usize> {
    let mut entries = mask.split(',').map(str::trim).peekable();
    let by_uuid = entries.peek().is_some_and(|first| is_uuid(first));
    let mut visible = Vec::new();
    for entry in entries {
        let found = match (by_uuid, is_uuid(entry)) {
            (true, true) => find_by_uuid(entry, devices),
            (false, false) => find_by_number(entry, machine),
            _ => None,
        };
        match found {
            None => break,
            Some(position) if visible.contains(&position) => return Vec::new(),
            Some(position) => visible.push(position),
        }
    }
    visible
}

pub(crate) fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-") || lacks_prefix(entry)
}

/// Whether it is a whole UUID with nothing in front, as NVML gives on Jetson.
fn lacks_prefix(uuid: &str) -> bool {
    uuid.len() == 36 && uuid.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
}

/// A UUID as CUDA reads it in a mask.
pub(crate) fn entry(uuid: &str) -> String {
    let prefix = if lacks_prefix(uuid) { "GPU-" } else { "" };
    format!("{prefix}{uuid}")
}

/// As with strtoul, a sign is taken and whatever follows the digits is ignored.
fn find_by_number(entry: &str, machine: &Machine) -> Option<usize> {
    let unsigned = entry.strip_prefix('+').unwrap_or(entry);
    let digits = unsigned.split(|c: char| !c.is_ascii_digit()).next()?;
    let gpus = machine.devices.iter().enumerate();
    let mut counted = gpus.filter(|(_, gpu)| gpu.unreachable != Some(Unreachable::Forbidden));
    Some(counted.nth(digits.parse().ok()?)?.0)
}

fn find_by_uuid(entry: &str, devices: &[Device<'_>]) -> Option<usize> {
    let named = |device: &Device<'_>| {
        self::entry(device.uuid()).starts_with(entry)
            || device.older_mig_name().as_deref() == Some(entry)
    };
    if let Some(exact) = devices.iter().position(|device| device.uuid() == entry) {
        return Some(exact);
    }
    let mut matches = (0..devices.len()).filter(|&at| named(&devices[at]));
    matches.next().filter(|_| matches.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::simulated::built_in;

    #[test]
    fn every_form_is_read_as_cuda_does() {
        let mut machine = built_in("a100-mig").unwrap().unwrap();
        let instance = &mut machine.devices[0].mig.as_mut().unwrap()[1];
        (instance.gpu_instance, instance.compute_instance) = (Some(5), Some(0));
        let cases: [(&str, &[usize]); 14] = [
            ("", &[]),
            ("-1", &[]),
            ("NoDevFiles", &[]),
            ("2,1", &[2, 1]),
            ("0,2,-1,1", &[0, 2]),
            ("1,4,2", &[1]),
            ("0,1,1", &[]),
            ("2, +3", &[2, 3]),
            ("GPU-fe8,GPU-2e6", &[3, 1]),
            ("GPU-fe8,GPU-,GPU-2e6", &[3]),
            ("GPU-fe8,1", &[3]),
            ("1,GPU-fe8", &[1]),
            ("MIG-332aea51", &[4]),
            ("MIG-GPU-820c2958-6e40-587d-86d6-f845c5850371/5/0", &[5]),
        ];
        for (mask, expected) in cases {
            assert_eq!(visible(mask, &machine, &machine.list()), expected, "{mask}");
        }
    }
}
