//! Whose turn it is, what each waiter is offered, and why the others wait.

pub mod backfill;
pub mod cycle;
pub mod pending;
pub mod placeholders;
pub mod plan;
pub mod preemption;
pub mod queue;
pub mod quota;
pub mod reservations;
pub mod rules;
