//! A job as it stands at one moment. Reading it takes no lock and changes nothing.

use std::collections::BTreeMap;

use super::directory::{JobDir, Lock};
use super::progress::Progress;
use super::record::{Record, State};
use super::spec::Spec;
use crate::failure::{Failure, Result};
use crate::tasks::{self, TaskSet};

pub struct Job {
    pub dir: JobDir,
    pub spec: Spec,
    pub progress: Progress,
    /// The records of the tasks that have a worker.
    pub active: BTreeMap<u32, Record>,
}

/// How many tasks are in each state.
pub struct Counts(pub BTreeMap<State, u64>);

impl Counts {
    /// The state of those tasks as a whole.
    pub fn state(&self) -> State {
        self.0.keys().next().copied().unwrap_or(State::Lost)
    }

    /// Such as `8 running, 2 failed`, or only the state of a single task.
    pub fn describe(&self) -> String {
        if self.0.values().sum::<u64>() == 1 {
            return self.state().as_str().to_owned();
        }
        let parts = self
            .0
            .iter()
            .map(|(state, count)| format!("{count} {}", state.as_str()));
        parts.collect::<Vec<_>>().join(", ")
    }
}

impl Job {
    /// `None` if there is no such job.
    pub fn load(dir: JobDir) -> Result<Option<Self>> {
        let Some(spec) = dir.spec()? else {
            return Ok(None);
        };
        let (progress, active) = Default::default();
        let mut job = Self {
            dir,
            spec,
            progress,
            active,
        };
        match job.refresh() {
            Err(_) if !job.dir.exists() => Ok(None),
            refreshed => refreshed.map(|()| Some(job)),
        }
    }

    /// After a failure, as when the job has been removed, it stays as it was.
    pub fn refresh(&mut self) -> Result<()> {
        let dir = &self.dir;
        // A dispatcher may end before the progress is read, or `retry` may start one after.
        let had_dispatcher = dir.is_locked(Lock::Job);
        let mut progress = Progress::read(dir, &self.spec)?;
        if !progress.is_over() {
            progress.catch_up(dir, had_dispatcher || dir.is_locked(Lock::Job))?;
        }
        let record = |&task: &u32| Ok((task, dir.record(task)?.unwrap_or_default()));
        let active = progress.active.iter().map(record).collect::<Result<_>>()?;
        if !dir.exists() {
            return Err(Failure::other(format!("job {} has been removed", dir.id)));
        }
        (self.progress, self.active) = (progress, active);
        Ok(())
    }

    fn pending_state(&self) -> State {
        match self.progress.is_blocked {
            true => State::Blocked,
            false => State::Waiting,
        }
    }

    pub fn counts(&self, tasks: &TaskSet) -> Counts {
        let mut counts = BTreeMap::new();
        let mut add = |state, count| *counts.entry(state).or_default() += count;
        for (range, &state) in self.progress.ended.iter() {
            for other in tasks.overlapping(range) {
                let (first, last) = (
                    range.start().max(other.start()),
                    range.end().min(other.end()),
                );
                add(state, u64::from(last - first) + 1);
            }
        }
        for (_, record) in self.active.iter().filter(|(task, _)| tasks.contains(task)) {
            add(record.state, 1);
        }
        let pending = self.progress.pending.intersection(tasks).collect();
        add(self.pending_state(), tasks::count(&pending));
        counts.retain(|_, count| *count > 0);
        Counts(counts)
    }

    pub fn state(&self) -> State {
        self.counts(&self.spec.tasks()).state()
    }

    pub fn record(&self, task: u32) -> Result<Record> {
        if let Some(record) = self.active.get(&task) {
            return Ok(record.clone());
        }
        let (state, record) = match self.progress.ended.get(&task) {
            Some(&state) => (state, self.dir.record(task)?.unwrap_or_default()),
            None => (self.pending_state(), Record::default()),
        };
        let reason = match state {
            State::Blocked | State::Skipped => self.progress.reason.clone(),
            _ => record.reason.filter(|_| record.state == state),
        };
        Ok(Record {
            state,
            reason,
            ..record
        })
    }

    /// The exit status of the first task that failed, or 0 if all succeeded. `None` while it is not over.
    pub fn exit_code(&self) -> Result<Option<i32>> {
        let (state, tasks) = (self.state(), self.spec.tasks());
        let alike = self.progress.ended_as(&tasks, |other| other == state);
        let first = tasks::each(&alike).next();
        first.map_or(Ok(None), |task| Ok(self.record(task)?.exit_code))
    }
}
