//! Leases: waiting for one, keeping it and ending it.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use super::boundary::{
    answer, call, call_with_output, call_with_status, free, required, timeout, unsigned_list,
};
use super::convert;
use super::error::{GPUDIBS_OK, GPUDIBS_PENDING, gpudibs_error, gpudibs_status};
use super::grant::Grants;
use super::lease_status::gpudibs_lease_status;
use super::memory::{Owned, c_string};
use super::registry::Registry;
use crate::Lease;

/// A request in the ledger, waiting or granted, and owned by this process.
pub struct gpudibs_lease {
    pub(super) lease: Lease,
    pub(super) grants: Grants,
    id: CString,
    user_data: AtomicPtr<c_void>,
    registry: Registry,
}

impl gpudibs_lease {
    pub(super) fn new(lease: Lease, registry: Registry) -> Self {
        Self {
            id: c_string(lease.id().to_string()),
            grants: Grants::default(),
            user_data: AtomicPtr::default(),
            lease,
            registry,
        }
    }
}

impl Drop for gpudibs_lease {
    fn drop(&mut self) {
        self.registry.remove(self.lease.id());
    }
}

/// The lease's id, which it has from submission and which is never used again.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_id(lease: Option<&gpudibs_lease>) -> *const c_char {
    answer(|| Some(lease?.id.as_ptr()))
}

/// Waits for the grant, and returns GPUDIBS_OK once it is there. When `timeout_ms` runs out the
/// status is GPUDIBS_PENDING, and the request keeps its place. 0 only looks, and
/// GPUDIBS_WAIT_FOREVER has no limit. A lease that will never be granted, or has ended, gives a
/// failure such as GPUDIBS_CANCELLED, GPUDIBS_IMPOSSIBLE or GPUDIBS_ENDED.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_wait(
    lease: Option<&gpudibs_lease>,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_status(err, || {
        let granted = required(lease, "lease")?.lease.wait(timeout(timeout_ms)?)?;
        Ok(if granted { GPUDIBS_OK } else { GPUDIBS_PENDING })
    })
}

/// Waits until the lease is asked to stop, and then returns GPUDIBS_OK; gpudibs_lease_info has the
/// notice. When `timeout_ms` runs out the status is GPUDIBS_PENDING. Once the lease is over, as when
/// another thread releases it, this gives a failure such as GPUDIBS_ENDED. It takes no news from
/// gpudibs_pool_next.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_wait_for_stop(
    lease: Option<&gpudibs_lease>,
    timeout_ms: i64,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_status(err, || {
        let lease = &required(lease, "lease")?.lease;
        let asked = lease.wait_for_stop(timeout(timeout_ms)?)?;
        Ok(if asked { GPUDIBS_OK } else { GPUDIBS_PENDING })
    })
}

/// Stores a pointer with the lease, such as the job to run when gpudibs_pool_next reports it. The
/// library never follows or frees it. If another thread calls gpudibs_pool_next, submit and store
/// under a lock that it shares, or it may get the lease first.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_set_user_data(lease: Option<&gpudibs_lease>, data: *mut c_void) {
    if let Some(lease) = lease {
        lease.user_data.store(data, Ordering::Release);
    }
}

/// The pointer last given to gpudibs_lease_set_user_data, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_user_data(lease: Option<&gpudibs_lease>) -> *mut c_void {
    let data = lease.map(|lease| lease.user_data.load(Ordering::Acquire));
    data.unwrap_or_default()
}

/// Withdraws a waiting request, from any thread, so that gpudibs_lease_wait returns
/// GPUDIBS_CANCELLED. It has no effect once the lease is granted.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_cancel(lease: Option<&gpudibs_lease>) -> gpudibs_status {
    call(None, || Ok(required(lease, "lease")?.lease.cancel()?))
}

/// The lease as the ledger has it now, with the reason if it waits. Its state is
/// GPUDIBS_LEASE_ENDED if it is gone. Free the record with gpudibs_lease_info_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_info(
    lease: Option<&gpudibs_lease>,
    out: Option<&mut MaybeUninit<*mut gpudibs_lease_status>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let status = required(lease, "lease")?.lease.info()?;
        Ok(Owned::leak(|arena| convert::lease_status(&status, arena)))
    })
}

/// Frees a record from gpudibs_lease_info.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_lease_info_free(info: *mut gpudibs_lease_status) {
    // SAFETY: the header asks for a record that gpudibs_lease_info gave, once.
    free(unsafe { Owned::from_raw(info) });
}

/// The keep descriptor of a granted lease. If the owner dies, the lease lasts while any process
/// has this open. The lease owns it, and it is close-on-exec: clear that flag in a child that
/// should keep the lease.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_keep_fd(
    lease: Option<&gpudibs_lease>,
    out: Option<&mut MaybeUninit<c_int>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        Ok(required(lease, "lease")?.lease.keep_fd()?)
    })
}

/// Makes `count` processes keep the lease, even past a release. Gives GPUDIBS_NOT_FOUND if none
/// of them exists, and GPUDIBS_ENDED if the lease is gone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_lease_attach(
    lease: Option<&gpudibs_lease>,
    pids: *const i32,
    count: usize,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for `count` pids.
        let pids = unsafe { unsigned_list(pids, count, "pids") }?;
        Ok(required(lease, "lease")?.lease.attach(&pids)?)
    })
}

/// Keeps the lease for that long from now even with no process left, unless it is released.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_hold_for(
    lease: Option<&gpudibs_lease>,
    duration_ms: u64,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    let duration = Duration::from_millis(duration_ms);
    call(err, || {
        Ok(required(lease, "lease")?.lease.hold_for(duration)?)
    })
}

/// Gives the lease's resources back and queues it for its next attempt, with the same id and
/// arrival. A holder with the key "requeue" calls this once it has stopped as asked, and then waits
/// for the new grant. What it had stays charged while attached processes or inner leases live.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_requeue(
    lease: Option<&gpudibs_lease>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || Ok(required(lease, "lease")?.lease.requeue()?))
}

/// Gives up ownership without releasing. The lease is orphaned while other processes keep it, and
/// ends when none does. The handle must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_detach(
    lease: Option<&gpudibs_lease>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || Ok(required(lease, "lease")?.lease.detach()?))
}

/// Ends the lease, at once or with the last attached process or inner lease. Releasing again
/// succeeds, and in a forked child it does nothing. The handle must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_release(
    lease: Option<&gpudibs_lease>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || Ok(required(lease, "lease")?.lease.release()?))
}

/// Releases the lease, unless it was detached, and frees the handle. To learn of a failure, call
/// gpudibs_lease_release first. If another thread waits on the lease, cancel it and let that wait
/// return before freeing.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_free(lease: Option<Box<gpudibs_lease>>) {
    free(lease);
}
