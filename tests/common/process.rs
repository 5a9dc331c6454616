//! Child processes that cannot hang a test or outlive it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use super::poll;

/// Guarded ways to start a `Command`. Both replace its standard streams.
pub trait Run {
    /// Starts it in a process group of its own, with a pipe for stdin.
    fn start(&mut self) -> Process;

    /// Runs it to its end, with an empty stdin.
    #[track_caller]
    fn run(&mut self) -> Finished {
        self.start().finish()
    }
}

impl Run for Command {
    #[track_caller]
    fn start(&mut self) -> Process {
        let (stdout, stderr) = (capture_file(), capture_file());
        self.process_group(0)
            .stdin(Stdio::piped())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let arguments: Vec<_> = self.get_args().collect();
        let mut command = format!("{:?} {arguments:?}", self.get_program());
        command = command.chars().take(500).collect();
        let child = self.spawn().unwrap_or_else(|e| panic!("{command}: {e}"));
        Process {
            command,
            child,
            stdout,
            stderr,
        }
    }
}

/// A file, as a pipe would fill up, or stay open while descendants live.
fn capture_file() -> File {
    let file = tempfile::tempfile().unwrap();
    fcntl_setfl(&file, OFlags::APPEND).unwrap();
    file
}

fn captured(file: &File) -> String {
    let mut content = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut content, 0).unwrap();
    String::from_utf8_lossy(&content).into_owned()
}

/// A child whose process group is killed on drop.
///
/// It stays a zombie until then, so that its id cannot pass to a stranger.
pub struct Process {
    command: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        captured(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        captured(&self.stderr)
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    pub fn signal_group(&self, which: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.child), which);
    }

    /// The outcome, if it has ended.
    pub fn try_wait(&self) -> Option<Finished> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).unwrap()?;
        Some(Finished {
            command: self.command.clone(),
            code: status.exit_status(),
            signal: status.terminating_signal(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        })
    }

    #[track_caller]
    pub fn wait(&self) -> Finished {
        match poll(|| self.try_wait()) {
            Some(finished) => finished,
            None => panic!("{} did not end; stderr: {}", self.command, self.stderr()),
        }
    }

    /// Closes stdin and waits.
    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        self.close_stdin();
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub command: String,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }
}

/// Signals a process that the test started, directly or not. It may be gone already.
pub fn signal(pid: u32, which: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), which);
}

/// A zombie does not run.
pub fn is_running(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ")
        .is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}

pub fn is_stopped(pid: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.contains("State:\tT")
}
