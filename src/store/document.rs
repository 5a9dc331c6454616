//! One copy of the ledger as bytes: a checksummed JSON document, padded with spaces.

use serde::Deserialize;

use crate::ledger::Ledger;

pub(super) const FORMAT: u64 = 1;
/// Enough of a file to hold its header.
pub(super) const HEADER_BYTES: usize = 128;
const LEDGER_KEY: &[u8] = b",\"ledger\":";
const END: &[u8] = b"}\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) struct Header {
    format: u64,
    pub generation: u64,
    /// Bytes of the ledger's JSON.
    length: u32,
    crc32: u32,
    #[serde(skip)]
    start: usize,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(HEADER_BYTES)];
        let end = head
            .windows(LEDGER_KEY.len())
            .position(|key| key == LEDGER_KEY)?;
        let header: Self = serde_json::from_slice(&[&head[..end], b"}"].concat()).ok()?;
        let start = end + LEDGER_KEY.len();
        (header.format == FORMAT).then_some(Self { start, ..header })
    }

    /// Bytes of the whole document, without padding.
    pub fn size(&self) -> usize {
        self.start + self.length as usize + END.len()
    }

    /// The ledger's JSON, if the document is whole.
    pub fn body<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let body = self.unchecked_body(bytes)?;
        (checksum(self.generation, body) == self.crc32).then_some(body)
    }

    pub fn unchecked_body<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        bytes.get(self.start..self.size())?.strip_suffix(END)
    }

    /// Bytes of the header alone.
    pub fn own_size(&self) -> usize {
        self.start
    }
}

fn checksum(generation: u64, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&generation.to_le_bytes());
    hasher.update(body);
    hasher.finalize()
}

pub(super) fn encode(generation: u64, body: &[u8]) -> (Header, Vec<u8>) {
    let (length, crc32) = (body.len(), checksum(generation, body));
    let text = format!(
        r#"{{"format":{FORMAT},"generation":{generation},"length":{length},"crc32":{crc32}"#
    );
    let header = Header {
        format: FORMAT,
        generation,
        length: length as u32,
        crc32,
        start: text.len() + LEDGER_KEY.len(),
    };
    (header, [text.as_bytes(), LEDGER_KEY, body, END].concat())
}

pub(super) fn decode(body: &[u8]) -> Option<Ledger> {
    serde_json::from_str(std::str::from_utf8(body).ok()?)
        .ok()
        .filter(Ledger::is_sound)
}

/// The format of a document that this version cannot read, if it is a later one.
pub(super) fn later_format(bytes: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u64,
    }
    let stamp: Stamp = serde_json::from_slice(bytes).ok()?;
    (stamp.format > FORMAT).then_some(stamp.format)
}
