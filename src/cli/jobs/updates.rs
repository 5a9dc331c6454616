//! What `gpudibs update` has changed of a job since it was submitted.
//!
//! A worker reads the list and queues its task under a shared lock. `update` changes the recorded
//! leases and the list under the exclusive lock. So a change such as `+1h` reaches each try exactly once.

use std::fs::File;
use std::time::{Duration, Instant};

use gpudibs::{Request, Update};
use serde::{Deserialize, Serialize};

use super::directory::{self, Durability, JobDir, Lock, shown};
use super::pause;
use super::spec::Spec;
use crate::args;
use crate::failure::{Context, Failure, Result};
use crate::tasks::TaskSet;

const FILE: &str = "updates.json";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Change {
    tasks: TaskSet,
    keys: Vec<(String, String)>,
}

/// A job's changes, oldest first. They stay as they are while this value lives.
pub struct Updates<'a> {
    dir: &'a JobDir,
    spec: &'a Spec,
    changes: Vec<Change>,
    _lock: File,
}

impl<'a> Updates<'a> {
    pub fn for_reading(dir: &'a JobDir, spec: &'a Spec) -> Result<Self> {
        Self::open(dir, spec, false)
    }

    pub fn for_writing(dir: &'a JobDir, spec: &'a Spec) -> Result<Self> {
        Self::open(dir, spec, true)
    }

    fn open(dir: &'a JobDir, spec: &'a Spec, is_exclusive: bool) -> Result<Self> {
        let started = Instant::now();
        let _lock = loop {
            if let (lock, true) = dir.take(Lock::Updates, is_exclusive)? {
                break lock;
            } else if started.elapsed() > PATIENCE {
                return Err(Failure::busy(format!(
                    "a task or an update of job {} does not answer; if it is paused, continue it",
                    dir.id
                )));
            }
            std::thread::sleep(pause(started, Duration::from_millis(100)));
        };
        let path = dir.path.join(FILE);
        let changes = directory::read(&path)?.map(|content| serde_json::from_slice(&content));
        let changes = changes
            .transpose()
            .cannot(&format!("read {}", shown(&path)))?;
        Ok(Self {
            dir,
            spec,
            changes: changes.unwrap_or_default(),
            _lock,
        })
    }

    /// What the task's next try asks for.
    pub fn request(&self, task: u32) -> Result<Request> {
        let mut request = self.spec.request(self.dir.id, task)?;
        for change in self.changes.iter().filter(|it| it.tasks.contains(&task)) {
            args::update(&change.keys)?.apply(&mut request)?;
        }
        Ok(request)
    }

    /// Fails if a task could not take the update, as when it has no limit to extend.
    pub fn check(&self, tasks: &TaskSet, update: &Update) -> Result<()> {
        // Tasks ask for the same from one end of a changed range to the next.
        let ranges = self.changes.iter().flat_map(|it| it.tasks.iter());
        let ends = ranges.chain(tasks.iter());
        let ends = ends.flat_map(|it| [*it.start(), it.end().saturating_add(1)]);
        for task in ends.filter(|task| tasks.contains(task)) {
            update.apply(&mut self.request(task)?)?;
        }
        Ok(())
    }

    pub fn add(&mut self, tasks: &TaskSet, keys: &[(String, String)]) -> Result<()> {
        self.changes.push(Change {
            tasks: tasks.clone(),
            keys: keys.to_vec(),
        });
        self.save()
    }

    /// Undoes the last `add`, which no worker has seen.
    pub fn take_back(&mut self) -> Result<()> {
        self.changes.pop();
        self.save()
    }

    fn save(&self) -> Result<()> {
        let content = serde_json::to_vec(&self.changes).cannot("write JSON")?;
        directory::replace(&self.dir.path.join(FILE), &content, Durability::Synced)
    }
}
