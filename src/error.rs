//! The one error type: a kind to branch on and a message to show.

use std::fmt::Display;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each kind is one status code of the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request could fit, but did not in the time allowed.
    Busy,
    /// The request can never fit.
    Impossible,
    /// A key, value or argument is wrong, or the call makes no sense in the lease's state.
    InvalidRequest,
    /// NVML is missing, the driver is not loaded, or the two do not match.
    NoDriver,
    /// The wait was cancelled.
    Cancelled,
    /// The lease has ended.
    Ended,
    /// No such lease or process.
    NotFound,
    /// The caller may not do this, or may not use the state directory.
    PermissionDenied,
    /// A live process stands in the way.
    InUse,
    /// `config.toml` is wrong.
    BadConfig,
    /// The ledger is unreadable while leases are still alive.
    LedgerDamaged,
    /// A later version of gpudibs wrote the ledger.
    LedgerTooNew,
    /// Another process would not let go of the pool's lock.
    LockTimeout,
    /// A documented limit was reached.
    Limit,
    /// The operating system refused.
    Io,
    /// A bug in gpudibs.
    Internal,
}

/// A failure. The message says what happened, to what, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    lacks_descriptors: bool,
}

impl Error {
    /// Makes an error.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            lacks_descriptors: false,
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidRequest, message)
    }

    pub(crate) fn impossible(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Impossible, message)
    }

    /// A failed system call, where `action` completes "cannot ...". It gives the remedy for a lack of descriptors.
    pub fn io(action: impl Display, cause: impl Into<std::io::Error>) -> Self {
        let cause = cause.into();
        let message = format!("cannot {action}: {cause}");
        let remedy = match cause.raw_os_error() {
            Some(libc::EACCES | libc::EPERM | libc::EROFS) => {
                return Self::new(ErrorKind::PermissionDenied, message);
            }
            Some(libc::EMFILE) => {
                "Raise `ulimit -n` (LimitNOFILE for a service), or keep fewer files and requests open."
            }
            Some(libc::ENFILE) => {
                "The limit is the whole host's, not `ulimit -n`: raise `sysctl fs.file-max`."
            }
            _ => return Self::new(ErrorKind::Io, message),
        };
        Self {
            lacks_descriptors: true,
            ..Self::new(ErrorKind::Io, format!("{message}\n{remedy}"))
        }
    }

    /// Whether a limit on open files was reached, which says nothing about the file that was wanted.
    pub(crate) fn lacks_descriptors(&self) -> bool {
        self.lacks_descriptors
    }
}
