//! The history's two files: one that is appended to, and the one before it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::process::Resource;

use super::Locked;
use crate::{Error, Result, format_size, limits};

pub(crate) const CURRENT: &str = "history.jsonl";
const PREVIOUS: &str = "history.1.jsonl";
/// No event comes near this length. A longer line is read in pieces, which parse as nothing.
const LINE_BYTES: u64 = 1 << 20;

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
pub(crate) struct HistoryFiles(Vec<(PathBuf, File, u64)>);

impl HistoryFiles {
    pub fn open(dir: &Locked<'_>) -> Result<Self> {
        let mut files = Vec::new();
        for name in [PREVIOUS, CURRENT] {
            let opened = dir
                .open_file(name, OFlags::RDONLY)
                .map_err(|cause| dir.failed("open", name, cause))?;
            let Some((file, size)) = opened else {
                continue;
            };
            if size > limits::HISTORY_BYTES {
                let limit = format_size(limits::HISTORY_BYTES);
                let cause = io::Error::other(format!("it is over the limit of {limit}"));
                return Err(dir.failed("read", name, cause));
            }
            files.push((dir.path().join(name), file, size));
        }
        Ok(Self(files))
    }

    /// Every line, oldest first. A failure is the last item from its file.
    pub fn lines(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.0.iter().flat_map(|(path, file, size)| {
            let mut reader = Some(BufReader::new(ReadAt { file, offset: 0 }.take(*size)));
            std::iter::from_fn(move || {
                let mut line = Vec::new();
                match reader
                    .as_mut()?
                    .take(LINE_BYTES)
                    .read_until(b'\n', &mut line)
                {
                    Ok(length) => (length > 0).then_some(Ok(line)),
                    Err(cause) => {
                        reader = None;
                        Some(Err(Error::io(
                            format_args!("read {}", path.display()),
                            cause,
                        )))
                    }
                }
            })
        })
    }
}

/// Has an offset of its own, so that several readers can share a file.
struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
