//! Which of a job's tasks are yet to start, have a worker, and have ended.
//!
//! The holder of the job's lock saves this now and then, so that a reader needs only the records of
//! the latest few tasks. Tasks start in order, and each has a record before the next starts.

use std::collections::BTreeSet;

use rangemap::RangeInclusiveMap;
use serde::{Deserialize, Serialize};

use super::directory::{self, Durability, JobDir, Lock};
use super::record::{Record, State};
use super::spec::Spec;
use crate::failure::{Context, Result};
use crate::tasks::{self, TaskSet};

const FILE: &str = "progress.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub pending: TaskSet,
    pub active: BTreeSet<u32>,
    pub ended: RangeInclusiveMap<u32, State>,
    /// Its `--after` or `--begin` has yet to be met.
    pub is_blocked: bool,
    /// Why it is blocked or was skipped.
    pub reason: Option<String>,
    pub started_at: Option<u64>,
    pub ended_at: Option<u64>,
}

impl Progress {
    pub fn read(dir: &JobDir, spec: &Spec) -> Result<Self> {
        let Some(content) = directory::read(&dir.path.join(FILE))? else {
            return Ok(Self {
                pending: spec.tasks(),
                is_blocked: spec.has_conditions(),
                ..Self::default()
            });
        };
        // After a power cut has torn the file, the records alone tell.
        Ok(serde_json::from_slice(&content).unwrap_or_else(|_| Self {
            active: tasks::each(&spec.tasks()).collect(),
            is_blocked: spec.has_conditions(),
            ..Self::default()
        }))
    }

    pub fn save(&self, dir: &JobDir) -> Result<()> {
        let content = serde_json::to_vec(self).cannot("write JSON")?;
        directory::replace(&dir.path.join(FILE), &content, Durability::Cached)
    }

    pub fn is_over(&self) -> bool {
        self.pending.is_empty() && self.active.is_empty()
    }

    pub fn next_pending(&self) -> Option<u32> {
        self.pending.first().map(|range| *range.start())
    }

    pub fn activate(&mut self, task: u32) {
        self.pending.remove(task..=task);
        self.active.insert(task);
    }

    /// Takes in what the workers have recorded since the last save. With no dispatcher, whatever has
    /// no process left is lost.
    pub fn catch_up(&mut self, dir: &JobDir, has_dispatcher: bool) -> Result<()> {
        let mut last_started = None;
        while let Some(task) = self.next_pending()
            && dir.record(task)?.is_some()
        {
            self.activate(task);
            last_started = Some(task);
        }
        self.is_blocked &= last_started.is_none();
        // A worker may be just about to write its first record.
        if let Some(task) = self
            .next_pending()
            .filter(|&task| dir.is_locked(Lock::Task(task)))
        {
            self.activate(task);
        }
        for task in self.active.clone() {
            self.follow(dir, task, || {
                has_dispatcher || dir.is_locked(Lock::Task(task))
            })?;
        }
        if !has_dispatcher {
            self.end_pending(&self.pending.clone(), State::Lost);
        }
        Ok(())
    }

    /// Ends an active task if it has a result, or has no process left to give one. Says if it did.
    pub fn follow(
        &mut self,
        dir: &JobDir,
        task: u32,
        is_alive: impl FnOnce() -> bool,
    ) -> Result<bool> {
        // Asked first, so that a worker cannot record its result and exit in between.
        let is_alive = is_alive();
        let record = dir.record(task)?.unwrap_or_default();
        self.note_times(&record);
        let result = Some(record.state).filter(|state| state.is_over());
        let Some(state) = result.or((!is_alive).then_some(State::Lost)) else {
            return Ok(false);
        };
        self.active.remove(&task);
        self.ended.insert(task..=task, state);
        Ok(true)
    }

    fn note_times(&mut self, record: &Record) {
        self.started_at = self.started_at.into_iter().chain(record.started_at).min();
        self.ended_at = self.ended_at.max(record.ended_at);
    }

    /// Ends those of the tasks that have no worker yet.
    pub fn end_pending(&mut self, tasks: &TaskSet, state: State) {
        for range in self.pending.intersection(tasks).collect::<Vec<_>>() {
            self.pending.remove(range.clone());
            self.ended.insert(range, state);
        }
    }

    /// Those of the tasks that ended in such a state.
    pub fn ended_as(&self, tasks: &TaskSet, test: impl Fn(State) -> bool) -> TaskSet {
        let ranges = self.ended.iter().filter(|(_, state)| test(**state));
        let ranges: TaskSet = ranges.map(|(range, _)| range.clone()).collect();
        ranges.intersection(tasks).collect()
    }

    /// Makes those of the tasks that did not succeed pending again, and counts them.
    pub fn retry(&mut self, dir: &JobDir, tasks: &TaskSet) -> Result<u64> {
        let again = self.ended_as(tasks, State::is_unsuccessful);
        if again.is_empty() {
            return Ok(0);
        }
        // At each step, a crash leaves every task either as it ended or lost.
        self.save(dir)?;
        dir.remove_records(&again)?;
        let mut next = self.clone();
        for range in again.iter() {
            next.ended.remove(range.clone());
            next.pending.insert(range.clone());
        }
        if next.ended.is_empty() && next.active.is_empty() {
            (next.started_at, next.ended_at) = (None, None);
        }
        next.save(dir)?;
        *self = next;
        Ok(tasks::count(&again))
    }
}
