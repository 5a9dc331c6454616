//! The variables of a grant as changes to an environment, and the lease that they name.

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

/// `None` means unset. A grant blanks the size variables that were inherited from another lease.
pub fn changes(env: &[(String, String)]) -> impl Iterator<Item = (&str, Option<&str>)> {
    env.iter().map(|(name, value)| {
        // An empty list of devices is a real value.
        let own = name.strip_prefix("GPUDIBS_");
        let is_size = own.is_some_and(|own| !matches!(own, "UUIDS" | "OUTER_DEVICES"));
        let is_blanked = is_size && value.is_empty();
        (name.as_str(), (!is_blanked).then_some(value.as_str()))
    })
}
