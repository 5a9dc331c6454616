//! What to tell a user whom the state directory's group shuts out.

use std::fmt::Display;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD};
use rustix::io::Errno;

use crate::sys::users::{self, Membership};
use crate::{Error, printable};

/// How to join the group that would let this process use the directory, if that is all that it lacks.
/// This looks names up, so it must not be called under the lock.
pub(super) fn advice(dir: &Path) -> Option<String> {
    // A directory that is missing or hidden depends on the nearest one above it.
    let nearest = |path| Some((path, Path::metadata(path).ok()?));
    let (path, facts) = dir.ancestors().find_map(nearest)?;
    let is_hidden = path != dir && lacks(path, Access::EXEC_OK);
    let group_bits = if is_hidden { 0o010 } else { 0o030 };
    if !lacks(path, Access::WRITE_OK | Access::EXEC_OK) || facts.mode() & group_bits != group_bits {
        return None;
    }
    let (gid, user) = (facts.gid(), users::name(users::current()));
    let (group, user) = (users::group_name(gid), printable(&user));
    let name = group.as_deref().map_or(gid.to_string().into(), printable);
    let remedy = match users::membership(gid) {
        Membership::InEffect => return None,
        _ if group.is_none() => {
            format!("Start this process in that group, as with `docker run --group-add {gid}`.")
        }
        Membership::FromNextLogin => format!(
            "You were added to it after this session began. Log in again, restart the service, \
             or run `newgrp {name}`."
        ),
        Membership::None => format!(
            "Join it with `sudo usermod --append --groups {name} {user}`, and log in again."
        ),
    };
    Some(format!(
        "{} is for the group {name}. {remedy}",
        path.display()
    ))
}

fn lacks(path: &Path, access: Access) -> bool {
    rustix::fs::accessat(CWD, path, access, AtFlags::EACCESS) == Err(Errno::ACCESS)
}

/// A failed system call in the directory, with the advice if access was refused.
pub(super) fn failure(action: impl Display, cause: io::Error, advice: Option<&str>) -> Error {
    let advice = advice.filter(|_| cause.raw_os_error() == Some(libc::EACCES));
    let error = Error::io(action, cause);
    match advice {
        Some(advice) => Error::new(error.kind(), format!("{error}\n{advice}")),
        None => error,
    }
}
