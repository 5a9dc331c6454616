//! The values that `config.toml` may hold, read with the same parsers as requests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::Order;
use crate::ledger::{Millis, resource_name};
use crate::request::Selector;
use crate::{Error, Result, text, units};

/// Reads a string or a number as text.
fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<T, D::Error> {
    let text = match Value::deserialize(input)? {
        Value::String(text) => text,
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => {
            return Err(D::Error::custom(format!(
                "expected text or a number, not {}",
                other.type_str()
            )));
        }
    };
    parse(&text).map_err(D::Error::custom)
}

pub(super) fn order<'de, D: Deserializer<'de>>(input: D) -> Result<Order, D::Error> {
    const ORDERS: [(&str, Order); 3] = [
        ("fair", Order::Fair),
        ("fifo", Order::Fifo),
        ("best-effort", Order::BestEffort),
    ];
    parsed(input, |text| {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        let found = ORDERS.into_iter().find(|(known, _)| *known == name);
        let unknown = || Error::invalid(text::unknown("order", text, ORDERS.map(|it| it.0)));
        found.map(|(_, order)| order).ok_or_else(unknown)
    })
}

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Millis, D::Error> {
    parsed(input, duration_with_unit)
}

pub(super) fn duration_or_off<'de, D: Deserializer<'de>>(input: D) -> Result<Millis, D::Error> {
    parsed(input, |text| match crate::request::is_off(text) {
        true => Ok(0),
        false => duration_with_unit(text),
    })
}

fn duration_with_unit(text: &str) -> crate::Result<Millis> {
    match units::parse_millis(text)? {
        // Elsewhere 48 and 48:00 are seconds and minutes, which nobody means here.
        1.. if !text.contains(|c: char| c.is_alphabetic() || c == '-')
            && text.matches(':').count() < 2 =>
        {
            Err(Error::invalid(format!(
                "{} needs a unit, as in \"48h\" or \"7d\"",
                text::quoted(text)
            )))
        }
        millis => Ok(millis),
    }
}

pub(super) fn half_life<'de, D: Deserializer<'de>>(input: D) -> Result<Millis, D::Error> {
    match duration(input)? {
        0 => Err(D::Error::custom(
            "a half-life must be more than 0, such as \"7d\"",
        )),
        half_life => Ok(half_life),
    }
}

pub(super) fn size<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    parsed(input, |text| {
        if text == "0" {
            Ok(0)
        } else {
            units::parse_size(text)
        }
    })
}

pub(super) fn some_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    size(input).map(Some)
}

pub(super) fn cpus<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    parsed(input, units::parse_cpus)
}

pub(super) fn some_cpus<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    cpus(input).map(Some)
}

pub(super) fn some_gpus<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parsed(input, units::parse_gpu_quota).map(Some)
}

pub(super) fn ports<'de, D: Deserializer<'de>>(input: D) -> Result<RangeInclusive<u16>, D::Error> {
    parsed(input, |text| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
            _ => Err(Error::invalid(format!(
                "{} is not a range of ports, such as \"29600-29999\"",
                text::quoted(text)
            ))),
        }
    })
}

/// A list of texts or numbers. One text by itself stands for a list of one.
pub(super) fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(input)? {
        one @ Value::String(_) => vec![one],
        other => Vec::deserialize(other).map_err(|it| D::Error::custom(it.message()))?,
    };
    let text = |item| as_text(item).map_err(D::Error::custom);
    items.into_iter().map(text).collect()
}

pub(super) fn devices<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Selector>, D::Error> {
    let mut all = Vec::new();
    for entry in list(input)? {
        all.extend(Selector::parse_list(&entry).map_err(D::Error::custom)?);
    }
    if all.iter().any(|entry| matches!(entry, Selector::Index(_))) {
        return Err(D::Error::custom(
            "list UUIDs, as `gpudibs devices` shows them; an index differs between containers",
        ));
    }
    Ok(all)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct ResourceName(String);

impl TryFrom<String> for ResourceName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        resource_name(&name).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<Address>")]
struct Addresses(Vec<String>);

/// Devices are often numbered, and a number needs no quotes.
#[derive(Deserialize)]
struct Address(#[serde(deserialize_with = "as_text")] String);

fn as_text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    parsed(input, |text| Ok(text.to_owned()))
}

impl TryFrom<Vec<Address>> for Addresses {
    type Error = Error;

    fn try_from(addresses: Vec<Address>) -> Result<Self> {
        let addresses: Vec<String> = addresses.into_iter().map(|it| it.0).collect();
        let mut seen = BTreeSet::new();
        for address in &addresses {
            if text::label(address)?.contains(',') || !seen.insert(address) {
                return Err(Error::invalid(format!(
                    "{} has a comma or is listed twice",
                    text::quoted(address)
                )));
            }
        }
        Ok(Self(addresses))
    }
}

pub(super) fn resources<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let resources = BTreeMap::<ResourceName, Addresses>::deserialize(input)?;
    Ok(resources
        .into_iter()
        .map(|(name, addresses)| (name.0, addresses.0))
        .collect())
}
