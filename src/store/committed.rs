//! What a process remembers of the ledger from one transaction to the next.

use std::sync::Arc;

use super::document::{self, Header};
use super::encoder::Encoder;
use super::{Location, MAIN};
use crate::ledger::Ledger;

/// A larger ledger has many processes, each of which would keep a copy and seldom find it current.
pub(super) const WORTH_KEEPING: usize = 64 << 10;

/// What a process last wrote or saw, which it need not parse if it finds the same bytes again.
pub(crate) struct Committed {
    pub(super) header: Header,
    pub(super) document: Vec<u8>,
    pub(super) ledger: Arc<Ledger>,
    /// From its first commit on, as many processes never make a second.
    pub(super) encoder: Option<Encoder>,
}

impl Committed {
    /// Reads without the lock, which is safe as a transaction compares the bytes again.
    pub fn peek(location: &Location) -> Option<Self> {
        let dir = location.open().ok()?;
        let mut document = dir.read_file(MAIN, WORTH_KEEPING as u64).ok()??;
        let header = Header::parse(&document)?;
        let ledger = Arc::new(document::decode(header.body(&document)?)?);
        document.truncate(header.size());
        Some(Self {
            header,
            document,
            ledger,
            encoder: None,
        })
    }
}
