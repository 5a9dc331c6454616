//! Files in a directory that other users can write to.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::access;
use super::stat::FileStat;
use crate::{Error, sys};

/// This bit spares a file from systemd-tmpfiles.
const STICKY: u32 = 0o1000;
const DRAFT_PREFIX: &str = ".draft-";
/// No link is followed, nothing blocks, and no terminal is picked up.
const WARY: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

/// The state directory, open.
pub(crate) struct Dir<'a> {
    file: File,
    path: &'a Path,
    advice: Option<&'a str>,
    facts: Cell<Option<FileStat>>,
}

pub(super) fn unique_suffix() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!(
        "{}-{}-{count}",
        sys::clock::unix_micros(),
        std::process::id()
    )
}

impl<'a> Dir<'a> {
    pub(super) fn new(fd: OwnedFd, path: &'a Path, advice: Option<&'a str>) -> Self {
        Self {
            file: fd.into(),
            path,
            advice,
            facts: Cell::default(),
        }
    }

    /// Another pool's directory, to look at.
    pub fn open_foreign(path: &'a Path) -> io::Result<Self> {
        let fd = rustix::fs::open(
            path,
            OFlags::RDONLY | OFlags::DIRECTORY | WARY,
            Mode::empty(),
        )?;
        Ok(Self::new(fd, path, None))
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    pub fn failed(&self, verb: &str, name: &str, cause: impl Into<io::Error>) -> Error {
        let action = format!("{verb} {}", self.path.join(name).display());
        access::failure(action, cause.into(), self.advice)
    }

    /// Opens a regular file and gives its size. None if there is none.
    pub fn open_file(&self, name: &str, access: OFlags) -> io::Result<Option<(File, u64)>> {
        let fd = match self.open_unchecked(name, access) {
            Err(Errno::NOENT) => return Ok(None),
            Err(Errno::LOOP) => return Err(io::Error::other("it is a symbolic link")),
            other => other?,
        };
        let facts = FileStat::of(&fd)?;
        if !self.is_ours(facts, FileType::RegularFile, access) {
            return Err(io::Error::other("it is not a regular file with one link"));
        }
        Ok(Some((fd.into(), facts.size)))
    }

    /// A second link may be a backup's, or may have been planted to reach somebody's file. Only its owner
    /// can give a file the sticky bit, and reading one reveals nothing if the pool's users all may.
    fn is_ours(&self, file: FileStat, kind: FileType, access: OFlags) -> bool {
        let is_public = |dir: FileStat| {
            let by_group = dir.mode & 0o020 == 0 || (file.gid == dir.gid && file.mode & 0o040 != 0);
            file.mode & 0o004 != 0 || (by_group && dir.mode & 0o002 == 0)
        };
        FileType::from_raw_mode(file.mode) == kind
            && (!file.has_second_link
                || file.mode & STICKY != 0
                || (access == OFlags::RDONLY && self.facts().is_ok_and(is_public)))
    }

    pub(super) fn facts(&self) -> Result<FileStat, Errno> {
        let facts = self
            .facts
            .get()
            .map_or_else(|| FileStat::of(&self.file), Ok)?;
        self.facts.set(Some(facts));
        Ok(facts)
    }

    /// Spares a file that a person wrote from systemd-tmpfiles, if the caller is its owner or root.
    pub fn keep_from_ageing(&self, name: &str) {
        if let Ok(Some((file, _))) = self.open_file(name, OFlags::RDONLY)
            && let Ok(facts) = FileStat::of(&file)
            && facts.mode & STICKY == 0
            && !facts.has_second_link
        {
            let _ = rustix::fs::fchmod(&file, Mode::from_raw_mode(facts.mode | STICKY));
        }
    }

    /// The inode number of whatever has that name.
    pub fn inode(&self, name: &str) -> Result<u64, Errno> {
        Ok(rustix::fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW)?.st_ino)
    }

    pub fn read_file(&self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let file = self.open_file(name, OFlags::RDONLY)?;
        file.map(|(file, _)| crate::sys::files::read_bounded(&file, limit))
            .transpose()
    }

    /// Makes or replaces a file, which appears only once it is whole and has its mode.
    pub fn put_file(&self, name: &str, content: &[u8]) -> io::Result<File> {
        let draft = format!("{DRAFT_PREFIX}{}", unique_suffix());
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | WARY;
        let mut file = File::from(rustix::fs::openat(&self.file, &draft, flags, Mode::RUSR)?);
        let finish = || {
            self.share(&file)?;
            file.write_all(content)?;
            Ok(rustix::fs::renameat(&self.file, &draft, &self.file, name)?)
        };
        let finished: io::Result<()> = { finish }();
        finished.inspect_err(|_| self.remove(&draft))?;
        Ok(file)
    }

    pub fn is_draft(name: &str) -> bool {
        name.starts_with(DRAFT_PREFIX)
    }

    pub fn open_fifo(&self, name: &str, access: OFlags) -> Result<OwnedFd, Errno> {
        let fd = self.open_unchecked(name, access)?;
        let is_ours = self.is_ours(FileStat::of(&fd)?, FileType::Fifo, OFlags::RDWR);
        if is_ours { Ok(fd) } else { Err(Errno::INVAL) }
    }

    /// Opens whatever has that name, for a caller that will neither read nor write it.
    pub fn open_unchecked(&self, name: &str, access: OFlags) -> Result<OwnedFd, Errno> {
        rustix::fs::openat(&self.file, name, access | WARY, Mode::empty())
    }

    /// Makes a FIFO and holds it. One of that name can only be left from a killed transaction.
    pub fn make_fifo(&self, name: &str) -> io::Result<OwnedFd> {
        let make =
            || rustix::fs::mknodat(&self.file, name, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0);
        if let Err(cause) = make() {
            if cause != Errno::EXIST {
                return Err(cause.into());
            }
            self.remove(name);
            make()?;
        }
        let opened = self.open_fifo(name, OFlags::RDWR).map_err(io::Error::from);
        let shared = opened.and_then(|fd| self.share(&fd).map(|()| fd));
        shared.inspect_err(|_| self.remove(name))
    }

    /// Whether the FIFO's creator was killed before setting its mode, and so before its commit.
    pub fn is_unshared(&self, name: &str) -> bool {
        let stat = rustix::fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW);
        stat.is_ok_and(|stat| stat.st_mode & 0o1077 == 0)
    }

    /// Opens a new file to whoever may use the directory, whatever the umask.
    fn share(&self, fd: impl rustix::fd::AsFd) -> io::Result<()> {
        let dir = self.facts()?;
        if dir.mode & 0o002 == 0 {
            // Only root may give a file away, and only a member may set its group.
            let owner = (sys::users::current() == 0).then(|| Uid::from_raw(dir.uid));
            let _ = rustix::fs::fchown(&fd, owner, Some(Gid::from_raw(dir.gid)));
        }
        let mode = Mode::from_raw_mode(STICKY | 0o600 | (dir.mode & 0o066));
        Ok(rustix::fs::fchmod(&fd, mode)?)
    }

    /// A failure is left to a later sweep.
    pub fn remove(&self, name: &str) {
        let _ = rustix::fs::unlinkat(&self.file, name, AtFlags::empty());
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = rustix::fs::Dir::read_from(&self.file)?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.collect()
    }
}
