//! Locks on single bytes, which belong to an open file and so are shared by its forks.

use std::ffi::{c_int, c_short};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Returns the kind of lock that the kernel answers with.
fn control(file: &File, command: c_int, kind: c_int, first: i64, count: i64) -> io::Result<c_int> {
    let mut lock = libc::flock {
        l_type: kind as c_short,
        l_whence: libc::SEEK_SET as c_short,
        l_start: first,
        l_len: count,
        l_pid: 0,
    };
    // SAFETY: these commands take a pointer to such a record.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        0 => Ok(lock.l_type.into()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// False if another lock is in the way.
pub fn try_lock(file: &File, byte: i64, is_exclusive: bool) -> io::Result<bool> {
    let kind = if is_exclusive {
        libc::F_WRLCK
    } else {
        libc::F_RDLCK
    };
    match control(file, libc::F_OFD_SETLK, kind, byte, 1) {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
        locked => locked.map(|_| true),
    }
}

pub fn is_locked(file: &File, first: i64, count: i64) -> io::Result<bool> {
    Ok(control(file, libc::F_OFD_GETLK, libc::F_WRLCK, first, count)? != libc::F_UNLCK)
}
