//! From a request to a ticket in the queue, or to a refusal if it can never fit.

pub mod admit;
pub mod changes;
pub mod eligible;
pub mod evidence;
pub mod gang;
pub mod outage;
pub mod ticket;
