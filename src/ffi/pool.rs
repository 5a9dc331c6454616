//! Pools: opening one, getting leases from it, and following their news.

use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use super::boundary::{answer, call, call_with_output, free, required, timeout, utf8};
use super::error::{gpudibs_error, gpudibs_status};
use super::lease::gpudibs_lease;
use super::memory::c_string;
use super::options::gpudibs_options;
use super::registry::Registry;
use super::request::gpudibs_request;
use super::snapshot::gpudibs_snapshot;
use super::text::{self, gpudibs_string_list};
use crate::Pool;

/// The host's GPUs and their state directory.
pub struct gpudibs_pool {
    pub(super) pool: Pool,
    dir: CString,
    simulated: Option<CString>,
    registry: Registry,
}

/// A `timeout_ms` that waits until there is an answer.
pub const GPUDIBS_WAIT_FOREVER: i64 = -1;

/// Opens a pool, reading the environment now and not again. `options` may be NULL. Free the pool
/// with gpudibs_pool_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_open(
    options: Option<&gpudibs_options>,
    out: Option<&mut MaybeUninit<*mut gpudibs_pool>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let pool = options.map_or_else(Pool::open, |options| Pool::open_with(&options.0))?;
        Ok(Box::into_raw(Box::new(gpudibs_pool {
            dir: c_string(pool.dir().as_os_str().as_bytes()),
            simulated: pool.simulated().map(c_string),
            registry: Registry::new(),
            pool,
        })))
    })
}

/// The state directory. It is the file system's bytes, which need not be UTF-8.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_dir(pool: Option<&gpudibs_pool>) -> *const c_char {
    answer(|| Some(pool?.dir.as_ptr()))
}

/// The simulated machine, or NULL if the GPUs are real.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_simulated(pool: Option<&gpudibs_pool>) -> *const c_char {
    answer(|| Some(pool?.simulated.as_ref()?.as_ptr()))
}

/// Waits in the queue until the request is granted. A `timeout_ms` of 0 tries once, and
/// GPUDIBS_WAIT_FOREVER has no limit. When time runs out the request is withdrawn, and the status
/// is GPUDIBS_BUSY. Free the lease with gpudibs_lease_free.
///
/// Signals do not end the wait. For one that can be interrupted, use gpudibs_pool_submit.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_acquire(
    pool: Option<&gpudibs_pool>,
    request: Option<&gpudibs_request>,
    timeout_ms: i64,
    out: Option<&mut MaybeUninit<*mut gpudibs_lease>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let (pool, request) = (required(pool, "pool")?, required(request, "request")?);
        let lease = pool.pool.acquire(&request.0, timeout(timeout_ms)?)?;
        Ok(pool.registry.add(lease))
    })
}

/// Puts the request in the queue and returns its lease, granted or not, without waiting. Follow it
/// with gpudibs_lease_wait or gpudibs_pool_next, and free it with gpudibs_lease_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_submit(
    pool: Option<&gpudibs_pool>,
    request: Option<&gpudibs_request>,
    out: Option<&mut MaybeUninit<*mut gpudibs_lease>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let (pool, request) = (required(pool, "pool")?, required(request, "request")?);
        let submit = || pool.pool.submit(&request.0);
        Ok(pool.registry.add_submitted(submit)?)
    })
}

/// Becomes the owner of an orphaned or reserved lease, given its name or id, and leaves it as it
/// is. It never allocates or waits, and gpudibs_lease_info lists the processes that still run. Gives
/// GPUDIBS_NOT_FOUND if the lease is gone, and GPUDIBS_IN_USE if its owner lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_pool_adopt(
    pool: Option<&gpudibs_pool>,
    lease: *const c_char,
    out: Option<&mut MaybeUninit<*mut gpudibs_lease>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let lease = unsafe { utf8(lease, "lease") }?;
        let pool = required(pool, "pool")?;
        Ok(pool.registry.add_submitted(|| pool.pool.adopt(lease))?)
    })
}

/// One descriptor for all of this pool's leases, readable when gpudibs_pool_next may have news.
/// The pool owns it: poll it, and never read or close it.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_fd(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<c_int>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || Ok(required(pool, "pool")?.pool.fd()?))
}

/// The next lease that has news, or NULL if none has. It does not wait. Call it until it gives
/// NULL before every poll of gpudibs_pool_fd, the first included.
///
/// News is a grant, even an immediate one, a failure or an end, and gpudibs_lease_wait with a
/// timeout of 0 tells which. It is also a request to stop, which gpudibs_lease_info describes.
/// Each is reported once, and not at all if a wait has already returned it. The
/// pointer is the one that gpudibs_pool_submit or gpudibs_pool_acquire gave. A freed lease is never
/// reported, so free leases in the thread that calls this, or under a lock that it shares.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_next(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<*mut gpudibs_lease>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let pool = required(pool, "pool")?;
        while let Some(id) = pool.pool.next()? {
            if let Some(handle) = pool.registry.find(id) {
                return Ok(handle);
            }
        }
        Ok(ptr::null_mut())
    })
}

/// Every device and lease as they are now. It works without NVML and with a bad `config.toml`, and
/// then its warnings say so. Free it with gpudibs_snapshot_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_snapshot(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<*mut gpudibs_snapshot>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let snapshot = required(pool, "pool")?.pool.snapshot()?;
        Ok(Box::into_raw(Box::new(gpudibs_snapshot::new(snapshot))))
    })
}

/// A snapshot in Prometheus's text format. Free it with gpudibs_string_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_metrics(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    text::call_with_text(out, err, || Ok(required(pool, "pool")?.pool.metrics()?))
}

/// The inventory as a machine file, which the "simulate" option can read. Free it with
/// gpudibs_string_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_machine_json(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    text::call_with_text(out, err, || {
        Ok(required(pool, "pool")?.pool.machine_json()?)
    })
}

/// A warning for each unknown key in `config.toml`, as this pool last read it. Free the list with
/// gpudibs_string_list_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_config_warnings(
    pool: Option<&gpudibs_pool>,
    out: Option<&mut MaybeUninit<*mut gpudibs_string_list>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let pool = required(pool, "pool")?;
        Ok(text::list(&pool.pool.config_warnings()))
    })
}

/// Reads `config.toml` now. Gives GPUDIBS_BAD_CONFIG, as a request would, if it is wrong.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_check_config(
    pool: Option<&gpudibs_pool>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || Ok(required(pool, "pool")?.pool.check_config()?))
}

/// Frees a pool. Its leases stay as they are, and their handles stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_pool_free(pool: Option<Box<gpudibs_pool>>) {
    free(pool);
}
