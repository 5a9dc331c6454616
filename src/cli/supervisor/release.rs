//! Releases a lease whose job has ended, even while another program is stopped with the lock.

use std::time::Duration;

use gpudibs::{ErrorKind, Lease};

use crate::failure::Exit;
use crate::sys::{process, signals};

const RETRY: Duration = Duration::from_millis(100);

/// If the lock is stuck, a forked process stays behind to try again. That process has the keep
/// descriptor, so nobody takes the lease for crashed meanwhile.
pub fn release(lease: &Lease, exit: Option<Exit>) -> gpudibs::Result<()> {
    let Some(mut attempt) = lease.attempt() else {
        return lease.release();
    };
    exit.into_iter().for_each(|it| attempt.set_exit(it.into()));
    let is_locked_out = |tried: &gpudibs::Result<()>| {
        tried
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::LockTimeout)
    };
    let tried = attempt.release();
    if is_locked_out(&tried) && matches!(process::fork(), Ok(None)) {
        process::end_after(|| {
            signals::block_all();
            process::become_keeper();
            process::leave_caller();
            while is_locked_out(&attempt.release()) {
                std::thread::sleep(RETRY);
            }
            Exit::SUCCESS
        });
    }
    tried
}

/// Whether a restart window applies. Ctrl-C is no failure: the user is done with the command.
pub fn has_failed(exit: Exit) -> bool {
    exit != Exit::SUCCESS && exit.shell_code() != Exit::Signal(libc::SIGINT).shell_code()
}

/// For the history, when the lease outlasts the command.
pub fn record_exit(lease: &Lease, exit: Exit) {
    if let Some(mut attempt) = lease.attempt() {
        attempt.set_exit(exit.into());
        let _ = attempt.record_exit();
    }
}
