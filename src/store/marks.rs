//! Evidence of a pool's holders that outlasts its directory.
//!
//! Each holder keeps a shared lock on one byte of the directory's parent. The byte's offset is a digest
//! of the directory's name and then the grant's stamp. Any user can see such a lock, and it ends with
//! the last process that has the descriptor.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::ledger::Continuity;
use crate::sys::range_locks;

/// The marks of one state directory.
pub(crate) struct Marks {
    parent: File,
    first_byte: u64,
}

/// One holder's mark. Dropping it leaves the mark to any forked children.
pub(crate) struct Mark(Marks, u64);

impl Marks {
    /// None if the parent is missing or may not be read.
    pub fn of(dir: &Path) -> Option<Self> {
        let digest = u64::from(crc32fast::hash(dir.file_name()?.as_bytes()));
        Some(Self {
            parent: File::open(dir.parent()?).ok()?,
            first_byte: digest.wrapping_mul(Continuity::STAMPS) % (1 << 63),
        })
    }

    fn byte(&self, stamp: u64) -> u64 {
        self.first_byte + stamp.min(Continuity::STAMPS - 1)
    }

    pub fn has(&self, stamp: u64) -> bool {
        let byte = self.byte(stamp);
        range_locks::find_mark(&self.parent, byte..byte + 1).is_some()
    }

    /// The stamps of all marks after this one.
    pub fn after(&self, stamp: u64) -> Vec<u64> {
        let mut found = Vec::new();
        let mut ranges = vec![(self.byte(stamp) + 1, self.byte(u64::MAX))];
        while let Some((start, end)) = ranges.pop() {
            if let Some(byte) = range_locks::find_mark(&self.parent, start..end) {
                found.push(byte - self.first_byte);
                ranges.extend([(start, byte), (byte + 1, end)]);
            }
        }
        found
    }

    pub fn mark(self, stamp: u64) -> Mark {
        range_locks::mark(&self.parent, self.byte(stamp));
        Mark(self, stamp)
    }
}

impl Mark {
    /// Removes it for forked children too, once the lease has ended.
    pub fn erase(self) {
        range_locks::unmark(&self.0.parent, self.0.byte(self.1));
    }
}
