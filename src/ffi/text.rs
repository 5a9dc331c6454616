//! Text that the caller owns, and the command line's ways of reading and writing values.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::time::Duration;

use super::boundary::{Outcome, call_with_output, free, unsigned_list, utf8};
use super::error::{gpudibs_error, gpudibs_status};
use super::memory::{Owned, c_string};

/// A list of texts.
#[repr(C)]
pub struct gpudibs_string_list {
    /// The texts.
    pub items: *const *const c_char,
    /// How many there are.
    pub count: usize,
}

pub(super) fn list(texts: &[String]) -> *mut gpudibs_string_list {
    Owned::leak(|arena| gpudibs_string_list {
        items: arena.texts(texts),
        count: texts.len(),
    })
}

/// Runs the body of a function whose output goes to `gpudibs_string_free`.
pub(super) fn call_with_text(
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
    text: impl FnOnce() -> Outcome<String>,
) -> gpudibs_status {
    call_with_output(out, err, || Ok(c_string(text()?).into_raw()))
}

/// The library's version, such as "0.2.0", as static text.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Reads a duration such as "90", "500ms" or "1h30m", and gives it in milliseconds, rounded up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_parse_duration(
    text: *const c_char,
    out: Option<&mut MaybeUninit<i64>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let text = unsafe { utf8(text, "text") }?;
        let milliseconds = crate::parse_duration(text)?.as_nanos().div_ceil(1_000_000);
        Ok(milliseconds.try_into().unwrap_or(i64::MAX))
    })
}

/// Writes a duration as status does, such as "2h10m". Free it with gpudibs_string_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_format_duration(
    duration_ms: u64,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    let duration = Duration::from_millis(duration_ms);
    call_with_text(out, err, || Ok(crate::format_duration(duration)))
}

/// Writes a size as status does, such as "21.3 GiB". Free it with gpudibs_string_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_format_size(
    bytes: u64,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_text(out, err, || Ok(crate::format_size(bytes)))
}

/// Writes `count` device indices as ranges, such as "0-3,5". Free it with gpudibs_string_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_format_indices(
    indices: *const i32,
    count: usize,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_text(out, err, || {
        // SAFETY: the header asks for `count` indices.
        let indices = unsafe { unsigned_list(indices, count, "indices") }?;
        Ok(crate::format_indices(&indices))
    })
}

/// Escapes control and bidirectional characters, so that another user's text is safe to show on a
/// terminal. Free the result with gpudibs_string_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_printable(
    text: *const c_char,
    out: Option<&mut MaybeUninit<*mut c_char>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_text(out, err, || {
        // SAFETY: the header asks for text that ends in NUL.
        let text = unsafe { utf8(text, "text") }?;
        Ok(crate::printable(text).into_owned())
    })
}

/// Frees text that the library gave through a `char **`. Its length must not have been changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_string_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: the header asks for text that this library gave, once and at its own length.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Frees a list of texts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_string_list_free(list: *mut gpudibs_string_list) {
    // SAFETY: the header asks for a list that this library gave, once.
    free(unsafe { Owned::from_raw(list) });
}
