//! The grammar of `gpudibs docker` and `gpudibs podman`.

use std::ffi::OsString;

use clap::{Arg, Command, value_parser};

use super::grammar::requesting;
use super::help::with_examples;

pub fn engine(engine: Command) -> Command {
    let arguments = Arg::new("arguments")
        .value_name("ARGS")
        .help("What the engine's own run takes: options, an image and a command, after --")
        .required(true)
        .num_args(1..)
        .last(true)
        .value_parser(value_parser!(OsString));
    let run = Command::new("run")
        .about("Run a container on leased GPUs")
        .after_help("The lease lasts as long as the container, also with -d.");
    let run = with_examples(run, &format!("{} run", engine.get_name()));
    engine
        .subcommand_required(true)
        .subcommand(requesting(run).arg(arguments))
}
