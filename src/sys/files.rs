//! Reading small files, and telling a limit on open files from a fault of the file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};

use rustix::event::{EventfdFlags, eventfd};

use crate::{Error, Result};

/// More descriptors than any one call opens. NVML needs one for each GPU.
const ENOUGH_DESCRIPTORS: usize = 16;

/// None if the file is missing or unreadable. A limit on open files is an error, since it says
/// nothing about the file.
pub(crate) fn if_readable<T>(
    name: impl Display,
    read: Result<T, impl Into<io::Error>>,
) -> Result<Option<T>> {
    match read.map_err(|cause| Error::io(format_args!("open {name}"), cause)) {
        Err(error) if error.lacks_descriptors() => Err(error),
        read => Ok(read.ok()),
    }
}

/// Fails if this process is at or near a limit on open files. It explains a failure of code that does
/// not give the cause, such as NVML. `action` completes "cannot ...".
pub(crate) fn check_descriptors(action: &str) -> Result<()> {
    let spares = (0..ENOUGH_DESCRIPTORS).map(|_| eventfd(0, EventfdFlags::CLOEXEC));
    let spares: Result<Vec<_>, _> = spares.collect();
    spares.map(drop).map_err(|cause| Error::io(action, cause))
}

/// Reads a whole file of at most `limit` bytes.
pub(crate) fn read_bounded(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::with_capacity(4096);
    file.take(limit + 1).read_to_end(&mut content)?;
    if content.len() as u64 > limit {
        let limit = crate::format_size(limit);
        return Err(io::Error::other(format!("it is over the limit of {limit}")));
    }
    Ok(content)
}

/// A short file of /proc, in one read.
pub(crate) fn try_read_small(path: &str) -> Result<Option<String>> {
    let mut buffer = [0; 1024];
    let read = File::open(path).and_then(|mut file| file.read(&mut buffer));
    let length = if_readable(path, read)?;
    Ok(length.map(|length| String::from_utf8_lossy(&buffer[..length]).into_owned()))
}

/// The same, for a caller that can do without the file.
pub(crate) fn read_small(path: &str) -> Option<String> {
    try_read_small(path).ok()?
}
