//! Each user's recent GPU time, from the leases that have ended.

use serde::{Deserialize, Serialize};

use super::{Account, Millis, Unknown};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FairShare {
    /// The config's half-life at the latest grant, since a release does not read the config.
    pub half_life: Millis,
    /// When the latest grant was made. Every holder was known to be alive then.
    pub last_grant: Millis,
    /// The moment for which `users` is right.
    pub at: Millis,
    pub users: Vec<UserUsage>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UserUsage {
    pub user: Account,
    /// Microseconds of one GPU, after decay.
    pub gpu_micros: u64,
    #[serde(flatten)]
    pub unknown: Unknown,
}
