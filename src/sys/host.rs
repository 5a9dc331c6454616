//! What the host has besides GPUs.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;

use crate::ledger::{Amount, Amounts};

/// The whole host's resources, whatever the caller's cgroup allows, since all callers share one
/// capacity. The disk is the file system of `dir`.
pub(crate) fn capacity(dir: &Path) -> Amounts {
    let is_cpu = |line: &&str| {
        line.strip_prefix("cpu")
            .is_some_and(|rest| !rest.starts_with(' '))
    };
    let cpus = read_to_string("/proc/stat")
        .ok()
        .map(|stat| stat.lines().filter(is_cpu).count() as u64 * 1000);
    let disk = rustix::fs::statvfs(dir)
        .ok()
        .map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize));
    let known = Amount::ALL.into_iter().zip([cpus, memory(), disk]);
    known
        .filter_map(|(amount, size)| Some((amount, size?)))
        .collect()
}

/// `MemTotal`, in bytes.
pub(crate) fn memory() -> Option<u64> {
    let info = read_to_string("/proc/meminfo").ok()?;
    let kib = info.strip_prefix("MemTotal:")?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}

/// The TCP ports with a listener in this network namespace.
pub(crate) fn listening_ports() -> BTreeSet<u16> {
    const LISTEN: &str = "0A";
    let port = |line: &str| {
        let mut fields = line.split_whitespace();
        let (local, state) = (fields.nth(1)?, fields.nth(1)?);
        u16::from_str_radix(local.rsplit_once(':')?.1, 16)
            .ok()
            .filter(|_| state == LISTEN)
    };
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| read_to_string(path).unwrap_or_default());
    tables
        .iter()
        .flat_map(|table| table.lines())
        .filter_map(port)
        .collect()
}
