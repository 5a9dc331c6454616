//! Forking, reaping and ending processes.

use std::ffi::CStr;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid, waitpid};

use super::{descriptors, signals};
use crate::failure::{Context, Exit, FAILED, Result};

pub const KEEPER_NAME: &CStr = c"gpudibs-keeper";
/// What `ps` calls the process that does for a task what `run` does for a command.
pub const WORKER_NAME: &CStr = c"gpudibs-task";

/// Runs `work`, then ends the process without running destructors or exit handlers.
pub fn end_after(work: impl FnOnce() -> Exit) -> ! {
    let exit = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Exit::Code(FAILED));
    if let Exit::Signal(signal) = exit {
        signals::die_of(signal);
    }
    // SAFETY: _exit has no preconditions, and all output is flushed as it is written.
    unsafe { libc::_exit(exit.shell_code()) }
}

/// Returns the child's pid, or `None` in the child, which must go on to `end_after`.
pub fn fork() -> Result<Option<u32>> {
    // SAFETY: libc keeps its allocator usable across a fork. The only other threads are NVML's, whose
    // state a child never uses, and a watchdog's, which only polls descriptors.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()).cannot("start a process"),
        0 => Ok(None),
        child => Ok(Some(child as u32)),
    }
}

/// Makes orphaned descendants our children.
pub fn adopt_orphans() -> Result<()> {
    rustix::process::set_child_subreaper(Some(Pid::INIT)).cannot("become a subreaper")
}

/// Takes the keeper's name, and leaves the caller's session, out of reach of the terminal and of
/// signals to the job's process group.
pub fn become_keeper() {
    let _ = rustix::thread::set_name(KEEPER_NAME);
    let _ = rustix::process::setsid();
}

/// Gives up the caller's streams, descriptors and working directory.
pub fn leave_caller() {
    descriptors::close_inherited();
    let _ = rustix::process::chdir(c"/");
}

/// False once that process has exited, even if another has its pid.
pub fn is_parent(pid: u32) -> bool {
    std::os::unix::process::parent_id() == pid
}

pub enum Children {
    None,
    Running,
    /// This child has ended, and stays a zombie until `reap`.
    Ended(u32, Exit),
}

/// The state of this process's children, without waiting or reaping.
pub fn children() -> Children {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeros is a valid record, and waitid fills in the fields read here.
    let (pid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        if libc::waitid(libc::P_ALL, 0, &mut info, options) != 0 {
            return Children::None;
        }
        (info.si_pid() as u32, info.si_code, info.si_status())
    };
    match (pid, code) {
        (0, _) => Children::Running,
        (_, libc::CLD_EXITED) => Children::Ended(pid, Exit::Code(status)),
        _ => Children::Ended(pid, Exit::Signal(status)),
    }
}

/// Whether a child has exited, without waiting or reaping.
pub fn has_exited(child: u32) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let child = Pid::from_raw(child as i32);
    child.is_some_and(|child| matches!(waitid(WaitId::Pid(child), options), Ok(Some(_))))
}

/// Waits for a child to end.
pub fn reap(child: u32) {
    if let Some(child) = Pid::from_raw(child as i32) {
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
    }
}
