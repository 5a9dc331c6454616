//! How one task stands. Only the task's worker writes this.

use serde::{Deserialize, Serialize};

use crate::failure::Exit;

/// An array has the first of these states that any of its tasks has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    #[default]
    Waiting,
    Blocked,
    Failed,
    Lost,
    Cancelled,
    Skipped,
    Succeeded,
}

impl State {
    pub fn is_over(self) -> bool {
        self > Self::Blocked
    }

    /// Whether `retry` takes it.
    pub fn is_unsuccessful(self) -> bool {
        self.is_over() && self != Self::Succeeded
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Lost => "lost",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
            Self::Succeeded => "succeeded",
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub state: State,
    /// As a shell gives it: 128 and the signal's number, if there was one.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub lease: Option<String>,
    /// Indices, as nvidia-smi printed them at the grant.
    pub gpus: Vec<u32>,
    /// Counts from 1, and grows with `--retries`.
    pub tries: u32,
    pub started_at: Option<u64>,
    pub ended_at: Option<u64>,
    /// Why it is not in the queue, could not start or was cut short.
    pub reason: Option<String>,
}

impl Record {
    pub fn set_exit(&mut self, exit: Exit) {
        self.exit_code = Some(exit.shell_code());
        self.signal = match exit {
            Exit::Signal(signal) => Some(signal),
            Exit::Code(_) => None,
        };
    }
}
