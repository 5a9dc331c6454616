//! What happens to a lease after its admission, until it ends.

pub mod backup;
pub mod deadlines;
pub mod lookup;
pub mod reaper;
pub mod restart;
pub mod shrink;
pub mod stop;
pub mod transitions;
pub mod update;
