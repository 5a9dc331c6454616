//! Statuses and errors.

use std::ffi::{CString, c_char};

use super::boundary::{answer, free};
use super::convert::STATUS_NAMES;
use super::memory::c_string;
use crate::{Error, ErrorKind};

/// How a call went: GPUDIBS_OK, GPUDIBS_PENDING or a failure. Values are only ever added.
pub type gpudibs_status = i32;

/// Success.
pub const GPUDIBS_OK: gpudibs_status = 0;
/// Not a failure: the request still waits, and keeps its place in the queue.
pub const GPUDIBS_PENDING: gpudibs_status = 1;
/// An argument is NULL, is not UTF-8, or is a number that the function does not take.
pub const GPUDIBS_INVALID_ARGUMENT: gpudibs_status = 2;
/// The request could fit, but did not in the time allowed. The message names who is in the way.
pub const GPUDIBS_BUSY: gpudibs_status = 3;
/// The request can never fit.
pub const GPUDIBS_IMPOSSIBLE: gpudibs_status = 4;
/// A key or value is wrong, or the call makes no sense in the lease's state.
pub const GPUDIBS_INVALID_REQUEST: gpudibs_status = 5;
/// NVML is missing, the driver is not loaded, or the two do not match.
pub const GPUDIBS_NO_DRIVER: gpudibs_status = 6;
/// The wait was cancelled.
pub const GPUDIBS_CANCELLED: gpudibs_status = 7;
/// The lease has ended.
pub const GPUDIBS_ENDED: gpudibs_status = 8;
/// No such lease or process.
pub const GPUDIBS_NOT_FOUND: gpudibs_status = 9;
/// The caller may not do this, or may not use the state directory.
pub const GPUDIBS_PERMISSION_DENIED: gpudibs_status = 10;
/// A live process stands in the way.
pub const GPUDIBS_IN_USE: gpudibs_status = 11;
/// `config.toml` is wrong.
pub const GPUDIBS_BAD_CONFIG: gpudibs_status = 12;
/// The ledger is unreadable while leases are still alive.
pub const GPUDIBS_LEDGER_DAMAGED: gpudibs_status = 13;
/// A later version of gpudibs wrote the ledger.
pub const GPUDIBS_LEDGER_TOO_NEW: gpudibs_status = 14;
/// Another process would not let go of the pool's lock.
pub const GPUDIBS_LOCK_TIMEOUT: gpudibs_status = 15;
/// A documented limit was reached.
pub const GPUDIBS_LIMIT: gpudibs_status = 16;
/// The operating system refused.
pub const GPUDIBS_IO: gpudibs_status = 17;
/// A bug in gpudibs.
pub const GPUDIBS_INTERNAL: gpudibs_status = 18;

/// A failure: its status and a message.
pub struct gpudibs_error {
    status: gpudibs_status,
    message: CString,
}

impl gpudibs_error {
    pub(super) fn argument(name: &str, fault: &str) -> Self {
        Self {
            status: GPUDIBS_INVALID_ARGUMENT,
            message: c_string(format!("the argument `{name}` {fault}")),
        }
    }

    pub(super) fn status(&self) -> gpudibs_status {
        self.status
    }
}

impl From<Error> for gpudibs_error {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Busy => GPUDIBS_BUSY,
            ErrorKind::Impossible => GPUDIBS_IMPOSSIBLE,
            ErrorKind::InvalidRequest => GPUDIBS_INVALID_REQUEST,
            ErrorKind::NoDriver => GPUDIBS_NO_DRIVER,
            ErrorKind::Cancelled => GPUDIBS_CANCELLED,
            ErrorKind::Ended => GPUDIBS_ENDED,
            ErrorKind::NotFound => GPUDIBS_NOT_FOUND,
            ErrorKind::PermissionDenied => GPUDIBS_PERMISSION_DENIED,
            ErrorKind::InUse => GPUDIBS_IN_USE,
            ErrorKind::BadConfig => GPUDIBS_BAD_CONFIG,
            ErrorKind::LedgerDamaged => GPUDIBS_LEDGER_DAMAGED,
            ErrorKind::LedgerTooNew => GPUDIBS_LEDGER_TOO_NEW,
            ErrorKind::LockTimeout => GPUDIBS_LOCK_TIMEOUT,
            ErrorKind::Limit => GPUDIBS_LIMIT,
            ErrorKind::Io => GPUDIBS_IO,
            ErrorKind::Internal => GPUDIBS_INTERNAL,
        };
        let message = c_string(error.to_string());
        Self { status, message }
    }
}

/// The name of a status without its prefix, such as "BUSY", as static text. NULL if this library
/// has no such status. Statuses count up from 0 with no gaps.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_status_name(status: gpudibs_status) -> *const c_char {
    answer(|| Some(STATUS_NAMES.get(usize::try_from(status).ok()?)?.as_ptr()))
}

/// The status that the failed call returned.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_error_status(error: Option<&gpudibs_error>) -> gpudibs_status {
    answer(|| Some(error?.status))
}

/// What happened, to what, and what to do next. It may have several lines.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_error_message(error: Option<&gpudibs_error>) -> *const c_char {
    answer(|| Some(error?.message.as_ptr()))
}

/// Frees an error.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_error_free(error: Option<Box<gpudibs_error>>) {
    free(error);
}
