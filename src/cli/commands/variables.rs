//! The lease that the caller's environment names.

use gpudibs::{LeaseId, LeaseStatus, Pool};

pub const LEASE: &str = "GPUDIBS_LEASE";

/// The lease that the caller runs under. It may have ended.
pub fn own_lease() -> Option<LeaseId> {
    std::env::var(LEASE).ok()?.parse().ok()
}

/// That lease, if the pool still has it.
pub fn find_own_lease(pool: &Pool) -> Option<LeaseStatus> {
    let id = own_lease()?;
    let leases = pool.snapshot().ok()?.leases;
    leases.into_iter().find(|it| it.id == id)
}
