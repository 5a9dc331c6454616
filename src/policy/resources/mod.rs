//! What the host has, what is free, and which part of that a request gets.

pub mod affinity;
pub mod allocator;
pub mod devices;
pub mod drain;
pub mod observe;
pub mod placement;
mod slots;
pub mod usage;
