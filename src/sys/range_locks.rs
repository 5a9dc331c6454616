//! Locks on single bytes, which belong to an open file and end with it.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// The lock that the kernel answers with, or None if it refuses.
fn control(file: &File, command: c_int, kind: c_int, bytes: Range<u64>) -> Option<libc::flock> {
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
    (status == 0).then_some(lock)
}

/// Marks are shared locks, so they do not exclude each other.
pub(crate) fn mark(file: &File, byte: u64) {
    control(file, libc::F_OFD_SETLK, libc::F_RDLCK, byte..byte + 1);
}

pub(crate) fn unmark(file: &File, byte: u64) {
    control(file, libc::F_OFD_SETLK, libc::F_UNLCK, byte..byte + 1);
}

/// Any one byte in the range that another open file has marked.
pub(crate) fn find_mark(file: &File, bytes: Range<u64>) -> Option<u64> {
    let found = control(file, libc::F_OFD_GETLK, libc::F_WRLCK, bytes)?;
    let is_mark = c_int::from(found.l_type) != libc::F_UNLCK && found.l_len == 1;
    found.l_start.try_into().ok().filter(|_| is_mark)
}
