//! The pool's lock: flock on the directory itself.

use std::cell::Cell;
use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::ops::Deref;
use std::time::{Duration, Instant};

use super::turn::Turn;
use super::{Dir, Location, heartbeat};
use crate::sys::fork::ForkGuard;
use crate::{Error, ErrorKind, Result, format_duration, printable};

/// Most transactions are over within this, which is less than a sleep takes.
const SPIN: Duration = Duration::from_micros(200);
/// Strict turns halve the lock's throughput, so only a caller that has waited this long asks for one.
const STARVING: Duration = Duration::from_millis(4);
const NAP_IN_LINE: Duration = Duration::from_micros(300);
/// All others give way to the front of the line, so the lock lies idle if that sleeps.
const SPIN_AT_FRONT: Duration = Duration::from_millis(1);
const SHORTEST_NAP: Duration = Duration::from_micros(30);
const LONGEST_NAP: Duration = Duration::from_millis(100);

pub(crate) struct Locked<'a> {
    dir: Dir<'a>,
    fork_guard: ForkGuard,
    is_held: Cell<bool>,
}

impl<'a> Locked<'a> {
    /// Gives up after `patience` with no commit by anyone, so a busy pool is not taken for a stuck one.
    pub fn take(location: &'a Location, patience: Duration) -> Result<Self> {
        let (start, mut turn) = (Instant::now(), Turn::now());
        let mut progress = (None, start);
        let mut at_front_since = None;
        loop {
            if let Some(locked) = Self::try_take(location, &turn)? {
                return Ok(locked);
            }
            let waited = start.elapsed();
            if waited >= STARVING {
                while !turn.stand_in_line(location) {
                    std::thread::sleep(NAP_IN_LINE);
                }
                at_front_since.get_or_insert_with(Instant::now);
            }
            if waited < SPIN || at_front_since.is_some_and(|since| since.elapsed() < SPIN_AT_FRONT)
            {
                std::thread::yield_now();
                continue;
            }
            let beat = heartbeat::read(location);
            if beat != progress.0 {
                progress = (beat, Instant::now());
            } else if progress.1.elapsed() >= patience {
                return Err(stuck(&location.open()?, patience));
            }
            std::thread::sleep((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    /// The descriptor is closed before any fork, though it is only the next one that may get the lock.
    fn try_take(location: &'a Location, turn: &Turn<'_>) -> Result<Option<Self>> {
        let fork_guard = ForkGuard::enter();
        let dir = location.open()?;
        if !turn.has_come(&dir) {
            return Ok(None);
        }
        match fs2::FileExt::try_lock_exclusive(dir.file()) {
            Ok(()) => Ok(Some(Self {
                dir,
                fork_guard,
                is_held: Cell::new(true),
            })),
            Err(cause) if matches!(cause.kind(), WouldBlock | Interrupted) => Ok(None),
            Err(cause) => Err(dir.failed("lock", "", cause)),
        }
    }

    /// Closing is not enough: a child between vfork and exec has the descriptor too.
    pub fn unlock(&self) {
        if self.is_held.replace(false) {
            let _ = fs2::FileExt::unlock(self.dir.file());
        }
    }

    pub fn fork_guard(&self) -> &ForkGuard {
        &self.fork_guard
    }
}

impl<'a> Deref for Locked<'a> {
    type Target = Dir<'a>;

    fn deref(&self) -> &Dir<'a> {
        &self.dir
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.unlock();
    }
}

fn stuck(dir: &Dir<'_>, patience: Duration) -> Error {
    let holder = match holder(dir) {
        Some(pid) => {
            let name = std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            format!("pid {pid} ({})", printable(name.trim_end()))
        }
        None => "a process that cannot be seen from here".to_owned(),
    };
    let (path, patience) = (dir.path().display(), format_duration(patience));
    let message = format!(
        "{path} has been locked for {patience} by {holder}; continue that process if it is stopped, or end it"
    );
    Error::new(ErrorKind::LockTimeout, message)
}

fn holder(dir: &Dir<'_>) -> Option<u32> {
    let stat = rustix::fs::fstat(dir.file()).ok()?;
    let (major, minor) = (
        rustix::fs::major(stat.st_dev),
        rustix::fs::minor(stat.st_dev),
    );
    let file = format!("{major:02x}:{minor:02x}:{}", stat.st_ino);
    let locks = std::fs::read_to_string("/proc/locks").ok()?;
    locks.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, pid, locked, ..] if locked == file => pid.parse().ok(),
            _ => None,
        },
    )
}
