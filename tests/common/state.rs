//! Looks into the state directory, and meddles with it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use serde_json::Value;

use super::{Process, Signal, TestPool, is_stopped, poll, signal, wait_until};

pub const LEDGER_FILES: [&str; 2] = ["allocations.json", "allocations.mirror.json"];

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// The pool's lock, held until dropped.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another test's forked child has the descriptor.
        let _ = fs2::FileExt::unlock(&self.0);
    }
}

/// Gives the keepers of killed jobs a moment to release, or they would make the directory anew.
impl Drop for TestPool {
    fn drop(&mut self) {
        let is_held = |entry: fs::DirEntry| {
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            entry.file_type().is_ok_and(|kind| kind.is_fifo())
                && rustix::fs::open(entry.path(), flags, Mode::empty()).is_ok()
        };
        let give_up = Instant::now() + Duration::from_secs(2);
        poll(|| {
            let mut entries = fs::read_dir(self.dir()).into_iter().flatten().flatten();
            (!entries.any(is_held) || Instant::now() > give_up).then_some(())
        });
    }
}

impl TestPool {
    pub fn lock(&self) -> Lock {
        let dir = File::open(self.dir()).unwrap();
        fs2::FileExt::lock_exclusive(&dir).unwrap();
        Lock(dir)
    }

    pub fn pause(&self, process: &Process) {
        self.pause_pid(process.pid());
    }

    /// Sends STOP under the lock, so that the process is not stopped while it holds that.
    pub fn pause_pid(&self, pid: u32) {
        let _lock = self.lock();
        signal(pid, Signal::STOP);
        wait_until("the process to stop", || is_stopped(pid));
    }

    pub fn fifos(&self) -> Vec<String> {
        let is_fifo = |name: &String| {
            fs::metadata(self.dir().join(name)).is_ok_and(|file| file.file_type().is_fifo())
        };
        self.files().into_iter().filter(is_fifo).collect()
    }

    /// Every name in the state directory, with its content if it is a regular file.
    pub fn contents(&self) -> Vec<(String, Option<String>)> {
        let with_content = |name: String| {
            let path = self.dir().join(&name);
            let content = path.is_file().then(|| fs::read(path).unwrap());
            (
                name,
                content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            )
        };
        self.files().into_iter().map(with_content).collect()
    }

    /// Changes a file of the state directory in place.
    pub fn edit_file(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let path = self.dir().join(name);
        let mut content = fs::read(&path).unwrap();
        edit(&mut content);
        fs::write(path, content).unwrap();
    }

    /// Flips one bit in the middle of a ledger file.
    pub fn damage(&self, name: &str) {
        self.edit_file(name, |content| {
            let middle = content.trim_ascii_end().len() * 3 / 4;
            content[middle] ^= 1;
        });
    }

    pub fn ledger_file(&self) -> Value {
        serde_json::from_slice(&fs::read(self.dir().join(LEDGER_FILES[0])).unwrap()).unwrap()
    }

    /// Commits a change to the whole document, as another version of gpudibs might.
    pub fn rewrite_ledger_file(&self, edit: impl FnOnce(&mut Value)) {
        let _lock = self.lock();
        let mut file = self.ledger_file();
        edit(&mut file);
        let ledger = file["ledger"].to_string();
        let generation = file["generation"].as_u64().unwrap() + 1;
        let checksum = crc32fast::hash(&[&generation.to_le_bytes(), ledger.as_bytes()].concat());
        let content = format!(
            r#"{{"format":{},"generation":{generation},"length":{},"crc32":{checksum},"ledger":{ledger}}}"#,
            file["format"],
            ledger.len(),
        );
        for name in LEDGER_FILES {
            fs::write(self.dir().join(name), format!("{content}\n")).unwrap();
        }
    }
}
