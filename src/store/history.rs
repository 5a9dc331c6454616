//! The history's two files: one that is appended to, and the one before it.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::OFlags;
use rustix::process::Resource;

use super::{Dir, Locked};
use crate::{Result, limits};

pub(crate) const CURRENT: &str = "history.jsonl";
const PREVIOUS: &str = "history.1.jsonl";

pub(crate) fn append(dir: &Locked<'_>, lines: &[u8]) -> io::Result<()> {
    let length = lines.len() as u64;
    let (mut file, size) = match dir.open_file(CURRENT, OFlags::WRONLY | OFlags::APPEND)? {
        Some((file, size)) if size + length <= limits::HISTORY_BYTES => (file, size),
        full => {
            if full.is_some() {
                rustix::fs::renameat(dir.file(), CURRENT, dir.file(), PREVIOUS)?;
            }
            (dir.put_file(CURRENT, b"")?, 0)
        }
    };
    // Past `ulimit -f`, a write would kill the caller with SIGXFSZ.
    let allowed = rustix::process::getrlimit(Resource::Fsize).current;
    if size + length > allowed.unwrap_or(u64::MAX).min(limits::HISTORY_BYTES) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.write_all(lines).inspect_err(|_| {
        let _ = file.set_len(size);
    })
}

/// Both files as they were at one moment, which can be read once the lock is let go.
pub(crate) struct HistoryFiles(Vec<(&'static str, File, u64)>);

impl HistoryFiles {
    pub fn open(dir: &Locked<'_>) -> Result<Self> {
        let mut files = Vec::new();
        for name in [PREVIOUS, CURRENT] {
            let opened = dir
                .open_file(name, OFlags::RDONLY)
                .map_err(|cause| dir.failed("open", name, cause))?;
            files.extend(opened.map(|(file, size)| (name, file, size)));
        }
        Ok(Self(files))
    }

    /// Every line, oldest first.
    pub fn read(self, dir: &Dir<'_>) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for (name, file, size) in self.0 {
            let content = crate::sys::files::read_bounded(&file, limits::HISTORY_BYTES)
                .map_err(|cause| dir.failed("read", name, cause))?;
            lines.extend(content.iter().take(size as usize));
            lines.push(b'\n');
        }
        Ok(lines)
    }
}
