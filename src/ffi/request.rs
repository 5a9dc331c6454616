//! Requests, and the table of their keys.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use once_cell::race::OnceBox;

use super::boundary::{answer, call, free, required, utf8};
use super::error::{gpudibs_error, gpudibs_status};
use super::memory::{Arena, Owned};
use crate::{KEYS, Key, Request};

/// What is wanted, as keys and values. One request can be submitted many times.
pub struct gpudibs_request(pub(super) Request);

/// Makes a request for one GPU. Free it with gpudibs_request_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_request_new() -> *mut gpudibs_request {
    answer(|| Some(Box::into_raw(Box::new(gpudibs_request(Request::new())))))
}

/// Sets a key to text written as on the command line. A flag takes "true", "false", "1" or "0".
/// An unknown key or a bad value gives GPUDIBS_INVALID_REQUEST and leaves the request as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_request_set(
    request: Option<&mut gpudibs_request>,
    key: *const c_char,
    value: *const c_char,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let (name, text) = unsafe { (utf8(key, "key")?, utf8(value, "value")?) };
        required(request, "request")?.0.set(name, text)?;
        Ok(())
    })
}

/// Sets a key to a number: a count, a size in bytes, or 0 or 1 for a flag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_request_set_u64(
    request: Option<&mut gpudibs_request>,
    key: *const c_char,
    value: u64,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call(err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let name = unsafe { utf8(key, "key") }?;
        required(request, "request")?.0.set_u64(name, value)?;
        Ok(())
    })
}

/// Frees a request. Leases that were made from it are not affected.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_request_free(request: Option<Box<gpudibs_request>>) {
    free(request);
}

/// One request key.
#[repr(C)]
pub struct gpudibs_key_info {
    /// Such as "min-gpu-mem".
    pub name: *const c_char,
    /// Its short option on the command line, such as "g", or NULL.
    pub short_name: *const c_char,
    /// What help calls its value. NULL for a flag.
    pub value_name: *const c_char,
    /// What it means.
    pub help: *const c_char,
    /// Whether setting it again adds a value, where other keys replace theirs.
    pub repeatable: bool,
}

fn record(key: &Key, arena: &mut Arena) -> gpudibs_key_info {
    gpudibs_key_info {
        name: arena.text(key.name),
        short_name: arena.optional_text(key.short),
        value_name: arena.optional_text(key.value_name),
        help: arena.text(key.help),
        repeatable: key.repeatable,
    }
}

/// How many request keys this library knows.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_key_count() -> usize {
    KEYS.len()
}

/// Request key number `i`. The record lives as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_key(i: usize) -> *const gpudibs_key_info {
    static TABLE: OnceBox<Owned<Vec<gpudibs_key_info>>> = OnceBox::new();
    let build = || Box::new(Owned::new(|arena| arena.each(KEYS, record)));
    answer(|| TABLE.get_or_init(build).get(i).map(ptr::from_ref))
}
