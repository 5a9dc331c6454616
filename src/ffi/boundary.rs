//! What every call does at the boundary: check its arguments, and let no panic out.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::error::{GPUDIBS_OK, gpudibs_error, gpudibs_status};
use super::pool::GPUDIBS_WAIT_FOREVER;
use crate::{Error, ErrorKind};

pub(super) type Outcome<T = ()> = Result<T, gpudibs_error>;

/// Runs the body of a function that returns a status.
pub(super) fn call(
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
    body: impl FnOnce() -> Outcome,
) -> gpudibs_status {
    call_with_status(err, || body().map(|()| GPUDIBS_OK))
}

/// Like `call`, and stores the body's result in `out`. A NULL `out` fails before the body runs.
pub(super) fn call_with_output<T>(
    out: Option<&mut MaybeUninit<T>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
    body: impl FnOnce() -> Outcome<T>,
) -> gpudibs_status {
    call(err, || {
        required(out, "out")?.write(body()?);
        Ok(())
    })
}

/// Like `call`, for a body that may also return GPUDIBS_PENDING.
pub(super) fn call_with_status(
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
    body: impl FnOnce() -> Outcome<gpudibs_status>,
) -> gpudibs_status {
    let outcome =
        catch_silently(body).unwrap_or_else(|payload| Err(internal_error(&*payload).into()));
    outcome.unwrap_or_else(|error| {
        let status = error.status();
        if let Some(err) = err {
            err.write(Box::into_raw(Box::new(error)));
        }
        status
    })
}

/// Runs the body of a function that returns no status, and answers NULL or 0 for `None`.
pub(super) fn answer<T: Default>(body: impl FnOnce() -> Option<T>) -> T {
    catch_silently(body).ok().flatten().unwrap_or_default()
}

/// The body of every `_free` function.
pub(super) fn free<T>(handle: Option<Box<T>>) {
    answer(|| handle.map(drop));
}

pub(super) fn required<T>(argument: Option<T>, name: &str) -> Outcome<T> {
    argument.ok_or_else(|| gpudibs_error::argument(name, "is NULL"))
}

/// # Safety
/// `text` is NULL, or ends in NUL and stays unchanged for `'a`.
pub(super) unsafe fn utf8<'a>(text: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: it is not NULL, and the caller promises the rest.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    required(text, name)?.to_str().map_err(|cause| {
        let fault = format!("is not valid UTF-8 at byte {}", cause.valid_up_to());
        gpudibs_error::argument(name, &fault)
    })
}

/// # Safety
/// `first` is NULL or points to `count` items, which stay unchanged for `'a`.
unsafe fn array<'a, T>(first: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: it is not NULL, and the caller promises the rest.
    let items = (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) });
    required(items, name)
}

/// # Safety
/// `first` is NULL or points to `count` texts, each as for [`utf8`].
pub(super) unsafe fn utf8_list<'a>(
    first: *const *const c_char,
    count: usize,
    name: &str,
) -> Outcome<Vec<&'a str>> {
    // SAFETY: the caller promises this.
    let texts = unsafe { array(first, count, name) }?;
    // SAFETY: the caller promises this.
    texts.iter().map(|&it| unsafe { utf8(it, name) }).collect()
}

/// Reads an array of pids or indices, which are signed in C as they are in the records.
///
/// # Safety
/// `first` is NULL or points to `count` numbers.
pub(super) unsafe fn unsigned_list(
    first: *const i32,
    count: usize,
    name: &str,
) -> Outcome<Vec<u32>> {
    // SAFETY: the caller promises this.
    let numbers = unsafe { array(first, count, name) }?;
    let unsigned = |&number: &i32| {
        u32::try_from(number)
            .map_err(|_| gpudibs_error::argument(name, &format!("has {number}, which is negative")))
    };
    numbers.iter().map(unsigned).collect()
}

/// Refuses negative numbers other than -1, which usually come from a deadline that has passed.
pub(super) fn timeout(timeout_ms: i64) -> Outcome<Option<Duration>> {
    match u64::try_from(timeout_ms) {
        Ok(milliseconds) => Ok(Some(Duration::from_millis(milliseconds))),
        Err(_) if timeout_ms == GPUDIBS_WAIT_FOREVER => Ok(None),
        Err(_) => {
            let fault = format!("is {timeout_ms}; give 0 or more, or -1 to wait for ever");
            Err(gpudibs_error::argument("timeout_ms", &fault))
        }
    }
}

thread_local! {
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

fn catch_silently<T>(body: impl FnOnce() -> T) -> std::thread::Result<T> {
    silence_panics_in_calls();
    let outer = IN_CALL.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    IN_CALL.set(outer);
    result
}

/// Hides only our own panics: a statically linked Rust program shares the panic hook with us.
fn silence_panics_in_calls() {
    // Not a Once: a child forked in the middle of one would wait for ever.
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if std::thread::panicking() || INSTALLED.swap(true, Ordering::Relaxed) {
        return;
    }
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IN_CALL.get() {
            previous(info);
        }
    }));
}

fn internal_error(payload: &(dyn Any + Send)) -> Error {
    let what = payload.downcast_ref::<String>().map(String::as_str);
    let what = what.or_else(|| payload.downcast_ref::<&str>().copied());
    let what = what.unwrap_or("a panic");
    let message = format!("internal error: {what}. This is a bug in gpudibs; please report it");
    Error::new(ErrorKind::Internal, message)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::ffi::error::{GPUDIBS_INTERNAL, gpudibs_error_message};

    #[test]
    fn panic_becomes_an_internal_error() {
        let mut err = MaybeUninit::new(std::ptr::null_mut());
        let status = call(Some(&mut err), || panic!("inside {}", "a call"));
        assert_eq!(status, GPUDIBS_INTERNAL);
        // SAFETY: a failed call stores a boxed error.
        let error = unsafe { Box::from_raw(err.assume_init()) };
        // SAFETY: the message lives as long as the error.
        let message = unsafe { CStr::from_ptr(gpudibs_error_message(Some(&error))) };
        assert!(message.to_str().unwrap().contains("inside a call"));

        assert_eq!(answer::<usize>(|| panic!("inside an accessor")), 0);
        assert!(panic::catch_unwind(|| panic!("in the host")).is_err());
    }

    #[test]
    fn only_the_hosts_panics_are_printed() {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "panic_becomes_an_internal_error"])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("in the host"), "{stderr}");
        assert!(!stderr.contains("inside"), "{stderr}");
    }
}
