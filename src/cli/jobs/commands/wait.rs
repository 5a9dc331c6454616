//! `gpudibs wait`.

use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::format_duration;

use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::jobs::directory::Lock;
use crate::jobs::pause;
use crate::jobs::record::State;
use crate::jobs::store::{Selection, Store};
use crate::jobs::worker::JOB_VARIABLE;
use crate::ui::output::say;

pub fn wait(matches: &ArgMatches) -> Result<Exit> {
    let (store, words) = (Store::find()?, args::values(matches, "job"));
    let (started, timeout) = (Instant::now(), matches.get_one::<Duration>("timeout"));
    let own: Option<u32> = std::env::var(JOB_VARIABLE)
        .ok()
        .and_then(|id| id.parse().ok());
    let (mut exit, mut last_seen) = (Exit::SUCCESS, 0);
    let mut found = store.select_all(&words)?;
    while !found.is_empty() {
        for mut selection in found {
            last_seen = selection.job.dir.id;
            let is_own = own == Some(last_seen);
            // A job that waited for itself would never end.
            if is_own && words.is_empty() {
                continue;
            }
            while !is_done(&selection, is_own) {
                if let Some(&timeout) = timeout.filter(|&&it| started.elapsed() >= it) {
                    let (time, stands) = (format_duration(timeout), describe(&selection));
                    return Err(Failure::busy(format!("timed out after {time}; {stands}")));
                }
                std::thread::sleep(pause(started, Duration::from_millis(250)));
                selection.job.refresh()?;
            }
            if selection.job.counts(&selection.tasks).state() != State::Succeeded {
                say(describe(&selection));
                exit = Exit::Code(1);
            }
        }
        // Jobs may have been submitted meanwhile, perhaps by those that have just ended.
        found = if words.is_empty() {
            store.select_all(&[])?
        } else {
            Vec::new()
        };
        found.retain(|it| it.job.dir.id > last_seen);
    }
    Ok(exit)
}

/// The end of a whole job includes its `--on-end` command, unless that is who asks.
fn is_done(Selection { job, tasks, part }: &Selection, is_own: bool) -> bool {
    let is_ending = || job.dir.is_locked(Lock::Job) || job.dir.is_locked(Lock::OnEnd);
    job.counts(tasks).state().is_over() && (part.is_some() || is_own || !is_ending())
}

fn describe(selection: &Selection) -> String {
    let job = &selection.job;
    let counts = job.counts(&selection.tasks).describe();
    let status = job
        .exit_code()
        .ok()
        .flatten()
        .filter(|_| job.spec.array.is_none());
    let status = status
        .map(|code| format!(", with exit status {code}"))
        .unwrap_or_default();
    format!("{}: {counts}{status}", selection.title())
}
