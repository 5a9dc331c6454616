//! The process that runs a job's tasks, one at a time, as its dispatcher hands them out.

use std::ffi::OsString;
use std::os::fd::AsRawFd;

use super::directory::{JobDir, Lock};
use super::spec::Spec;
use super::task::{LastPool, Order, Report, Task};
use crate::failure::{Exit, Result};
use crate::supervisor::channel::Channel;
use crate::sys::signals::Signals;
use crate::sys::{descriptors, process};

/// `parent` is the dispatcher's pid. After a failure the task has no result, and so is lost.
pub fn main(
    dir: &JobDir,
    spec: &Spec,
    parent: u32,
    dispatcher: &Channel<Report, Order>,
) -> Result<Exit> {
    // A script's `kill 0` must not reach the other tasks.
    let _ = rustix::process::setsid();
    let _ = rustix::thread::set_name(crate::sys::process::WORKER_NAME);
    let signals = Signals::block()?;
    let last_pool = LastPool::default();
    while let Some((number, command)) = next_task(dispatcher) {
        let lock = dir.share(Lock::Task(number))?;
        // If the dispatcher died before the lock was taken, `retry` may have the task already.
        if !process::is_parent(parent) {
            break;
        }
        // What the last task sent to its process group is not for this one.
        while signals.next().is_some() {}
        let task = Task::new(dir, spec, number, dispatcher, &last_pool);
        if !task.run(&command, lock.as_raw_fd(), &signals)? {
            break;
        }
        descriptors::close_standard_streams();
    }
    Ok(Exit::SUCCESS)
}

fn next_task(dispatcher: &Channel<Report, Order>) -> Option<(u32, Vec<OsString>)> {
    std::iter::from_fn(|| dispatcher.receive()).find_map(|order| match order {
        Order::Start(number, command) => Some((number, command)),
        // It came too late for the last task.
        Order::Cancel => None,
    })
}
