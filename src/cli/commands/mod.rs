//! One module for each command, and what `run` and `acquire` share.

pub mod acquire;
pub mod container;
pub mod control;
pub mod devices;
pub mod doctor;
pub mod drain;
pub mod evict;
pub mod history;
pub mod release;
mod retry;
pub mod run;
pub mod shell;
mod shell_env;
pub mod status;
pub mod variables;
pub mod waiting;
