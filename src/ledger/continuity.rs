//! How a ledger tells that it is not the one that granted the leases now running.

use serde::{Deserialize, Serialize};

use super::{Now, Unknown, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Continuity {
    /// It changes whenever state may have been lost.
    pub epoch: u64,
    /// The stamp of the latest grant. A holder's mark with a later one is of a lease that was lost.
    pub last_stamp: u64,
    /// The stamps of lost leases that still have processes. Nothing is granted while there are any.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Vec<u64>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Continuity {
    /// Stamps are below this. They follow the date in milliseconds, so that an old copy of the ledger
    /// is behind a newer one.
    pub const STAMPS: u64 = 1 << 42;

    pub fn next_stamp(&mut self, now: Now) -> u64 {
        let date = now.unix_micros / 1000 % Self::STAMPS;
        self.last_stamp = date.max(self.last_stamp.saturating_add(1));
        self.last_stamp
    }

    pub fn begin_epoch(&mut self, now: Now) {
        self.epoch = now.unix_micros.max(self.epoch.wrapping_add(1));
    }
}
