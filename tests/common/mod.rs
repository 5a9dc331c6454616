//! What the black-box tests share: a pool of their own, guarded processes, and waiting.

// Each test binary uses only a part.
#![allow(dead_code, unused_imports)]

mod job;
mod pool;
mod process;
mod signals;
mod state;
mod status;
mod terminal;
mod tools;

pub use job::Job;
pub use pool::{Identity, TestPool};
pub use process::{Finished, Process, Run, is_running, is_stopped, signal};
pub use rustix::process::Signal;
pub use signals::with_default_signals;
pub use state::{LEDGER_FILES, set_mode};
pub use status::Status;
pub use terminal::{CTRL_BACKSLASH, CTRL_C, CTRL_Z, Terminal};
pub use tools::{BINARY, c_compiler, compile_c, project_path, venv};

use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Polls until `probe` has a value. `None` once the deadline has passed.
pub fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > DEADLINE {
            return found;
        }
        let pause = start.elapsed() / 4;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

/// Waits for `probe` to have a value. `what` completes "timed out waiting for ...".
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(found) => found,
        None => panic!("timed out waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
