//! `gpudibs update`.

use clap::ArgMatches;
use gpudibs::{LeaseId, Options, Pool, Update, printable};

use super::target::{NO_SUCH_JOB, Target};
use crate::args;
use crate::commands::control::{named_or_own, try_each};
use crate::commands::shell;
use crate::failure::{Exit, Failure, Result};
use crate::jobs::store::Selection;
use crate::jobs::updates::Updates;
use crate::ui::leases::terms;
use crate::ui::output::{say, shell_word};
use crate::ui::suggestions::no_such_lease;

/// An array may have hundreds of leases.
const MOST_SHOWN: usize = 8;

type Keys = [(String, String)];

pub fn update(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let keys = args::update_keys(matches);
    args::update(&keys)?;
    let words = named_or_own(matches)?;
    Ok(try_each(&words, |word| match Target::of(word)? {
        Target::Job(selection) => update_job(selection, &keys, &mut Vec::new()),
        Target::App(jobs) => update_app(options, word, jobs, &keys),
        Target::Leases { ended_job } => update_leases(options, word, ended_job, &keys),
    }))
}

/// A job that is over takes the update for its `retry`.
fn update_leases(
    options: &Options,
    word: &str,
    ended_job: Option<Selection>,
    keys: &Keys,
) -> Result<()> {
    let pool = Pool::open_with(options)?;
    let mut keys = keys.to_vec();
    // The `--for` of a shell is its time limit.
    if let Some((key, _)) = keys.iter_mut().find(|(key, _)| key == "for")
        && shell::is_shell(&pool, word)
    {
        *key = "time-limit".to_owned();
    }
    match (pool.update(word, &args::update(&keys)?)?, ended_job) {
        (ids, _) if !ids.is_empty() => describe(&pool, &ids),
        (_, Some(selection)) => update_job(selection, &keys, &mut Vec::new()),
        (_, None) => Err(Failure::other(no_such_lease(&pool, word, NO_SUCH_JOB))),
    }
}

fn update_app(options: &Options, app: &str, jobs: Vec<Selection>, keys: &Keys) -> Result<()> {
    let pool = Pool::open_with(options)?;
    // An update that changes nothing only finds the leases. A task that queues later is its job's.
    let mut others = pool.update(app, &Update::new())?;
    let mut of_jobs = Vec::new();
    let exit = try_each(jobs, |job| update_job(job, keys, &mut of_jobs));
    others.retain(|id| !of_jobs.contains(id));
    let (changed, rest) = update_each(&pool, &others, &args::update(keys)?);
    describe(&pool, &changed)?;
    already_reported(exit).and(already_reported(rest))
}

/// Changes the leases that the tasks have, which are added to `leases`, and what the tasks ask for
/// from now on. If the pool refuses every lease, the job stays as it was.
fn update_job(mut selection: Selection, keys: &Keys, leases: &mut Vec<LeaseId>) -> Result<()> {
    let (title, update) = (selection.title(), args::update(keys)?);
    let Selection { job, tasks, .. } = &mut selection;
    let (dir, spec) = (job.dir.clone(), job.spec.clone());
    let pool = Pool::open_with(&spec.options()?)?;

    let mut updates = Updates::for_writing(&dir, &spec)?;
    job.refresh()?;
    let records = job.active.iter().filter(|(task, _)| tasks.contains(task));
    let own = Vec::from_iter(records.filter_map(|(_, it)| it.lease.as_ref()?.parse().ok()));
    leases.extend(&own);
    updates.check(tasks, &update).map_err(|failure| Failure {
        message: failure.message.map(|why| format!("{title}: {why}")),
        ..failure
    })?;
    updates.add(tasks, keys)?;
    let (changed, exit) = update_each(&pool, &own, &update);
    if changed.is_empty() && exit != Exit::SUCCESS {
        return updates.take_back().and(already_reported(exit));
    }
    drop(updates);

    describe(&pool, &changed)?;
    let flag =
        |(key, value): &(String, String)| format!("--{key} {}", shell_word(&printable(value)));
    let flags = Vec::from_iter(keys.iter().map(flag)).join(" ");
    say(match job.counts(tasks).state().is_over() {
        true => format!("{title} is over, and will have {flags} after a `gpudibs retry`"),
        false => format!("{title} has {flags}, also for what starts later"),
    });
    already_reported(exit)
}

/// Returns the leases that were changed. One that has ended meanwhile is no failure.
fn update_each(pool: &Pool, leases: &[LeaseId], update: &Update) -> (Vec<LeaseId>, Exit) {
    let mut changed = Vec::new();
    let exit = try_each(leases, |lease| {
        changed.extend(pool.update(&lease.to_string(), update)?);
        Ok(())
    });
    (changed, exit)
}

fn already_reported(exit: Exit) -> Result<()> {
    match exit {
        Exit::SUCCESS => Ok(()),
        _ => Err(Failure {
            message: None,
            ..Failure::new(exit.shell_code(), "")
        }),
    }
}

fn describe(pool: &Pool, ids: &[LeaseId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut leases = pool.snapshot()?.leases;
    leases.retain(|it| ids.contains(&it.id));
    leases.iter().take(MOST_SHOWN).for_each(|it| say(terms(it)));
    if let more @ 1.. = leases.len().saturating_sub(MOST_SHOWN) {
        say(format_args!(
            "and {more} more, which `gpudibs status` shows"
        ));
    }
    Ok(())
}
