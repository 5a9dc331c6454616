//! `gpudibs wait`.

use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::{format_duration, printable};

use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::jobs::directory::Lock;
use crate::jobs::pause;
use crate::jobs::record::State;
use crate::jobs::store::{Selection, Store};
use crate::jobs::task::JOB_VARIABLE;
use crate::ui::output::say;

pub fn wait(matches: &ArgMatches) -> Result<Exit> {
    let (store, words) = (Store::find()?, args::values(matches, "job"));
    let (started, timeout) = (Instant::now(), matches.get_one::<Duration>("timeout"));
    let own: Option<u32> = std::env::var(JOB_VARIABLE)
        .ok()
        .and_then(|id| id.parse().ok());
    let mut found = store.select_all(&words)?;
    // A pass that had to wait is repeated, as jobs may have been retried or submitted meanwhile.
    let mut has_waited = true;
    while std::mem::take(&mut has_waited) {
        if words.is_empty() {
            let last = found.last().map_or(0, |it| it.job.dir.id);
            found.extend(
                store
                    .select_all(&[])?
                    .into_iter()
                    .filter(|it| it.job.dir.id > last),
            );
            // A job that waited for itself would never end.
            found.retain(|it| own != Some(it.job.dir.id));
        }
        for selection in &mut found {
            while !is_done(selection, own)? {
                if let Some(&timeout) = timeout.filter(|&&it| started.elapsed() >= it) {
                    let (time, obstacle) = (format_duration(timeout), obstacle(selection)?);
                    return Err(Failure::busy(format!("timed out after {time}; {obstacle}")));
                }
                std::thread::sleep(pause(started, Duration::from_millis(250)));
                has_waited = true;
            }
        }
    }
    found.retain(|it| it.job.counts(&it.tasks).state() != State::Succeeded);
    found.iter().map(describe).for_each(say);
    Ok(Exit::Code((!found.is_empty()).into()))
}

/// The end of a whole job includes its `--on-end`, unless that is who asks.
fn is_done(Selection { job, tasks, part }: &mut Selection, own: Option<u32>) -> Result<bool> {
    let is_whole = part.is_none() && own != Some(job.dir.id);
    if is_whole && (job.dir.is_locked(Lock::Job) || job.dir.is_locked(Lock::OnEnd)) {
        return Ok(false);
    }
    // A job that has been removed counts as it was last seen, if it was over.
    let refreshed = job.refresh();
    match job.counts(tasks).state().is_over() {
        true => Ok(true),
        false => refreshed.map(|()| false),
    }
}

fn obstacle(selection: &mut Selection) -> Result<String> {
    selection.job.refresh()?;
    Ok(
        match selection.job.counts(&selection.tasks).state().is_over() {
            true => format!("{} is over, but for its --on-end", selection.title()),
            false => describe(selection),
        },
    )
}

fn describe(selection: &Selection) -> String {
    let job = &selection.job;
    let record = job
        .record(0)
        .ok()
        .filter(|_| job.spec.array.is_none())
        .unwrap_or_default();
    let status = record
        .exit_code
        .map(|code| format!(", with exit status {code}"));
    let reason = record
        .reason
        .map(|reason| format!("; {}", printable(&reason)));
    let counts = job.counts(&selection.tasks).describe();
    format!(
        "{}: {counts}{}{}",
        selection.title(),
        status.unwrap_or_default(),
        reason.unwrap_or_default()
    )
}
