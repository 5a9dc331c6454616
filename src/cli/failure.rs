//! How the program ends, and the exit code of each kind of failure.

use std::fmt::Display;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use gpudibs::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

const USAGE: i32 = 2;
/// `EX_TEMPFAIL`: worth trying again.
const BUSY: i32 = 75;
pub const FAILED: i32 = 125;
pub const NOT_EXECUTABLE: i32 = 126;
pub const NOT_FOUND: i32 = 127;

pub type Result<T> = std::result::Result<T, Failure>;

/// How a process ended, or is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    /// What `$?` would be.
    pub fn shell_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl From<Exit> for ExitStatus {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Code(code) => Self::from_raw(libc::W_EXITCODE(code, 0)),
            Exit::Signal(signal) => Self::from_raw(libc::W_EXITCODE(0, signal)),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub exit: Exit,
    pub message: Option<String>,
    /// It comes from the state of the host, so the same step may succeed later.
    pub may_pass: bool,
    /// Somebody's command ended the request before its command could start.
    pub is_cancellation: bool,
}

impl Failure {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self {
            exit: Exit::Code(code),
            message: Some(message.to_string()),
            may_pass: false,
            is_cancellation: false,
        }
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(USAGE, message)
    }

    pub fn busy(message: impl Display) -> Self {
        Self::new(BUSY, message)
    }

    pub fn other(message: impl Display) -> Self {
        Self::new(FAILED, message)
    }

    pub fn cancelled() -> Self {
        Self {
            is_cancellation: true,
            ..Self::other("cancelled")
        }
    }

    /// Ends the program by `signal`, in silence.
    pub fn interrupted(signal: i32) -> Self {
        Self {
            exit: Exit::Signal(signal),
            message: None,
            may_pass: false,
            is_cancellation: false,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.exit == Exit::Code(BUSY)
    }

    pub fn is_interruption(&self) -> bool {
        matches!(self.exit, Exit::Signal(_))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let code = match error.kind() {
            InvalidRequest => USAGE,
            Busy | LockTimeout => BUSY,
            _ => FAILED,
        };
        let is_final = matches!(
            error.kind(),
            Busy | Impossible | InvalidRequest | Cancelled | Ended | NotFound | InUse | Internal
        );
        Self {
            may_pass: !is_final,
            is_cancellation: matches!(error.kind(), Cancelled | Ended),
            ..Self::new(code, error)
        }
    }
}

pub trait Context<T> {
    /// Names a failed system call; `action` completes "cannot ...".
    fn cannot(self, action: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: &str) -> Result<T> {
        self.map_err(|cause| Failure {
            may_pass: true,
            ..Failure::other(Error::io(action, cause))
        })
    }
}
