//! Diagnosis: checks of everything that a pool depends on.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::boundary::{call_with_output, free};
use super::convert;
use super::error::{gpudibs_error, gpudibs_status};
use super::memory::Owned;
use super::options::gpudibs_options;
use crate::Options;

/// How much a finding matters: one of the GPUDIBS_SEVERITY_ values.
pub type gpudibs_severity = i32;

/// All is well.
pub const GPUDIBS_SEVERITY_OK: gpudibs_severity = 0;
/// Leasing works, but perhaps not as intended.
pub const GPUDIBS_SEVERITY_WARNING: gpudibs_severity = 1;
/// Requests fail, or GPUs can be booked twice.
pub const GPUDIBS_SEVERITY_PROBLEM: gpudibs_severity = 2;

/// The result of one check.
#[repr(C)]
pub struct gpudibs_finding {
    /// What was checked, such as "driver".
    pub check: *const c_char,
    /// What was found.
    pub message: *const c_char,
    /// What to do about it, or NULL if all is well.
    pub remedy: *const c_char,
    /// How much it matters, as a word, such as "warning".
    pub severity_name: *const c_char,
    /// The severity as a number.
    pub severity: gpudibs_severity,
}

/// What gpudibs_diagnose found.
#[repr(C)]
pub struct gpudibs_finding_list {
    /// The findings.
    pub items: *const *const gpudibs_finding,
    /// How many there are.
    pub count: usize,
}

/// Does what `gpudibs doctor` does, for the pool that gpudibs_pool_open would open. It works where
/// that fails. `options` may be NULL. Free the list with gpudibs_finding_list_free.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_diagnose(
    options: Option<&gpudibs_options>,
    out: Option<&mut MaybeUninit<*mut gpudibs_finding_list>>,
    err: Option<&mut MaybeUninit<*mut gpudibs_error>>,
) -> gpudibs_status {
    call_with_output(out, err, || {
        let findings = crate::diagnose(options.map_or(&Options::new(), |options| &options.0));
        Ok(Owned::leak(|arena| gpudibs_finding_list {
            items: arena.records(&findings, convert::finding),
            count: findings.len(),
        }))
    })
}

/// Frees a list from gpudibs_diagnose.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpudibs_finding_list_free(list: *mut gpudibs_finding_list) {
    // SAFETY: the header asks for a list that this library gave, once.
    free(unsafe { Owned::from_raw(list) });
}
