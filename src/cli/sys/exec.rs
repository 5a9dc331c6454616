//! Turns a forked process into the user's command.

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::signals::{self, Signals};

/// Gives the command the descriptors in `keep`, and the signal mask and dispositions of our caller.
/// Returns only if the exec fails.
pub fn exec(command: &mut Command, keep: [Option<RawFd>; 2], signals: &Signals) -> io::Error {
    let inherited = signals.inherited();
    let prepare = move || {
        set_flags(keep, 0);
        inherited.restore();
        Ok(())
    };
    // SAFETY: the hook makes only system calls that are safe after a fork.
    let cause = unsafe { command.pre_exec(prepare) }.exec();
    // Reporting the failure to a closed pipe must not change the exit code.
    signals::block_all();
    // `close_inherited` tells this program's own descriptors by this flag.
    set_flags(keep, libc::FD_CLOEXEC);
    cause
}

fn set_flags(fds: [Option<RawFd>; 2], flags: i32) {
    for fd in fds.into_iter().flatten() {
        // SAFETY: this changes only a flag of the descriptor.
        unsafe { libc::fcntl(fd, libc::F_SETFD, flags) };
    }
}
