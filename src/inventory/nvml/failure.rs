//! What NVML's errors mean: for the host, for one GPU, or for one figure only.

use crate::inventory::{FaultKind, Unreachable};
use crate::{Error, ErrorKind};

pub(super) type Answer<T> = Result<T, Code>;

/// An `nvmlReturn_t` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code(u32);

impl Code {
    pub const INVALID_ARGUMENT: Self = Self(2);
    pub const NOT_SUPPORTED: Self = Self(3);
    const NO_PERMISSION: Self = Self(4);
    const NOT_FOUND: Self = Self(6);
    pub const INSUFFICIENT_SIZE: Self = Self(7);
    const INSUFFICIENT_POWER: Self = Self(8);
    const DRIVER_NOT_LOADED: Self = Self(9);
    const TIMEOUT: Self = Self(10);
    const IRQ_ISSUE: Self = Self(11);
    pub const FUNCTION_NOT_FOUND: Self = Self(13);
    const GPU_IS_LOST: Self = Self(15);
    pub const RESET_REQUIRED: Self = Self(16);
    const OPERATING_SYSTEM: Self = Self(17);
    const LIBRARY_MISMATCH: Self = Self(18);
    const INSUFFICIENT_RESOURCES: Self = Self(23);
    pub const ARGUMENT_VERSION_MISMATCH: Self = Self(25);
    const DEPRECATED: Self = Self(26);
    const NOT_READY: Self = Self(27);
    const GPU_NOT_FOUND: Self = Self(28);
    const INVALID_STATE: Self = Self(29);
    const UNKNOWN: Self = Self(999);

    pub fn check(code: u32) -> Answer<()> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }

    /// Whether the answer is a lasting "no such figure here", so that asking again is pointless.
    pub fn is_unsupported(self) -> bool {
        matches!(
            self,
            Self::NOT_SUPPORTED
                | Self::INVALID_ARGUMENT
                | Self::NO_PERMISSION
                | Self::NOT_FOUND
                | Self::FUNCTION_NOT_FOUND
                | Self::ARGUMENT_VERSION_MISMATCH
                | Self::DEPRECATED
        )
    }

    /// Whether the GPU stays unusable until somebody repairs it.
    fn needs_repair(self) -> bool {
        matches!(
            self,
            Self::GPU_IS_LOST
                | Self::GPU_NOT_FOUND
                | Self::RESET_REQUIRED
                | Self::INSUFFICIENT_POWER
                | Self::IRQ_ISSUE
        )
    }

    pub fn describe(self) -> String {
        match self {
            Self::NO_PERMISSION => "no permission to use it",
            Self::GPU_IS_LOST | Self::GPU_NOT_FOUND => "lost: it has fallen off the bus",
            Self::RESET_REQUIRED => "a GPU reset is required",
            Self::INSUFFICIENT_POWER => "a power cable is not attached",
            Self::IRQ_ISSUE => "the kernel found a problem with its interrupts",
            Self::OPERATING_SYSTEM => "the operating system blocks access to it",
            Self::DRIVER_NOT_LOADED => "the driver is not loaded",
            Self::TIMEOUT => "the driver timed out",
            Self::INSUFFICIENT_RESOURCES => "the driver is out of resources",
            Self::NOT_READY => "the driver is not ready",
            Self::INVALID_STATE => "the driver reports an invalid state",
            Self::UNKNOWN => "the driver reports an unknown error",
            Self(code) => return format!("NVML error {code}"),
        }
        .into()
    }
}

/// Why a GPU must not be granted.
#[derive(Clone)]
pub(super) struct Fault {
    pub reason: String,
    pub kind: FaultKind,
    pub unreachable: Option<Unreachable>,
}

impl Fault {
    pub fn new(kind: FaultKind, reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            kind,
            unreachable: None,
        }
    }

    /// For a GPU that could not even be identified.
    pub fn of_missing_gpu(code: Code) -> Self {
        let mut fault = Self::from(code);
        // Whether CUDA still counts such a GPU is unknown, which is what `Lost` stands for.
        fault.unreachable = Some(Unreachable::Lost);
        if matches!(code, Code::NO_PERMISSION | Code::OPERATING_SYSTEM) {
            fault.kind = FaultKind::Lasting;
        }
        if code == Code::NO_PERMISSION {
            fault.unreachable = Some(Unreachable::Forbidden);
        }
        fault
    }
}

impl From<Code> for Fault {
    fn from(code: Code) -> Self {
        // A GPU that is off the bus may give any of these.
        let may_be_lost = matches!(
            code,
            Code::GPU_IS_LOST | Code::GPU_NOT_FOUND | Code::UNKNOWN
        );
        Self {
            reason: code.describe(),
            kind: match code.needs_repair() {
                true => FaultKind::Lasting,
                false => FaultKind::Transient,
            },
            unreachable: may_be_lost.then_some(Unreachable::Lost),
        }
    }
}

/// A question that every working GPU answers, if only to say that it has no such figure.
pub(super) fn required<T>(answer: Answer<T>) -> Result<Option<T>, Fault> {
    match answer {
        Err(code) if code.is_unsupported() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

/// A question that some working GPUs fail, and to which there is another answer. Only an error
/// that condemns the GPU is passed on.
pub(super) fn optional<T>(answer: Answer<T>) -> Result<Option<T>, Fault> {
    match answer {
        Err(code @ (Code::NOT_READY | Code::INVALID_STATE)) => Err(code.into()),
        Err(code) if code.needs_repair() => Err(code.into()),
        answer => Ok(answer.ok()),
    }
}

pub(super) fn no_library(cause: &dyn std::error::Error) -> Error {
    // The loader's own words are in the source, where there is one.
    let cause = cause.source().unwrap_or(cause);
    let message = format!(
        "cannot load NVIDIA's management library ({cause}). Install the NVIDIA driver, \
         or start this container with GPU access. To try gpudibs without GPUs, pass \
         --simulate dgx-h100 or set GPUDIBS_SIMULATE=dgx-h100"
    );
    Error::new(ErrorKind::NoDriver, message)
}

/// The error for a host on which NVML does not work at all.
pub(super) fn no_driver(code: Code) -> Error {
    let message = match code {
        Code::DRIVER_NOT_LOADED => "the NVIDIA driver is not loaded. Load it with `sudo \
             modprobe nvidia`, then check that nvidia-smi works"
            .into(),
        Code::LIBRARY_MISMATCH => "NVIDIA's library and the loaded driver have \
             different versions, as happens after an upgrade. Reboot, or reload the nvidia kernel \
             modules once the running jobs have ended"
            .into(),
        other => format!(
            "cannot list the GPUs through NVML: {}. Check that nvidia-smi works for this user",
            other.describe()
        ),
    };
    Error::new(ErrorKind::NoDriver, message)
}
