//! `gpudibs logs`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ArgMatches;

use crate::args;
use crate::failure::{Context, Exit, Result};
use crate::jobs::directory::shown;
use crate::jobs::job::Job;
use crate::jobs::pause;
use crate::jobs::store::Store;
use crate::tasks::{self, TaskSet};
use crate::ui::output::{print, say};

/// Prints the tasks' logs one after another. With `--follow`, it stays with each until its task is over.
pub fn logs(matches: &ArgMatches) -> Result<Exit> {
    let mut selection = Store::find()?.select(&args::values(matches, "job").concat())?;
    let (title, job, tasks) = (selection.title(), &mut selection.job, &selection.tasks);
    let first = tasks.first().map_or(0, |range| *range.start());
    let last = tasks.last().map_or(0, |range| *range.end());
    let follows = matches.get_flag("follow");
    let mut is_found = false;
    if job.dir.log_path(&job.spec, first) == job.dir.log_path(&job.spec, last) {
        let log = Log::new(job, first, None);
        is_found = log.copy(job, follows.then_some(tasks))?;
    } else {
        for task in tasks::each(tasks) {
            let heading = format!("==> {} <==\n", job.spec.label(job.dir.id, task));
            let log = Log::new(job, task, Some(heading));
            is_found |= log.copy(job, follows.then_some(&[task..=task].into()))?;
        }
    }
    if !is_found {
        let reason = job
            .record(first)?
            .reason
            .map(|it| format!(": {it}"))
            .unwrap_or_default();
        say(format_args!(
            "{title} has no log; it is {}{reason}",
            job.counts(tasks).state().as_str()
        ));
    }
    Ok(Exit::SUCCESS)
}

struct Log {
    path: PathBuf,
    heading: Option<String>,
    file: Option<File>,
}

impl Log {
    fn new(job: &Job, task: u32, heading: Option<String>) -> Self {
        let path = job.dir.log_path(&job.spec, task);
        Self {
            path,
            heading,
            file: None,
        }
    }

    /// Goes on until the tasks in `until` are over. Returns whether there is such a file.
    fn copy(mut self, job: &mut Job, until: Option<&TaskSet>) -> Result<bool> {
        let started = Instant::now();
        self.copy_more()?;
        while until.is_some_and(|tasks| !job.counts(tasks).state().is_over()) {
            std::thread::sleep(pause(started, Duration::from_millis(200)));
            // The state is read first, so that the last of the output is not missed.
            job.refresh()?;
            self.copy_more()?;
        }
        Ok(self.file.is_some())
    }

    /// The bytes are the job's own, and pass unchanged.
    fn copy_more(&mut self) -> Result<()> {
        let action = format!("copy {}", shown(&self.path));
        if self.file.is_none() && self.path.is_file() {
            self.file = Some(File::open(&self.path).cannot(&action)?);
            self.heading.as_deref().map(print).transpose()?;
        }
        let mut out = io::stdout().lock();
        let copied = self
            .file
            .as_mut()
            .map(|file| io::copy(file, &mut out).and_then(|_| out.flush()));
        copied.transpose().map(drop).cannot(&action)
    }
}
