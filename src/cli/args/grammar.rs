//! The grammar of the command line. Request flags come from the library's key table.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, ArgGroup, Command, ValueHint, value_parser};
use gpudibs::{Key, keys_meant_by, parse_duration};

use super::help::{self, rare};
use super::{container, jobs, leases, status};

/// The hidden flag of `doctor` that makes it the child process which asks CUDA.
pub const CUDA_PROBE: &str = "cuda-probe";

/// Options of the pool, which every command takes.
pub const POOL_OPTIONS: [(&str, &str, &str); 2] = [
    ("dir", "DIR", "The pool's state directory (or GPUDIBS_DIR)"),
    (
        "simulate",
        "MACHINE",
        "Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)",
    ),
];

/// Each command's arguments are deferred, so that only the one in use is built.
pub fn command() -> Command {
    let subcommand = |name: &'static str, about: &'static str, arguments| {
        help::with_examples(Command::new(name).about(about), name).defer(arguments)
    };
    let top = Command::new("gpudibs")
        .version(gpudibs::VERSION)
        .about("Lease the GPUs of a shared Linux host, with no daemon")
        .args(POOL_OPTIONS.map(|(name, value_name, help)| {
            valued(name, value_name, help)
                .hide_short_help(name == "dir")
                .global(true)
                .help_heading("Pool")
        }))
        .args(status::flags().map(|flag| rare(flag).help_heading("Status")));
    help::with_commands_by_task(top.subcommands([
        subcommand("run", "Run a command on leased GPUs", run as fn(_) -> _),
        subcommand(
            "shell",
            "Start a shell that ends with its lease",
            leases::shell,
        ),
        subcommand(
            "submit",
            "Queue a job that outlives the terminal",
            jobs::submit,
        ),
        subcommand("jobs", "Show your jobs", jobs::list),
        subcommand("logs", "Print a job's output", jobs::logs),
        subcommand("wait", "Wait until jobs are over", jobs::wait),
        subcommand("cancel", "End jobs or leases for good", jobs::cancel),
        subcommand("retry", "Run again what did not succeed", jobs::retry),
        subcommand(
            "clean",
            "Remove jobs that are over, with their logs",
            jobs::clean,
        ),
        subcommand("acquire", "Hold GPUs for a shell or for a time", acquire),
        subcommand(
            "release",
            "End leases, or give back some of their GPUs",
            leases::release,
        ),
        subcommand(
            "update",
            "Change the priority, time or note of leases or jobs",
            leases::update,
        ),
        subcommand("evict", "Ask leases to stop", leases::evict),
        subcommand(
            "suspend",
            "Park leases until they are resumed",
            leases::naming_leases,
        ),
        subcommand(
            "resume",
            "Put suspended leases back in the queue",
            leases::naming_leases,
        ),
        subcommand("status", "Show who has what (the default)", |command| {
            command.args(status::flags())
        }),
        subcommand("devices", "Show the GPUs and their links", |devices| {
            devices.arg(flag("json", "Print a machine file, for --simulate"))
        }),
        subcommand("drain", "Grant nothing new on some devices", drain),
        subcommand("undrain", "Put drained devices back in use", naming_devices),
        subcommand("history", "Show past grants, ends and drains", history),
        subcommand(
            "metrics",
            "Print the status in Prometheus's text format",
            |metrics| metrics,
        ),
        subcommand("doctor", "Check the driver and the pool", doctor),
        subcommand("completions", "Print a shell's completions", completions),
        subcommand(
            "docker",
            "Run Docker containers on leased GPUs",
            container::engine,
        ),
        subcommand(
            "podman",
            "Run Podman containers on leased GPUs",
            container::engine,
        ),
        subcommand("spark", "Serve and check Spark's Workers", spark),
    ]))
}

/// The whole grammar, with nothing deferred.
#[cfg(test)]
pub(super) fn built() -> Command {
    let mut top = command().disable_help_subcommand(true);
    top.build();
    top
}

/// The commands that can be run, each with the words that name it, such as `docker run`.
#[cfg(test)]
pub(super) fn leaves(top: &Command) -> Vec<(String, &Command)> {
    let mut found = Vec::new();
    for command in top.get_subcommands() {
        let name = command.get_name();
        let inner = command
            .get_subcommands()
            .map(|it| (format!("{name} {}", it.get_name()), it));
        found.extend(inner.chain((!command.has_subcommands()).then(|| (name.to_owned(), command))));
    }
    found
}

fn naming_devices(command: Command) -> Command {
    command.arg(
        Arg::new("device")
            .value_name("DEVICE")
            .help("Indices as nvidia-smi prints them, such as 0,2-3, or UUIDs or their prefixes")
            .num_args(1..)
            .required(true),
    )
}

fn drain(drain: Command) -> Command {
    naming_devices(drain)
        .arg(valued("reason", "TEXT", "Why, for status and for waiters"))
        .after_help("Leases that hold the devices stay until they end.")
}

fn history(history: Command) -> Command {
    history
        .arg(
            valued(
                "since",
                "WHEN",
                "Only from then on, such as 12h, 7d, yesterday or 2026-03-07",
            )
            .value_parser(super::time::since),
        )
        .arg(flag("summary", "Add up GPU-hours by user and by queue"))
        .arg(flag("json", "Print JSON: one line for each event"))
}

fn doctor(doctor: Command) -> Command {
    doctor
        .arg(flag("json", "Print the findings as JSON"))
        .arg(flag(
            "cuda",
            "Also time NVML, and lease each free GPU to check that CUDA sees just that",
        ))
        .arg(flag(CUDA_PROBE, "Print what CUDA sees").hide(true))
        .after_help("The exit status is 1 if there is a problem.")
}

fn completions(completions: Command) -> Command {
    completions.arg(
        Arg::new("shell")
            .value_name("SHELL")
            .help("The shell")
            .value_parser(super::completions::SCRIPTS.map(|(shell, _)| shell))
            .required(true),
    )
}

/// What `run`, `shell` and `submit` share, after the request.
pub(super) fn supervising(command: Command) -> Command {
    command
        .arg(
            rare(valued(
                "survivors",
                "WHAT",
                "What becomes of processes that outlive the command",
            ))
            .value_parser(["keep", "kill"])
            .ignore_case(true)
            .default_value("keep"),
        )
        .arg(rare(flag(
            "bind-cpus",
            "Run on the CPUs nearest to the GPUs",
        )))
}

/// What `run` and `submit` add to that.
pub(super) fn running(command: Command) -> Command {
    supervising(command)
        .mut_arg("requeue", |requeue| requeue.hide(false))
        .arg(
            Arg::new("command")
                .value_name("COMMAND")
                .help("The command and its arguments, after --")
                .required(true)
                .num_args(1..)
                .trailing_var_arg(true)
                .value_hint(ValueHint::CommandWithArguments)
                .value_parser(value_parser!(OsString)),
        )
}

fn run(run: Command) -> Command {
    let run = run.override_usage("gpudibs run [OPTIONS] -- <COMMAND>...");
    running(requesting(run)).after_long_help(
        "The exit status is the command's, or: 2 bad usage or value, 75 busy or timed out, \
         125 any other failure, 126 not executable, 127 not found.",
    )
}

fn acquire(acquire: Command) -> Command {
    requesting(acquire)
        .arg(
            valued("owner", "PID", "Hold until this process ends")
                .value_parser(value_parser!(i32).range(1..)),
        )
        .arg(duration("for", "Hold for this long from the grant"))
        .group(ArgGroup::new("term").args(["owner", "for"]).required(true))
        .arg(
            valued("format", "FORMAT", "How to print the lease's variables")
                .value_parser(["sh", "env", "json"])
                .ignore_case(true)
                .default_value("sh"),
        )
}

fn spark(spark: Command) -> Command {
    let discover = Command::new("discover")
        .about("Lease GPUs for the JVM that runs this as its discovery script")
        .after_help("Flags override the JVM's spark.gpudibs.* settings. The timeout is 1m.");
    let host = "Take this host's Workers to be those with this host name [default: find them]";
    let grace = "How long a new lease may be without its Worker";
    let check = Command::new("check")
        .about("Compare the Master's Workers with this host's leases")
        .arg(
            Arg::new("file")
                .value_name("FILE")
                .help("The Master's /json/ page, or - for standard input")
                .required(true)
                .value_parser(value_parser!(std::path::PathBuf)),
        )
        .arg(valued("host", "HOST", host).action(ArgAction::Append))
        .arg(duration("grace", grace).default_value("30s"))
        .after_help("The exit status is 1 if there is a finding.");
    spark
        .subcommand_required(true)
        .subcommand(help::with_examples(requesting(discover), "spark discover"))
        .subcommand(help::with_examples(check, "spark check"))
}

pub(super) fn with_keys(command: Command) -> Command {
    command.args(help::keys().map(|(key, heading, is_common)| {
        request_key(key)
            .help_heading(heading)
            .hide_short_help(!is_common)
    }))
}

pub(super) fn quiet() -> Arg {
    rare(flag("quiet", "Print nothing on stderr but errors")).short('q')
}

/// What `run` and `acquire` share.
pub(super) fn requesting(command: Command) -> Command {
    with_keys(command)
        // Only `run` has a command to run again. The others take the flag to say so.
        .mut_arg("requeue", |requeue| requeue.hide(true))
        .arg(duration("timeout", "Give up after waiting this long"))
        .arg(flag("no-wait", "Give up at once if the GPUs are busy").conflicts_with("timeout"))
        .arg(quiet())
}

fn request_key(key: &Key) -> Arg {
    let arg = match key.value_name {
        None => flag(key.name, key.help),
        Some(name) if key.repeatable => valued(key.name, name, key.help).action(ArgAction::Append),
        Some(name) => valued(key.name, name, key.help),
    };
    arg.short(key.short)
}

pub(super) fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .help(help)
        .action(ArgAction::SetTrue)
}

pub(super) fn valued(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name(value_name)
        .help(help)
        .allow_negative_numbers(true)
}

pub(super) fn duration(name: &'static str, help: &'static str) -> Arg {
    valued(name, "DURATION", help).value_parser(parse_duration)
}

/// Replaces clap's guess by spelling, where the unknown flag is one that another tool has.
pub fn improve_hint(usage: &mut clap::Error, words: &[OsString]) {
    let has = |word: &str| {
        words
            .iter()
            .take_while(|it| *it != "--")
            .any(|it| it == word)
    };
    let (clap::error::ErrorKind::UnknownArgument, Some(ContextValue::String(typed))) =
        (usage.kind(), usage.get(ContextKind::InvalidArg))
    else {
        return;
    };
    let name = typed
        .split('=')
        .next()
        .unwrap_or(typed)
        .trim_start_matches('-');
    let meant: &[&str] = match keys_meant_by(name) {
        _ if !["run", "shell", "submit", "acquire", "discover"]
            .into_iter()
            .any(has) =>
        {
            return;
        }
        _ if has("submit") && !jobs::flags_meant_by(name).is_empty() => jobs::flags_meant_by(name),
        ["time-limit"] if has("acquire") => &["for", "time-limit"],
        [] if matches!(name, "immediate" | "nonblock") => &["no-wait"],
        [] if matches!(name, "wait" | "max-wait") => &["timeout"],
        [] => return,
        keys => keys,
    };
    let flags: Vec<_> = meant.iter().map(|key| format!("'--{key}'")).collect();
    let tip = format!("did you mean {}?", flags.join(" or "));
    usage.remove(ContextKind::SuggestedArg);
    usage.remove(ContextKind::Usage);
    usage.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
}

/// Whether a shell will evaluate our output. The words are not parsed, as they may be invalid.
pub fn is_for_eval(words: &[OsString]) -> bool {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let grammar = command();
    let is_pool_option = |word: &str| {
        let name = word.strip_prefix("--");
        POOL_OPTIONS.iter().any(|option| Some(option.0) == name)
    };
    let subcommand = words
        .windows(2)
        .find(|pair| !is_pool_option(&pair[0]) && grammar.find_subcommand(&*pair[1]).is_some());
    let format = words.windows(2).find_map(|pair| {
        let joined = pair[1].strip_prefix("--format=");
        let format = joined.or((pair[0] == "--format").then_some(&pair[1]));
        format.map(str::to_lowercase)
    });
    match subcommand.map(|pair| &*pair[1]) {
        Some("acquire") => !matches!(format.as_deref(), Some("env" | "json")),
        Some("release") => format.is_some(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_clashes_with_another_flag() {
        command().debug_assert();
    }

    #[test]
    fn only_acquire_and_release_in_sh_format_are_for_eval() {
        for (line, expected) in [
            ("gpudibs acquire --nonsense", true),
            ("gpudibs --dir run acquire --format sh", true),
            ("gpudibs --nonsense acquire --format yaml", true),
            ("gpudibs acquire --nonsense --format json", false),
            ("gpudibs acquire --format=env", false),
            ("gpudibs --dir acquire status", false),
            ("gpudibs run -- acquire", false),
            ("gpudibs release --format sh --nonsense", true),
            ("gpudibs release", false),
            ("gpudibs", false),
        ] {
            let words: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(is_for_eval(&words), expected, "{line}");
        }
    }
}
