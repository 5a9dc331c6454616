//! Reading and committing the ledger, which is kept twice and overwritten in place.
//!
//! One copy is always whole while the other is written, and the completed write of the mirror is
//! the commit. Only a drain is synced: a reboot ends every lease anyway.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::OFlags;

use super::Dir;
use super::document::{self, FORMAT, HEADER_BYTES, Header};
use crate::ledger::Ledger;
use crate::{Error, ErrorKind, Result, format_size, limits};

pub(crate) const MAIN: &str = "allocations.json";
pub(crate) const MIRROR: &str = "allocations.mirror.json";
const BLOCK: usize = 4096;
/// Room for what a release may add to each lease, so that it works on a full disk.
const SPARE_PER_LEASE: usize = 96;

/// For each lease that a process owns. A larger ledger has many processes, each of which would keep a
/// copy and seldom find it current.
const WORTH_KEEPING: usize = 64 << 10;

/// What a process last wrote, which it need not parse if it finds the same bytes again.
pub(crate) struct Committed {
    header: Header,
    document: Vec<u8>,
    ledger: Arc<Ledger>,
}

impl Committed {
    pub fn is_worth_keeping(&self, own_leases: usize) -> bool {
        self.document.len() <= WORTH_KEEPING * own_leases.max(1)
    }
}

struct Copy {
    name: &'static str,
    file: Option<File>,
    size: usize,
    /// As much of the file as has been read.
    bytes: Vec<u8>,
}

impl Copy {
    fn open(dir: &Dir<'_>, name: &'static str, access: OFlags, first: usize) -> Result<Self> {
        let opened = dir
            .open_file(name, access)
            .map_err(|cause| dir.failed("open", name, cause))?;
        let (file, size) = opened.map_or((None, 0), |(file, size)| (Some(file), size));
        if size > limits::LEDGER_BYTES {
            return Err(too_large(dir));
        }
        let mut copy = Self {
            name,
            file,
            size: size as usize,
            bytes: Vec::new(),
        };
        copy.read_to(dir, first)?;
        Ok(copy)
    }

    fn read_to(&mut self, dir: &Dir<'_>, end: usize) -> Result<()> {
        let (start, end) = (self.bytes.len(), end.min(self.size));
        if let Some(file) = self.file.as_ref().filter(|_| end > start) {
            self.bytes.resize(end, 0);
            let read = file.read_exact_at(&mut self.bytes[start..], start as u64);
            read.map_err(|cause| dir.failed("read", self.name, cause))?;
        }
        Ok(())
    }

    /// The ledger as it is remembered, if this copy still has it.
    fn recall(&mut self, dir: &Dir<'_>, last: Committed) -> Result<Option<(Header, Ledger)>> {
        if !self.bytes.starts_with(&last.document) {
            return Ok(None);
        }
        let ledger = Arc::unwrap_or_clone(last.ledger);
        debug_assert_eq!(self.load(dir)?, Some((last.header, ledger.clone())));
        Ok(Some((last.header, ledger)))
    }

    /// The ledger, if this copy is whole.
    fn load(&mut self, dir: &Dir<'_>) -> Result<Option<(Header, Ledger)>> {
        let Some(header) = Header::parse(&self.bytes) else {
            self.read_to(dir, usize::MAX)?;
            return match document::later_format(&self.bytes) {
                Some(format) => Err(too_new(dir, format)),
                None => Ok(None),
            };
        };
        self.read_to(dir, header.size())?;
        let ledger = header.body(&self.bytes).and_then(document::decode);
        Ok(ledger.map(|ledger| (header, ledger)))
    }

    fn grow(&mut self, dir: &Dir<'_>, size: usize) -> io::Result<()> {
        if size > self.size {
            let spaces = vec![b' '; size - self.size];
            match &self.file {
                Some(file) => file.write_all_at(&spaces, self.size as u64)?,
                None => self.file = Some(dir.put_file(self.name, &spaces)?),
            }
            self.size = size;
        }
        Ok(())
    }

    /// Succeeds once the document is whole, even if the padding up to `stale` then fails.
    fn overwrite(&self, document: &[u8], stale: usize) -> io::Result<()> {
        let file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let (mut padded, end) = (Cow::from(document), stale.min(self.size));
        if end > document.len() {
            padded.to_mut().resize(end, b' ');
        }
        let mut written = 0;
        while written < padded.len() {
            match file.write_at(&padded[written..], written as u64) {
                Ok(count @ 1..) => written += count,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                _ if written >= document.len() => break,
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    fn shrink(&self, needed: usize) {
        if let Some(file) = self.file.as_ref().filter(|_| self.size > 4 * needed) {
            let _ = file.set_len(needed as u64);
        }
    }
}

/// Both copies, open for the length of one transaction.
pub(crate) struct LedgerFiles {
    main: Copy,
    mirror: Copy,
    /// Of the copy that won.
    header: Option<Header>,
    main_is_behind: bool,
    in_step: bool,
}

impl LedgerFiles {
    /// There is no ledger if neither copy is whole, which includes a directory that was never used.
    pub fn open(
        dir: &Dir<'_>,
        writable: bool,
        last: Option<Committed>,
    ) -> Result<(Self, Option<Ledger>)> {
        let access = if writable {
            OFlags::RDWR
        } else {
            OFlags::RDONLY
        };
        let expected = last.as_ref().map_or(2 * BLOCK, |last| last.document.len());
        let mut main = Copy::open(dir, MAIN, access, expected.max(HEADER_BYTES))?;
        let mut mirror = Copy::open(dir, MIRROR, access, HEADER_BYTES)?;
        let recalled = last.map_or(Ok(None), |last| main.recall(dir, last))?;
        // The body of the mirror is checked whenever the ledger has to be parsed, as by status.
        let compared = if recalled.is_some() {
            Header::own_size
        } else {
            Header::size
        };
        let mut winner = recalled.map_or_else(|| main.load(dir), |known| Ok(Some(known)))?;
        let main_header = winner.as_ref().map(|(header, _)| *header);
        let shared = &main.bytes[..main_header.as_ref().map_or(0, compared)];
        mirror.read_to(dir, shared.len())?;
        let in_step = main_header.is_some() && mirror.bytes.starts_with(shared);
        let mut main_is_behind = false;
        if !in_step && let Some(mirrored) = mirror.load(dir)? {
            main_is_behind = main_header.is_none_or(|main| main.generation < mirrored.0.generation);
            if main_is_behind {
                winner = Some(mirrored);
            }
        }
        let header = winner.as_ref().map(|(header, _)| *header);
        let reading = winner.map(|(_, ledger)| ledger);
        Ok((
            Self {
                main,
                mirror,
                header,
                main_is_behind,
                in_step,
            },
            reading,
        ))
    }

    pub fn generation(&self) -> u64 {
        self.header.map_or(0, |header| header.generation)
    }

    /// Whether the last transaction was cut short, or a file was damaged.
    pub fn needs_repair(&self) -> bool {
        !self.in_step
    }

    /// Writes the ledger if it changed. On failure the files still hold the old one.
    /// A transaction that `grows` it must also leave room for later releases.
    pub fn commit(mut self, dir: &Dir<'_>, ledger: &Arc<Ledger>, grows: bool) -> Result<Committed> {
        let mut body = Vec::with_capacity(self.main.bytes.len() + BLOCK);
        serde_json::to_writer(&mut body, &**ledger)
            .map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))?;
        let is_same = |header: &Header| header.unchecked_body(&self.main.bytes) == Some(&body);
        let (header, document) = match self.current().filter(is_same) {
            Some(header) => (header, self.main.bytes[..header.size()].to_vec()),
            None => {
                let (header, document) = document::encode(self.generation().wrapping_add(1), &body);
                self.write(dir, &document, ledger.leases.len(), grows)?;
                (header, document)
            }
        };
        Ok(Committed {
            header,
            document,
            ledger: Arc::clone(ledger),
        })
    }

    /// The header of both copies, if they agree.
    fn current(&self) -> Option<Header> {
        self.header.filter(|_| self.in_step)
    }

    fn write(&mut self, dir: &Dir<'_>, document: &[u8], leases: usize, grows: bool) -> Result<()> {
        let spare = BLOCK / 2 + leases * SPARE_PER_LEASE;
        let roomy = (document.len() + spare).next_multiple_of(BLOCK);
        let size = if grows { roomy } else { document.len() };
        if size as u64 > limits::LEDGER_BYTES {
            return Err(too_large(dir));
        }
        // Growing comes first, so that a full disk strikes before any change.
        for copy in [&mut self.mirror, &mut self.main] {
            copy.grow(dir, size)
                .map_err(|cause| dir.failed("write", copy.name, cause))?;
        }
        let stale = self.current().map_or(usize::MAX, |header| header.size());
        if let Some(header) = self.header.filter(|_| self.main_is_behind) {
            let repair = self
                .main
                .overwrite(&self.mirror.bytes[..header.size()], stale);
            repair.map_err(|cause| dir.failed("repair", MAIN, cause))?;
        }
        let commit = self.mirror.overwrite(document, stale);
        commit.map_err(|cause| dir.failed("write", MIRROR, cause))?;
        // Committed. If this fails, the next transaction repairs it.
        if self.main.overwrite(document, stale).is_ok() {
            self.main.shrink(roomy);
            self.mirror.shrink(roomy);
        }
        Ok(())
    }
}

/// Puts the ledger on the disk, for a change that must outlast a power cut.
pub(crate) fn sync(dir: &Dir<'_>) -> Result<()> {
    for name in [MIRROR, MAIN] {
        let file = dir.open_file(name, OFlags::RDONLY);
        let synced = file.and_then(|file| file.map_or(Ok(()), |(file, _)| file.sync_all()));
        synced.map_err(|cause| dir.failed("sync", name, cause))?;
    }
    dir.file()
        .sync_all()
        .map_err(|cause| dir.failed("sync", "", cause))
}

fn too_large(dir: &Dir<'_>) -> Error {
    let (path, limit) = (dir.path().display(), format_size(limits::LEDGER_BYTES));
    Error::new(
        ErrorKind::Limit,
        format!("the ledger in {path} is over the limit of {limit}"),
    )
}

fn too_new(dir: &Dir<'_>, format: u64) -> Error {
    let message = format!(
        "the ledger in {} has format {format}, and this gpudibs reads up to format {FORMAT}; upgrade it",
        dir.path().display()
    );
    Error::new(ErrorKind::LedgerTooNew, message)
}
