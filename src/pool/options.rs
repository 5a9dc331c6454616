//! How a pool is opened.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::environment::Environment;
use crate::units::{parse_count, parse_duration, parse_flag};
use crate::{Error, Result, program, text};

const NAMES: [&str; 6] = [
    "dir",
    "simulate",
    "lock-timeout",
    "owner",
    "command",
    "keep-driver",
];

/// How to open a [`Pool`](crate::Pool).
///
/// | Key | Value |
/// |---|---|
/// | `dir` | The state directory, in place of `GPUDIBS_DIR` |
/// | `simulate` | A built-in machine or a machine file, in place of `GPUDIBS_SIMULATE` |
/// | `lock-timeout` | How long to bear with a process that keeps the pool locked (5s) |
/// | `owner` | The pid on whose behalf leases are taken. They last while it does |
/// | `command` | The name of a command that this process supervises under its leases. Others then need `force` to release them |
/// | `keep-driver` | Whether NVML stays open between calls (true). That is quicker, but blocks a reset of any GPU |
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) dir: Option<PathBuf>,
    pub(super) simulate: Option<String>,
    pub(super) lock_timeout: Option<Duration>,
    pub(super) owner: Option<u32>,
    pub(super) command: Option<String>,
    pub(super) script: Option<String>,
    pub(super) keep_driver: Option<bool>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether these options, or else the environment, name a simulated machine.
    pub fn is_simulated(&self) -> bool {
        self.simulate.is_some() || Environment::read().simulate.is_some()
    }

    /// Sets the option `command` from a command line. Only the name of its program is stored, and that
    /// of its script if the program is an interpreter.
    pub fn set_command(&mut self, command: &[OsString]) -> &mut Self {
        let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy()));
        (self.command, self.script) = (Some(program::name(&words)), program::script(&words));
        self
    }

    /// Sets one option. A failure leaves the options as they were.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let outcome = match key {
            "dir" => text::label(value).map(|dir| self.dir = Some(dir.into())),
            "simulate" => text::label(value).map(|name| self.simulate = Some(name)),
            "lock-timeout" => parse_duration(value).map(|time| self.lock_timeout = Some(time)),
            "owner" => parse_count(value).map(|pid| self.owner = Some(pid)),
            "command" => text::free_text(value).map(|name| self.command = Some(name)),
            "keep-driver" => parse_flag(value).map(|keep| self.keep_driver = Some(keep)),
            _ => return Err(Error::invalid(text::unknown("option", key, NAMES))),
        };
        outcome.map_err(|error| Error::invalid(format!("{key}: {error}")))?;
        Ok(self)
    }
}
