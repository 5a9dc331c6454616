//! Changes a job: through its dispatcher's socket if it has one, and otherwise under the job's lock.

use std::fs::{self, File, Permissions};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::directory::{JobDir, shown};
use super::job::Job;
use super::progress::Progress;
use super::{dispatcher, pause};
use crate::failure::{Context, Failure, Result};
use crate::supervisor::channel::{Channel, Listener};
use crate::sys::descriptors::wait_readable;
use crate::tasks::TaskSet;

const SOCKET: &str = "control";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub enum Change {
    /// The caller goes on to cancel the leases that the tasks have recorded.
    Cancel {
        tasks: TaskSet,
        spares_running: bool,
    },
    Retry(TaskSet),
}

/// How many tasks a retry made pending.
pub type Reply = Result<u64>;

/// A socket's address is too short for most homes, so it goes through the open directory.
fn at_socket<T>(
    dir: &JobDir,
    action: impl FnOnce(&str) -> std::io::Result<T>,
) -> std::io::Result<T> {
    let open = File::open(&dir.path)?;
    action(&format!("/proc/self/fd/{}/{SOCKET}", open.as_raw_fd()))
}

/// For the holder of the job's lock.
pub fn listen(dir: &JobDir) -> Result<Listener> {
    let path = dir.path.join(SOCKET);
    let _ = fs::remove_file(&path);
    let keep_private = || fs::set_permissions(&path, Permissions::from_mode(0o600));
    let listener = at_socket(dir, Listener::bind).and_then(|it| keep_private().map(|()| it));
    listener.cannot(&format!("make the socket {}", shown(&path)))
}

pub fn apply(job: &Job, change: &Change) -> Reply {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(lock) = job.dir.try_lock()? {
            return apply_alone(job, change, lock);
        }
        // A dispatcher that is just starting or ending does not answer.
        if let Ok(dispatcher) = at_socket(&job.dir, Channel::<&Change, Reply>::connect) {
            dispatcher.send(&change);
            if wait_readable([Some(dispatcher.as_fd())], Some(started + PATIENCE))? == [true]
                && let Some(reply) = dispatcher.receive()
            {
                return reply;
            }
        }
        std::thread::sleep(pause(started, Duration::from_millis(100)));
    }
    Err(Failure::busy(format!(
        "the {} process of job {} does not answer; if it is paused, continue it",
        dispatcher::NAME,
        job.dir.id
    )))
}

fn apply_alone(job: &Job, change: &Change, lock: File) -> Reply {
    let mut progress = Progress::read(&job.dir, &job.spec)?;
    progress.catch_up(&job.dir, false)?;
    match change {
        Change::Cancel { .. } => Ok(0),
        Change::Retry(tasks) => {
            let count = progress.retry(&job.dir, tasks)?;
            if count > 0 {
                dispatcher::start(&job.dir, lock, dispatcher::Occasion::Retry)?;
            }
            Ok(count)
        }
    }
}
