//! A lease's two FIFOs. The kernel counts who holds them, across users and PID namespaces.
//!
//! Writing to the owner's FIFO wakes the owner. The keep FIFO is inherited and never read.

use std::collections::HashSet;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::process::FileId;
use super::{Life, release_note};
use crate::ledger::{LeaseId, Ledger};
use crate::store::Dir;
use crate::sys::files::if_readable;
use crate::{Error, ErrorKind, Result};

const WAKE_UP: u8 = b'!';
const DISMISSAL: u8 = b'x';
const CLEAN_END: Mode = Mode::XUSR;

/// A FIFO that the ledger refers to: a lease's own, or the keep FIFO of one of its attempts.
pub(crate) type Fifo = (LeaseId, Option<u32>);

pub(crate) fn owner_name(id: LeaseId) -> String {
    name((id, None))
}

pub(crate) fn keep_name(id: LeaseId, attempt: u32) -> String {
    name((id, Some(attempt)))
}

pub(crate) fn name((id, attempt): Fifo) -> String {
    attempt.map_or_else(
        || format!("{id}.owner"),
        |attempt| format!("{id}.{attempt}.keep"),
    )
}

pub(crate) fn is_fifo_name(name: &str) -> bool {
    let id = name.split('.').next().unwrap_or_default();
    (name.ends_with(".owner") || name.ends_with(".keep")) && id.parse::<LeaseId>().is_ok()
}

/// In sorted order.
pub(crate) fn referenced(ledger: &Ledger) -> Vec<Fifo> {
    let mut fifos = Vec::with_capacity(2 * ledger.leases.len());
    for entry in &ledger.leases {
        fifos.push((entry.id, None));
        if let Some(hold) = &entry.hold {
            fifos.push((entry.id, Some(hold.attempt)));
        }
    }
    fifos
}

/// Opening the write end fails once no process holds the FIFO. A write end that is already open then
/// polls as an error.
pub(super) fn probe(dir: &Dir<'_>, name: &str) -> Life {
    match dir.open_unchecked(name, OFlags::WRONLY) {
        Ok(write_end) => Life::Alive(Some(write_end)),
        Err(Errno::NXIO) => Life::Dead,
        Err(_) => Life::Unknown,
    }
}

/// None if the FIFO is missing, or is not the one with that inode, which processes may still hold.
pub(super) fn probe_own(dir: &Dir<'_>, name: &str, inode: Option<u64>) -> Option<Life> {
    let life = probe(dir, name);
    if let Life::Alive(_) = life {
        return Some(life);
    }
    match dir.inode(name) {
        Err(Errno::NOENT) => None,
        Ok(found) if inode.is_some_and(|own| own != found) => None,
        _ => Some(life),
    }
}

/// Which file a FIFO is. None if it is missing, or is anything but a FIFO with just that name.
pub(crate) fn file_id(dir: &Dir<'_>, fifo: Fifo) -> Option<FileId> {
    let stat = rustix::fs::statat(dir.file(), name(fifo), AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let is_fifo = FileType::from_raw_mode(stat.st_mode) == FileType::Fifo;
    (is_fifo && stat.st_nlink == 1).then_some((stat.st_dev, stat.st_ino))
}

/// Wakes every owner, so that those whose leases were lost restore them.
pub(crate) fn wake_all(dir: &Dir<'_>) {
    let names = dir.names().unwrap_or_default();
    let ids = names
        .iter()
        .filter_map(|name| name.strip_suffix(".owner")?.parse().ok());
    ids.for_each(|id| _ = wake(dir, id));
}

/// Wakes a lease's owner. Opening both ends rules out SIGPIPE. This fails only at a limit on open
/// files. After any other trouble, the owner's timer wakes it later.
pub(crate) fn wake(dir: &Dir<'_>, id: LeaseId) -> Result<()> {
    send(dir, id, WAKE_UP)
}

/// Tells an owner that its lease was ended on purpose, and is not to be restored.
pub(crate) fn dismiss(dir: &Dir<'_>, id: LeaseId) {
    let _ = send(dir, id, DISMISSAL);
}

fn send(dir: &Dir<'_>, id: LeaseId, byte: u8) -> Result<()> {
    let name = owner_name(id);
    if let Some(owner_fifo) = if_readable(&name, dir.open_fifo(&name, OFlags::RDWR))? {
        let _ = rustix::io::write(owner_fifo, &[byte]);
    }
    Ok(())
}

/// Empties an owner's FIFO. None if it was empty, and otherwise whether the owner was dismissed.
pub(crate) fn take_wakeups(owner_fifo: impl AsFd) -> Option<bool> {
    let (mut bytes, mut heard) = ([0; 256], None);
    while let Ok(count @ 1..) = rustix::io::read(&owner_fifo, &mut bytes) {
        *heard.get_or_insert(false) |= bytes[..count].contains(&DISMISSAL);
    }
    heard
}

/// Wakes the holder of an owner's FIFO.
pub(crate) fn wake_own(owner_fifo: impl AsFd) {
    let _ = rustix::io::write(owner_fifo, &[WAKE_UP]);
}

/// Notes that an owner is ending in good order and cannot tell the ledger. A mode needs no lock or space.
pub(crate) fn note_clean_end(owner_fifo: impl AsFd) {
    if let Ok(stat) = rustix::fs::fstat(&owner_fifo) {
        let _ = rustix::fs::fchmod(owner_fifo, Mode::from_raw_mode(stat.st_mode) | CLEAN_END);
    }
}

pub(crate) fn had_clean_end(dir: &Dir<'_>, id: LeaseId) -> bool {
    let stat = rustix::fs::statat(dir.file(), owner_name(id), AtFlags::SYMLINK_NOFOLLOW);
    stat.is_ok_and(|stat| Mode::from_raw_mode(stat.st_mode).contains(CLEAN_END))
}

/// Removes what killed transactions left behind.
pub(crate) fn sweep(dir: &Dir<'_>, ledger: &Ledger) {
    let wanted: HashSet<String> = referenced(ledger).into_iter().map(name).collect();
    for name in dir.names().unwrap_or_default() {
        let is_unused = is_fifo_name(&name) && !wanted.contains(&name);
        if is_unused || Dir::is_draft(&name) || release_note::is_spent(&name, ledger) {
            dir.remove(&name);
        }
    }
}

/// The names of the FIFOs that a process may hold.
fn held(dir: &Dir<'_>) -> Result<Vec<String>> {
    let names = dir.names().map_err(|cause| dir.failed("list", "", cause))?;
    let mut held = Vec::new();
    for name in names.into_iter().filter(|name| is_fifo_name(name)) {
        let is_held = match dir.open_unchecked(&name, OFlags::WRONLY) {
            Err(Errno::NXIO) => false,
            opened => if_readable(&name, opened)?.is_some() || !dir.is_unshared(&name),
        };
        held.extend(is_held.then_some(name));
    }
    Ok(held)
}

pub(crate) fn any_is_held(dir: &Dir<'_>) -> Result<bool> {
    Ok(!held(dir)?.is_empty())
}

/// How many granted leases have a process, by their FIFOs alone.
pub(crate) fn count_holders(dir: &Dir<'_>) -> Result<usize> {
    Ok(held(dir)?
        .iter()
        .filter(|name| name.ends_with(".keep"))
        .count())
}

/// Refuses to start a lost ledger afresh.
pub(crate) fn still_held(dir: &Dir<'_>) -> Error {
    let path = dir.path().display();
    let message = format!(
        "the ledger in {path} is damaged or missing, and processes still hold leases from it\n\
         Wait for their owners to restore them, or for those jobs to end (`fuser -v {path}/*.owner {path}/*.keep` names them). \
         The pool then starts afresh by itself."
    );
    Error::new(ErrorKind::LedgerDamaged, message)
}
