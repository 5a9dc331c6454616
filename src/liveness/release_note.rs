//! How an owner releases a lease when it cannot make a transaction.
//!
//! It leaves an empty file, which takes no descriptor and no lock, and closes its FIFOs. Whoever probes
//! the lease next finds the note and records the release.

use std::path::Path;

use rustix::fs::{CWD, FileType, Mode};

use crate::ledger::{Entry, Ledger, OwnerToken};
use crate::store::Dir;

const SUFFIX: &str = ".released";

/// The tenure keeps a note from speaking for a later owner.
fn name((id, tenure): OwnerToken) -> String {
    format!("{id}.{tenure}{SUFFIX}")
}

/// Says whether the note could be left.
pub(crate) fn leave(dir: &Path, token: OwnerToken) -> bool {
    let (path, readable) = (dir.join(name(token)), Mode::from_raw_mode(0o444));
    rustix::fs::mknodat(CWD, path, FileType::RegularFile, readable, 0).is_ok()
}

/// Whether the lease's owner has left a note that the ledger does not reflect yet.
pub(crate) fn awaits(dir: &Dir<'_>, entry: &Entry) -> bool {
    !entry.owner_gone && dir.inode(&name((entry.id, entry.tenure))).is_ok()
}

/// Whether the file is a note that has served its purpose.
pub(super) fn is_spent(file: &str, ledger: &Ledger) -> bool {
    let token = || {
        let (id, tenure) = file.strip_suffix(SUFFIX)?.split_once('.')?;
        id.parse().ok().zip(tenure.parse().ok())
    };
    token().is_some_and(|token| ledger.owned(token).is_none_or(|entry| entry.owner_gone))
}
