//! What the host has besides GPUs.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;

use super::files::if_readable;
use crate::Result;
use crate::ledger::{Amount, Amounts};

fn read(path: &str) -> Result<Option<String>> {
    if_readable(path, read_to_string(path))
}

/// The whole host's resources, whatever the caller's cgroup allows, since all callers share one
/// capacity. The disk is the file system of `dir`.
pub(crate) fn capacity(dir: &Path) -> Result<Amounts> {
    let is_cpu = |line: &&str| {
        line.strip_prefix("cpu")
            .is_some_and(|rest| !rest.starts_with(' '))
    };
    let cpus = read("/proc/stat")?.map(|stat| stat.lines().filter(is_cpu).count() as u64 * 1000);
    let disk = rustix::fs::statvfs(dir)
        .ok()
        .map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize));
    let memory = read("/proc/meminfo")?.and_then(|info| total_memory(&info));
    let known = Amount::ALL.into_iter().zip([cpus, memory, disk]);
    Ok(known
        .filter_map(|(amount, size)| Some((amount, size?)))
        .collect())
}

/// `MemTotal`, in bytes.
pub(crate) fn memory() -> Option<u64> {
    total_memory(&read("/proc/meminfo").ok()??)
}

fn total_memory(info: &str) -> Option<u64> {
    let kib = info.strip_prefix("MemTotal:")?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}

/// The TCP ports with a listener in this network namespace.
pub(crate) fn listening_ports() -> Result<BTreeSet<u16>> {
    const LISTEN: &str = "0A";
    let port = |line: &str| {
        let mut fields = line.split_whitespace();
        let (local, state) = (fields.nth(1)?, fields.nth(1)?);
        u16::from_str_radix(local.rsplit_once(':')?.1, 16)
            .ok()
            .filter(|_| state == LISTEN)
    };
    let tables = [read("/proc/net/tcp")?, read("/proc/net/tcp6")?];
    let lines = tables.iter().flatten().flat_map(|table| table.lines());
    Ok(lines.filter_map(port).collect())
}
