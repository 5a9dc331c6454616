//! The several spellings of a GPU's UUID and PCI address.

use std::fmt;

/// Without `GPU-` or `MIG-`, which PyTorch and Jetson's driver leave out.
pub(crate) fn bare_uuid(uuid: &str) -> &str {
    let is_prefix = |start: &str| {
        ["GPU", "MIG"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(start))
    };
    let parts = uuid.split_once('-').filter(|(start, _)| is_prefix(start));
    parts.map_or(uuid, |(_, rest)| rest)
}

/// A PCI address. lspci leaves out a domain of 0, CUDA gives it four digits and nvidia-smi eight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BusId([u32; 4]);

impl BusId {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, function) = text.split_once('.')?;
        let parts = address.split(':').chain([function]);
        let numbers = parts.map(|part| u32::from_str_radix(part, 16).ok());
        match numbers.collect::<Option<Vec<_>>>()?[..] {
            [domain, bus, device, function] => Some(Self([domain, bus, device, function])),
            [bus, device, function] => Some(Self([0, bus, device, function])),
            _ => None,
        }
    }
}

impl fmt::Display for BusId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [domain, bus, device, function] = self.0;
        write!(out, "{domain:08X}:{bus:02X}:{device:02X}.{function:X}")
    }
}
