//! Managing any lease or device: release, attach, update, evict, suspend and drain.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::boundary::{Outcome, call, free, required, unsigned_list, utf8, utf8_list};
use super::convert;
use super::error::{gpudibs_error, gpudibs_status};
use super::memory::Owned;
use super::pool::gpudibs_pool;
use crate::{LeaseId, Pool, Result, Update};

/// A flag for gpudibs_pool_release: end the lease although processes still keep it.
pub const GPUDIBS_RELEASE_FORCE: u32 = 1;

/// One lease that was released.
#[repr(C)]
pub struct gpudibs_released {
    /// The lease's id.
    pub id: *const c_char,
    /// False if attached processes or inner leases still keep it. It then ends with them.
    pub ended: bool,
}

/// What gpudibs_pool_release did.
#[repr(C)]
pub struct gpudibs_released_list {
    /// The leases.
    pub items: *const *const gpudibs_released,
    /// How many there are.
    pub count: usize,
}

/// Frees a list from gpudibs_pool_release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_released_list_free(list: *mut gpudibs_released_list) {
    // SAFETY: the header asks for a list that this library gave, once.
    free(unsafe { Owned::from_raw(list) });
}

/// Releases a lease by its id, whichever process owns it. Only its user or root may. `flags` is 0
/// or GPUDIBS_RELEASE_FORCE. Releasing what is gone succeeds, with an empty list.
///
/// `out` may be NULL. Otherwise free the list with gpudibs_released_list_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_release(
    pool: Option<&gpudibs_pool>,
    lease_id: *const c_char,
    flags: u32,
    out: Option<&mut MaybeUninit<*mut gpudibs_released_list>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let lease = unsafe { utf8(lease_id, "lease_id") }?;
        if flags & !GPUDIBS_RELEASE_FORCE != 0 {
            let fault = format!("is {flags:#x}; give 0 or GPUDIBS_RELEASE_FORCE");
            return Err(gpudibs_error::argument("flags", &fault));
        }
        let force = flags & GPUDIBS_RELEASE_FORCE != 0;
        let leases = required(pool, "pool")?.pool.release(lease, force)?;
        if let Some(out) = out {
            out.write(Owned::leak(|arena| gpudibs_released_list {
                items: arena.records(&leases, convert::released),
                count: leases.len(),
            }));
        }
        Ok(())
    })
}

/// Does what gpudibs_lease_attach does, by id, for a process that does not own the lease.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_attach(
    pool: Option<&gpudibs_pool>,
    lease_id: *const c_char,
    pids: *const i32,
    count: usize,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL, and for `count` pids.
        let (id, pids) = unsafe {
            (
                utf8(lease_id, "lease_id")?,
                unsigned_list(pids, count, "pids")?,
            )
        };
        let pool = required(pool, "pool")?;
        Ok(pool.pool.attach(id.parse::<LeaseId>()?, &pids)?)
    })
}

fn change(
    pool: Option<&gpudibs_pool>,
    lease: &str,
    count: Option<&mut MaybeUninit<usize>>,
    operation: impl FnOnce(&Pool, &str) -> Result<Vec<LeaseId>>,
) -> Outcome<()> {
    let found = operation(&required(pool, "pool")?.pool, lease)?;
    count.map(|count| count.write(found.len()));
    Ok(())
}

/// Asks the leases with this id, name or app to stop, each with the rest of its gang. They stay
/// charged until their processes are gone. `count`, which may be NULL, gets how many were found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_evict(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        change(pool, unsafe { utf8(lease, "lease") }?, count, Pool::evict)
    })
}

/// Parks leases, found and counted as by gpudibs_pool_evict, until they are resumed. A holder is
/// first asked to stop, and needs the key "requeue".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_suspend(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        change(pool, unsafe { utf8(lease, "lease") }?, count, Pool::suspend)
    })
}

/// Puts suspended leases, found and counted as by gpudibs_pool_evict, back in their old places.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_resume(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    count: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        change(pool, unsafe { utf8(lease, "lease") }?, count, Pool::resume)
    })
}

/// Changes the leases with this id, name or app, which keep their places. `keys` and `values` each have
/// `count` texts. `found`, which may be NULL, gets how many leases there were. If one cannot be changed,
/// none is.
///
/// - "priority", "note": as in a request. An empty note removes it.
/// - "time-limit": the whole held time, such as "3h"; more time, such as "+1h"; or "none".
/// - "for": the term of a `gpudibs acquire --for`, from its grant; or more time, such as "+1h".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_update(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    found: Option<&mut MaybeUninit<usize>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL, and for `count` of them in each list.
        let (lease, keys, values) = unsafe {
            (
                utf8(lease, "lease")?,
                utf8_list(keys, count, "keys")?,
                utf8_list(values, count, "values")?,
            )
        };
        let mut update = Update::new();
        for (key, value) in keys.into_iter().zip(values) {
            update.set(key, value)?;
        }
        change(pool, lease, found, |pool, lease| {
            pool.update(lease, &update)
        })
    })
}

/// Gives back some of a lease's devices, such as "2,3" or UUIDs. The lease's processes must be done with
/// them, and no inner lease may have them. The owner's grant has changed by the end of its next
/// gpudibs_lease_info. What it had read of the earlier grant stays valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_release_devices(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    devices: *const c_char,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let (lease, devices) = unsafe { (utf8(lease, "lease")?, utf8(devices, "devices")?) };
        required(pool, "pool")?
            .pool
            .release_devices(lease, devices)?;
        Ok(())
    })
}

/// Grants nothing new on these devices, such as "0,2-3" or UUIDs, until they are undrained. Holders
/// stay, and waiters are told `reason`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_drain(
    pool: Option<&gpudibs_pool>,
    devices: *const c_char,
    reason: *const c_char,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let devices = unsafe { utf8(devices, "devices") }?;
        // SAFETY: as for `devices`.
        let reason = (!reason.is_null()).then(|| unsafe { utf8(reason, "reason") });
        let pool = required(pool, "pool")?;
        Ok(pool.pool.drain(devices, reason.transpose()?)?)
    })
}

/// Puts devices back in use. Those that are not drained stay as they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_undrain(
    pool: Option<&gpudibs_pool>,
    devices: *const c_char,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let devices = unsafe { utf8(devices, "devices") }?;
        Ok(required(pool, "pool")?.pool.undrain(devices)?)
    })
}
