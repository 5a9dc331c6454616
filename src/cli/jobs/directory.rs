//! One job's files and locks. docs/reference/jobs.md lists them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use gpudibs::printable;
use serde::Deserialize;

use super::lines::{Commands, LineReader};
use super::record::{Record, State};
use super::spec::{FORMAT, Spec, Work};
use crate::failure::{Context, Failure, Result};
use crate::sys::{byte_locks, descriptors};
use crate::tasks::TaskSet;

const SPEC: &str = "job.json";
const ENVIRONMENT: &str = "environment";
const LINES: &str = "lines";
const LOCK: &str = "lock";
const TASKS: &str = "tasks";
const LOGS: &str = "logs";

/// A byte of the lock file. The kernel frees it when its processes are gone, as after a reboot.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Held by the one process that may write the job's progress: its dispatcher, if it has one.
    Job,
    /// Held while the command of `--on-end` runs.
    OnEnd,
    /// Held by a task's worker, its keeper and its command.
    Task(u32),
    /// Shared by workers while they queue a task, and held alone by `gpudibs update`.
    Updates,
}

impl Lock {
    fn byte(self) -> i64 {
        match self {
            Self::Job => 0,
            Self::OnEnd => 1,
            Self::Task(task) => 2 + i64::from(task),
            Self::Updates => Self::Task(u32::MAX).byte() + 1,
        }
    }
}

#[derive(Clone)]
pub struct JobDir {
    pub id: u32,
    pub path: PathBuf,
}

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

pub fn make_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).write(true).mode(0o600);
    options
}

/// Whether a write must be on the disk before it returns.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    Cached,
}

/// Replaces a file whole. It must have one writer at a time.
pub fn replace(path: &Path, content: &[u8], durability: Durability) -> Result<()> {
    let draft = path.with_extension("new");
    let write = || {
        let mut file = private_file().truncate(true).open(&draft)?;
        file.write_all(content)?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
        // NFS reports a full disk only now.
        descriptors::close(file)?;
        fs::rename(&draft, path)
    };
    write().cannot(&format!("write {}", shown(path)))
}

pub fn sync_dir(path: &Path) -> Result<()> {
    let synced = File::open(path).and_then(|dir| dir.sync_all());
    synced.cannot(&format!("write {}", shown(path)))
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).cannot(&format!("read {}", shown(path))),
    }
}

impl JobDir {
    /// Writes the spec last, since the job exists from then on.
    pub fn publish(&self, spec: &Spec, lines: Option<&Commands>) -> Result<()> {
        for name in [TASKS, LOGS] {
            let path = self.path.join(name);
            make_private_dir(&path).cannot(&format!("make {}", shown(&path)))?;
        }
        let write =
            |name, content: &[u8]| replace(&self.path.join(name), content, Durability::Synced);
        let mut environment = Vec::new();
        for (name, value) in std::env::vars_os() {
            environment.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
        }
        write(ENVIRONMENT, &environment)?;
        if let Some(lines) = lines {
            write(LINES, &lines.text)?;
        }
        write(SPEC, &serde_json::to_vec(spec).cannot("write JSON")?)?;
        sync_dir(&self.path)
    }

    /// False before the job is published, and once it is removed.
    pub fn exists(&self) -> bool {
        self.path.join(SPEC).try_exists().unwrap_or(true)
    }

    pub fn remove(&self) -> Result<()> {
        let _ = fs::remove_file(self.path.join(SPEC));
        match fs::remove_dir_all(&self.path) {
            // NFS keeps a stand-in for the open lock file, so the next `clean` finishes this.
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed.cannot(&format!("remove {}", shown(&self.path))),
        }
    }

    pub fn spec(&self) -> Result<Option<Spec>> {
        #[derive(Deserialize)]
        struct Stamp {
            format: u32,
        }
        let path = self.path.join(SPEC);
        let Some(content) = read(&path)? else {
            return Ok(None);
        };
        let damaged = |cause| {
            let (id, dir) = (self.id, shown(&self.path));
            Failure::other(format!(
                "job {id} is damaged ({cause}); its logs are in {dir}, which you can remove"
            ))
        };
        let Stamp { format } = serde_json::from_slice(&content).map_err(damaged)?;
        if format > FORMAT {
            return Err(Failure::other(format!(
                "job {} is in format {format}, and this gpudibs reads {FORMAT}; use a later version",
                self.id
            )));
        }
        serde_json::from_slice(&content).map_err(damaged)
    }

    pub fn environment(&self) -> Result<Vec<(OsString, OsString)>> {
        let path = self.path.join(ENVIRONMENT);
        let content = fs::read(&path).cannot(&format!("read {}", shown(&path)))?;
        let variables = content.split(|&byte| byte == 0).filter_map(|variable| {
            let at = variable.iter().position(|&byte| byte == b'=')?;
            let [name, value] = [&variable[..at], &variable[at + 1..]].map(OsStr::from_bytes);
            Some((name.to_owned(), value.to_owned()))
        });
        Ok(variables.collect())
    }

    /// Gives each task's program and arguments.
    pub fn commands<'a>(
        &self,
        spec: &'a Spec,
    ) -> impl FnMut(u32) -> Result<Vec<OsString>> + use<'a> {
        let (path, mut reader) = (self.path.join(LINES), None);
        move |task| match &spec.work {
            Work::Command(words) => Ok(words.iter().map(|it| spec.fill(it.get(), task)).collect()),
            Work::Lines(_) => {
                let action = format!("read {}", shown(&path));
                let reader = match &mut reader {
                    Some(reader) => reader,
                    None => reader.insert(LineReader::new(File::open(&path).cannot(&action)?)),
                };
                let line = spec.fill(&reader.line(task).cannot(&action)?, task);
                Ok(vec!["/bin/sh".into(), "-c".into(), line])
            }
        }
    }

    fn record_path(&self, task: u32) -> PathBuf {
        self.path.join(format!("{TASKS}/{task}.json"))
    }

    /// `None` if the task has had no worker. A record that a power cut tore tells of no result.
    pub fn record(&self, task: u32) -> Result<Option<Record>> {
        let torn = |_| Record {
            state: State::Lost,
            ..Record::default()
        };
        let content = read(&self.record_path(task))?;
        Ok(content.map(|content| serde_json::from_slice(&content).unwrap_or_else(torn)))
    }

    pub fn write_record(&self, task: u32, record: &Record) -> Result<()> {
        let content = serde_json::to_vec(record).cannot("write JSON")?;
        replace(&self.record_path(task), &content, Durability::Cached)
    }

    pub fn remove_records(&self, tasks: &TaskSet) -> Result<()> {
        let dir = self.path.join(TASKS);
        let remove = || {
            for entry in fs::read_dir(&dir)? {
                let path = entry?.path();
                let task = path
                    .file_stem()
                    .and_then(|stem| stem.to_str()?.parse().ok());
                if task.is_some_and(|task| tasks.contains(&task)) {
                    fs::remove_file(path)?;
                }
            }
            File::open(&dir)?.sync_all()
        };
        remove().cannot(&format!("clear records from {}", shown(&dir)))
    }

    pub fn log_path(&self, spec: &Spec, task: u32) -> PathBuf {
        let own = || {
            self.path
                .join(format!("{LOGS}/{}.log", spec.label(self.id, task)))
        };
        spec.output_of(self.id, task).unwrap_or_else(own)
    }

    /// Output is always appended, so no earlier log is lost.
    pub fn open_log(&self, spec: &Spec, task: u32) -> Result<File> {
        let path = self.log_path(spec, task);
        let opened = match spec.output {
            None => private_file().append(true).open(&path),
            Some(_) => path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| OpenOptions::new().create(true).append(true).open(&path)),
        };
        opened.cannot(&format!("write {}", shown(&path)))
    }

    /// Takes the job's lock, unless another process has it. A lock lasts while its file is open, here or in a fork.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let (file, is_taken) = self.take(Lock::Job, true)?;
        Ok(is_taken.then_some(file))
    }

    /// Takes one of the other locks. They are shared, since an earlier try's daemons may still hold them.
    pub fn share(&self, lock: Lock) -> Result<File> {
        self.take(lock, false).map(|(file, _)| file)
    }

    /// Returns the open lock file, and whether the lock was free.
    pub fn take(&self, lock: Lock, is_exclusive: bool) -> Result<(File, bool)> {
        let path = self.path.join(LOCK);
        let taken = private_file().read(true).open(&path).and_then(|file| {
            byte_locks::try_lock(&file, lock.byte(), is_exclusive).map(|is_taken| (file, is_taken))
        });
        taken.cannot(&format!("lock {}", shown(&path)))
    }

    pub fn is_locked(&self, lock: Lock) -> bool {
        self.has_lock_in(lock.byte(), 1)
    }

    /// Whether `--on-end` runs, or any process of any task.
    pub fn has_processes(&self) -> bool {
        self.has_lock_in(Lock::OnEnd.byte(), Lock::Task(u32::MAX).byte())
    }

    /// When that cannot be told, the bytes count as locked.
    fn has_lock_in(&self, first: i64, count: i64) -> bool {
        let file = File::open(self.path.join(LOCK));
        let held = file.and_then(|file| byte_locks::is_locked(&file, first, count));
        held.unwrap_or_else(|cause| cause.kind() != io::ErrorKind::NotFound)
    }
}
