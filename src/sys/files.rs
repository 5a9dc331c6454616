//! Reading small files.

use std::fs::File;
use std::io::{self, Read};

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
pub(crate) fn read_small(path: &str) -> Option<String> {
    let mut buffer = [0; 1024];
    let length = File::open(path).ok()?.read(&mut buffer).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}
