//! Other processes, as /proc and pidfds show them.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::sys::descriptors::wait_readable;

#[derive(Clone, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// In clock ticks since the boot. It tells this process from a later one with the same pid.
    pub start: u64,
    pub name: String,
    pub ignores_term: bool,
    /// By Ctrl-Z, STOP or a debugger.
    pub is_paused: bool,
    is_zombie: bool,
}

impl Process {
    pub fn read(pid: u32) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/stat"));
        stat.ok().map(Self::from_stat)
    }

    fn from_stat(stat: Stat) -> Self {
        Self {
            pid: stat.pid.unsigned_abs(),
            parent: stat.ppid.unsigned_abs(),
            start: stat.starttime,
            name: stat.comm,
            ignores_term: stat.sigignore & (1 << (libc::SIGTERM - 1)) != 0,
            is_paused: matches!(stat.state, 'T' | 't'),
            // A main thread that exits before the other threads also shows as a zombie.
            is_zombie: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
        }
    }

    /// Finds none if /proc belongs to another PID namespace, whose pids mean other processes.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let own = std::process::id().to_string();
        let is_ours = fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*own);
        let entries = is_ours.then(|| fs::read_dir("/proc").ok()).flatten();
        let entries = entries.into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?))
    }

    /// The running processes that were started with this variable, as far as the caller may see.
    pub fn started_with(name: &str, value: &str) -> Vec<Self> {
        let pair = format!("{name}={value}");
        let has_pair = |it: &Self| {
            let environ = fs::read(format!("/proc/{}/environ", it.pid)).unwrap_or_default();
            environ
                .split(|&byte| byte == 0)
                .any(|it| it == pair.as_bytes())
        };
        let others = Self::all().filter(|it| it.pid != std::process::id());
        others.filter(has_pair).collect()
    }

    /// The running processes of the trees under the roots, parents first, with the roots.
    pub(super) fn trees(is_root: impl Fn(&Self) -> bool) -> Vec<Self> {
        let (mut found, others): (Vec<_>, Vec<_>) = Self::all().partition(is_root);
        let mut by_parent: HashMap<u32, Vec<Self>> = HashMap::new();
        for process in others {
            by_parent.entry(process.parent).or_default().push(process);
        }
        let mut visited = 0;
        while let Some(parent) = found.get(visited) {
            found.extend(by_parent.remove(&parent.pid).unwrap_or_default());
            visited += 1;
        }
        found.retain(|it| !it.is_zombie && it.pid != std::process::id());
        found
    }
}

/// Tells when a process exits that is not our child.
pub struct ProcessWatch {
    pid: Pid,
    /// `None` where the kernel has no pidfds, and the process has to be polled.
    pidfd: Option<OwnedFd>,
}

impl ProcessWatch {
    /// `None` if there is no such process.
    pub fn new(pid: u32) -> Option<Self> {
        let pid = Pid::from_raw(pid.try_into().ok()?)?;
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).ok();
        (test_kill_process(pid) != Err(Errno::SRCH)).then_some(Self { pid, pidfd })
    }

    /// Readable once the process has exited.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    pub fn next_poll(&self) -> Option<Instant> {
        const PERIOD: Duration = Duration::from_millis(250);
        self.pidfd.is_none().then(|| Instant::now() + PERIOD)
    }

    pub fn has_exited(&self) -> bool {
        if self.pidfd.is_some() {
            return matches!(wait_readable([self.fd()], Some(Instant::now())), Ok([true]));
        }
        let pid = self.pid.as_raw_nonzero().get().unsigned_abs();
        test_kill_process(self.pid) == Err(Errno::SRCH)
            || Process::read(pid).is_some_and(|it| it.is_zombie)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(name: &str, state: char, threads: u32) -> Process {
        let [before, after] = [15, 32].map(|fields| "0 ".repeat(fields));
        let line = format!("12 ({name}) {state} 7 {before}{threads} {after}");
        Process::from_stat(Stat::from_read(line.as_bytes()).unwrap())
    }

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let process = process("a) Z 1 (b", 'S', 1);
        assert_eq!((process.pid, process.parent), (12, 7));
        assert_eq!((&*process.name, process.is_zombie), ("a) Z 1 (b", false));
    }

    #[test]
    fn a_process_runs_until_its_last_thread_ends() {
        assert!(!process("python", 'Z', 3).is_zombie);
        assert!(process("python", 'Z', 1).is_zombie);
    }
}
