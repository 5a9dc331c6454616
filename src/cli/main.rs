//! The `gpudibs` command. It uses only the library's public API.

// Rust's own start-up would ignore SIGPIPE, hiding the disposition that a command must inherit.
#![cfg_attr(not(test), no_main)]

mod acquire;
mod args;
mod channel;
mod completions;
mod devices;
mod doctor;
mod drain;
mod failure;
#[cfg(test)]
mod generated;
mod given;
mod history;
mod nearest;
mod output;
mod progress;
mod release;
mod run;
mod screen;
mod since;
mod spark;
mod status;
mod steer;
mod sys;
mod table;
mod variables;
mod waiting;
mod watchdog;

use std::ffi::OsString;

use clap::ArgMatches;

use crate::failure::{Exit, Failure, Result};
use crate::given::Given;

fn gpudibs(words: &[OsString]) -> Exit {
    if let Some(given) = Given::of_plain_run(words) {
        return run::run(&given, words).unwrap_or_else(Failure::report);
    }
    let exit = match args::command().try_get_matches_from(words) {
        Ok(matches) => dispatch(&matches, words).unwrap_or_else(Failure::report),
        Err(mut usage) => {
            args::improve_hint(&mut usage, words);
            let _ = usage.print();
            Exit::Code(usage.exit_code())
        }
    };
    if exit != Exit::SUCCESS && args::is_for_eval(words) {
        let _ = output::print(&acquire::failing_command(exit));
    }
    exit
}

fn dispatch(top: &ArgMatches, words: &[OsString]) -> Result<Exit> {
    let (name, matches) = top.subcommand().unwrap_or(("status", top));
    let given = Given::of(matches);
    let options = given.pool_options()?;
    let is_set = |flag| top.get_flag(flag) || matches.get_flag(flag);
    for (flag, _) in args::STATUS_FLAGS {
        let takes_json = matches!(name, "devices" | "history" | "doctor");
        if top.get_flag(flag) && name != "status" && !(flag == "json" && takes_json) {
            return Err(Failure::usage(format!("{name} does not take --{flag}")));
        }
    }
    match name {
        "status" => status::show(&options, is_set),
        "devices" => devices::show(&options, is_set("json")),
        "history" => history::show(&options, matches, is_set("json")),
        "doctor" if matches.get_flag(doctor::PROBE) => doctor::probe(),
        "doctor" => doctor::show(&options, is_set("json"), matches.get_flag("cuda")),
        "metrics" => status::metrics(&options),
        "completions" => completions::show(matches),
        "drain" => drain::drain(&options, matches),
        "undrain" => drain::undrain(&options, matches),
        "run" => run::run(&given, words),
        "acquire" => acquire::acquire(options, &given, matches),
        "release" => release::release(&options, matches),
        "evict" => steer::evict(&options, matches),
        "suspend" => steer::suspend(&options, matches),
        "resume" => steer::resume(&options, matches),
        "spark" => spark::spark(&options, matches),
        _ => unreachable!("clap accepted the unknown command {name}"),
    }
}
