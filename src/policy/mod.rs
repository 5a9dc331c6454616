//! Every decision about leases, and every change to one. Nothing here does I/O or reads a clock.

mod admission;
mod fair_share;
pub(crate) mod idle;
mod lifecycle;
mod pings;
mod resources;
mod scheduler;
#[cfg(test)]
mod tests;
mod wakeups;

pub(crate) use admission::admit::{Context, admit, refresh, requeue};
pub(crate) use admission::eligible::resolve;
pub(crate) use admission::ticket::Admission;
pub(crate) use admission::{evidence, outage};
pub(crate) use lifecycle::backup::Backup;
pub(crate) use lifecycle::deadlines::is_missed;
pub(crate) use lifecycle::lookup::{look_up, look_up_one};
pub(crate) use lifecycle::reaper::{Liveness, reap};
pub(crate) use lifecycle::restart::adopt;
pub(crate) use lifecycle::shrink::release_devices;
pub(crate) use lifecycle::stop::{cancel, evict, resume, suspend, whole_gangs};
pub(crate) use lifecycle::transitions::{
    Departure, attach, check_attached, force_end, hold_until, leave, note_clean_end, note_exit,
    note_keep_fifo, note_owner_fifo, note_unmarked_heirs, release, stamp, withdraw,
};
pub(crate) use lifecycle::update::update;
pub(crate) use resources::allocator::Allocator;
pub(crate) use resources::drain::{drain, undrain};
pub(crate) use resources::observe::{HostFacts, observe};
pub(crate) use resources::usage::Usage;
pub(crate) use scheduler::pending::{Blocker, PendingReason, Resource, Shortage};
pub(crate) use scheduler::plan::{Plan, explain, schedule};
pub(crate) use scheduler::quota::Limit;
pub(crate) use wakeups::{WatchAssignment, answer, assign_watches, pass_over, standby_period};
