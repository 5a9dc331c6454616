//! Bounds on what comes from outside. Each is far above real use.
//! Their comments are the rows of docs/reference/limits.md.

/// Leases in one ledger, waiting ones included.
pub(crate) const LEASES: usize = 20_000;
/// GPUs and MIG instances.
pub(crate) const DEVICES: usize = 1024;
/// Members of one gang.
pub(crate) const MEMBERS: usize = 1024;
/// Live processes attached to one lease.
pub(crate) const ATTACHED: usize = 4096;
/// Users whose recent GPU time is remembered. Those who have used the least are forgotten.
pub(crate) const USERS: usize = 256;
/// A note, a name or another free text.
pub(crate) const TEXT_BYTES: usize = 1024;
/// Any key's value.
pub(crate) const VALUE_BYTES: usize = 64 << 10;
/// The ledger.
pub(crate) const LEDGER_BYTES: u64 = 64 << 20;
/// Each of the history's two files. Older events are dropped.
pub(crate) const HISTORY_BYTES: u64 = 16 << 20;
/// `config.toml`.
pub(crate) const CONFIG_BYTES: u64 = 1 << 20;
/// A machine file.
pub(crate) const MACHINE_BYTES: u64 = 16 << 20;
/// Any duration.
pub(crate) const DURATION_MILLIS: u64 = 36_500 * 86_400_000; // A century is far from overflow.
