//! Lease the GPUs of a shared Linux host, with no daemon.
//!
//! Every process that uses a [`Pool`] agrees with the others through one locked file.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! use gpudibs::{Options, Pool, Request};
//!
//! let mut options = Options::new();
//! options.set("simulate", "dgx-h100")?;
//! # options.set("dir", dir.path().to_str().unwrap())?;
//! let pool = Pool::open_with(&options)?;
//! let lease = pool.acquire(Request::new().set("gpus", "2")?, None)?;
//! let grant = lease.grant().expect("acquire returns a granted lease");
//! assert_eq!(grant.devices.len(), 2);
//! std::process::Command::new("true").envs(grant.env.clone()).status()?;
//! lease.release()?;
//! # Ok(())
//! # }
//! ```

mod config;
mod doctor;
mod error;
mod ffi;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod history;
mod inventory;
mod ledger;
mod limits;
mod liveness;
mod policy;
mod pool;
mod program;
#[cfg(any(test, feature = "replay"))]
#[doc(hidden)]
pub mod replay;
mod report;
mod request;
mod store;
mod sys;
mod text;
mod units;

pub use doctor::{Finding, Severity, diagnose};
pub use error::{Error, ErrorKind, Result};
pub use history::{Event, EventKind, GpuHours, History, HistoryReader, Summary};
pub use inventory::DriverTimings;
pub use ledger::{LeaseId, StopCause};
pub use pool::{Attempt, Device, Grant, Lease, Options, Pool, Released};
pub use report::{
    Booked, DeviceProcess, DeviceState, DeviceStatus, LeaseState, LeaseStatus, ResourceStatus,
    Snapshot, StopNotice, Survivor,
};
pub use request::{KEYS, Key, Request, Update, keys_meant_by};
pub use text::{format_indices, printable};
pub use units::{format_duration, format_size, parse_duration};

/// This library's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
