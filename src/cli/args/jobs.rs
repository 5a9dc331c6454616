//! The grammar of the commands on jobs.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgGroup, Command, value_parser};

use super::grammar::{duration, flag, quiet, running, valued, with_keys};
use super::help::rare;
use crate::tasks::parse_array;

pub fn submit(submit: Command) -> Command {
    let after = |name, help| {
        let job = valued(name, "JOB", help).action(ArgAction::Append);
        job.value_parser(NonEmptyStringValueParser::new())
    };
    let own = [
        valued(
            "array",
            "TASKS",
            "One task for each number, as in 1-30, 0-15:4, or 1-30%4 for four at a time",
        )
        .value_parser(parse_array),
        valued(
            "lines",
            "FILE",
            "One task for each shell command in the file, or - for standard input",
        )
        .value_parser(value_parser!(PathBuf))
        .conflicts_with_all(["array", "command"]),
        rare(valued(
            "max-running",
            "N",
            "Run at most this many tasks at a time",
        ))
        .value_parser(value_parser!(u32).range(1..)),
        after(
            "after",
            "Start once that job has succeeded, and never if it does not",
        ),
        rare(after(
            "after-any",
            "Start once that job is over, however it ends",
        )),
        valued(
            "begin",
            "TIME",
            "Start no sooner, as in 22:00, tomorrow 8am or 2h",
        )
        .value_parser(super::time::begin),
        rare(valued(
            "retries",
            "N",
            "Run a task that fails up to this many more times",
        ))
        .value_parser(value_parser!(u32).range(..1_000_000)),
        rare(valued(
            "output",
            "PATH",
            "Append the output to this file; {job} and {task} are replaced",
        ))
        .short('o')
        .value_parser(PathBufValueParser::new().try_map(output_path)),
        rare(valued(
            "on-end",
            "COMMAND",
            "A shell command to run when the whole job is over",
        ))
        .value_parser(value_parser!(OsString)),
        quiet(),
    ];
    running(with_keys(submit.args(own)))
        .mut_arg("command", |it| {
            it.required(false).required_unless_present("lines")
        })
        .mut_arg("name", |it| {
            it.help("A name that serves in place of the job's id")
        })
        .after_long_help(
            "It prints the job's id. A task gets GPUDIBS_JOB and GPUDIBS_TASK, and its number in \
             place of {task}.",
        )
}

fn output_path(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.starts_with("~") {
        Err("no shell expanded the ~; write $HOME")
    } else if path.as_os_str() == "-" {
        Err("a job has no terminal; follow its output with `gpudibs logs -f`")
    } else {
        Ok(path)
    }
}

/// For flags of `run`, sbatch and pueue that `submit` spells otherwise.
pub fn flags_meant_by(name: &str) -> &'static [&'static str] {
    match name {
        "dependency" | "depend" | "afterok" => &["after", "after-any"],
        "delay" | "at" | "start" => &["begin"],
        "error" | "log" | "stdout" | "stderr" => &["output"],
        "parallel" | "jobs" => &["max-running"],
        "timeout" => &["time-limit"],
        _ => &[],
    }
}

fn jobs(help: &'static str) -> Arg {
    Arg::new("job").value_name("JOB").help(help).num_args(1..)
}

pub fn list(list: Command) -> Command {
    list.arg(jobs(
        "Ids or names, such as 7, 7.3 or sweep. An array that is named shows each task",
    ))
    .arg(flag(
        "failed",
        "Only what did not succeed, which `retry --failed` would run",
    ))
    .arg(flag(
        "json",
        "Print a list, with a record for each job or task",
    ))
}

pub fn logs(logs: Command) -> Command {
    logs.arg(
        jobs("An id or a name, such as 7, 7.3 or sweep")
            .num_args(1)
            .required(true),
    )
    .arg(flag("follow", "Go on printing until the job is over").short('f'))
}

pub fn wait(wait: Command) -> Command {
    wait.arg(jobs("Ids or names [default: all your jobs]"))
        .arg(duration("timeout", "Give up after waiting this long"))
        .after_help(
            "The exit status is 0 if all succeeded, 1 if one did not, and 75 at the timeout.",
        )
}

pub fn cancel(cancel: Command) -> Command {
    cancel
        .arg(jobs("Jobs' ids or names, or leases' ids, names or apps").value_name("JOB|LEASE"))
        .arg(flag("all", "All your jobs"))
        .group(ArgGroup::new("which").args(["job", "all"]).required(true))
        .arg(flag("waiting", "Only what has not started"))
        .after_help("What runs gets TERM, and KILL after its grace. It is not requeued or retried.")
}

pub fn retry(retry: Command) -> Command {
    retry
        .arg(
            jobs("Ids or names. Of an array, only the tasks that did not succeed run again")
                .required_unless_present("failed"),
        )
        .arg(flag(
            "failed",
            "All your jobs that failed, or were cancelled, skipped or lost",
        ))
}

pub fn clean(clean: Command) -> Command {
    clean
        .arg(jobs("Ids or names [default: all your jobs]"))
        .arg(duration(
            "older-than",
            "Only jobs that ended at least this long ago",
        ))
}
