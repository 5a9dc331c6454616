//! History: what has happened in a pool.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use super::boundary::{call_with_output, free, required};
use super::convert;
use super::error::{gpudibs_error, gpudibs_status};
use super::memory::{Arena, Owned};
use super::pool::gpudibs_pool;

/// What an event records: one of the GPUDIBS_EVENT_ values.
pub type gpudibs_event_kind = i32;

/// A lease was granted.
pub const GPUDIBS_EVENT_GRANT: gpudibs_event_kind = 0;
/// A lease ended after its release, or when the time that it was held for was up.
pub const GPUDIBS_EVENT_RELEASE: gpudibs_event_kind = 1;
/// A lease's processes were found gone, and none had released it.
pub const GPUDIBS_EVENT_CRASH: gpudibs_event_kind = 2;
/// A lease ended after it was asked to stop.
pub const GPUDIBS_EVENT_EVICT: gpudibs_event_kind = 3;
/// A lease was ended by a forced release.
pub const GPUDIBS_EVENT_FORCE: gpudibs_event_kind = 4;
/// Devices were drained.
pub const GPUDIBS_EVENT_DRAIN: gpudibs_event_kind = 5;
/// Devices were put back in use.
pub const GPUDIBS_EVENT_UNDRAIN: gpudibs_event_kind = 6;

/// One thing that happened. Pass its text through gpudibs_printable before it reaches a terminal.
#[repr(C)]
pub struct gpudibs_event {
    /// When it happened, in Unix seconds.
    pub time: i64,
    /// What happened, as a word, such as "grant".
    pub kind_name: *const c_char,
    /// The kind as a number.
    pub kind: gpudibs_event_kind,
    /// The attempt, counted from 1, or 0 without a lease.
    pub attempt: u32,
    /// The lease's id, or NULL for a drain or an undrain.
    pub lease: *const c_char,
    /// Whom the lease was charged to, or who drained.
    pub user: *const c_char,
    /// The queue whose quota the lease used, or NULL.
    pub queue: *const c_char,
    /// The name of its owner or command, or NULL.
    pub program: *const c_char,
    /// The lease's name, or NULL.
    pub name: *const c_char,
    /// Its application, or NULL.
    pub app: *const c_char,
    /// The request's note or the drain's reason, or NULL.
    pub note: *const c_char,
    /// The UUIDs of the devices.
    pub devices: *const *const c_char,
    /// How many `devices` there are.
    pub device_count: usize,
    /// How many GPUs it was charged. A share is a fraction, and an inner lease is 0.
    pub gpus: f64,
    /// How long the attempt was held, or -1 if this event does not end one.
    pub held_ms: i64,
    /// Why it was asked to stop, as a word, such as "preempted", or NULL.
    pub cause_name: *const c_char,
    /// The id of the request that it made room for, or NULL.
    pub preemptor: *const c_char,
    /// The user who forced its release, or NULL.
    pub by: *const c_char,
    /// The status that the command of a `run` or a job exited with, or -1.
    pub exit_code: i32,
    /// The signal that killed that command, or -1.
    pub signal: i32,
}

/// What one user or queue held over a span of time.
#[repr(C)]
pub struct gpudibs_gpu_hours {
    /// The user or queue.
    pub name: *const c_char,
    /// The total. A share counts as its fraction of the GPU.
    pub gpu_hours: f64,
    /// How many attempts were held in that time.
    pub leases: u32,
    /// How many of them ended in a crash.
    pub crashes: u32,
    /// How many of them ended in an eviction.
    pub evictions: u32,
}

/// A pool's recent past.
#[repr(C)]
pub struct gpudibs_history {
    /// The events, oldest first.
    pub events: *const *const gpudibs_event,
    /// How many `events` there are.
    pub event_count: usize,
    /// What each user held, running leases included. The largest comes first.
    pub users: *const *const gpudibs_gpu_hours,
    /// How many `users` there are.
    pub user_count: usize,
    /// What each queue held, in the same way.
    pub queues: *const *const gpudibs_gpu_hours,
    /// How many `queues` there are.
    pub queue_count: usize,
}

/// What happened in the last `span_ms`, or with -1 all that is kept. It needs no NVML. Free it with
/// gpudibs_history_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_history(
    pool: Option<&gpudibs_pool>,
    span_ms: i64,
    out: Option<&mut MaybeUninit<*mut gpudibs_history>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || history(pool, span_ms, true))
}

/// Like gpudibs_pool_history with no `events`, so it takes little memory however long the history is.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_history_summary(
    pool: Option<&gpudibs_pool>,
    span_ms: i64,
    out: Option<&mut MaybeUninit<*mut gpudibs_history>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || history(pool, span_ms, false))
}

fn history(
    pool: Option<&gpudibs_pool>,
    span_ms: i64,
    with_events: bool,
) -> Result<*mut gpudibs_history, gpudibs_error> {
    if span_ms < -1 {
        let fault = "is negative, and not -1";
        return Err(gpudibs_error::argument("span_ms", fault));
    }
    let span = span_ms.try_into().ok().map(Duration::from_millis);
    let reader = required(pool, "pool")?.pool.read_history(span)?;
    // Each event is converted as it is read, so the history is in memory only once.
    let (mut arena, mut events) = (Arena::sharing_texts(), Vec::new());
    let summary = reader.summarize(|event| {
        events.extend(with_events.then(|| convert::event(&event, &mut arena)))
    })?;
    Ok(Owned::leak(|own| {
        *own = arena;
        gpudibs_history {
            event_count: events.len(),
            events: own.list(events),
            users: own.records(&summary.users, convert::gpu_hours),
            user_count: summary.users.len(),
            queues: own.records(&summary.queues, convert::gpu_hours),
            queue_count: summary.queues.len(),
        }
    }))
}

/// Frees a history, with every record and text that came from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_history_free(history: *mut gpudibs_history) {
    // SAFETY: the header asks for a history that this library gave, once.
    free(unsafe { Owned::from_raw(history) });
}
