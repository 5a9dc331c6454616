//! What is known of an open file, without its times. Once those have been asked for, Linux 6.13 and
//! later update the inode at the next write, however soon it comes.

use std::os::fd::AsFd;

use rustix::fs::{AtFlags, RawMode, StatxFlags};
use rustix::io::Errno;

#[derive(Clone, Copy)]
pub(super) struct FileStat {
    pub mode: RawMode,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub has_second_link: bool,
}

impl FileStat {
    pub fn of(fd: impl AsFd) -> Result<Self, Errno> {
        let times = StatxFlags::ATIME | StatxFlags::MTIME | StatxFlags::CTIME;
        let wanted = StatxFlags::BASIC_STATS - times;
        match rustix::fs::statx(&fd, c"", AtFlags::EMPTY_PATH, wanted) {
            Ok(it) => Ok(Self {
                mode: it.stx_mode.into(),
                uid: it.stx_uid,
                gid: it.stx_gid,
                size: it.stx_size,
                has_second_link: it.stx_nlink > 1,
            }),
            Err(Errno::NOSYS) => rustix::fs::fstat(&fd).map(|it| Self {
                mode: it.st_mode,
                uid: it.st_uid,
                gid: it.st_gid,
                size: it.st_size.unsigned_abs(),
                has_second_link: it.st_nlink > 1,
            }),
            Err(cause) => Err(cause),
        }
    }
}
