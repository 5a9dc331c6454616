//! The policy, as tables on a set clock and as seeded properties.

mod absurd;
mod backfill;
mod drains;
mod eviction;
mod fair_share;
mod gangs;
mod host_changes;
mod inheritance;
mod model;
mod pings;
mod placement;
mod properties;
mod queue;
mod quota_properties;
mod requeueing;
mod restart;
mod sizes;
mod starvation;
mod workloads;
mod world;
