//! The clocks that the ledger is written in.

use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};

use super::files::try_read_small;
use super::fork::PerProcess;
use crate::Result;
use crate::ledger::Now;

/// Reads the host's time since boot, which setting the date does not move, and the date.
pub(crate) fn now() -> Now {
    let time = clock_gettime(ClockId::Boottime);
    let millis = time.tv_sec * 1000 + time.tv_nsec / 1_000_000;
    Now {
        millis: (millis - namespace_offset()).try_into().unwrap_or(0),
        unix_micros: unix_micros(),
    }
}

pub(crate) fn unix_micros() -> u64 {
    let unix = SystemTime::now().duration_since(UNIX_EPOCH);
    unix.unwrap_or_default()
        .as_micros()
        .try_into()
        .unwrap_or(u64::MAX)
}

/// How many milliseconds this process's time namespace runs ahead of the host's boot clock.
pub(crate) fn namespace_offset() -> i64 {
    read_namespace_offset().unwrap_or(0)
}

/// Reads the offset unless it is known. A failure is not remembered.
pub(crate) fn read_namespace_offset() -> Result<i64> {
    static OFFSET: PerProcess<OnceLock<i64>> = PerProcess::new();
    let known = OFFSET.get(OnceLock::new);
    if let Some(&offset) = known.get() {
        return Ok(offset);
    }
    let offsets = try_read_small("/proc/self/timens_offsets")?.unwrap_or_default();
    Ok(*known.get_or_init(|| parse_offset(&offsets).unwrap_or(0)))
}

fn parse_offset(offsets: &str) -> Option<i64> {
    let line = offsets
        .lines()
        .find_map(|line| line.strip_prefix("boottime"))?;
    let mut fields = line.split_whitespace().map(str::parse::<i64>);
    let (seconds, nanos) = (fields.next()?.ok()?, fields.next()?.ok()?);
    Some(seconds * 1000 + nanos / 1_000_000)
}
