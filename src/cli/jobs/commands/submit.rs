//! `gpudibs submit`.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use gpudibs::{KEYS, Options, Pool, printable};
use rustix::fs::Mode;

use crate::args;
use crate::commands::run::program;
use crate::commands::variables::find_own_lease;
use crate::failure::{Context, Exit, Failure, Result};
use crate::jobs::directory::{JobDir, shown};
use crate::jobs::dispatcher::{self, Occasion};
use crate::jobs::job::Job;
use crate::jobs::lines::{self, Commands};
use crate::jobs::spec::{self, Dependency, Spec, Word, Work};
use crate::jobs::store::Store;
use crate::jobs::{logind, now};
use crate::tasks::{self, Array};
use crate::ui::output::{print, say, warn};

pub fn submit(options: &Options, matches: &ArgMatches, words: &[OsString]) -> Result<Exit> {
    let request = args::request(matches)?;
    let lines = matches
        .get_one::<PathBuf>("lines")
        .map(|path| read_lines(path))
        .transpose()?;
    let (store, pool) = (Store::find()?, Pool::open_with(options)?);
    let spec = read_spec(matches, &store, &pool, lines.as_ref())?;
    let first = tasks::each(&spec.tasks()).next().unwrap_or_default();
    let mut warnings = Vec::from_iter(check_program(&spec, first, words)?);
    pool.check_config()?;
    warnings.extend(pool.config_warnings());
    if spec.has_conditions() {
        // Any other job is checked by joining the queue.
        pool.check(&request)?;
    }
    warnings.extend(outer_lease_warning(&spec, &pool));
    warnings.extend(doubts(&spec).into_iter().chain(logind::warning()));

    let (dir, lock) = {
        let _alone = store.lock()?;
        refuse_name(&store, spec.name.as_deref())?;
        let (dir, lock) = store.allot()?;
        let published =
            try_log(&dir, &spec, first).and_then(|()| dir.publish(&spec, lines.as_ref()));
        published.inspect_err(|_| _ = dir.remove())?;
        (dir, lock)
    };
    dispatcher::start(&dir, lock, Occasion::Submit).inspect_err(|failure| {
        // A dispatcher that was killed may have left a task running, which keeps its record.
        if failure.may_pass && matches!(dir.record(first), Ok(None)) {
            let _ = dir.remove();
        }
    })?;
    print(&format!("{}\n", dir.id))
        .inspect_err(|_| say(format_args!("job {} is submitted", dir.id)))?;
    if !matches.get_flag("quiet") {
        warn(&warnings);
        Job::load(dir)
            .into_iter()
            .flatten()
            .for_each(|job| super::say_if_skipped(&job));
    }
    Ok(Exit::SUCCESS)
}

fn read_lines(path: &Path) -> Result<Commands> {
    let commands = if path == Path::new("-") {
        if std::io::stdin().is_terminal() {
            say("type one command a line, and then Ctrl-D");
        }
        lines::clean(std::io::stdin().lock())
    } else {
        File::open(path)
            .map_err(|cause| cause.to_string())
            .and_then(lines::clean)
    };
    commands.map_err(|why| Failure::usage(format!("--lines {}: {why}", shown(path))))
}

fn read_spec(
    matches: &ArgMatches,
    store: &Store,
    pool: &Pool,
    lines: Option<&Commands>,
) -> Result<Spec> {
    let word = |name| matches.get_one::<PathBuf>(name).map(Word::new);
    let command = matches.get_many::<OsString>("command").unwrap_or_default();
    let array = matches.get_one::<Array>("array");
    let limits = [
        array.and_then(|it| it.max_running),
        matches.get_one("max-running").copied(),
    ];
    let keys = KEYS
        .iter()
        .filter(|key| key.name != "name")
        .flat_map(|key| {
            let values = args::key_values(matches, key).into_iter();
            values.map(|value| (key.name.to_owned(), value.to_owned()))
        });
    let dir = pool.dir().to_string_lossy();
    let options = [("dir", Some(&*dir)), ("simulate", pool.simulated())];
    let options = options
        .into_iter()
        .filter_map(|(key, value)| Some((key.into(), value?.into())));
    let umask = rustix::process::umask(Mode::empty());
    rustix::process::umask(umask);
    Ok(Spec {
        format: spec::FORMAT,
        submitted_at: now(),
        work: word("lines").map_or_else(
            || Work::Command(command.map(Word::new).collect()),
            Work::Lines,
        ),
        array: lines
            .map(|it| [1..=it.count].into())
            .or(array.map(|it| it.tasks.clone())),
        max_running: limits.into_iter().flatten().min(),
        directory: Word::new(std::env::current_dir().cannot("find the working directory")?),
        umask: umask.as_raw_mode(),
        output: word("output"),
        pool: options.collect(),
        keys: keys.collect(),
        name: matches
            .get_one::<String>("name")
            .map(|name| name.trim().to_owned()),
        survivors: args::survivors(matches),
        binds_cpus: matches.get_flag("bind-cpus"),
        retries: matches.get_one("retries").copied().unwrap_or(0),
        begin: matches.get_one("begin").copied(),
        after: dependencies(matches, store)?,
        on_end: matches.get_one::<OsString>("on-end").map(Word::new),
    })
}

fn dependencies(matches: &ArgMatches, store: &Store) -> Result<Vec<Dependency>> {
    let mut after = Vec::new();
    for (flag, needs_success) in [("after", true), ("after-any", false)] {
        for value in args::values(matches, flag) {
            // The value may be a list, as Slurm takes.
            let found = match store.try_select(value)? {
                Some(one) => vec![one],
                None => store.select_all(&value.split([',', ':']).collect::<Vec<_>>())?,
            };
            after.extend(found.into_iter().map(|it| Dependency {
                job: it.job.dir.id,
                tasks: it.tasks,
                needs_success,
            }));
        }
    }
    Ok(after)
}

/// A missing file is only a warning if the job that this one comes after may yet make it.
fn check_program(spec: &Spec, first: u32, words: &[OsString]) -> Result<Option<String>> {
    let Work::Command(command) = &spec.work else {
        return Ok(None);
    };
    let command: Vec<OsString> = command
        .iter()
        .map(|it| spec.fill(it.get(), first))
        .collect();
    program::check(words, &command, !spec.after.is_empty())
}

/// No process can leave the keeper that it descends from, so a job cannot either.
fn outer_lease_warning(spec: &Spec, pool: &Pool) -> Option<String> {
    let id = find_own_lease(pool)?.id;
    let draws = match spec.keys.iter().any(|(key, _)| key == "within") {
        true => "",
        false => ", and gets only its GPUs unless you add --within none",
    };
    Some(format!(
        "the job is submitted under lease {id}{draws}. If that is the lease of a `run` or a job, this one keeps it and is stopped with it"
    ))
}

/// Warnings about what is allowed, but is more often a slip.
fn doubts(spec: &Spec) -> Vec<String> {
    let has = |word: &Word, part: &str| word.get().to_string_lossy().contains(part);
    let command = match &spec.work {
        Work::Command(command) => &command[..],
        Work::Lines(_) => &[],
    };
    let doubts = [
        (
            spec.array.is_none()
                && command
                    .iter()
                    .chain(&spec.output)
                    .any(|it| has(it, spec::TASK)),
            "{task} stays as it is, since the job has no --array",
        ),
        (
            spec.output
                .iter()
                .any(|it| ["%j", "%a", "%A"].iter().any(|part| has(it, part))),
            "--output takes {job} and {task}, and leaves %j, %A and %a as they are",
        ),
        (
            spec.begin
                .is_some_and(|begin| begin + 60 < spec.submitted_at),
            "--begin is in the past, so it does not hold the job back",
        ),
    ];
    let doubts = doubts.into_iter().filter(|(applies, _)| *applies);
    doubts.map(|(_, doubt)| doubt.to_owned()).collect()
}

/// A name must lead to one job, and must not hide an id.
fn refuse_name(store: &Store, name: Option<&str>) -> Result<()> {
    let Some(name) = name else {
        return Ok(());
    };
    let shown = printable(name);
    let head = name.split(['.', '_']).next().unwrap_or(name);
    if head.parse::<u32>().is_ok()
        && (head == name || tasks::parse(&name[head.len() + 1..]).is_ok())
    {
        return Err(Failure::usage(format!(
            "name: {shown} would be taken for a job's id; add a letter"
        )));
    }
    match store.named(name)?.filter(|job| !job.state().is_over()) {
        Some(job) => Err(Failure::other(format!(
            "job {} has the name {shown} and is not over; choose another, or use --note for a shared label",
            job.dir.id
        ))),
        None => Ok(()),
    }
}

/// An `--output` that cannot be written fails now, and not in the night.
fn try_log(dir: &JobDir, spec: &Spec, first: u32) -> Result<()> {
    // Opening a FIFO would wait for its reader.
    let is_fifo = |path: &PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_fifo());
    match spec.output_of(dir.id, first).filter(|path| !is_fifo(path)) {
        Some(_) => dir.open_log(spec, first).map(drop),
        None => Ok(()),
    }
}
