//! Signals as events on a descriptor. No handler is ever installed.

use std::io;
use std::mem::{size_of, zeroed};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null;

use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGPIPE, SIGPROF, SIGPWR, SIGQUIT, SIGTERM,
    SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU, SIGXFSZ, sigset_t,
};

use crate::failure::{Context, Failure, Result};

/// The signals that can be passed on to a command. Job control and faults keep their default actions.
fn relayable() -> impl Iterator<Item = i32> {
    [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU,
        SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO, SIGPWR,
    ]
    .into_iter()
    .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

#[derive(Clone, Copy)]
pub struct Received {
    pub number: i32,
    from_kernel: bool,
}

impl Received {
    pub fn is_fatal(self) -> bool {
        self.number != SIGWINCH
    }

    /// Whether the terminal sent it to our whole process group.
    pub fn reached_the_group(self) -> bool {
        self.from_kernel
            && match self.number {
                SIGINT | SIGQUIT | SIGWINCH => true,
                // A hang-up goes to the session's leader alone, and to the rest when that ends.
                SIGHUP => rustix::process::getsid(None) != Ok(rustix::process::getpid()),
                _ => false,
            }
    }
}

/// A forked child inherits the block, and reads its own signals from the same descriptor.
pub struct Signals {
    fd: OwnedFd,
    inherited: Inherited,
}

/// The signal state that our caller gave us, and that a command must get in turn.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    mask: sigset_t,
    ignores_children: bool,
    ignores_pipe: bool,
}

impl Inherited {
    pub fn restore(&self) {
        set_ignored(SIGCHLD, self.ignores_children);
        // Rust's `Command` resets this one.
        set_ignored(SIGPIPE, self.ignores_pipe);
        change_mask(libc::SIG_SETMASK, &self.mask);
    }
}

impl Signals {
    /// Call it before opening the pool, so that NVML's threads inherit the block.
    pub fn block() -> Result<Self> {
        let watched = set_of(relayable().chain([SIGCHLD]));
        Ok(Self {
            fd: signalfd(&watched)?,
            inherited: Inherited {
                mask: change_mask(libc::SIG_BLOCK, &watched),
                // While SIGCHLD is ignored, the kernel discards exit statuses.
                ignores_children: set_ignored(SIGCHLD, false),
                ignores_pipe: is_ignored(SIGPIPE),
            },
        })
    }

    /// The next pending signal, without waiting. It skips SIGCHLD, which only serves to wake a poll,
    /// signals that our caller had ignored, and signals that our own failed writes raised.
    pub fn next(&self) -> Option<Received> {
        loop {
            // SAFETY: the record is plain integers.
            let mut info: libc::signalfd_siginfo = unsafe { zeroed() };
            let size = size_of::<libc::signalfd_siginfo>();
            // SAFETY: the pointer and the size describe `info`.
            if unsafe { libc::read(self.fd.as_raw_fd(), (&raw mut info).cast(), size) } <= 0 {
                return None;
            }
            let number = info.ssi_signo as i32;
            if number != SIGCHLD && !is_ignored(number) && info.ssi_pid != std::process::id() {
                let from_kernel = info.ssi_code == libc::SI_KERNEL;
                return Some(Received {
                    number,
                    from_kernel,
                });
            }
        }
    }

    pub fn next_fatal(&self) -> Option<i32> {
        let fatal = std::iter::from_fn(|| self.next()).find(|signal| signal.is_fatal());
        fatal.map(|signal| signal.number)
    }

    /// Fails if a fatal signal is pending.
    pub fn check(&self) -> Result<()> {
        let interruption = self.next_fatal().map(Failure::interrupted);
        interruption.map_or(Ok(()), Err)
    }

    pub(super) fn inherited(&self) -> Inherited {
        self.inherited
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// Holds Ctrl-Z back. The descriptor is readable while one is pending.
pub fn block_ctrl_z() -> Result<OwnedFd> {
    let set = set_of([libc::SIGTSTP]);
    signalfd(&set).inspect(|_| _ = change_mask(libc::SIG_BLOCK, &set))
}

/// Lets a pending Ctrl-Z stop this process, and returns when it is continued.
pub fn obey_ctrl_z() {
    for how in [libc::SIG_UNBLOCK, libc::SIG_BLOCK] {
        change_mask(how, &set_of([libc::SIGTSTP]));
    }
}

/// Makes a write to a closed pipe fail, rather than end the process.
pub fn ignore_broken_pipes() {
    set_ignored(SIGPIPE, true);
}

/// Gives every signal its default action, and blocks none.
pub fn reset_all() {
    (1..=libc::SIGRTMAX()).for_each(|signal| _ = set_ignored(signal, false));
    change_mask(libc::SIG_SETMASK, &set_of([]));
}

/// For the rest of this process. A command still gets the mask from before `Signals::block`.
pub fn block(signal: i32) {
    change_mask(libc::SIG_BLOCK, &set_of([signal]));
}

pub fn block_all() {
    let mut all = set_of([]);
    // SAFETY: `all` is a valid set.
    unsafe { libc::sigfillset(&mut all) };
    change_mask(libc::SIG_BLOCK, &all);
}

/// Does nothing if the process is gone or not ours.
pub fn send(pid: u32, signal: i32) {
    if let Ok(pid @ 1..) = i32::try_from(pid) {
        // SAFETY: kill touches no memory, and a positive id names one process.
        unsafe { libc::kill(pid, signal) };
    }
}

/// For a process that is not our child, and whose pid may pass to another. The process is pinned
/// before `is_meant` looks at it, where the kernel has pidfds. Returns whether the signal was sent.
pub fn send_if(pid: u32, signal: i32, is_meant: impl FnOnce() -> bool) -> bool {
    use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    let Some((pid, signal)) = pid.zip(Signal::from_named_raw(signal)) else {
        return false;
    };
    match pidfd_open(pid, PidfdFlags::empty()) {
        _ if !is_meant() => false,
        Ok(pinned) => pidfd_send_signal(pinned, signal).is_ok(),
        Err(_) => kill_process(pid, signal).is_ok(),
    }
}

/// Takes the signal's default action, but dumps no core. Returns if the process survives, as pid 1 does.
pub(super) fn die_of(signal: i32) {
    use rustix::process::{DumpableBehavior, set_dumpable_behavior};
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    set_ignored(signal, false);
    change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    send(std::process::id(), signal);
}

fn signalfd(set: &sigset_t) -> Result<OwnedFd> {
    // SAFETY: the set is initialised.
    let fd = unsafe { libc::signalfd(-1, set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) };
    if fd < 0 {
        return Err(io::Error::last_os_error()).cannot("watch for signals");
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    // SAFETY: a set is plain integers, and both calls get a valid pointer to it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Returns the mask as it was.
fn change_mask(how: i32, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

/// Returns whether the signal was ignored before.
fn set_ignored(signal: i32, ignored: bool) -> bool {
    let action = if ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(signal, action) == libc::SIG_IGN }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid action, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
