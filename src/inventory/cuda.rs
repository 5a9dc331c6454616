//! CUDA's environment variables and its numbering of devices. No other module knows them.

use std::env;
use std::path::PathBuf;

use super::{Device, Gpu, Machine, Unreachable};
use crate::{Error, Result, text};

const MASK: &str = "CUDA_VISIBLE_DEVICES";
const ORDER: &str = "CUDA_DEVICE_ORDER";
const PCI_ORDER: &str = "PCI_BUS_ID";
/// Why a device that the mask leaves out is not granted.
pub(crate) const HIDDEN: &str = "hidden by CUDA_VISIBLE_DEVICES";

/// What this process's environment tells CUDA.
#[derive(Debug)]
pub(crate) struct Settings {
    mask: Option<String>,
    pci_order: bool,
    mps_dir: PathBuf,
}

impl Settings {
    pub fn read() -> Self {
        Self {
            mask: env::var_os(MASK).map(|mask| mask.to_string_lossy().into_owned()),
            pci_order: env::var_os(ORDER).is_some_and(|order| order == PCI_ORDER),
            mps_dir: env::var_os("CUDA_MPS_PIPE_DIRECTORY")
                .map_or("/tmp/nvidia-mps".into(), PathBuf::from),
        }
    }

    pub fn has_mask(&self) -> bool {
        self.mask.is_some()
    }

    /// The daemon starts its server only for the first client, so NVML may not list one yet.
    pub fn has_mps_daemon(&self) -> bool {
        self.mps_dir.join("control").exists()
    }

    /// The positions in `Machine::list` that the mask lets through, or None without a mask.
    pub fn visible(&self, machine: &Machine) -> Option<Vec<usize>> {
        Some(visible(self.mask.as_ref()?, machine, &machine.list()))
    }

    /// CUDA's default order is fastest first, which may differ from PCI order among mixed models.
    fn order_is_unknown(&self, machine: &Machine) -> bool {
        let by_uuid = self
            .mask
            .as_ref()
            .is_some_and(|mask| is_uuid(mask.trim_start()));
        !by_uuid && !self.pci_order && has_mixed_models(machine)
    }

    pub fn refuse_ambiguous(&self, machine: &Machine, visible: &[usize]) -> Result<()> {
        if !self.order_is_unknown(machine) || !(1..machine.devices.len()).contains(&visible.len()) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{MASK}={} is ambiguous: this host mixes GPU models, so CUDA may number them \
             differently from nvidia-smi. Set {ORDER}={PCI_ORDER}, or list UUIDs.",
            text::quoted(self.mask.as_deref().unwrap_or_default())
        )))
    }

    /// What CUDA calls each position in this process. None if it is hidden or cannot be known.
    pub fn ordinals(&self, machine: &Machine) -> Vec<Option<u32>> {
        let devices = machine.list();
        let visible = match &self.mask {
            _ if self.order_is_unknown(machine) => Vec::new(),
            Some(mask) => visible(mask, machine, &devices),
            None if numbering_may_differ(machine) => Vec::new(),
            None => (0..machine.devices.len()).collect(),
        };
        let mut ordinals = vec![None; devices.len()];
        (0..)
            .zip(visible)
            .for_each(|(ordinal, at)| ordinals[at] = Some(ordinal));
        ordinals
    }
}

/// The variables that show a payload these devices, each given by its index and UUID. Indices are
/// the default, since vLLM, DeepSpeed and others have failed on UUIDs.
pub(crate) fn exports<'a>(
    machine: &Machine,
    granted: impl Iterator<Item = (u32, &'a str)>,
    by_uuid: bool,
) -> [(&'static str, String); 2] {
    // An MPS server has numbers of its own.
    let by_uuid =
        by_uuid || numbering_may_differ(machine) || machine.list().iter().any(Device::has_mps);
    let entries = granted.map(|(index, uuid)| {
        if by_uuid {
            entry(uuid)
        } else {
            index.to_string()
        }
    });
    [
        (MASK, Vec::from_iter(entries).join(",")),
        (ORDER, PCI_ORDER.to_owned()),
    ]
}

/// Whether CUDA may skip or add devices, so that NVML's indices are not its numbers.
fn numbering_may_differ(machine: &Machine) -> bool {
    let is_odd = |gpu: &Gpu| gpu.unreachable.is_some() || gpu.mig.is_some();
    machine.devices.iter().any(is_odd)
}

fn has_mixed_models(machine: &Machine) -> bool {
    let mut reachable = machine
        .devices
        .iter()
        .filter(|gpu| gpu.unreachable.is_none());
    reachable
        .next()
        .is_some_and(|first| reachable.any(|gpu| gpu.name != first.name))
}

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

fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-") || lacks_prefix(entry)
}

/// Whether it is a whole UUID with nothing in front, as NVML gives on Jetson.
fn lacks_prefix(uuid: &str) -> bool {
    uuid.len() == 36 && uuid.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
}

/// A UUID as CUDA reads it in a mask.
fn entry(uuid: &str) -> String {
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
