//! `--after`, `--after-any` and `--begin`: what blocks a job.

use super::directory::JobDir;
use super::job::Job;
use super::now;
use super::record::State;
use super::spec::{Dependency, Spec};
use super::store::Store;
use crate::failure::Result;
use crate::sys::locale::local_time;

/// Each has the reason that `jobs` shows.
pub enum Verdict {
    Met,
    NotYet(String),
    Never(String),
}

pub struct Conditions<'a> {
    store: Store,
    begin: Option<u64>,
    unmet: Vec<&'a Dependency>,
}

impl<'a> Conditions<'a> {
    pub fn new(dir: &JobDir, spec: &'a Spec) -> Self {
        Self {
            store: Store::of(dir),
            begin: spec.begin,
            unmet: spec.after.iter().collect(),
        }
    }

    pub fn check(&mut self) -> Verdict {
        let mut unmet = Vec::new();
        for &dependency in &self.unmet {
            let id = dependency.job;
            match self.state_of(dependency) {
                Ok(None) => return Verdict::Never(format!("job {id} has been removed")),
                Ok(Some(state)) if dependency.needs_success && state.is_unsuccessful() => {
                    return Verdict::Never(format!("job {id} had not succeeded"));
                }
                Ok(Some(state)) if state.is_over() => {}
                _ => unmet.push(dependency),
            }
        }
        self.unmet = unmet;
        if let Some(first) = self.unmet.first() {
            return Verdict::NotYet(format!("waits for job {}", first.job));
        }
        match self.begin.filter(|&begin| begin > now()) {
            Some(begin) => {
                Verdict::NotYet(format!("begins {}", local_time(begin).unwrap_or_default()))
            }
            None => Verdict::Met,
        }
    }

    fn state_of(&self, dependency: &Dependency) -> Result<Option<State>> {
        let job = Job::load(self.store.dir(dependency.job))?;
        Ok(job.map(|job| job.counts(&dependency.tasks).state()))
    }
}
