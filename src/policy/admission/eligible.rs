//! Which devices a request could ever have.

use std::fmt::Write;

use crate::inventory::{Detail, Device, FaultKind, Unreachable, cuda};
use crate::ledger::{Booking, Need, Share, WHOLE};
use crate::policy::Admission;
use crate::request::{Count, Selector};
use crate::text::quoted;
use crate::{Error, Request, Result, format_indices, format_size, printable};

/// The host's devices, divided into those that one request could use and those ruled out.
pub(crate) struct Eligible {
    /// Positions, in the order of `devices`, or else of the mask or the outer lease.
    pub usable: Vec<usize>,
    /// How many `devices` names, if it was given.
    listed: Option<usize>,
    ruled_out: Vec<(u32, String)>,
}

impl Eligible {
    /// `outer` is what the request draws on, if not the pool. Faults up to `waits_out` are ignored.
    pub fn sort(
        admission: &Admission<'_>,
        request: &Request,
        outer: Option<&Booking>,
        waits_out: FaultKind,
    ) -> Result<Self> {
        let devices = admission.facts.machine.list();
        let named = request
            .devices
            .as_deref()
            .map(|list| resolve(list, &devices))
            .transpose()?;
        let is_named = |at: usize| named.as_ref().is_none_or(|named| named.contains(&at));
        let mut eligible = Self {
            usable: Vec::new(),
            listed: named.as_ref().map(Vec::len),
            ruled_out: Vec::new(),
        };
        for (at, &device) in devices.iter().enumerate() {
            let in_outer = outer.map(|outer| outer.devices.contains(&admission.slots[at]));
            let is_considered = match (device.instance, &request.need.mig) {
                (Some(_), Some(_)) => is_named(at) || is_named(device.gpu.index as usize),
                // Without `mig`, an instance is granted only if it is named or the outer lease has it.
                (Some(_), None) => is_named(at) && (named.is_some() || in_outer == Some(true)),
                (None, mig) => is_named(at) && !(mig.is_some() && device.is_split()),
            };
            if !is_considered {
                continue;
            }
            let share_of_outer =
                outer.and_then(|outer| outer.parts().find(|part| part.0 == admission.slots[at])?.1);
            let objection = fault(device, waits_out)
                .or_else(|| admission.objection(at, device, in_outer))
                .or_else(|| mismatch(request, device));
            match objection.or_else(|| admission.cannot_share(request, device, share_of_outer)) {
                None => eligible.usable.push(at),
                Some(why) => eligible.ruled_out.push((device.gpu.index, why)),
            }
        }
        let position = |slot: &usize| admission.slots.iter().position(|known| known == slot);
        let of_outer = || Some(outer?.devices.iter().filter_map(position).collect());
        if let Some(order) = named
            .or_else(|| admission.facts.allowed.clone())
            .or_else(of_outer)
        {
            let rank = |at: usize| order.iter().position(|&listed| listed == at);
            let of_gpu = |at: usize| rank(devices[at].gpu.index as usize);
            eligible
                .usable
                .sort_by_cached_key(|&at| rank(at).or(of_gpu(at)));
        }
        Ok(eligible)
    }

    /// How many devices the request asks for. They are sorted only if that depends on the host.
    pub fn count(request: &Request, sort: impl FnOnce() -> Result<Self>) -> Result<u32> {
        Ok(match request.gpus {
            Some(Count::Exactly(count)) => count,
            Some(Count::All) => sort()?.usable.len().max(1) as u32,
            None if !request.gang.is_empty() => 0,
            None if request.devices.is_none() => 1,
            None => sort()?.listed.unwrap_or(1) as u32,
        })
    }

    pub fn require(&self, need: &Need) -> Result<()> {
        let usable = self.usable.len();
        if need.gpus as usize <= usable {
            return Ok(());
        }
        let have = match (self.ruled_out.is_empty(), self.listed) {
            (true, None) => format!("this host has only {usable}"),
            (true, Some(_)) => format!("`devices` lists only {usable}"),
            (false, _) => format!("only {usable} can ever serve this request"),
        };
        let mut message = format!("{} requested, but {have}", need.gpus_in_words());
        for alike in self.ruled_out.chunk_by(|a, b| a.1 == b.1) {
            let mut indices: Vec<u32> = alike.iter().map(|(index, _)| *index).collect();
            indices.dedup();
            let _ = write!(
                message,
                "\n  {:<4} {}",
                format_indices(&indices),
                alike[0].1
            );
        }
        Err(Error::impossible(message))
    }
}

impl Admission<'_> {
    /// Why this process cannot have the device, whatever it asks.
    fn objection(&self, at: usize, device: Device<'_>, in_outer: Option<bool>) -> Option<String> {
        let hides = |allowed: &Vec<usize>| {
            !allowed.contains(&at) && !allowed.contains(&(device.gpu.index as usize))
        };
        Some(if in_outer == Some(false) {
            "not part of the lease that this request is within".to_owned()
        } else if device.is_split() {
            "in MIG mode, so not granted whole; ask for an instance with `mig`".to_owned()
        } else if self.facts.allowed.as_ref().is_some_and(hides) {
            cuda::HIDDEN.to_owned()
        } else if self.config.excludes(device) {
            "excluded by config.toml".to_owned()
        } else {
            return None;
        })
    }

    fn cannot_share(
        &self,
        request: &Request,
        device: Device<'_>,
        share_of_outer: Option<u64>,
    ) -> Option<String> {
        let share = request.need.share()?;
        let Some(memory) = share_of_outer.or(device.memory_usable()) else {
            let why = "its memory is unknown, so it cannot be shared";
            return (!is_unread(device)).then(|| why.to_owned());
        };
        let overhead = self.config.overhead.gpu_mem;
        Some(
            if device.is_exclusive() && share != Share::Millionths(WHOLE) {
                "in exclusive-process mode, so it cannot be shared".to_owned()
            } else if share.of(memory) > memory {
                format!("has only {}", format_size(memory))
            } else if share.of(memory) <= overhead {
                let (size, overhead) = (format_size(share.of(memory)), format_size(overhead));
                format!("that share is {size}, and must be more than the overhead of {overhead}")
            } else {
                return None;
            },
        )
    }
}

fn fault(device: Device<'_>, waits_out: FaultKind) -> Option<String> {
    let is_forbidden = device.gpu.unreachable == Some(Unreachable::Forbidden);
    let fault = device
        .fault()
        .filter(|_| is_forbidden || device.gpu.fault_kind > waits_out)?;
    Some(format!("unhealthy: {}", printable(fault)))
}

/// Whether a missing figure may still be read. Until then the device is not ruled out.
fn is_unread(device: Device<'_>) -> bool {
    device.detail() < Detail::Health || device.fault().is_some()
}

/// Whether the name contains the model, whatever the case, spaces and dashes. A model number is
/// matched whole, so `L4` is not an L40S, nor `H200` a GH200.
fn is_of_model(name: &str, model: &str) -> bool {
    // Runs of letters and of digits, with a mark after each number.
    let runs = |text: &str| {
        let letters = Vec::from_iter(text.to_lowercase().chars());
        let words = letters.split(|c| !c.is_alphanumeric());
        let runs = words.flat_map(|it| it.chunk_by(|a, b| a.is_numeric() == b.is_numeric()));
        let marked =
            |run: &[char]| String::from_iter(run) + if run[0].is_numeric() { "." } else { "" };
        Vec::from_iter(runs.map(marked))
    };
    let (runs, wanted) = (runs(name), runs(model).concat());
    match wanted.contains('.') {
        true => (0..runs.len()).any(|start| runs[start..].concat().starts_with(&wanted)),
        false if wanted.is_empty() => name.contains(model),
        false => runs.concat().contains(&wanted),
    }
}

/// Which of the request's filters the device fails.
fn mismatch(request: &Request, device: Device<'_>) -> Option<String> {
    let profile = device.instance.map(|instance| instance.profile.as_str());
    let wrong_profile =
        |wanted: &&String| profile.is_none_or(|profile| !profile.eq_ignore_ascii_case(wanted));
    let wrong_model = |model: &&String| !is_of_model(&device.name(), model);
    let too_small = |&least: &u64| match device.memory_nominal() {
        Some(size) => size < least,
        None => !is_unread(device),
    };
    Some(
        if request.need.mig.as_ref().filter(wrong_profile).is_some() {
            profile.map_or("not in MIG mode".to_owned(), |profile| {
                format!("has instances of {}", printable(profile))
            })
        } else if let Some(model) = request.model.as_ref().filter(wrong_model) {
            format!(
                "{} does not match model {}",
                printable(&device.name()),
                quoted(model)
            )
        } else if let Some(least) = request.min_gpu_mem.filter(too_small) {
            let total = device
                .memory_nominal()
                .map_or("unknown".to_owned(), format_size);
            format!(
                "memory is {total}, and min-gpu-mem is {}",
                format_size(least)
            )
        } else {
            return None;
        },
    )
}

/// The positions of the devices named, each once.
pub(crate) fn resolve(selectors: &[Selector], devices: &[Device<'_>]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for selector in selectors {
        let is_exact = |device: &Device<'_>| {
            let Selector::Uuid(text) = selector else {
                return false;
            };
            let is_named = |name: &str| name.eq_ignore_ascii_case(text);
            is_named(device.uuid()) || device.older_mig_name().as_deref().is_some_and(is_named)
        };
        let has_exact = devices.iter().any(is_exact);
        if let Some(index) = selector.index_it_resembles().filter(|_| !has_exact) {
            return Err(Error::invalid(format!(
                "{selector} could be the index {index} or the start of a UUID; write {index} for \
                 the index, or give more of the UUID"
            )));
        }
        let named = |&at: &usize| match (selector, devices[at]) {
            (_, device) if has_exact => is_exact(&device),
            (Selector::Index(index), it) => it.instance.is_none() && it.gpu.index == *index,
            (_, device) => selector.matches(device.uuid(), device.bus_id()),
        };
        let mut matches = (0..devices.len()).filter(named);
        match (matches.next(), matches.next()) {
            (Some(at), None) if positions.contains(&at) => {}
            (Some(at), None) => positions.push(at),
            (None, _) => {
                let message =
                    format!("this host has no device {selector}; `gpudibs devices` lists them");
                return Err(Error::impossible(message));
            }
            _ => {
                return Err(Error::invalid(format!(
                    "{selector} starts more than one UUID; give more of it"
                )));
            }
        }
    }
    Ok(positions)
}
