//! Threads that end this process while its main thread is blocked, as in a driver that hangs.
//! The pool's next transaction clears up whatever the process leaves behind.

use std::os::fd::{AsFd, BorrowedFd};
use std::thread;
use std::time::{Duration, Instant};

use gpudibs::Pool;

use super::ProcessWatch;
use crate::failure::{Exit, FAILED, Result};
use crate::sys::descriptors::wait_readable;
use crate::sys::process::end_after;
use crate::sys::signals::{Signals, block_all};

/// Runs `work`. If a fatal signal stays unread meanwhile, calls `before_dying` and dies of it.
pub fn interruptibly<T>(
    pool: &Pool,
    signals: &Signals,
    before_dying: fn(),
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    const PATIENCE: Duration = Duration::from_secs(3);
    if pool.simulated().is_some() {
        return work();
    }
    with_watchdog(work, |done| {
        while let Ok([false, _]) = wait_readable([done, Some(signals.as_fd())], None)
            && let Ok([false]) = wait_readable([done], Some(Instant::now() + PATIENCE))
        {
            if let Some(signal) = signals.next_fatal() {
                before_dying();
                end_after(|| Exit::Signal(signal));
            }
        }
    })
}

/// Runs `work`, and exits if `owner` exits or `peer` hangs up meanwhile.
pub fn unless_abandoned<T>(
    owner: &ProcessWatch,
    peer: BorrowedFd,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    with_watchdog(work, |done| {
        let fds = [done, Some(peer), owner.fd()];
        while let Ok([false, hung_up, _]) = wait_readable(fds, owner.next_poll()) {
            if hung_up || owner.has_exited() {
                end_after(|| Exit::Code(FAILED));
            }
        }
    })
}

/// `watch` runs on another thread, and gets a descriptor that is readable once `work` is done.
fn with_watchdog<T>(
    work: impl FnOnce() -> Result<T>,
    watch: impl FnOnce(Option<BorrowedFd>) + Send,
) -> Result<T> {
    // The work matters more than its watchdog.
    let Ok((done, working)) = std::io::pipe() else {
        return work();
    };
    thread::scope(|scope| {
        let watchdog = thread::Builder::new().spawn_scoped(scope, || {
            // Otherwise this thread could take a Ctrl-Z while the main one has the pool's lock.
            block_all();
            watch(Some(done.as_fd()));
        });
        let result = work();
        drop(working);
        // The scope alone would not wait for the thread's exit, and a fork may come next.
        let _ = watchdog.map(|thread| thread.join());
        result
    })
}
