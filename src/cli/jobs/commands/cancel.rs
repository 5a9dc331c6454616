//! `gpudibs cancel`.

use std::time::{Duration, Instant};

use clap::ArgMatches;
use gpudibs::{LeaseState, Options, Pool};

use super::target::{NO_SUCH_JOB, Target};
use crate::args;
use crate::commands::control::{describe_all, named, try_each};
use crate::failure::{Exit, Failure, Result};
use crate::jobs::control::{self, Change};
use crate::jobs::pause;
use crate::jobs::record::State;
use crate::jobs::store::{Selection, Store};
use crate::ui::output::say;
use crate::ui::suggestions::no_such_lease;

/// Most jobs have ended by then, so that `jobs` or `retry` can come next.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn cancel(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let spares_running = matches.get_flag("waiting");
    let (mut found, mut apps) = (Vec::new(), Vec::new());
    if matches.get_flag("all") {
        found = Store::find()?.select_all(&[])?;
        found.retain(|it| !it.job.state().is_over());
        if found.is_empty() {
            say("you have no job to cancel; name a lease to cancel a plain `run`");
        }
    }
    let named = try_each(args::values(matches, "job"), |word| {
        match Target::of(word)? {
            Target::Job(job) => found.push(job),
            Target::App(jobs) => {
                found.extend(jobs);
                apps.push(word);
            }
            Target::Leases { ended_job } => cancel_lease(options, word, spares_running, ended_job)?,
        }
        Ok(())
    });
    // Later jobs go first, and every job is told before any GPU comes free, so that none starts instead.
    found.sort_by_key(|it| std::cmp::Reverse(it.job.dir.id));
    let told = try_each(&found, |Selection { job, tasks, .. }| {
        let tasks = tasks.clone();
        control::apply(
            job,
            &Change::Cancel {
                tasks,
                spares_running,
            },
        )
        .map(drop)
    });
    let stopped = try_each(&mut found, |it| cancel_leases(it, spares_running));
    let others = try_each(apps.into_iter().filter(|_| !spares_running), |app| {
        Ok(Pool::open_with(options)?.cancel(app).map(drop)?)
    });
    let started = Instant::now();
    let shown = try_each(found.iter_mut().rev(), |it| {
        report(it, spares_running, started)
    });
    let exits = [named, told, stopped, others, shown];
    Ok(exits
        .into_iter()
        .find(|&it| it != Exit::SUCCESS)
        .unwrap_or(Exit::SUCCESS))
}

fn cancel_leases(Selection { job, tasks, .. }: &mut Selection, spares_running: bool) -> Result<()> {
    job.refresh()?;
    let records = job.active.iter().filter(|(task, record)| {
        tasks.contains(task) && !(spares_running && record.state == State::Running)
    });
    let leases: Vec<&String> = records.filter_map(|(_, it)| it.lease.as_ref()).collect();
    if !leases.is_empty() {
        let pool = Pool::open_with(&job.spec.options()?)?;
        leases
            .into_iter()
            .rev()
            .try_for_each(|lease| pool.cancel(lease).map(drop))?;
    }
    Ok(())
}

fn report(selection: &mut Selection, spares_running: bool, started: Instant) -> Result<()> {
    let counts = loop {
        selection.job.refresh()?;
        let counts = selection.job.counts(&selection.tasks);
        let is_settled =
            |&state: &State| state.is_over() || (spares_running && state == State::Running);
        if counts.0.keys().all(is_settled) || started.elapsed() > PATIENCE {
            break counts;
        }
        std::thread::sleep(pause(started, PATIENCE));
    };
    let is_stopping = !spares_running && counts.state() == State::Running;
    let rest = if is_stopping {
        "; what runs has had TERM, and gets KILL after its grace"
    } else {
        ""
    };
    say(format_args!(
        "{}: {}{rest}",
        selection.title(),
        counts.describe()
    ));
    Ok(())
}

/// `ended_job` is a job that the word names too, but that is over.
fn cancel_lease(
    options: &Options,
    word: &str,
    spares_running: bool,
    ended_job: Option<Selection>,
) -> Result<()> {
    let pool = Pool::open_with(options)?;
    if spares_running {
        let leases = named(&pool, word)?;
        let is_waiting = |state| matches!(state, LeaseState::Waiting | LeaseState::Suspended);
        if let Some(holder) = leases.iter().find(|it| !is_waiting(it.state)) {
            say(format_args!(
                "lease {} is not waiting, so it stays",
                holder.id
            ));
            return Ok(());
        }
    }
    let ids = pool.cancel(word)?;
    match ended_job {
        _ if !ids.is_empty() => describe_all(&pool, &ids)?,
        Some(it) => say(format_args!(
            "{} is already over: {}",
            it.title(),
            it.job.counts(&it.tasks).describe()
        )),
        None => return Err(Failure::other(no_such_lease(&pool, word, NO_SUCH_JOB))),
    }
    Ok(())
}
