//! What the user sees: messages, tables, colour and the progress of a wait.

pub mod leases;
pub mod output;
pub mod progress;
pub mod screen;
pub mod suggestions;
pub mod table;
