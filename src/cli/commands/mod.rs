//! One module for each command, and what `run` and `acquire` share.

pub mod acquire;
pub mod container;
pub mod control;
pub mod devices;
pub mod doctor;
pub mod drain;
pub mod history;
mod retry;
pub mod run;
pub mod status;
mod variables;
pub mod waiting;
