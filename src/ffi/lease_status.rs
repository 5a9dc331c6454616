//! The status of a lease, and requests that it stop.

use std::ffi::c_char;

use super::sizes::gpudibs_sizes;

/// Where a lease is in its life: one of the GPUDIBS_LEASE_ values.
pub type gpudibs_lease_state = i32;

/// The lease is in the queue.
pub const GPUDIBS_LEASE_WAITING: gpudibs_lease_state = 0;
/// The lease is granted, and its owner lives.
pub const GPUDIBS_LEASE_HELD: gpudibs_lease_state = 1;
/// The lease's owner is gone or has let go, and other processes keep it.
pub const GPUDIBS_LEASE_ORPHANED: gpudibs_lease_state = 2;
/// The lease is over.
pub const GPUDIBS_LEASE_ENDED: gpudibs_lease_state = 3;
/// The lease has no process left, and its devices wait for a restart under its name.
pub const GPUDIBS_LEASE_RESERVED: gpudibs_lease_state = 4;
/// The lease was asked to stop, and is still charged.
pub const GPUDIBS_LEASE_STOPPING: gpudibs_lease_state = 5;
/// The lease holds nothing, and waits to be resumed.
pub const GPUDIBS_LEASE_SUSPENDED: gpudibs_lease_state = 6;

/// Why a lease was asked to stop: one of the GPUDIBS_STOP_ values.
pub type gpudibs_stop_cause = i32;

/// Another request has a better claim to the lease's resources.
pub const GPUDIBS_STOP_PREEMPTED: gpudibs_stop_cause = 0;
/// The lease's user or root evicted it.
pub const GPUDIBS_STOP_EVICTED: gpudibs_stop_cause = 1;
/// The lease's user or root suspended it.
pub const GPUDIBS_STOP_SUSPENDED: gpudibs_stop_cause = 2;
/// The lease has been held for its time limit.
pub const GPUDIBS_STOP_TIME_LIMIT: gpudibs_stop_cause = 3;
/// Its user or root cancelled it, and it will not run again.
pub const GPUDIBS_STOP_CANCELLED: gpudibs_stop_cause = 4;
/// The lease's GPUs have been idle for its idle timeout, and another request waits for them.
pub const GPUDIBS_STOP_IDLE: gpudibs_stop_cause = 5;

/// A request that a lease stop. The library signals nobody: the owner stops its own work, and
/// the lease stays charged until it has.
#[repr(C)]
pub struct gpudibs_stop_notice {
    /// Why the lease should stop, as a word, such as "preempted".
    pub cause_name: *const c_char,
    /// The id of the request that the lease makes room for, or NULL.
    pub preemptor: *const c_char,
    /// When its grace ends, as a time since boot on this process's CLOCK_BOOTTIME.
    pub deadline_ms: i64,
    /// How much of its grace was left when this was read.
    pub remaining_ms: i64,
    /// The cause as a number.
    pub cause: gpudibs_stop_cause,
    /// Whether to call gpudibs_lease_requeue once stopped, rather than release.
    pub requeue: bool,
}

/// An attached process that still runs.
#[repr(C)]
pub struct gpudibs_survivor {
    /// Its program.
    pub name: *const c_char,
    /// Its pid.
    pub pid: i32,
}

/// A lease as the ledger had it at one moment. Other users wrote its text, so pass that through
/// gpudibs_printable before it reaches a terminal.
#[repr(C)]
pub struct gpudibs_lease_status {
    /// The lease's id.
    pub id: *const c_char,
    /// Where it is in its life, as a word, such as "held".
    pub state_name: *const c_char,
    /// The state as a number.
    pub state: gpudibs_lease_state,
    /// The owner's pid.
    pub pid: i32,
    /// The owner's user name.
    pub user: *const c_char,
    /// The owner's program, or the command that it supervises.
    pub program: *const c_char,
    /// The lease's name, or NULL.
    pub name: *const c_char,
    /// Its application, or NULL.
    pub app: *const c_char,
    /// The request's note, or NULL.
    pub note: *const c_char,
    /// The id of its outer lease, or NULL.
    pub within: *const c_char,
    /// The attempt, counted from 1.
    pub attempt: u32,
    /// How many GPUs it asked for.
    pub gpus: u32,
    /// How many unclaimed placeholders it has.
    pub placeholders: u32,
    /// Its place in the queue, from 1, or -1 if it does not wait.
    pub position: i32,
    /// When it was granted, or else when it arrived, in Unix seconds.
    pub since: i64,
    /// Why it waits, in one line that is stable while nothing changes, or NULL.
    pub reason: *const c_char,
    /// The UUIDs of its devices.
    pub devices: *const *const c_char,
    /// How many `devices` there are.
    pub device_count: usize,
    /// One line for each thing in its way.
    pub obstacles: *const *const c_char,
    /// How many `obstacles` there are.
    pub obstacle_count: usize,
    /// The attached processes that still run.
    pub survivors: *const *const gpudibs_survivor,
    /// How many `survivors` there are.
    pub survivor_count: usize,
    /// What it has booked besides whole devices, overhead included.
    pub booked: *const gpudibs_sizes,
    /// Why and by when it should stop, or NULL.
    pub stop: *const gpudibs_stop_notice,
    /// The group of its gang that it is a member of, or NULL.
    pub group: *const c_char,
    /// The queue whose quota it uses.
    pub queue: *const c_char,
    /// Its priority. Higher goes first.
    pub priority: i32,
    /// Whether it may be evicted for other requests.
    pub preemptible: bool,
    /// Whether none of its GPUs is computing. Only the status of a whole pool sets this.
    pub idle: bool,
    /// Whether it uses more GPU memory than its share. Only the status of a whole pool sets this.
    pub over_booking: bool,
    /// What counts against its user and queue. A share is a fraction, and an inner lease is 0.
    pub charged_gpus: f64,
    /// How long it may be held, by its time limit or its term, or -1.
    pub time_limit_ms: i64,
    /// When that time is up, or its grace if it is stopping, in Unix seconds, or -1.
    pub ends_by: i64,
    /// The start that others' time limits promise a waiting lease, in Unix seconds, or -1.
    pub starts_by: i64,
    /// The script that its program runs, if that is an interpreter, or NULL.
    pub script: *const c_char,
    /// How long every sample has shown its GPUs idle, or -1.
    pub idle_for_ms: i64,
    /// Its own idle timeout or else the config's, or -1.
    pub idle_timeout_ms: i64,
}
