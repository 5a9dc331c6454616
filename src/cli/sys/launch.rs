//! Starts a command in two steps, so that its process is ready and known before it may run.
//!
//! Like posix_spawn's, the child shares our memory until it execs, which spares copying it. So it
//! allocates nothing, and while it can write errno, which is shared too, we only wait for it.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use super::descriptors::{keep_across_exec, receive_descriptor, send_descriptor};
use super::process;
use super::signals::{self, Inherited, Signals};
use crate::failure::{Context, FAILED, NOT_EXECUTABLE, NOT_FOUND, Result};
use crate::variables;

/// execvp keeps a path and a copy of the argument list on the stack.
const STACK_BYTES: usize = 64 << 10;

/// A child that will become the command, or end if we die first.
pub struct Launch {
    pub pid: u32,
    gate: UnixStream,
    shares_memory: bool,
}

/// All that the child reads.
struct Plan {
    words: Vec<*const c_char>,
    gate: RawFd,
    our_end: RawFd,
    signals: Inherited,
    shares_memory: bool,
}

impl Launch {
    /// For a forked process that blocks all signals.
    pub fn prepare(command: &[OsString], signals: &Signals) -> Result<Self> {
        let word = |word: &OsString| Ok(CString::new(word.as_bytes())?.into_raw().cast_const());
        let words = command.iter().map(word).chain([Ok(std::ptr::null())]);
        let words: Vec<_> = words
            .collect::<io::Result<_>>()
            .cannot("pass on the command")?;
        let (gate, their_end) = UnixStream::pair().cannot("make a socket pair")?;
        // The stack and the plan are leaked, as the child may use them for as long as we live.
        let length = STACK_BYTES / size_of::<u128>() + words.len();
        let stack = Box::leak(Box::<[u128]>::new_uninit_slice(length));
        let top = stack.as_mut_ptr_range().end.cast();
        let start = |shares_memory| {
            let plan = Box::into_raw(Box::new(Plan {
                words: words.clone(),
                gate: their_end.as_raw_fd(),
                our_end: gate.as_raw_fd(),
                signals: signals.inherited(),
                shares_memory,
            }));
            let flags = libc::SIGCHLD | if shares_memory { libc::CLONE_VM } else { 0 };
            // SAFETY: the child has an aligned stack of its own, and reads nothing that we change
            // until `go`, which then waits for it.
            let pid = unsafe { libc::clone(child, top, flags, plan.cast()) };
            let pid = u32::try_from(pid).map_err(|_| io::Error::last_os_error())?;
            io::Result::Ok((pid, shares_memory))
        };
        // Emulators may refuse to share memory.
        let (pid, shares_memory) = start(true)
            .or_else(|_| start(false))
            .cannot("start a process")?;
        Ok(Self {
            pid,
            gate,
            shares_memory,
        })
    }

    /// Lets the child exec, and says why it could not. It then exits as a shell would.
    pub fn go(mut self, env: &[(String, String)], keep: BorrowedFd) -> io::Result<()> {
        // We hear no order while we wait for it, so it must not be left paused.
        signals::send(self.pid, libc::SIGCONT);
        set_variables(env);
        send_descriptor(self.gate.as_fd(), keep);
        if !self.shares_memory {
            let _ = self.gate.write_all(&serde_json::to_vec(env)?);
            let _ = self.gate.shutdown(std::net::Shutdown::Write);
        }
        let mut errno = [0; size_of::<c_int>()];
        match self.gate.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(errno))),
            // The gate closes on exec.
            Err(_) => Ok(()),
        }
    }

    pub fn call_off(self) {
        signals::send(self.pid, libc::SIGKILL);
        process::reap(self.pid);
    }
}

/// Readable if the child has died.
impl AsFd for Launch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.gate.as_fd()
    }
}

fn set_variables(env: &[(String, String)]) {
    for (name, value) in variables::changes(env) {
        // SAFETY: a forked process has one thread, and the child reads nothing before its gate opens.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
}

extern "C" fn child(plan: *mut c_void) -> c_int {
    // SAFETY: `prepare` leaked the plan, whose words end in null and whose gate is open. Until that
    // has something to read, bare system calls that succeed leave the parent's thread state alone.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        libc::syscall(libc::SYS_close, plan.our_end);
        let (mut byte, none) = ([0_u8], std::ptr::null_mut::<c_void>());
        libc::syscall(
            libc::SYS_recvfrom,
            plan.gate,
            byte.as_mut_ptr(),
            byte.len(),
            libc::MSG_PEEK,
            none,
            none,
        );
        let Some(keep) = receive_descriptor(BorrowedFd::borrow_raw(plan.gate)) else {
            libc::_exit(FAILED)
        };
        keep_across_exec(keep.into_raw_fd());
        let mut gate = UnixStream::from_raw_fd(plan.gate);
        if !plan.shares_memory {
            match serde_json::from_reader::<_, Vec<_>>(io::BufReader::new(&gate)) {
                Ok(env) => set_variables(&env),
                Err(_) => libc::_exit(FAILED),
            }
        }
        plan.signals.restore();
        libc::execvp(plan.words[0], plan.words.as_ptr());
        let errno = *libc::__errno_location();
        let _ = gate.write_all(&errno.to_ne_bytes());
        libc::_exit(if errno == libc::ENOENT {
            NOT_FOUND
        } else {
            NOT_EXECUTABLE
        })
    }
}
