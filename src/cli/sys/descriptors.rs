//! Waiting on descriptors, and closing inherited ones.

use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::time::Instant;

use gpudibs::Pool;
use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Resource, getrlimit};

use crate::failure::{Context, Result};

/// Which of `fds` are readable or closed. All are false if the deadline passes first.
pub fn wait_readable<const N: usize>(
    fds: [Option<BorrowedFd>; N],
    deadline: Option<Instant>,
) -> Result<[bool; N]> {
    let mut polled = fds.map(|fd| libc::pollfd {
        fd: fd.map_or(-1, |fd| fd.as_raw_fd()),
        events: libc::POLLIN,
        revents: 0,
    });
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let millis = left.map_or(-1, |left| {
            i32::try_from(left.as_nanos().div_ceil(1_000_000)).unwrap_or(i32::MAX)
        });
        // SAFETY: the pointer and the length describe `polled`.
        match unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, millis) } {
            0 if millis == i32::MAX => {}
            0.. => return Ok(polled.map(|fd| fd.revents != 0)),
            _ => {
                let cause = std::io::Error::last_os_error();
                if cause.kind() != std::io::ErrorKind::Interrupted {
                    return Err(cause).cannot("wait");
                }
            }
        }
    }
}

pub fn pool_fd(pool: &Pool) -> Result<BorrowedFd<'_>> {
    let fd = pool.fd()?;
    // SAFETY: the pool keeps its descriptor open for as long as it lives.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Fills closed standard streams, or a message for stderr could land in a file opened later.
/// The fillers close on exec, so a command finds the streams as they were.
pub(super) fn reserve_standard_streams() {
    for stream in 0..3 {
        if flags(stream).is_none() {
            let null = open(c"/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty());
            let _ = null.map(IntoRawFd::into_raw_fd);
        }
    }
}

/// Puts /dev/null in their place.
pub fn close_standard_streams() {
    if let Ok(null) = open(c"/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()) {
        let _ = rustix::stdio::dup2_stdin(&null);
        let _ = rustix::stdio::dup2_stdout(&null);
        let _ = rustix::stdio::dup2_stderr(&null);
    }
}

/// Closes all that our caller passed in, so that its pipes end and its locks are freed.
pub(super) fn close_inherited() {
    close_standard_streams();
    for fd in possibly_open() {
        // Every descriptor that this program opens is close-on-exec, and no inherited one can be.
        if fd > 2 && flags(fd) == Some(0) {
            // SAFETY: no value in this program owns the descriptor.
            unsafe { libc::close(fd) };
        }
    }
}

fn possibly_open() -> Vec<RawFd> {
    const MOST_WITHOUT_PROC: u64 = 65_536;
    match fs::read_dir("/proc/self/fd") {
        Ok(entries) => entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect(),
        Err(_) => {
            let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
            (0..limit.min(MOST_WITHOUT_PROC) as RawFd).collect()
        }
    }
}

/// `None` if it is closed.
fn flags(fd: RawFd) -> Option<i32> {
    // SAFETY: this only reads a flag, and any number may be asked about.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    (flags >= 0).then_some(flags)
}

/// Unlike a drop, this reports a failure.
pub fn close(file: fs::File) -> std::io::Result<()> {
    // SAFETY: the file gives its descriptor up, so nothing else uses it.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
