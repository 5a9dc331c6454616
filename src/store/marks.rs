//! Evidence of a pool's holders that outlasts its directory.
//!
//! Each holder keeps a shared lock on one byte of the directory's parent. The byte's offset is a digest
//! of the directory's name and then the grant's stamp. Any user can see such a lock, and it ends with
//! the last process that has the descriptor.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::ledger::Continuity;
use crate::sys::files::if_readable;
use crate::sys::range_locks;

/// The marks of one state directory: each parent, with the first byte for the name there.
pub(crate) struct Marks(Vec<(File, u64)>);

/// One lease's mark. Dropping it leaves the mark to any forked children.
pub(crate) struct Mark(Marks, u64);

/// Where a directory really is, and then where its link is if it has one. Either may be removed.
pub(super) fn places(dir: &Path) -> Vec<PathBuf> {
    let in_parent = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let spelled = in_parent(dir).unwrap_or(dir.to_owned());
    let dangling = || in_parent(&spelled.with_file_name("").join(spelled.read_link().ok()?));
    let real = dir.canonicalize().ok().or_else(dangling);
    let mut places = Vec::from_iter(real.filter(|real| *real != spelled));
    places.push(spelled);
    places
}

impl Marks {
    /// The stamp of a queue, which has granted nothing but knows who may use the directory.
    pub const OF_QUEUE: u64 = 0;

    pub fn of(dir: &Path) -> Result<Option<Self>> {
        Self::at(&places(dir))
    }

    /// None if no parent is there to be read.
    pub(super) fn at(places: &[PathBuf]) -> Result<Option<Self>> {
        let mut parents = Vec::new();
        for (parent, name) in places
            .iter()
            .filter_map(|it| it.parent().zip(it.file_name()))
        {
            let digest = u64::from(crc32fast::hash(name.as_bytes()));
            let first_byte = digest.wrapping_mul(Continuity::STAMPS) % (1 << 63);
            let file = if_readable(parent.display(), File::open(parent))?;
            parents.extend(file.map(|file| (file, first_byte)));
        }
        Ok((!parents.is_empty()).then_some(Self(parents)))
    }

    /// Each parent, with the byte for the stamp.
    fn bytes(&self, stamp: u64) -> impl Iterator<Item = (&File, u64)> {
        let offset = stamp.min(Continuity::STAMPS - 1);
        self.0
            .iter()
            .map(move |(parent, first)| (parent, first + offset))
    }

    pub fn has(&self, stamp: u64) -> bool {
        self.bytes(stamp)
            .any(|(parent, byte)| range_locks::find_mark(parent, byte..byte + 1).is_some())
    }

    /// The stamps of all marks after this one.
    pub fn after(&self, stamp: u64) -> BTreeSet<u64> {
        let mut found = BTreeSet::new();
        for ((parent, byte), (_, first)) in self.bytes(stamp).zip(&self.0) {
            let mut ranges = vec![(byte + 1, first + (Continuity::STAMPS - 1))];
            while let Some((start, end)) = ranges.pop() {
                if let Some(byte) = range_locks::find_mark(parent, start..end) {
                    found.insert(byte - first);
                    ranges.extend([(start, byte), (byte + 1, end)]);
                }
            }
        }
        found
    }

    pub fn mark(self, stamp: u64) -> Mark {
        self.bytes(stamp)
            .for_each(|(parent, byte)| range_locks::mark(parent, byte));
        Mark(self, stamp)
    }
}

impl Mark {
    /// Removes it for every process that shares it, once the lease has no work left.
    pub fn erase(self) {
        self.0
            .bytes(self.1)
            .for_each(|(parent, byte)| range_locks::unmark(parent, byte));
    }
}
