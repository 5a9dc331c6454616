//! The grammar of `gpudibs docker` and `gpudibs podman`.

use std::ffi::OsString;

use clap::{Arg, Command, value_parser};

use super::grammar::requesting;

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
        .after_help(
            "The lease lasts as long as the container, also with -d. The exit status is the\n\
             container's, or: 2 bad usage or value, 75 busy or timed out, 125 any other failure.\n\
             An evicted container gets its stop signal, and KILL after its grace.",
        );
    engine
        .subcommand_required(true)
        .subcommand(requesting(run).arg(arguments))
}
