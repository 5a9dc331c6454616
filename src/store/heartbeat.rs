//! A stamp that changes whenever a process commits or a waiter checks in. It is read without the lock.

use std::time::SystemTime;

use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_NOW};

use super::{Dir, Location, MAIN};

/// What a waiting request takes up in the ledger, with its share of the spare room.
const BYTES_PER_LEASE: u64 = 400;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Beat {
    at: SystemTime,
    bytes: u64,
}

impl Beat {
    pub fn rough_lease_count(self) -> u64 {
        self.bytes / BYTES_PER_LEASE
    }
}

pub(crate) fn read(location: &Location) -> Option<Beat> {
    let file = location.path().join(MAIN).symlink_metadata().ok()?;
    Some(Beat {
        at: file.modified().ok()?,
        bytes: file.len(),
    })
}

/// A stamp that only the check-ins of later waiters than version 0.1.0 keep changing. That version
/// hands over no duty that it does not know, so its check-ins must not reassure the others.
pub(crate) fn read_for_standby(location: &Location) -> Option<Beat> {
    Some(Beat {
        at: location.path().metadata().ok()?.accessed().ok()?,
        ..read(location)?
    })
}

pub(crate) fn beat(dir: &Dir<'_>) {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    for name in [MAIN, "."] {
        let _ = rustix::fs::utimensat(dir.file(), name, &times, AtFlags::SYMLINK_NOFOLLOW);
    }
}
