//! The grammar of the commands that hold a lease for a shell, or change one.

use clap::{Arg, ArgAction, ArgGroup, Command};

use super::grammar::{flag, requesting, supervising, valued};

/// The flags of `update`, which are the keys of the library's `Update`.
pub const UPDATE_KEYS: [(&str, &str, &str); 4] = [
    (
        "priority",
        "N",
        "Its standing in the queue; higher goes first",
    ),
    (
        "time-limit",
        "[+]DURATION",
        "Its whole held time, or with + that much more, or `none`",
    ),
    (
        "for",
        "[+]DURATION",
        "The same for the term of an `acquire --for` or a `shell`",
    ),
    (
        "note",
        "TEXT",
        "A remark to show in status; an empty one clears it",
    ),
];

pub fn shell(shell: Command) -> Command {
    supervising(requesting(shell))
        .mut_arg("time-limit", |it| it.visible_alias("for"))
        .after_help(
            "It starts $SHELL. `exit` ends the lease, and the end of the lease closes the shell.",
        )
}

fn leases(help: &'static str) -> Arg {
    Arg::new("lease")
        .value_name("LEASE")
        .help(help)
        .num_args(1..)
}

pub fn naming_leases(command: Command) -> Command {
    command.arg(leases("The leases' ids, names or apps").required(true))
}

pub fn evict(evict: Command) -> Command {
    naming_leases(evict).arg(flag(
        "kill",
        "Wait for the end. A holder that gpudibs did not start gets TERM, and KILL after its grace",
    ))
}

pub fn release(release: Command) -> Command {
    let devices = "Give back only these GPUs: indices as nvidia-smi prints them, or UUIDs";
    let format = "Print commands that hide the released GPUs from this shell";
    release
        .arg(leases(
            "The leases' ids, names or apps [default: GPUDIBS_LEASE]",
        ))
        .arg(flag(
            "force",
            "Free the GPUs even if processes still run on them",
        ))
        .arg(
            valued("devices", "LIST", devices)
                .action(ArgAction::Append)
                .conflicts_with("force"),
        )
        .arg(
            valued("format", "FORMAT", format)
                .value_parser(["sh"])
                .ignore_case(true),
        )
}

pub fn update(update: Command) -> Command {
    let which = "Jobs' ids or names, or leases' ids, names or apps [default: GPUDIBS_LEASE]";
    let changes = ArgGroup::new("changes").args(UPDATE_KEYS.map(|(name, ..)| name));
    update
        .arg(leases(which).value_name("JOB|LEASE"))
        .args(UPDATE_KEYS.map(|(name, value_name, help)| valued(name, value_name, help)))
        .group(changes.required(true).multiple(true))
        .after_help("A job's tasks that have not started get the change too, as do its retries.")
}
