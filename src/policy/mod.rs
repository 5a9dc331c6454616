//! Every decision about leases. Nothing here does I/O or reads a clock.

mod admit;
mod drain;
mod duty;
mod eligible;
pub(crate) mod evidence;
mod gang;
mod lifetime;
mod line;
mod lookup;
mod observe;
pub(crate) mod outage;
mod pass;
mod pending;
mod placement;
mod restart;
mod room;
mod schedule;
mod shelf;
mod standings;
mod stop;
#[cfg(test)]
mod tests;
mod ticket;
mod transitions;
mod usage;
mod victims;

pub(crate) use admit::{Context, admit, refresh, requeue};
pub(crate) use drain::{drain, undrain};
pub(crate) use duty::{Duty, answer, assign_duties, standby_period};
pub(crate) use eligible::resolve;
pub(crate) use lifetime::{Vitals, reap};
pub(crate) use lookup::look_up;
pub(crate) use observe::{Sight, observe};
pub(crate) use pending::{Blocker, Hindrance, Resource, Shortage};
pub(crate) use restart::adopt;
pub(crate) use room::Room;
pub(crate) use schedule::{Plan, explain, schedule};
pub(crate) use standings::Limit;
pub(crate) use stop::{evict, resume, suspend, whole_gangs};
pub(crate) use ticket::Applicant;
pub(crate) use transitions::{
    Departure, attach, check_attached, force_end, hold_until, leave, release, withdraw,
};
pub(crate) use usage::Usage;
