//! `gpudibs retry`.

use clap::ArgMatches;

use crate::args;
use crate::commands::control::try_each;
use crate::failure::{Exit, Failure, Result};
use crate::jobs::control::{self, Change};
use crate::jobs::logind;
use crate::jobs::record::State;
use crate::jobs::store::Store;
use crate::ui::output::{say, warn};

pub fn retry(matches: &ArgMatches) -> Result<Exit> {
    let store = Store::find()?;
    let mut found = store.select_all(&args::values(matches, "job"))?;
    if matches.get_flag("failed") {
        found.retain(|it| {
            !it.job
                .progress
                .ended_as(&it.tasks, State::is_unsuccessful)
                .is_empty()
        });
        if found.is_empty() {
            say("no job has failed");
            return Ok(Exit::SUCCESS);
        }
    }
    // A job must be under way again before those that come after it look at it.
    found.sort_by_key(|it| it.job.dir.id);
    warn(logind::warning().as_slice());
    let ids: Vec<u32> = found.iter().map(|it| it.job.dir.id).collect();
    let exit = try_each(found, |mut selection| {
        let count = control::apply(&selection.job, &Change::Retry(selection.tasks.clone()))?;
        selection.job.refresh()?;
        let (title, job) = (selection.title(), &selection.job);
        match count {
            0 => {
                let counts = job.counts(&selection.tasks).describe();
                return Err(Failure::other(format!(
                    "{title} has nothing to retry: {counts}"
                )));
            }
            _ if job.state() == State::Skipped => super::say_if_skipped(job),
            1 if job.spec.array.is_none() || selection.part.is_some() => {
                say(format_args!("{title} will run again"))
            }
            1 => say(format_args!("1 task of {title} will run again")),
            _ => say(format_args!("{count} tasks of {title} will run again")),
        }
        Ok(())
    });
    for job in store
        .jobs()?
        .iter()
        .filter(|it| it.state() == State::Skipped)
    {
        let id = job.dir.id;
        if !ids.contains(&id) && job.spec.after.iter().any(|it| ids.contains(&it.job)) {
            say(format_args!(
                "job {id} comes after it, and stays skipped until `gpudibs retry {id}`"
            ));
        }
    }
    Ok(exit)
}
