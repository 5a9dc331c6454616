//! The small file system that holds the state directory. Without root it is a plain directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::common::{Run, TestPool};

pub fn can_fill() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn path(pool: &TestPool) -> PathBuf {
    pool.path("disk")
}

/// Gives this thread a mount namespace of its own, which its children inherit.
#[allow(unsafe_code)]
pub fn mount(pool: &TestPool) {
    fs::create_dir(path(pool)).unwrap();
    if can_fill() {
        // SAFETY: only this thread's mounts change; the descriptor table stays shared.
        let outcome = unsafe { libc::unshare(libc::CLONE_NEWNS) };
        assert_eq!(outcome, 0, "{}", io::Error::last_os_error());
        let script =
            "mount --make-rprivate / && mount -t tmpfs -o size=24m,nr_inodes=256 tmpfs disk";
        pool.command("sh").args(["-c", script]).run().succeeds();
    }
}

pub fn unmount(pool: &TestPool) {
    if can_fill() {
        pool.command("umount").args(["--lazy", "disk"]).run();
    }
}

/// Takes every block and inode until it is dropped.
pub struct Ballast {
    /// Nameless files, and the pool's own, so that removing those frees nothing.
    _files: Vec<OwnedFd>,
}

impl Ballast {
    pub fn new(pool: &TestPool, state: &Path) -> Self {
        let pin = |path: PathBuf| {
            rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
        };
        let names = fs::read_dir(state).unwrap().flatten();
        let mut files = Vec::from_iter(names.filter_map(|entry| pin(entry.path())));
        let create = || tempfile::tempfile_in(path(pool));
        let mut large: File = create().unwrap();
        while large.write(&[1; 1 << 16]).is_ok() {}
        files.push(large.into());
        files.extend(std::iter::from_fn(|| create().ok()).map(OwnedFd::from));
        assert_eq!(create().unwrap_err().kind(), ErrorKind::StorageFull);
        Self { _files: files }
    }
}
