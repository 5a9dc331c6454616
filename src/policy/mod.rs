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
mod usage;
mod victims;

pub(crate) use admit::{Context, admit, refresh, requeue};
pub(crate) use drain::{drain, undrain};
pub(crate) use duty::{Duty, answer, assign_duties, standby_period};
pub(crate) use eligible::resolve;
pub(crate) use lifetime::{Vitals, end, let_go, reap, release};
pub(crate) use lookup::look_up;
pub(crate) use observe::{Sight, observe};
pub(crate) use restart::adopt;
pub(crate) use room::{Part, Room};
pub(crate) use schedule::{Hindrance, Plan, is_silent, schedule};
pub(crate) use shelf::Outlook;
pub(crate) use standings::{Limit, Standings};
pub(crate) use stop::{evict, resume, suspend, whole_gangs};
pub(crate) use ticket::Applicant;
pub(crate) use usage::Usage;
