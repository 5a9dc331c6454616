//! Locks on single bytes, which belong to an open file and end with it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// The type of lock that the kernel answers with, or None if it refuses.
fn control(file: &File, command: c_int, kind: c_int, bytes: Range<u64>) -> Option<c_int> {
    // SAFETY: the record is plain integers.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind.try_into().ok()?;
    lock.l_start = bytes.start.try_into().ok()?;
    lock.l_len = bytes
        .end
        .checked_sub(bytes.start)
        .filter(|&length| length > 0)?
        .try_into()
        .ok()?;
    // SAFETY: these commands take a pointer to such a record.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) };
    (status == 0).then_some(lock.l_type.into())
}

/// Marks are shared locks, so they do not exclude each other.
pub(crate) fn mark(file: &File, byte: u64) {
    control(file, libc::F_OFD_SETLK, libc::F_RDLCK, byte..byte + 1);
}

pub(crate) fn unmark(file: &File, byte: u64) {
    control(file, libc::F_OFD_SETLK, libc::F_UNLCK, byte..byte + 1);
}

/// Whether another open file has marked a byte in the range.
pub(crate) fn any_is_marked(file: &File, bytes: Range<u64>) -> bool {
    control(file, libc::F_OFD_GETLK, libc::F_WRLCK, bytes)
        .is_some_and(|found| found != libc::F_UNLCK)
}
