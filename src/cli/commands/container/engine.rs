//! Docker or Podman, through its own command.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::process::{Command, Stdio};

use gpudibs::printable;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, setsid, waitpid};
use serde_json::Value;

use crate::failure::{Context, Failure, NOT_EXECUTABLE, NOT_FOUND, Result};
use crate::sys::exec::exec;
use crate::sys::process;
use crate::sys::signals::Signals;
use crate::ui::output::report;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Docker,
    Podman,
}

/// A container, as its engine reports it.
pub enum State {
    /// It has not started. After Podman's `init` it has a process already.
    Created(Option<u32>),
    Running(u32),
    Exited(i32),
    Removed,
}

/// Where one of the engine's commands runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Session {
    Ours,
    /// Out of reach of the terminal's signals. The command dies with this process.
    Own,
}

pub struct Engine<'a> {
    pub program: &'a str,
    pub kind: Kind,
    /// A daemon may be in another PID namespace. Podman by itself runs in ours.
    pub is_daemon: bool,
    pub signals: &'a Signals,
}

impl<'a> Engine<'a> {
    /// Fails unless the engine answers, and runs its containers on this host.
    pub fn connect(program: &'a str, signals: &'a Signals) -> Result<Self> {
        let mut engine = Self {
            program,
            kind: Kind::Docker,
            is_daemon: true,
            signals,
        };
        let info = engine.ask(&["info", "--format={{json .}}"]);
        signals.check()?;
        let info: Value = serde_json::from_str(&info?).cannot(&format!("read `{program} info`"))?;
        if let Some(error) = info["ServerErrors"][0].as_str() {
            return Err(Failure::other(printable(error)));
        }
        // Podman is often installed under the name `docker`.
        let [name, kernel] = match info.get("host") {
            Some(host) => {
                engine.kind = Kind::Podman;
                engine.is_daemon = host["serviceIsRemote"] == true;
                [&host["hostname"], &host["kernel"]]
            }
            None => [&info["Name"], &info["KernelVersion"]],
        }
        .map(|value| value.as_str().unwrap_or_default());
        let here = rustix::system::uname();
        if [here.nodename(), here.release()].map(|it| it.to_string_lossy()) != [name, kernel] {
            return Err(Failure::other(format!(
                "{program} runs its containers on {} (Linux {}), but gpudibs leases the GPUs of \
                 this host; run gpudibs where the engine runs",
                printable(name),
                printable(kernel)
            )));
        }
        Ok(engine)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(words);
        command
    }

    /// Starts the command with our caller's signal mask, which a Podman container would inherit.
    pub fn spawn(&self, command: &mut Command, session: Session) -> Result<u32> {
        let Some(child) = process::fork()? else {
            process::end_after(|| {
                if session == Session::Own {
                    let _ = setsid();
                    let _ = set_parent_process_death_signal(Some(Signal::KILL));
                }
                let cause = exec(command, [None, None], self.signals);
                let (code, why) = match cause.kind() {
                    ErrorKind::NotFound => (NOT_FOUND, "not found on PATH".to_owned()),
                    _ => (NOT_EXECUTABLE, cause.to_string()),
                };
                report(Failure::new(
                    code,
                    format!("cannot run {}: {why}", self.program),
                ))
            })
        };
        Ok(child)
    }

    /// Starts the command with its output going to memory.
    pub fn call(&self, command: &mut Command) -> Result<Call> {
        let file = || memfd_create(c"output", MemfdFlags::CLOEXEC).map(File::from);
        let [stdout, stderr] = [file(), file()].map(|it| it.cannot("capture a command's output"));
        let (stdout, stderr) = (stdout?, stderr?);
        let share = |file: &File| file.try_clone().cannot("capture a command's output");
        command.stdout(share(&stdout)?).stderr(share(&stderr)?);
        let pid = self.spawn(command, Session::Ours)?;
        Ok(Call {
            pid,
            stdout,
            stderr,
        })
    }

    pub fn output(&self, command: &mut Command) -> Result<String> {
        Ok(self.call(command.stdin(Stdio::null()))?.finish()?.0)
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
                let message = failure.message?.to_lowercase();
                return message
                    .contains("no such container")
                    .then_some(State::Removed);
            }
        };
        let [status, pid, code] = answer.split(' ').collect::<Vec<_>>().try_into().ok()?;
        let pid = Some(pid.parse().ok()?).filter(|&pid| pid != 0);
        Some(match (status, pid) {
            ("created" | "configured" | "initialized", _) => State::Created(pid),
            (_, Some(pid)) => State::Running(pid),
            (_, None) => State::Exited(code.parse().ok()?),
        })
    }
}

/// One of the engine's commands, which may still run.
pub struct Call {
    pub pid: u32,
    stdout: File,
    stderr: File,
}

impl Call {
    /// Waits for its output and its warnings. A failure has the engine's own message.
    pub fn finish(self) -> Result<(String, String)> {
        let wait = || waitpid(Pid::from_raw(self.pid as i32), WaitOptions::empty());
        let status = rustix::io::retry_on_intr(wait).cannot("wait for the engine")?;
        let [stdout, stderr] = [self.stdout, self.stderr].map(text_of);
        let message = stderr.trim_start_matches("gpudibs: ");
        match status.and_then(|(_, status)| status.exit_status()) {
            Some(0) => Ok((stdout, stderr)),
            Some(code @ (NOT_EXECUTABLE | NOT_FOUND)) => Err(Failure::new(code, message)),
            _ if message.is_empty() => Err(Failure::other("the engine failed, and gave no reason")),
            _ => Err(Failure::other(message)),
        }
    }
}

fn text_of(mut file: File) -> String {
    let mut bytes = Vec::new();
    let _ = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.trim().lines().map(printable).collect();
    lines.join("\n")
}
