//! The layout of help. `-h` has what is common, and `--help` has everything.

use clap::builder::Styles;
use clap::{Arg, Command};
use gpudibs::{KEYS, Key};

/// Commands or keys of one kind.
pub struct Group {
    pub heading: &'static str,
    common: &'static [&'static str],
    rare: &'static [&'static str],
}

impl Group {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.common.iter().chain(self.rare).copied()
    }
}

pub const COMMAND_GROUPS: [Group; 4] = [
    Group {
        heading: "Use GPUs",
        common: &["run", "shell", "docker", "update", "release"],
        rare: &["podman", "acquire", "spark"],
    },
    Group {
        heading: "Run jobs in the background",
        common: &["submit", "jobs", "logs", "wait", "cancel", "retry"],
        rare: &["clean"],
    },
    Group {
        heading: "See who has what",
        common: &["status", "history"],
        rare: &["devices", "metrics"],
    },
    Group {
        heading: "Look after the host",
        common: &["doctor", "evict"],
        rare: &["drain", "undrain", "suspend", "resume", "completions"],
    },
];

pub const KEY_GROUPS: [Group; 5] = [
    Group {
        heading: "GPUs",
        common: &["gpus", "devices", "gpu-mem"],
        rare: &[
            "min-gpu-mem",
            "model",
            "nvlink",
            "mig",
            "prefer",
            "within",
            "ignore-unmanaged",
            "export-uuids",
        ],
    },
    Group {
        heading: "Time and priority",
        common: &["time-limit", "priority"],
        rare: &["idle-timeout", "preemptible", "requeue", "grace", "queue"],
    },
    Group {
        heading: "Names",
        common: &["name"],
        rare: &["note", "restart-window", "user"],
    },
    Group {
        heading: "Other resources",
        common: &[],
        rare: &["ports", "cpus", "host-mem", "disk", "resource"],
    },
    Group {
        heading: "Gangs",
        common: &[],
        rare: &["gang", "group", "app", "claim-within"],
    },
];

/// Each command shows those that call it. `gpudibs` itself shows the first three.
const EXAMPLES: &[&str] = &[
    "gpudibs run -g 2 -- python train.py",
    "gpudibs submit --array 1-30%4 -- ./trial {task}",
    "gpudibs shell --for 2h",
    "gpudibs run --gpu-mem 20G --time-limit 4h -- ./serve",
    "gpudibs submit --lines commands.txt --begin 22:00",
    "gpudibs docker run -g 2 -- --rm --init my-image python train.py",
    "gpudibs podman run -g 2 -- --rm --init my-image python train.py",
    "gpudibs update train --time-limit +1h",
    "gpudibs update sweep.20-30 --priority 5",
    "eval \"$(gpudibs acquire -g 2 --owner $$)\"",
    "gpudibs acquire --for 1h --format env",
    "gpudibs release train --devices 2,3",
    "eval \"$(gpudibs release --format sh)\"",
    "gpudibs spark discover --gpus 2 --timeout 5m",
    "gpudibs spark check master.json",
    "gpudibs jobs sweep --failed",
    "gpudibs logs -f sweep.3",
    "gpudibs wait sweep --timeout 8h",
    "gpudibs cancel sweep --waiting",
    "gpudibs retry --failed",
    "gpudibs clean --older-than 30d",
    "gpudibs status --mine --watch",
    "gpudibs status --by-user",
    "gpudibs history --since 30d --summary",
    "gpudibs devices --json > host.json",
    "gpudibs metrics > gpudibs.prom",
    "gpudibs doctor --cuda",
    "gpudibs drain 3 5-6 --reason \"ECC errors\"",
    "gpudibs undrain 3 5-6",
    "gpudibs evict --kill notebook",
    "gpudibs suspend train",
    "gpudibs resume train",
    "source <(gpudibs completions bash)",
];

/// The request keys in the order of help, each with its heading and whether it is common.
pub fn keys() -> impl Iterator<Item = (&'static Key, &'static str, bool)> {
    KEY_GROUPS.iter().flat_map(|group| {
        let keys = group
            .names()
            .filter_map(|name| KEYS.iter().find(|key| key.name == name));
        keys.map(|key| (key, group.heading, group.common.contains(&key.name)))
    })
}

/// Leaves a flag to `--help`.
pub fn rare(arg: Arg) -> Arg {
    arg.hide_short_help(true)
}

/// `path` is what follows `gpudibs`, such as `docker run`.
pub fn examples(path: &str) -> impl Iterator<Item = &'static str> {
    let call = format!("gpudibs {path} ");
    EXAMPLES
        .iter()
        .copied()
        .filter(move |it| it.contains(&call))
}

pub fn with_examples(command: Command, path: &str) -> Command {
    let usual = "{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}{after-help}";
    command.help_template(format!(
        "{usual}\n\n{}",
        section("Examples", examples(path))
    ))
}

/// Lists the commands by task, which clap cannot do.
pub fn with_commands_by_task(top: Command) -> Command {
    let literal = *Styles::default().get_literal();
    let row = |name: &str| {
        let about = top.find_subcommand(name).and_then(Command::get_about);
        format!(
            "{literal}{name:13}{literal:#}{}",
            about.cloned().unwrap_or_default()
        )
    };
    let (mut short, mut long) = (Vec::new(), Vec::new());
    for group in &COMMAND_GROUPS {
        short.push(section(
            group.heading,
            group.common.iter().copied().map(row),
        ));
        long.push(section(group.heading, group.names().map(row)));
    }
    let rare = Vec::from_iter(COMMAND_GROUPS.iter().flat_map(|it| it.rare).copied());
    short.push(section("More commands", [rare.join(", ")]));
    let options = section("Options", [""; 0]);
    let examples = section("Examples", &EXAMPLES[..3]);
    top.before_help(short.join("\n\n"))
        .before_long_help(long.join("\n\n"))
        .help_template(format!(
            "{{about}}\n{{usage-heading}} {{usage}}\n\n{{before-help}}{options}\n{{options}}\n\n{examples}"
        ))
}

fn section(heading: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let header = *Styles::default().get_header();
    let mut text = format!("{header}{heading}:{header:#}");
    for line in lines {
        text.extend(["\n  ", line.as_ref()]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::grammar;

    fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names
    }

    /// What `gpudibs PATH FLAG` prints on 80 columns, for every command.
    fn every_help(flag: &str) -> Vec<String> {
        let top = grammar::built();
        let mut paths = vec![String::new()];
        paths.extend(top.get_subcommands().map(|it| it.get_name().to_owned()));
        paths.extend(grammar::leaves(&top).into_iter().map(|(path, _)| path));
        let help = |path: String| {
            let line = format!("gpudibs {path} {flag}");
            let parsed = grammar::command()
                .term_width(80)
                .try_get_matches_from(line.split_whitespace());
            parsed.unwrap_err().to_string()
        };
        paths.into_iter().map(help).collect()
    }

    #[test]
    fn every_command_and_key_is_in_one_group() {
        let top = grammar::command();
        assert_eq!(
            sorted(COMMAND_GROUPS.iter().flat_map(Group::names)),
            sorted(top.get_subcommands().map(Command::get_name)),
            "add the command to COMMAND_GROUPS"
        );
        assert_eq!(
            sorted(KEY_GROUPS.iter().flat_map(Group::names)),
            sorted(KEYS.iter().map(|key| key.name)),
            "add the key to KEY_GROUPS"
        );
    }

    #[test]
    fn short_help_fits_40_lines_of_80_columns() {
        for help in every_help("-h") {
            let rows = help.lines().map(|line| line.len().div_ceil(80).max(1));
            assert!(rows.sum::<usize>() <= 40, "{help}");
        }
    }

    #[test]
    fn help_ends_with_examples() {
        for help in every_help("--help") {
            let (_, examples) = help.split_once("\nExamples:\n").expect(&help);
            let is_example = |line: &str| EXAMPLES.contains(&line.trim());
            assert!(
                !examples.is_empty() && examples.lines().all(is_example),
                "{help}"
            );
        }
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for example in EXAMPLES {
            let call = &example[example.find("gpudibs").unwrap()..];
            let call = call.split([')', '>']).next().unwrap().replace("$$", "1");
            let parsed = grammar::command().try_get_matches_from(shlex::split(&call).unwrap());
            assert!(parsed.is_ok(), "{example}: {parsed:?}");
        }
    }
}
