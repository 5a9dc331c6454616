//! The three ways in which `acquire` prints a lease.

use gpudibs::{Grant, LeaseId};
use serde_json::{Map, Value, json};

use crate::commands::shell_env::ShellEnv;
use crate::failure::{Exit, Failure, Result};
use crate::ui::output::inert_json;

#[derive(Clone, Copy)]
pub enum Format {
    /// For `eval`.
    Sh,
    /// Bare `NAME=value` lines, for an environment file.
    Env,
    Json,
}

impl Format {
    pub fn render(self, id: LeaseId, grant: &Grant) -> Result<String> {
        match self {
            Self::Sh => Ok(ShellEnv::entering(id, grant).script()),
            Self::Env => grant
                .env
                .iter()
                .map(|(name, value)| env_line(name, value))
                .collect(),
            Self::Json => Ok(inert_json(&format!("{:#}", document(id, grant)))),
        }
    }
}

/// Gives `eval` our exit status, which would otherwise be lost to `set -e`.
pub fn failing_command(exit: Exit) -> String {
    format!("(exit {})\n", exit.shell_code())
}

fn env_line(name: &str, value: &str) -> Result<String> {
    if value.contains(['\n', '\r']) {
        return Err(Failure::usage(format!(
            "{name} has a line break, which --format env cannot carry; use sh or json"
        )));
    }
    Ok(format!("{name}={value}\n"))
}

fn document(id: LeaseId, grant: &Grant) -> Value {
    let devices = grant.devices.iter().map(|device| {
        json!({
            "index": device.index,
            "uuid": device.uuid,
            "name": device.name,
            "memory_total": device.memory_total,
        })
    });
    let env = grant.env.iter().cloned();
    json!({
        "id": id,
        "attempt": grant.attempt,
        "within": grant.within,
        "devices": devices.collect::<Vec<_>>(),
        "env": env.map(|(name, value)| (name, value.into())).collect::<Map<_, _>>(),
    })
}
