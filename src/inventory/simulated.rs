//! Machines that are described in a file or built in.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{Link, Machine};
use crate::{Error, Result, limits, text};

const BUILT_IN: [(&str, &str); 5] = [
    ("a100-mig", include_str!("../../machines/a100-mig.json")),
    ("dgx-1", include_str!("../../machines/dgx-1.json")),
    ("dgx-h100", include_str!("../../machines/dgx-h100.json")),
    (
        "rtx-3090-x4",
        include_str!("../../machines/rtx-3090-x4.json"),
    ),
    (
        "rtx-4090-x8",
        include_str!("../../machines/rtx-4090-x8.json"),
    ),
];

pub(super) fn built_in(name: &str) -> Option<Result<Machine>> {
    let (_, json) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(parse(json).map_err(Error::invalid))
}

pub(super) fn no_such_machine(name: &str) -> Error {
    let unknown = text::unknown("machine", name, BUILT_IN.map(|(name, _)| name));
    Error::invalid(format!(
        "simulate: {unknown} (no file has that path either)"
    ))
}

pub(super) fn read(path: &Path) -> Result<Machine> {
    // Non-blocking, so that a FIFO at that path cannot hang the caller.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path);
    file.and_then(|file| {
        text::decode(&crate::sys::files::read_bounded(
            &file,
            limits::MACHINE_BYTES,
        )?)
    })
    .map_err(|error| error.to_string())
    .and_then(|json| parse(&json))
    .map_err(|problem| {
        let problem = text::printable(&problem);
        Error::invalid(format!("machine file {}: {problem}", path.display()))
    })
}

fn parse(json: &str) -> Result<Machine, String> {
    let mut machine: Machine = serde_json::from_str(json).map_err(|error| error.to_string())?;
    machine.devices.sort_by_key(|gpu| gpu.index);
    let count = machine.devices.len();
    let mut uuids = HashSet::new();
    for (position, gpu) in machine.devices.iter().enumerate() {
        let index = gpu.index;
        if index as usize != position {
            return Err(format!(
                "indices must count from 0, each once, but {index} stands where {position} should"
            ));
        }
        let instances = gpu.mig.iter().flatten().map(|instance| &instance.uuid);
        for uuid in instances.chain([&gpu.uuid]) {
            let plain = |byte: u8| byte.is_ascii_graphic() && byte != b',';
            if !(1..=128).contains(&uuid.len()) || !uuid.bytes().all(plain) {
                return Err(format!(
                    "device {index}: {} is not a UUID",
                    text::quoted(uuid)
                ));
            }
            if !uuids.insert(uuid) {
                return Err(format!("device {index}: {uuid} is listed twice"));
            }
        }
        let own_cell = gpu.links.iter().position(|&link| link == Link::Itself);
        if !gpu.links.is_empty() && (gpu.links.len(), own_cell) != (count, Some(position)) {
            return Err(format!(
                "device {index}: links needs {count} cells, with X in its own"
            ));
        }
    }
    if uuids.len() > limits::DEVICES {
        return Err(format!("it has more than {} devices", limits::DEVICES));
    }
    Ok(machine)
}
