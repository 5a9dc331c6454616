//! One user's jobs on this host, under `$XDG_STATE_HOME/gpudibs`.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gpudibs::printable;
use rustix::fs::{FlockOperation, flock};

use super::directory::{self, Durability, JobDir, make_private_dir, private_file, shown};
use super::job::Job;
use crate::failure::{Context, Failure, Result};
use crate::tasks::{self, TaskSet};
use crate::ui::output::warn;

pub struct Store {
    path: PathBuf,
}

/// A job, and those of its tasks that are meant.
pub struct Selection {
    pub job: Job,
    pub tasks: TaskSet,
    /// The word that named the tasks, unless the whole job is meant.
    pub part: Option<String>,
}

impl Selection {
    pub fn whole(job: Job) -> Self {
        let tasks = job.spec.tasks();
        Self {
            job,
            tasks,
            part: None,
        }
    }

    /// Such as `job 7` or `job 7.1-3`.
    pub fn title(&self) -> String {
        match &self.part {
            Some(part) => format!("job {}.{}", self.job.dir.id, printable(part)),
            None => format!("job {}", self.job.dir.id),
        }
    }
}

impl Store {
    /// Makes nothing, so that only `submit` needs a home that can be written.
    pub fn find() -> Result<Self> {
        let absolute = |path: &PathBuf| path.is_absolute();
        let state = env::var_os("XDG_STATE_HOME")
            .map(PathBuf::from)
            .filter(absolute);
        let home = || Some(env::home_dir().filter(absolute)?.join(".local/state"));
        let state = state.or_else(home).ok_or_else(|| {
            Failure::other("there is no home directory to keep jobs in; set XDG_STATE_HOME")
        })?;
        // Homes are often shared between hosts.
        let system = rustix::system::uname();
        let host = system.nodename().to_string_lossy().replace('/', "_");
        let path = state.join(format!("gpudibs/jobs-{host}"));
        refuse_another_users(&path)?;
        Ok(Self { path })
    }

    pub fn of(dir: &JobDir) -> Self {
        let path = dir.path.with_file_name("");
        Self { path }
    }

    pub fn dir(&self, id: u32) -> JobDir {
        let path = self.path.join(id.to_string());
        JobDir { id, path }
    }

    /// In order of submission. Some may be unfinished, or half removed.
    pub fn dirs(&self) -> Result<Vec<JobDir>> {
        let entries = match fs::read_dir(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.cannot(&format!("read {}", shown(&self.path)))?,
        };
        let ids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut ids: Vec<u32> = ids.collect();
        ids.sort_unstable();
        Ok(ids.into_iter().map(|id| self.dir(id)).collect())
    }

    /// A job that cannot be read gets a warning, and hides no other.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let load = |dir| {
            let loaded = Job::load(dir).map_err(|failure| warn(failure.message.as_slice()));
            loaded.ok().flatten()
        };
        Ok(self.dirs()?.into_iter().filter_map(load).collect())
    }

    /// Keeps other `submit`s and `clean`s out while the file is open.
    pub fn lock(&self) -> Result<File> {
        let take = || {
            make_private_dir(&self.path)?;
            fs::set_permissions(&self.path, Permissions::from_mode(0o700))?;
            let file = private_file().open(self.path.join("lock"))?;
            flock(&file, FlockOperation::LockExclusive)?;
            std::io::Result::Ok(file)
        };
        take().cannot(&format!("keep jobs in {}", shown(&self.path)))
    }

    /// An empty directory with an id that no job has had, and its job's lock. Hold the store's lock.
    pub fn allot(&self) -> Result<(JobDir, File)> {
        let counter = self.path.join("last-id");
        let last = directory::read(&counter)?;
        let last = last.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok());
        let last: u32 = match last {
            Some(last) if !self.dir(u32::saturating_add(last, 1)).path.exists() => last,
            _ => self.dirs()?.last().map_or(0, |dir| dir.id),
        };
        let dir = self.dir(last.saturating_add(1));
        directory::replace(
            &counter,
            format!("{}\n", dir.id).as_bytes(),
            Durability::Synced,
        )?;
        make_private_dir(&dir.path).cannot(&format!("make {}", shown(&dir.path)))?;
        directory::sync_dir(&self.path)?;
        let lock = dir.try_lock()?;
        let in_use = || Failure::other(format!("another process has {}", shown(&dir.path)));
        Ok((dir.clone(), lock.ok_or_else(in_use)?))
    }

    /// The job with this id, or else the latest with this name.
    pub fn named(&self, word: &str) -> Result<Option<Job>> {
        if let Ok(id) = word.parse() {
            return Job::load(self.dir(id));
        }
        let has_name = |dir: &JobDir| {
            let name = dir.spec().ok().flatten().and_then(|spec| spec.name);
            name.as_deref() == Some(word)
        };
        self.dirs()?
            .into_iter()
            .rfind(has_name)
            .map_or(Ok(None), Job::load)
    }

    /// Reads `7` or `sweep`, and after it perhaps `.3` or `.1-5`. `None` if there is no such job.
    pub fn try_select(&self, word: &str) -> Result<Option<Selection>> {
        let word = word.trim();
        if let Some(job) = self.named(word)? {
            return Ok(Some(Selection::whole(job)));
        }
        // Slurm writes 7_3.
        let Some((name, part)) = word.rsplit_once(['.', '_']) else {
            return Ok(None);
        };
        let (Ok(wanted), Some(job)) = (tasks::parse(part), self.named(name)?) else {
            return Ok(None);
        };
        let array = job.spec.array.iter();
        let tasks: TaskSet = array
            .flat_map(|array| array.intersection(&wanted))
            .collect();
        if tasks.is_empty() {
            let (id, part) = (job.dir.id, printable(part));
            let message = format!("job {id} has no task {part}; `gpudibs jobs {id}` lists them");
            return Err(Failure::other(message));
        }
        let part = Some(part.to_owned());
        Ok(Some(Selection { job, tasks, part }))
    }

    pub fn select(&self, word: &str) -> Result<Selection> {
        self.try_select(word)?.ok_or_else(|| {
            let word = printable(word);
            Failure::other(format!(
                "you have no job {word} on this host; `gpudibs jobs` lists them"
            ))
        })
    }

    /// The named jobs, or every job if none is named.
    pub fn select_all(&self, words: &[&str]) -> Result<Vec<Selection>> {
        match words {
            [] => Ok(self.jobs()?.into_iter().map(Selection::whole).collect()),
            _ => words.iter().map(|word| self.select(word)).collect(),
        }
    }
}

/// Under `sudo -E`, root would otherwise run what another user wrote, or leave files that they cannot remove.
fn refuse_another_users(path: &Path) -> Result<()> {
    let me = rustix::process::geteuid().as_raw();
    let is_foreign = |path: &&Path| fs::metadata(path).is_ok_and(|it| it.uid() != me);
    let nearest = path.ancestors().find(|it| it.exists()).filter(|_| me == 0);
    match path.ancestors().take(2).chain(nearest).find(is_foreign) {
        Some(path) => Err(Failure::other(format!(
            "{} belongs to another user; set HOME or XDG_STATE_HOME to a directory of your own",
            shown(path)
        ))),
        None => Ok(()),
    }
}
