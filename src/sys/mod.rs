//! The operating system, where a safe wrapper is lacking or a rule applies.

pub(crate) mod clock;
pub(crate) mod files;
pub(crate) mod fork;
pub(crate) mod host;
pub(crate) mod range_locks;
pub(crate) mod users;
