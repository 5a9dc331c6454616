//! The real binary and library, on a stand-in for NVIDIA's library.

#[path = "../common/mod.rs"]
mod common;
#[path = "../stand_in/mod.rs"]
mod stand_in;

mod caching;
mod choosing;
mod cost;
mod cuda;
mod failures;
mod host;
mod hosts;
mod outages;
mod reading;
mod usage;
