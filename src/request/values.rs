//! The values of keys that have a form of their own.

use super::{Count, Within};
use crate::ledger::{Millis, Need, Share, Stored, WHOLE, resource_name};
use crate::text::{label, quoted};
use crate::units::{parse_count, parse_millis, parse_size, refuse, scaled};
use crate::{Error, Result};

const MOST_RESOURCES: usize = 64;

pub(super) fn parse_gpus(text: &str) -> Result<Count> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Count::All);
    }
    if text.contains(',') || text.contains("device=") {
        let message = format!(
            "{} is a list, not a count; give it to devices",
            quoted(text)
        );
        return Err(Error::invalid(message));
    }
    parse_count(text).map(Count::Exactly)
}

/// A size in a request. Programs give plain numbers as bytes, and one this small has lost its unit.
pub(super) fn parse_memory(text: &str) -> Result<u64> {
    let bytes = parse_size(text)?;
    if (1..1 << 20).contains(&bytes) && text.trim() == format!("{bytes}B") {
        return Err(Error::invalid(format!(
            "{bytes} bytes is too little to be meant; add the unit, as in \"{bytes}G\" or \"{bytes}M\""
        )));
    }
    Ok(bytes)
}

/// Also as nvidia-smi and Kubernetes write it: `MIG 1g.10gb`, `nvidia.com/mig-1g.10gb`.
pub(super) fn parse_profile(text: &str) -> Result<String> {
    let lower = text.trim().to_lowercase();
    let name = lower.trim_start_matches("nvidia.com/");
    let profile = name
        .strip_prefix("mig")
        .map(|it| it.trim_start_matches([' ', '-']));
    label(profile.unwrap_or(text.trim()))
}

pub(super) fn parse_within(text: &str) -> Result<Within> {
    match text.trim().to_lowercase().as_str() {
        "none" => Ok(Within::Nothing),
        _ => label(text.trim()).map(Within::Lease),
    }
}

pub(super) fn parse_share(text: &str) -> Result<Stored<Share>> {
    let Some(percent) = text.trim().strip_suffix('%') else {
        if scaled(text.trim(), WHOLE).is_some_and(|part| (1..WHOLE).contains(&part)) {
            return Err(refuse(
                text,
                "has no unit; write a fraction like 25%, or a size like 20G",
            ));
        }
        return parse_memory(text).map(|bytes| Stored::Known(Share::Bytes(bytes)));
    };
    match scaled(percent.trim_end(), WHOLE / 100) {
        Some(part @ 1..=WHOLE) => Ok(Stored::Known(Share::Millionths(part))),
        _ => Err(refuse(text, "is not above 0% and at most 100%")),
    }
}

/// Reads `fpga=2`, or `fpga` for one.
pub(super) fn add_resource(need: &mut Need, text: &str) -> Result<()> {
    let (name, count) = text.split_once(['=', ':']).unwrap_or((text, "1"));
    set_count(need, resource_name(&name.trim().to_lowercase())?, count)
}

/// What is not asked for has no entry.
pub(super) fn set_count(need: &mut Need, name: String, count: &str) -> Result<()> {
    match parse_count(count)? {
        0 => need.counts.remove(&name),
        _ if need.counts.len() >= MOST_RESOURCES => {
            return Err(Error::invalid(format!(
                "a request can name up to {MOST_RESOURCES} resources"
            )));
        }
        count => need.counts.insert(name, count),
    };
    Ok(())
}

/// Whether the text switches a timeout off, as 0 does.
pub(crate) fn is_off(text: &str) -> bool {
    let lower = text.trim().to_lowercase();
    matches!(lower.as_str(), "off" | "none" | "never" | "false")
}

pub(super) fn parse_idle_timeout(text: &str) -> Result<Millis> {
    if is_off(text) {
        Ok(0)
    } else {
        parse_millis(text)
    }
}

pub(super) fn parse_priority(text: &str) -> Result<i32> {
    text.trim().parse().map_err(|_| {
        Error::invalid(format!(
            "{} is not a whole number, such as 10 or -1",
            quoted(text)
        ))
    })
}
