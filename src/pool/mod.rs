//! The public handles, which tie the policy to the store, liveness and the inventory.

mod admin;
mod attach;
mod attempt;
mod audit;
mod change;
mod check;
mod check_in;
mod drain;
mod environment;
mod grant;
mod host;
mod keepers;
mod lease;
mod options;
mod reactor;
mod recovery;
mod sampling;
mod shared;
mod submit;
mod transaction;
mod views;
mod waiting;

use std::os::fd::RawFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use admin::Released;
pub use attempt::Attempt;
pub(crate) use environment::Environment;
pub use grant::{Device, Grant};
pub use lease::Lease;
pub use options::Options;
pub(crate) use shared::Shared;
use submit::WaitMode;
pub(crate) use transaction::Transaction;

use crate::inventory::{Detail, LinkCheck};
use crate::{Error, ErrorKind, LeaseId, Request, Result};

/// A host's GPUs and their state directory. Clones share one pool.
#[derive(Clone)]
pub struct Pool(
    Arc<Shared>,
    #[expect(dead_code, reason = "only dropped")] Arc<Closer>,
);

/// Closes the driver with the last clone of a pool.
struct Closer(Arc<Shared>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Pool {
    /// Opens the pool that the environment names, or the host's default one.
    pub fn open() -> Result<Self> {
        Self::open_with(&Options::new())
    }

    /// Opens a pool. The environment is read now, and NVML only when it is needed.
    pub fn open_with(options: &Options) -> Result<Self> {
        let shared = Arc::new(Shared::open(options)?);
        Ok(Self(Arc::clone(&shared), Arc::new(Closer(shared))))
    }

    /// The state directory.
    pub fn dir(&self) -> &Path {
        self.0.location.path()
    }

    /// The simulated machine's name or file, if the GPUs are not real.
    pub fn simulated(&self) -> Option<&str> {
        self.0.inventory.simulated()
    }

    /// Waits for a lease. A zero timeout tries once, and None waits for ever.
    pub fn acquire(&self, request: &Request, timeout: Option<Duration>) -> Result<Lease> {
        let once = timeout == Some(Duration::ZERO);
        let mode = if once {
            WaitMode::TryOnce
        } else {
            WaitMode::Queue
        };
        let lease = submit::submit(&self.0, request, mode)?;
        if !lease.wait(timeout)? {
            lease.time_out()?;
        }
        Ok(lease)
    }

    /// Queues a request without waiting. Its grant is news for [`Pool::next`], even if immediate.
    pub fn submit(&self, request: &Request) -> Result<Lease> {
        submit::submit(&self.0, request, WaitMode::Queue)
    }

    /// Fails as [`submit`](Self::submit) would now, but takes no place and changes nothing.
    pub fn check(&self, request: &Request) -> Result<()> {
        submit::admit(&self.0, request, WaitMode::DryRun).map(drop)
    }

    /// Becomes the owner of an orphaned or reserved lease, by its name or id, as it is. It neither
    /// allocates nor waits, and [`Lease::info`] lists the processes that still run.
    pub fn adopt(&self, lease: &str) -> Result<Lease> {
        submit::adopt(&self.0, lease)
    }

    /// A descriptor, owned by the pool, that polls readable when [`Pool::next`] should be called.
    pub fn fd(&self) -> Result<RawFd> {
        self.0.reactor()?.fd()
    }

    /// The next of this pool's leases that was granted, was asked to stop, failed or ended. Never waits for one.
    ///
    /// Calling this is also how pending leases answer the queue, so call it until it gives None.
    pub fn next(&self) -> Result<Option<LeaseId>> {
        let reactor = self.0.reactor()?;
        if !reactor.has_news() {
            for handle in reactor.ready()? {
                handle.handle_events()?;
            }
        }
        Ok(reactor.take_news())
    }

    /// Reads this process's identity ahead of its first request. It takes no lock, asks the driver
    /// nothing and changes nothing.
    pub fn warm_up(&self) {
        let _ = self.0.owner();
    }

    /// The inventory, as a machine file that `simulate` takes.
    pub fn machine_json(&self) -> Result<String> {
        let machine = self.0.machine(Detail::Display, LinkCheck::All)?;
        serde_json::to_string_pretty(&*machine)
            .map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))
    }

    /// The unknown keys that `config.toml` had when this pool last read it.
    pub fn config_warnings(&self) -> Vec<String> {
        self.0
            .local()
            .last_config()
            .map(|config| config.warnings.clone())
            .unwrap_or_default()
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Pool").field(&self.dir()).finish()
    }
}

/// A panic elsewhere must not make a lease impossible to release.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
