//! The command line: its grammar, and the library's values made from what was typed.

pub mod completions;
mod container;
#[cfg(test)]
mod generated;
pub mod grammar;
mod help;
mod jobs;
mod leases;
pub mod status;
mod time;

use std::time::Duration;

use clap::ArgMatches;
use gpudibs::{KEYS, Key, Options, Request, Update};

use self::grammar::POOL_OPTIONS;
use crate::failure::Result;
use crate::supervisor::Survivors;

/// What every pool of the command line is opened with.
pub fn default_options() -> Result<Options> {
    let mut options = Options::new();
    // A waiter, a keeper or a watch would otherwise stand in the way of a GPU's reset.
    options.set("keep-driver", "false")?;
    Ok(options)
}

pub fn pool_options(matches: &ArgMatches) -> Result<Options> {
    let mut options = default_options()?;
    for (name, ..) in POOL_OPTIONS {
        if let Some(value) = matches.get_one::<String>(name) {
            options.set(name, value)?;
        }
    }
    Ok(options)
}

pub fn request(matches: &ArgMatches) -> Result<Request> {
    let mut request = Request::new();
    for key in KEYS {
        for value in key_values(matches, key) {
            request.set(key.name, value)?;
        }
    }
    Ok(request)
}

/// What was typed for `update`, in a form that a job can store.
pub fn update_keys(matches: &ArgMatches) -> Vec<(String, String)> {
    let typed = |(name, ..): &(&str, _, _)| {
        Some((name.to_string(), matches.get_one::<String>(name)?.clone()))
    };
    leases::UPDATE_KEYS.iter().filter_map(typed).collect()
}

pub fn update(keys: &[(String, String)]) -> Result<Update> {
    let mut update = Update::new();
    for (key, value) in keys {
        update.set(key, value)?;
    }
    Ok(update)
}

/// What was typed for a request key. A flag's value is `true`.
pub fn key_values<'a>(matches: &'a ArgMatches, key: &Key) -> Vec<&'a str> {
    match key.value_name {
        Some(_) => values(matches, key.name),
        None => Vec::from_iter(matches.get_flag(key.name).then_some("true")),
    }
}

pub fn values<'a>(matches: &'a ArgMatches, name: &str) -> Vec<&'a str> {
    let values = matches.get_many::<String>(name).unwrap_or_default();
    values.map(String::as_str).collect()
}

/// The value of an option that has a default, in lower case.
pub fn choice(matches: &ArgMatches, name: &str) -> String {
    values(matches, name).concat().to_lowercase()
}

/// How long to wait; `None` is for ever.
pub fn timeout(matches: &ArgMatches) -> Option<Duration> {
    let no_wait = matches.get_flag("no-wait").then_some(Duration::ZERO);
    no_wait.or(matches.get_one("timeout").copied())
}

pub fn survivors(matches: &ArgMatches) -> Survivors {
    match choice(matches, "survivors").as_str() {
        "kill" => Survivors::Kill,
        _ => Survivors::Keep,
    }
}
