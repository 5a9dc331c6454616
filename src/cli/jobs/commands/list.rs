//! `gpudibs jobs`.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use clap::ArgMatches;
use gpudibs::format_duration;
use serde::Serialize;

use crate::args;
use crate::commands::status::index_list;
use crate::failure::{Exit, Result};
use crate::jobs::job::Job;
use crate::jobs::now;
use crate::jobs::record::{Record, State};
use crate::jobs::spec::Work;
use crate::jobs::store::{Selection, Store};
use crate::sys::locale::local_time;
use crate::tasks;
use crate::ui::output::{json_line, print, print_all, shell_word};
use crate::ui::screen::{Screen, Text, Tone};
use crate::ui::table::{Table, or_nothing};

/// A job, or a task of an array, as `--json` has it.
#[derive(Serialize)]
struct Entry<'a> {
    id: String,
    name: Option<&'a str>,
    job: u32,
    task: Option<u32>,
    #[serde(flatten)]
    record: Record,
    submitted_at: u64,
    command: Vec<String>,
    directory: String,
    log: String,
}

pub fn list(matches: &ArgMatches, json: bool) -> Result<Exit> {
    let (words, only_failed) = (args::values(matches, "job"), matches.get_flag("failed"));
    let mut found = Store::find()?.select_all(&words)?;
    if only_failed {
        for it in &mut found {
            it.tasks = it.job.progress.ended_as(&it.tasks, State::is_unsuccessful);
        }
        found.retain(|it| !it.tasks.is_empty());
    }
    if json {
        print_as_json(&found)
    } else if found.is_empty() {
        print(if only_failed {
            "No failed jobs.\n"
        } else {
            "No jobs.\n"
        })
    } else {
        print(&table(&found, words.is_empty() && !only_failed)?.render(Screen::of_stdout()))
    }?;
    Ok(Exit::SUCCESS)
}

fn entries(Selection { job, tasks, .. }: &Selection) -> impl Iterator<Item = Result<Entry<'_>>> {
    let (spec, id) = (&job.spec, job.dir.id);
    let mut commands = job.dir.commands(spec);
    let text = |word: &OsStr| word.to_string_lossy().into_owned();
    tasks::each(tasks).map(move |task| {
        Ok(Entry {
            id: spec.label(id, task),
            name: spec.name.as_deref(),
            job: id,
            task: spec.array.as_ref().map(|_| task),
            record: job.record(task)?,
            submitted_at: spec.submitted_at,
            command: commands(task)?
                .iter()
                .map(|word: &OsString| text(word))
                .collect(),
            directory: text(spec.directory.get()),
            log: text(job.dir.log_path(spec, task).as_os_str()),
        })
    })
}

/// One list, written as it is read, since an array may have a million tasks.
fn print_as_json(found: &[Selection]) -> Result<()> {
    let lines = found
        .iter()
        .flat_map(entries)
        .enumerate()
        .map(|(at, entry)| {
            let separator = if at == 0 { "" } else { "," };
            Ok(format!("{separator}\n  {}", json_line(&entry?)?.trim_end()))
        });
    print_all(
        [Ok("[".to_owned())]
            .into_iter()
            .chain(lines)
            .chain([Ok("\n]\n".to_owned())]),
    )
}

fn table(found: &[Selection], folds_arrays: bool) -> Result<Table> {
    let headings = [
        "JOB", "NAME", "STATE", "EXIT", "STARTED", "TIME", "GPUS", "COMMAND",
    ];
    let mut table = Table::new(headings).clipping(&["NAME", "GPUS"]);
    for selection in found {
        let job = &selection.job;
        if folds_arrays && job.spec.array.is_some() {
            add_array(&mut table, job)?;
            continue;
        }
        // The tasks of a blocked array share their reason.
        let mut last_reason = None;
        for entry in entries(selection) {
            let Entry {
                id,
                record,
                command,
                ..
            } = entry?;
            let command = match job.spec.work {
                Work::Command(_) => quoted(command.iter().map(OsStr::new)),
                Work::Lines(_) => command.last().cloned().unwrap_or_default(),
            };
            table.row(cells(id, job, &record, record.state.as_str(), command));
            if record.reason != last_reason {
                record
                    .reason
                    .iter()
                    .for_each(|it| table.remark(Tone::Faint.of(it)));
            }
            last_reason = record.reason;
        }
    }
    Ok(table)
}

fn add_array(table: &mut Table, job: &Job) -> Result<()> {
    let counts = job.counts(&job.spec.tasks());
    let (state, active) = (counts.state(), job.active.values());
    let whole = Record {
        state,
        exit_code: job.exit_code()?,
        gpus: active
            .clone()
            .flat_map(|it| it.gpus.iter().copied())
            .collect(),
        started_at: job.progress.started_at,
        ended_at: job.progress.ended_at.filter(|_| state.is_over()),
        ..Record::default()
    };
    let command = match &job.spec.work {
        Work::Command(words) => quoted(words.iter().map(|word| word.get())),
        Work::Lines(file) if file.get() == "-" => "lines from standard input".to_owned(),
        Work::Lines(file) => format!("lines of {}", file.get().to_string_lossy()),
    };
    table.row(cells(
        job.dir.id.to_string(),
        job,
        &whole,
        &counts.describe(),
        command,
    ));
    let reason = match state {
        State::Blocked | State::Skipped => job.progress.reason.as_ref(),
        _ => active.filter_map(|it| it.reason.as_ref()).next(),
    };
    reason
        .iter()
        .for_each(|it| table.remark(Tone::Faint.of(it)));
    Ok(())
}

fn quoted<'a>(words: impl Iterator<Item = &'a OsStr>) -> String {
    let words = words.map(|word| shell_word(&word.to_string_lossy()));
    words.collect::<Vec<_>>().join(" ")
}

fn cells(id: String, job: &Job, record: &Record, state: &str, command: String) -> [Text; 8] {
    let tone = match record.state {
        State::Running => Tone::Busy,
        State::Waiting | State::Blocked => Tone::Plain,
        State::Succeeded => Tone::Good,
        State::Cancelled | State::Skipped => Tone::Caution,
        State::Failed | State::Lost => Tone::Bad,
    };
    let end = record.ended_at.or((!record.state.is_over()).then(now));
    let seconds = record
        .started_at
        .zip(end)
        .map(|(start, end)| end.saturating_sub(start));
    let gpus = (!record.gpus.is_empty()).then(|| index_list(record.gpus.clone()));
    [
        id.into(),
        or_nothing(job.spec.name.as_ref()).into(),
        tone.of(state),
        or_nothing(record.exit_code).into(),
        or_nothing(record.started_at.and_then(local_time)).into(),
        or_nothing(seconds.map(|it| format_duration(Duration::from_secs(it)))).into(),
        or_nothing(gpus).into(),
        command.into(),
    ]
}
