//! How much a lease asked for, and what it was given.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Slot, Stored, Unknown, WHOLE, is_default};
use crate::text::{counted, quoted};
use crate::units::format_decimal;
use crate::{Error, Result, format_size, printable};

pub(crate) fn fraction(millionths: u64) -> f64 {
    millionths as f64 / WHOLE as f64
}
/// Ports are addresses like those of a named resource, under this name.
pub(crate) const PORTS: &str = "ports";

/// Checks a name that becomes part of a variable's, where case and dashes would be lost.
pub(crate) fn resource_name(name: &str) -> Result<String> {
    let plain = name
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if !plain || !(1..=64).contains(&name.len()) {
        return Err(Error::invalid(format!(
            "{} is not a resource's name; use up to 64 of a-z, 0-9 and _",
            quoted(name)
        )));
    }
    if ["gpu", "gpus", PORTS].contains(&name) {
        return Err(Error::invalid(format!(
            "{name} is not a named resource; it has a key of its own"
        )));
    }
    Ok(name.to_owned())
}

/// A host resource that is booked by quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Amount {
    /// Thousandths of a CPU.
    Cpus,
    /// Bytes.
    HostMem,
    /// Bytes.
    Disk,
}

/// A quantity of each kind. It dereferences to the kinds that this version knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Amounts(BTreeMap<Amount, u64>, BTreeMap<String, u64>);

impl Deref for Amounts {
    type Target = BTreeMap<Amount, u64>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Amounts {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<(Amount, u64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (Amount, u64)>>(known: I) -> Self {
        Self(known.into_iter().collect(), BTreeMap::new())
    }
}

impl Serialize for Amounts {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let known = self.0.iter().map(|(amount, size)| (amount.key(), size));
        out.collect_map(known.chain(self.1.iter().map(|(key, size)| (key.as_str(), size))))
    }
}

impl<'de> Deserialize<'de> for Amounts {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut rest = BTreeMap::<String, u64>::deserialize(input)?;
        let known = Amount::ALL
            .into_iter()
            .filter_map(|it| Some((it, rest.remove(it.key())?)));
        Ok(Self(known.collect(), rest))
    }
}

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
    pub share: Option<Stored<Share>>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// A share of an unknown kind counts as whole devices.
    pub fn share(&self) -> Option<Share> {
        self.share.as_ref()?.known()
    }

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
        match self.share() {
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
