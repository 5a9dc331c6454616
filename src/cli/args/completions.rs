//! `gpudibs completions`. The scripts are made ahead of time, to keep their generator out of the binary.

use clap::ArgMatches;

pub const SCRIPTS: [(&str, &str); 3] = [
    (
        "bash",
        include_str!("../../../packaging/generated/gpudibs.bash"),
    ),
    (
        "zsh",
        include_str!("../../../packaging/generated/gpudibs.zsh"),
    ),
    (
        "fish",
        include_str!("../../../packaging/generated/gpudibs.fish"),
    ),
];

pub fn script(matches: &ArgMatches) -> &'static str {
    let wanted = super::choice(matches, "shell");
    let script = SCRIPTS.iter().find(|(shell, _)| *shell == wanted);
    script.map_or("", |(_, script)| script)
}
