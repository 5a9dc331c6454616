//! Options: how a pool is opened.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::boundary::{answer, call, free, required, utf8};
use super::error::{gpudibs_error, gpudibs_status};
use crate::Options;

/// Settings for gpudibs_pool_open.
pub struct gpudibs_options(pub(super) Options);

/// Makes options with every default. Free them with gpudibs_options_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_options_new() -> *mut gpudibs_options {
    answer(|| Some(Box::into_raw(Box::new(gpudibs_options(Options::new())))))
}

/// Sets one option. An unknown key or a bad value gives GPUDIBS_INVALID_REQUEST.
///
/// - "dir": the state directory, in place of GPUDIBS_DIR.
/// - "simulate": a built-in machine or a machine file, in place of GPUDIBS_SIMULATE.
/// - "lock-timeout": how long to wait for the pool's lock, such as "500ms".
/// - "owner": a pid. Leases are taken on its behalf, and are kept while it lives.
/// - "command": the name of a command that this process supervises under its leases. Status shows
///   it, and gpudibs_pool_release needs GPUDIBS_RELEASE_FORCE while this process lives.
/// - "keep-driver": "false" closes NVML after each call. By default it stays open until the pool
///   is freed, which spares each request its start but keeps an admin from resetting a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_options_set(
    options: Option<&mut gpudibs_options>,
    key: *const c_char,
    value: *const c_char,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let (key, value) = unsafe { (utf8(key, "key")?, utf8(value, "value")?) };
        required(options, "options")?.0.set(key, value)?;
        Ok(())
    })
}

/// Frees options. Pools that were opened with them are not affected.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_options_free(options: Option<Box<gpudibs_options>>) {
    free(options);
}
