//! The system calls of the command line, and all its unsafe code.

#![allow(unsafe_code)]

pub mod byte_locks;
pub mod cuda;
pub mod descriptors;
pub mod exec;
pub mod locale;
pub mod process;
pub mod signals;
mod start;
pub mod terminal;
