//! Where the state directory is, and its creation.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::{Dir, Marks, access, marks};
use crate::text::counted;
use crate::{Error, ErrorKind, Result};

pub(crate) const ADMIN_DIR: &str = "/var/lib/gpudibs";
/// Literally /tmp: following TMPDIR would give each user a pool of their own.
pub(crate) const DEFAULT_DIR: &str = "/tmp/gpudibs";

/// By their statfs magic. Their locks and FIFOs do not mean what a pool needs.
const NETWORK_FILE_SYSTEMS: [(u32, &str); 11] = [
    (0x6969, "NFS"),
    (0x517b, "SMB"),
    (0xff53_4d42, "CIFS"),
    (0xfe53_4d42, "SMB2"),
    (0x00c3_6400, "Ceph"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x5346_414f, "AFS"),
    (0x6b41_4653, "AFS"),
    (0x0102_1997, "9p"),
];

#[derive(Debug)]
pub(crate) struct Location {
    path: PathBuf,
    flags: OFlags,
    /// With links resolved, so that every spelling of the path finds the same marks.
    places: Vec<PathBuf>,
    /// The directory's mode, owner and group when it was last seen. The mode is 0 until then.
    seen: [AtomicU32; 3],
    /// How to get in, if the directory's group shuts this process out.
    advice: Option<String>,
}

impl Location {
    /// Finds the directory, makes it if it is missing, and checks that it can serve.
    pub fn find(chosen: Option<&Path>, simulation: Option<&str>) -> Result<Self> {
        let path = match (chosen, simulation) {
            // A directory of that name would be a private pool, made in silence.
            (Some(path), _) if path.starts_with("~") && is_absent(path) => {
                return Err(Error::invalid(format!(
                    "the ~ in {} was not expanded by a shell; give the full path",
                    crate::printable(&path.to_string_lossy())
                )));
            }
            (Some(path), _) => std::path::absolute(path)
                .map_err(|cause| Error::io(format_args!("find {}", path.display()), cause))?,
            (None, Some(tag)) => format!("{DEFAULT_DIR}-sim-{tag}").into(),
            (None, None) if !is_absent(Path::new(ADMIN_DIR)) => ADMIN_DIR.into(),
            (None, None) => DEFAULT_DIR.into(),
        };
        let mut flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        // Anyone could have put a link at a default name in /tmp.
        flags.set(
            OFlags::NOFOLLOW,
            chosen.is_none() && path.starts_with("/tmp"),
        );
        let location = Self {
            places: marks::places(&path),
            advice: access::advice(&path),
            path,
            flags,
            seen: Default::default(),
        };
        let dir = location.open()?;
        location.refuse_network(&dir)?;
        location.remember_access(&dir);
        Ok(Self {
            places: marks::places(&location.path),
            ..location
        })
    }

    /// Notes who may use the directory, in case it has to be made again.
    pub fn remember_access(&self, dir: &Dir<'_>) {
        if let Ok(facts) = dir.facts() {
            // With an access list, the group's bits are only its mask.
            let list = rustix::fs::fgetxattr(dir.file(), "system.posix_acl_access", &mut [0u8; 0]);
            let mode = if list.is_ok() {
                facts.mode & !0o070
            } else {
                facts.mode
            };
            let values = self.seen.iter().zip([mode, facts.uid, facts.gid]);
            values.for_each(|(seen, value)| seen.store(value, Relaxed));
        }
    }

    fn was_seen(&self) -> bool {
        self.seen[0].load(Relaxed) != 0
    }

    pub fn marks(&self) -> Result<Option<Marks>> {
        Marks::at(&self.places)
    }

    /// The other default directory, if this is one. Processes choose by which of them exists.
    pub fn rival(&self) -> Option<&'static Path> {
        let pairs = [(ADMIN_DIR, DEFAULT_DIR), (DEFAULT_DIR, ADMIN_DIR)];
        let pair = pairs
            .into_iter()
            .find(|(own, _)| self.path == Path::new(own))?;
        Some(Path::new(pair.1))
    }

    /// Whether the directory's parent has gone too, and with it every mark.
    pub fn is_orphaned(&self) -> bool {
        self.places[0].parent().is_some_and(is_absent)
    }

    /// Says that leases which the ledger lacks still have processes.
    pub fn lost_leases(&self, count: usize) -> Error {
        let (path, parent) = (
            self.path.display(),
            self.places[0].parent().unwrap_or(&self.path),
        );
        let message = format!(
            "the state in {path} was removed or replaced, and {} from it may still be in use\n\
             Nothing is granted until their owners have restored them or their jobs have ended \
             (`fuser -v {}` lists those jobs).",
            counted(count as u32, "lease"),
            parent.display()
        );
        Error::new(ErrorKind::LedgerDamaged, message)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }

    /// Opens it by its path each time, so that a directory that was replaced is noticed.
    pub fn open(&self) -> Result<Dir<'_>> {
        let opened = match self.open_existing() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                // Its leases' owners know who may use the directory, so it is left for them to make.
                let marks = self.marks()?.filter(|_| !self.was_seen());
                let count = |it: Marks| it.after(0).len() + usize::from(it.has(Marks::OF_QUEUE));
                match marks.map_or(0, count) {
                    count @ 1.. if !self.path.exists() => return Err(self.lost_leases(count)),
                    _ => self.create().and_then(|()| self.open_existing()),
                }
            }
            other => other,
        };
        let action = format_args!("use the state directory {}", self.path.display());
        opened.map_err(|cause| access::failure(action, cause, self.advice()))
    }

    pub fn open_existing(&self) -> io::Result<Dir<'_>> {
        let fd = rustix::fs::open(&self.path, self.flags, Mode::empty())?;
        Ok(Dir::new(fd, &self.path, self.advice()))
    }

    /// Made under another name first, so that nobody ever finds it with the maker's umask.
    fn create(&self) -> io::Result<()> {
        let path = match self.path.is_symlink() {
            // Its target may be on a disk that is not mounted.
            true if !self.was_seen() => return Err(io::Error::other("it is a link to nothing")),
            true => &self.places[0],
            false => &self.path,
        };
        let parent = path.parent().unwrap_or(path);
        // A parent that has gone may have been what kept others out.
        if !self.was_seen() {
            fs::create_dir_all(parent)?;
        }
        let draft = parent.join(format!(".gpudibs-{}", super::dir::unique_suffix()));
        DirBuilder::new().mode(0o700).create(&draft)?;
        let renamed = self.set_access(&draft).and_then(|()| {
            match rustix::fs::renameat_with(CWD, &draft, CWD, path, RenameFlags::NOREPLACE) {
                Err(Errno::INVAL | Errno::NOSYS) => fs::rename(&draft, path),
                other => Ok(other?),
            }
        });
        renamed.or_else(|cause| {
            let _ = fs::remove_dir(&draft);
            if self.path.is_dir() {
                Ok(())
            } else {
                Err(cause)
            }
        })
    }

    /// A new pool is open to all. One that is made again is never more open than it was.
    fn set_access(&self, draft: &Path) -> io::Result<()> {
        let [mut mode, uid, gid] = self.seen.each_ref().map(|seen| seen.load(Relaxed));
        if !self.was_seen() {
            return fs::set_permissions(draft, Permissions::from_mode(0o777));
        }
        let _ = lchown(draft, Some(uid), None);
        if lchown(draft, None, Some(gid)).is_err() {
            // Another group gets only what everyone had.
            mode &= !0o070 | (mode & 0o007) << 3;
        }
        fs::set_permissions(draft, Permissions::from_mode(mode & 0o7777))
    }

    fn refuse_network(&self, dir: &Dir<'_>) -> Result<()> {
        let magic = rustix::fs::fstatfs(dir.file()).map_or(0, |stat| stat.f_type as u32);
        match NETWORK_FILE_SYSTEMS
            .iter()
            .find(|(known, _)| *known == magic)
        {
            None => Ok(()),
            Some((_, name)) => Err(Error::invalid(format!(
                "the state directory {} is on {name}; set GPUDIBS_DIR to one on a local file system",
                self.path.display()
            ))),
        }
    }
}

/// What is there but cannot be used, such as a link to an unmounted disk, must be an error: passing
/// over it would make a second pool.
fn is_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}
