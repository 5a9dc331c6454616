//! How long the driver takes over what a request asks of it.

use std::time::{Duration, Instant};

use super::driver::Driver;
use super::failure;
use super::raw::ProcessList;
use crate::Result;

/// What NVML costs on this host.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct DriverTimings {
    /// Loading and starting it, and getting a handle for each GPU.
    pub start: Duration,
    /// The slowest GPU's memory figures.
    pub memory: Duration,
    /// The slowest GPU's list of compute processes.
    pub process_list: Duration,
    /// Shutting it down.
    pub stop: Duration,
}

impl DriverTimings {
    /// Starts NVML, asks each GPU that answers, and stops it. Starting and stopping take next to
    /// nothing if this process has NVML open already.
    pub fn measure() -> Result<Self> {
        let started = Instant::now();
        let driver = Driver::open()?;
        let indices = 0..driver.device_count().map_err(failure::no_driver)?;
        let gpus: Vec<_> = indices.flat_map(|index| driver.device(index)).collect();
        let mut timings = Self {
            start: started.elapsed(),
            ..Self::default()
        };
        for gpu in gpus {
            timings.memory = timings.memory.max(time(|| gpu.memory()));
            let list = time(|| gpu.processes(ProcessList::Compute));
            timings.process_list = timings.process_list.max(list);
        }
        timings.stop = time(|| drop(driver));
        Ok(timings)
    }
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}
