//! The `gpudibs` command. It uses only the library's public API.

// Rust's own start-up would ignore SIGPIPE, hiding the disposition that a command must inherit.
#![cfg_attr(not(test), no_main)]

mod args;
mod commands;
mod failure;
mod jobs;
mod spark;
mod supervisor;
mod sys;
mod tasks;
mod ui;

use std::ffi::OsString;

use clap::ArgMatches;

use crate::args::{completions, grammar};
use crate::commands::{
    acquire, container, control, devices, doctor, drain, evict, history, release, run, shell,
    status,
};
use crate::failure::{Exit, Failure, Result};
use crate::jobs::dispatcher;
use crate::ui::output;

fn gpudibs(words: &[OsString]) -> Exit {
    if words.first().is_some_and(|name| name == dispatcher::NAME) {
        return dispatcher::main(words).unwrap_or_else(output::report);
    }
    let exit = match grammar::command().try_get_matches_from(words) {
        Ok(matches) => dispatch(&matches, words).unwrap_or_else(output::report),
        Err(mut usage) => {
            grammar::improve_hint(&mut usage, words);
            let _ = usage.print();
            Exit::Code(usage.exit_code())
        }
    };
    if exit != Exit::SUCCESS && grammar::is_for_eval(words) {
        let _ = output::print(&acquire::failing_command(exit));
    }
    exit
}

fn dispatch(top: &ArgMatches, words: &[OsString]) -> Result<Exit> {
    let (name, matches) = top.subcommand().unwrap_or(("status", top));
    let options = args::pool_options(matches)?;
    let is_set = |flag| top.get_flag(flag) || matches.get_flag(flag);
    for (flag, _) in args::status::FLAGS {
        let takes_json = matches!(name, "devices" | "history" | "doctor" | "jobs");
        if top.get_flag(flag) && name != "status" && !(flag == "json" && takes_json) {
            return Err(Failure::usage(format!("{name} does not take --{flag}")));
        }
    }
    match name {
        "status" => status::show(&options, is_set),
        "devices" => devices::show(&options, is_set("json")),
        "history" => history::show(&options, matches, is_set("json")),
        "doctor" if matches.get_flag(grammar::CUDA_PROBE) => doctor::probe(),
        "doctor" => doctor::show(&options, is_set("json"), matches.get_flag("cuda")),
        "metrics" => status::metrics(&options),
        "completions" => output::print(completions::script(matches)).map(|()| Exit::SUCCESS),
        "drain" => drain::drain(&options, matches),
        "undrain" => drain::undrain(&options, matches),
        "run" => run::run(options, matches, words),
        "shell" => shell::shell(options, matches),
        "submit" => jobs::commands::submit(&options, matches, words),
        "jobs" => jobs::commands::list(matches, is_set("json")),
        "logs" => jobs::commands::logs(matches),
        "wait" => jobs::commands::wait(matches),
        "cancel" => jobs::commands::cancel(&options, matches),
        "retry" => jobs::commands::retry(matches),
        "clean" => jobs::commands::clean(matches),
        "acquire" => acquire::acquire(options, matches),
        "release" => release::release(&options, matches),
        "update" => jobs::commands::update(&options, matches),
        "evict" => evict::evict(&options, matches),
        "suspend" | "resume" => control::change_state(name, &options, matches),
        "docker" | "podman" => container::run(name, options, matches),
        "spark" => spark::spark(&options, matches),
        _ => unreachable!("clap accepted the unknown command {name}"),
    }
}
