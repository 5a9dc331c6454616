//! The state directory: its lock, its files, and how the ledger is read and committed.

mod access;
mod commit;
mod dir;
mod document;
pub(crate) mod heartbeat;
pub(crate) mod history;
mod location;
mod lock;
mod marks;
mod stat;
mod turn;

pub(crate) use commit::{Committed, LedgerFiles, MAIN, MIRROR, sync};
pub(crate) use dir::Dir;
pub(crate) use location::{ADMIN_DIR, DEFAULT_DIR, Location};
pub(crate) use lock::Locked;
pub(crate) use marks::{Mark, Marks};
