//! How much a lease asked for, and what it was given.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Slot, Unknown, is_default};
use crate::text::counted;
use crate::units::format_decimal;
use crate::{format_size, printable};

/// One whole GPU, in the integer unit that fractions of one are counted in.
pub(crate) const WHOLE: u64 = 1_000_000;

pub(crate) fn fraction(millionths: u64) -> f64 {
    millionths as f64 / WHOLE as f64
}
/// Ports are addresses like those of a named resource, under this name.
pub(crate) const PORTS: &str = "ports";

/// A host resource that is booked by quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Amount {
    /// Thousandths of a CPU.
    Cpus,
    /// Bytes.
    HostMem,
    /// Bytes.
    Disk,
}

pub(crate) type Amounts = BTreeMap<Amount, u64>;

/// A part of each device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Share {
    Bytes(u64),
    Millionths(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Need {
    pub gpus: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub share: Option<Share>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mig: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nvlink: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub amounts: Amounts,
    /// How many addresses of each kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: BTreeMap<String, u32>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Booking {
    pub devices: Vec<Slot>,
    /// The share of each device, or nothing if they are held whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bytes: Vec<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub amounts: Amounts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// One kind of resource. An inner lease draws each kind from the nearest outer one that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind<'a> {
    Gpus,
    Amount(Amount),
    Addresses(&'a str),
}

impl Amount {
    pub const ALL: [Self; 3] = [Self::Cpus, Self::HostMem, Self::Disk];

    pub fn key(self) -> &'static str {
        match self {
            Self::Cpus => "cpus",
            Self::HostMem => "host-mem",
            Self::Disk => "disk",
        }
    }

    pub fn show(self, quantity: u64) -> String {
        match self {
            Self::Cpus => format_decimal(quantity, 3),
            Self::HostMem | Self::Disk => format_size(quantity),
        }
    }
}

/// `part` of `whole`, in millionths, rounded down.
pub(crate) fn millionths(part: u64, whole: u64) -> u64 {
    let ratio = u128::from(part) * u128::from(WHOLE) / u128::from(whole.max(1));
    ratio.try_into().unwrap_or(u64::MAX)
}

impl Share {
    /// Rounded down, so that four quarters fit any card.
    pub fn of(self, memory: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Millionths(part) => {
                (u128::from(memory) * u128::from(part.min(WHOLE)) / u128::from(WHOLE)) as u64
            }
        }
    }
}

impl Need {
    pub fn kinds(&self) -> impl Iterator<Item = Kind<'_>> {
        let gpus = (self.gpus > 0).then_some(Kind::Gpus);
        let amounts = self.amounts.keys().map(|&amount| Kind::Amount(amount));
        gpus.into_iter()
            .chain(amounts)
            .chain(self.counts.keys().map(|name| Kind::Addresses(name)))
    }

    /// Its devices alone, in words.
    pub fn gpus_in_words(&self) -> String {
        let devices = match &self.mig {
            Some(profile) => counted(self.gpus, &format!("{} instance", printable(profile))),
            None => counted(self.gpus, if self.nvlink { "linked GPU" } else { "GPU" }),
        };
        match self.share {
            None => devices,
            Some(Share::Bytes(bytes)) => format!("{} of {devices}", format_size(bytes)),
            Some(Share::Millionths(part)) => format!("{}% of {devices}", format_decimal(part, 4)),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts = self
            .amounts
            .iter()
            .map(|(amount, &size)| format!("{} {}", amount.show(size), amount.key()));
        let counts = self
            .counts
            .iter()
            .map(|(name, count)| format!("{count} {}", printable(name)));
        let mut parts: Vec<String> = amounts.chain(counts).collect();
        if self.gpus > 0 || parts.is_empty() {
            parts.insert(0, self.gpus_in_words());
        }
        out.write_str(&parts.join(" + "))
    }
}

impl Booking {
    pub fn has(&self, kind: Kind<'_>) -> bool {
        match kind {
            Kind::Gpus => !self.devices.is_empty(),
            Kind::Amount(amount) => self.amounts.contains_key(&amount),
            Kind::Addresses(name) => self.addresses.contains_key(name),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.devices.is_empty() && self.amounts.is_empty() && self.addresses.is_empty()
    }

    /// Each device with its share, or with None if it is held whole. A share is never 0, which
    /// would leave its device looking free.
    pub fn parts(&self) -> impl Iterator<Item = (Slot, Option<u64>)> {
        let devices = self.devices.iter().enumerate();
        devices.map(|(at, &slot)| (slot, self.bytes.get(at).map(|&bytes| bytes.max(1))))
    }
}
