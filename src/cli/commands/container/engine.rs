//! Docker or Podman, through its own command.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use gpudibs::printable;

use crate::failure::{Context, Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Docker,
    Podman,
}

/// A container, as its engine reports it.
pub enum State {
    /// It has not started.
    Created,
    Running(u32),
    Exited(i32),
    Removed,
}

pub struct Engine {
    pub program: String,
    pub kind: Kind,
}

impl Engine {
    pub fn new(program: &str) -> Self {
        let kind = match program {
            "podman" => Kind::Podman,
            _ => Kind::Docker,
        };
        let program = program.to_owned();
        Self { program, kind }
    }

    pub fn command(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words);
        command
    }

    /// The command's output. A failure has the engine's own message.
    pub fn output(&self, command: &mut Command) -> Result<String> {
        let output = command.stdin(Stdio::null()).output();
        let output = output.cannot(&format!("run {}", self.program))?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(Failure::other(printable(&text(&output.stderr)))),
        }
    }

    pub fn ask(&self, words: &[&str]) -> Result<String> {
        self.output(&mut self.command(words))
    }

    /// `None` if the engine does not answer.
    pub fn inspect(&self, id: &str) -> Option<State> {
        const FORMAT: &str = "--format={{.State.Status}} {{.State.Pid}} {{.State.ExitCode}}";
        let answer = match self.ask(&["container", "inspect", FORMAT, id]) {
            Ok(answer) => answer,
            Err(failure) => {
                let is_gone = failure
                    .message?
                    .to_lowercase()
                    .contains("no such container");
                return is_gone.then_some(State::Removed);
            }
        };
        let [status, pid, code] = answer.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some(match (status, pid.parse().ok()?) {
            ("created" | "configured", _) => State::Created,
            (_, 0) => State::Exited(code.parse().ok()?),
            (_, pid) => State::Running(pid),
        })
    }
}
