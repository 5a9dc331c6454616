//! Whether everyone who should can use the state directory.

use std::io::ErrorKind;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, FileType};

use super::{Check, Severity};
use crate::format_size;
use crate::pool::Shared;
use crate::store::{Dir, MAIN, MIRROR, history};

const STICKY: u32 = 0o1000;
/// Enough for thousands of leases.
const ROOM_NEEDED: u64 = 16 << 20;

/// A link to nowhere is not missing but broken, which opening it reports.
pub(super) fn is_missing(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
}

pub(super) fn check(pool: &Shared, check: &mut Check<'_>) {
    let path = pool.location.path().display();
    let opened = pool.location.open().and_then(|dir| {
        let stat = rustix::fs::fstat(dir.file()).map_err(|cause| dir.failed("read", "", cause))?;
        Ok((dir, stat.st_mode & 0o7777))
    });
    let (dir, mode) = match opened {
        Ok(opened) => opened,
        Err(error) => return check.failed(&error, "check the directory's owner and mode"),
    };
    let share =
        format!("`chmod 777 {path}`, or give it the group of the GPUs' users and mode 2770");
    let access = Access::WRITE_OK | Access::EXEC_OK;
    if let Err(cause) = rustix::fs::accessat(CWD, dir.path(), access, AtFlags::EACCESS) {
        let remedy = format!("mount it writable, or have its owner run {share}");
        check.problem(
            &format!("you cannot write {path} (mode {mode:o}): {cause}"),
            pool.location.advice().unwrap_or(&remedy),
        );
    } else if mode & 0o022 == 0 {
        check.warning(
            &format!("only its owner can lease in {path} (mode {mode:o})"),
            &share,
        );
    }
    if mode & STICKY != 0 {
        check.warning(
            &format!("{path} is sticky, so users cannot clear away each other's ended leases"),
            &format!("`chmod -t {path}`"),
        );
    }
    files(&dir, mode, check);
    let free = rustix::fs::fstatvfs(dir.file())
        .ok()
        .filter(|disk| disk.f_blocks > 0);
    let free = free.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    if let Some(free) = free.filter(|&free| free < ROOM_NEEDED) {
        check.warning(
            &format!(
                "{path} has {} free; on a full disk new requests fail",
                format_size(free)
            ),
            "free some space on its file system",
        );
    }
    check.otherwise(&format!("{path}, mode {mode:o}"));
}

/// Files keep the mode that the directory had when they were made.
fn files(dir: &Dir<'_>, mode: u32, check: &mut Check<'_>) {
    let group = rustix::fs::fstat(dir.file()).map(|stat| stat.st_gid);
    // No request fails for want of the history.
    let files = [
        (MAIN, Severity::Problem),
        (MIRROR, Severity::Problem),
        (history::CURRENT, Severity::Warning),
    ];
    for (name, severity) in files {
        let found = rustix::fs::statat(dir.file(), name, AtFlags::SYMLINK_NOFOLLOW).ok();
        // Anything else in its place is for the file's own check.
        let Some(file) = found.filter(|it| FileType::from_raw_mode(it.st_mode).is_file()) else {
            continue;
        };
        let (path, wanted) = (dir.path().join(name), 0o1600 | (mode & 0o066));
        let (path, actual) = (path.display(), file.st_mode & 0o7777);
        if wanted & !actual & 0o666 != 0 {
            check.add(
                severity,
                &format!("{path} has mode {actual:o}, which shuts out users of its directory"),
                Some(&format!("`chmod {wanted:o} {path}`")),
            );
        } else if mode & 0o022 == 0o020 && Ok(file.st_gid) != group {
            check.add(
                severity,
                &format!("{path} does not belong to its directory's group"),
                Some(&format!(
                    "`chgrp --reference={} {path}`",
                    dir.path().display()
                )),
            );
        }
    }
}
