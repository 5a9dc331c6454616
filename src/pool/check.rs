//! Checks the config without making a request.

use super::Pool;
use super::transaction::Transaction;
use crate::Result;

impl Pool {
    /// Reads `config.toml` now, and fails as a request would if it is wrong.
    pub fn check_config(&self) -> Result<()> {
        Transaction::open(&self.0, false)?.config.clone().map(drop)
    }
}
