//! Reads NVML's process records, whose size differs between drivers under one function name.

use std::ffi::c_uint;

use super::failure::{Answer, Code};
use super::raw::NOT_AVAILABLE;

/// Sizes in 64-bit words. Every record starts with the pid and the bytes used.
const NARROWEST: usize = 2;
const WIDEST: usize = 4;
/// Twice the widest, so that a driver with yet another record cannot write past the buffer.
const ROOM_PER_PROCESS: usize = 2 * WIDEST;
/// Fills the buffer beforehand, to show how far the driver wrote.
const UNWRITTEN: u64 = 0xA5A5_A5A5_A5A5_A5A5;
const MOST_PROCESSES: c_uint = 1 << 16;

pub(super) struct ProcessRecord {
    pub pid: u32,
    pub memory: Option<u64>,
}

/// `fill` gets the capacity, which it replaces with the count, and the buffer.
pub(super) fn read(
    fill: impl Fn(*mut c_uint, *mut u64) -> Answer<()>,
) -> Answer<Vec<ProcessRecord>> {
    let mut capacity: c_uint = 128;
    loop {
        let mut buffer = vec![UNWRITTEN; capacity as usize * ROOM_PER_PROCESS];
        let mut count = capacity;
        match fill(&raw mut count, buffer.as_mut_ptr()) {
            Ok(()) if count < capacity / 2 => {
                return Ok(decode(&buffer, count as usize, capacity as usize));
            }
            Ok(()) | Err(Code::INSUFFICIENT_SIZE) if capacity < MOST_PROCESSES => {
                capacity = count.max(capacity).saturating_mul(4).min(MOST_PROCESSES);
            }
            answer => return answer.and(Err(Code::INSUFFICIENT_SIZE)),
        }
    }
}

/// The records fill under half of the capacity, so more than that was cleared by the driver.
fn decode(buffer: &[u64], count: usize, capacity: usize) -> Vec<ProcessRecord> {
    let last = buffer.iter().rposition(|&word| word != UNWRITTEN);
    let written = last.map_or(0, |last| last + 1);
    let was_cleared = written >= capacity * NARROWEST;
    let stride = written.div_ceil(if was_cleared { capacity } else { count.max(1) });
    let record = |words: &[u64]| ProcessRecord {
        // The upper half is padding.
        pid: words[0] as u32,
        memory: Some(words[1]).filter(|bytes| ![NOT_AVAILABLE, UNWRITTEN].contains(bytes)),
    };
    let records = buffer.chunks_exact(stride.max(NARROWEST));
    records.take(count).map(record).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stride_is_found_whether_the_driver_clears_the_buffer_or_skips_a_field() {
        for stride in NARROWEST..=WIDEST {
            for count in [0, 1, 2, 48, 63] {
                for (cleared, words_written) in [(0, stride), (128, stride), (0, 2.max(stride - 1))]
                {
                    let mut buffer = vec![UNWRITTEN; 128 * ROOM_PER_PROCESS];
                    buffer[..cleared * stride].fill(0);
                    for (record, pid) in buffer.chunks_mut(stride).zip(1..=count) {
                        record[..words_written].fill(0);
                        record[0] = pid;
                    }
                    let found = decode(&buffer, count as usize, 128);
                    let pids = found.iter().map(|record| u64::from(record.pid));
                    assert!(pids.eq(1..=count), "{stride} {count} {cleared}");
                }
            }
        }
    }
}
