//! `gpudibs clean`.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::ArgMatches;

use crate::args;
use crate::failure::{Exit, Failure, Result};
use crate::jobs::directory::{JobDir, Lock};
use crate::jobs::job::Job;
use crate::jobs::now;
use crate::jobs::store::{Selection, Store};
use crate::ui::output::say;

pub fn clean(matches: &ArgMatches) -> Result<Exit> {
    let store = Store::find()?;
    let age = matches
        .get_one::<Duration>("older-than")
        .map_or(0, Duration::as_secs);
    let is_old = |job: &Job| {
        let times = [job.progress.started_at, job.progress.ended_at];
        let last = times
            .into_iter()
            .flatten()
            .fold(job.spec.submitted_at, u64::max);
        now().saturating_sub(last) >= age
    };
    let named = args::values(matches, "job")
        .into_iter()
        .map(|word| match store.select(word)? {
            Selection {
                job, part: None, ..
            } => Ok(job.dir.id),
            _ => Err(Failure::usage(
                "clean removes whole jobs; leave the task out",
            )),
        });
    let named: Vec<u32> = named.collect::<Result<_>>()?;
    let mut removed = 0;
    if !store.dirs()?.is_empty() {
        let _alone = store.lock()?;
        // A blocked job has yet to read how those before it ended.
        let mut needed = BTreeSet::new();
        for job in store.jobs()?.iter().rev() {
            let is_named = named.contains(&job.dir.id);
            let may_go = (is_named || named.is_empty())
                && job.state().is_over()
                && is_old(job)
                && !needed.contains(&job.dir.id);
            if may_go && remove_if_idle(&job.dir)? {
                removed += 1;
                continue;
            } else if is_named {
                say(format_args!(
                    "job {} stays: it is too recent, still has processes, or is awaited",
                    job.dir.id
                ));
            }
            if job.progress.is_blocked {
                needed.extend(job.spec.after.iter().map(|it| it.job));
            }
        }
        // What a `submit` or a `clean` left when it was killed.
        for dir in store.dirs()?.iter().filter(|dir| !dir.exists()) {
            remove_if_idle(dir)?;
        }
    }
    say(format_args!(
        "removed {removed} {}",
        if removed == 1 { "job" } else { "jobs" }
    ));
    Ok(Exit::SUCCESS)
}

/// The job's lock keeps `retry` out meanwhile.
fn remove_if_idle(dir: &JobDir) -> Result<bool> {
    let lock = dir.try_lock();
    // On a full disk, a directory with no lock file cannot be given one.
    let is_idle = lock
        .as_ref()
        .map_or(!dir.is_locked(Lock::Job), Option::is_some);
    match is_idle && !dir.has_processes() {
        true => dir.remove().map(|()| true),
        false => Ok(false),
    }
}
