//! Other pools that hand out the same GPUs.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Check;
use crate::inventory::Machine;
use crate::limits;
use crate::liveness::fifo;
use crate::pool::Shared;
use crate::store::{ADMIN_DIR, DEFAULT_DIR, Dir, MAIN};

/// What systemd's PrivateTmp puts in the names of its directories.
const PRIVATE: &str = "systemd-private-";

pub(super) fn check(pool: &Shared, machine: &Machine, check: &mut Check<'_>) {
    let ours = pool.location.path();
    let one_pool = format!(
        "have all use one directory: create {ADMIN_DIR}, unset GPUDIBS_DIR, and mount it into containers"
    );
    if ours.starts_with("/tmp") && tmp_is_private() {
        check.problem(
            &format!(
                "this process has a /tmp of its own (PrivateTmp), so others do not see {}",
                ours.display()
            ),
            &one_pool,
        );
    }
    if machine.devices.is_empty() {
        return check.otherwise("with no GPUs to compare, no second pool was looked for");
    }
    let mut candidates = default_directories();
    // Any number of people may be trying the same simulated machine.
    if pool.inventory.simulated().is_none() {
        candidates.extend(directories_in_use());
    }
    let mut seen: HashSet<_> = identity(ours).into_iter().collect();
    for (path, label) in candidates {
        if !identity(&path).is_some_and(|identity| seen.insert(identity)) {
            continue;
        }
        match is_busy_with(&path, machine) {
            Some(true) => check.problem(
                &format!("a second pool, {label}, has leases on the same GPUs"),
                &format!("let its jobs end, and {one_pool}"),
            ),
            Some(false) => check.warning(
                &format!("a second pool, {label}, has served the same GPUs"),
                &format!("delete it if nothing uses it now; else {one_pool}"),
            ),
            None => {}
        }
    }
    check.otherwise("no second pool is in sight");
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|dir| (dir.dev(), dir.ino()))
}

fn tmp_is_private() -> bool {
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    let root_of_tmp = |line: &'_ str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, _, _, root, "/tmp", ..] => Some(root.contains(PRIVATE)),
        _ => None,
    };
    mounts.lines().rev().find_map(root_of_tmp).unwrap_or(false)
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// The directories to check, each with its name for a message.
fn default_directories() -> Vec<(PathBuf, String)> {
    let private =
        entries("/tmp").filter(|entry| entry.file_name().to_string_lossy().starts_with(PRIVATE));
    let private = private.map(|entry| entry.path().join(DEFAULT_DIR.trim_start_matches('/')));
    let all = [ADMIN_DIR, DEFAULT_DIR]
        .map(PathBuf::from)
        .into_iter()
        .chain(private);
    all.map(|path| (path.clone(), path.display().to_string()))
        .collect()
}

/// Where processes hold a lease's FIFO, in containers too. Only root sees those of all users.
fn directories_in_use() -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for process in entries("/proc") {
        let Ok(pid) = process.file_name().to_string_lossy().parse::<u32>() else {
            continue;
        };
        let targets =
            entries(process.path().join("fd")).filter_map(|fd| fs::read_link(fd.path()).ok());
        let dirs = targets.filter_map(|target| {
            fifo::is_fifo_name(target.file_name()?.to_str()?).then_some(())?;
            Some(target.parent()?.strip_prefix("/").ok()?.to_owned())
        });
        for dir in dirs.collect::<HashSet<_>>() {
            let label = format!("/{} as pid {pid} sees it", dir.display());
            found.push((process.path().join("root").join(dir), label));
        }
    }
    found
}

/// None if the directory is no pool of these GPUs. Its lock is not taken, as it may be stuck.
fn is_busy_with(path: &Path, machine: &Machine) -> Option<bool> {
    let dir = Dir::open_foreign(path).ok()?;
    let ledger = dir.read_file(MAIN, limits::LEDGER_BYTES).ok()??;
    let ledger = String::from_utf8_lossy(&ledger);
    let knows_ours = machine.devices.iter().any(|gpu| ledger.contains(&gpu.uuid));
    knows_ours.then(|| fifo::any_is_held(&dir).unwrap_or(false))
}
