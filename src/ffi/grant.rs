//! Grants: what a lease was given. None of these calls does I/O.

use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::boundary::answer;
use super::convert;
use super::lease::gpudibs_lease;
use super::memory::{AppendOnlyMap, Arena, Owned, c_string};
use super::sizes::{self, gpudibs_sizes};
use crate::Grant;

/// A device that a lease was granted.
#[repr(C)]
pub struct gpudibs_device {
    /// Its identity, the same in every process.
    pub uuid: *const c_char,
    /// Its model.
    pub name: *const c_char,
    /// NVML's index, as nvidia-smi prints it.
    pub index: i32,
    /// What CUDA calls it inside this process, or -1 if that is unknown or a mask hides it.
    pub ordinal: i32,
    /// Its memory in bytes, or -1.
    pub memory_total: i64,
    /// The CPUs nearest to it, as in "0-19,40-59", or NULL.
    pub cpus: *const c_char,
}

/// A variable to set for a program that runs under a lease.
#[repr(C)]
pub struct gpudibs_env_var {
    /// Such as "CUDA_VISIBLE_DEVICES".
    pub name: *const c_char,
    /// It may be empty, and must be set even then.
    pub value: *const c_char,
}

pub(super) struct GrantRecords {
    within: Option<CString>,
    app: Option<CString>,
    devices: Vec<gpudibs_device>,
    /// Made when first asked for, as many callers never start a program.
    env: OnceBox<Owned<Vec<gpudibs_env_var>>>,
    grant: Arc<Grant>,
    sizes: gpudibs_sizes,
}

/// The records of each attempt. Old ones are kept, because C may still point to them.
pub(super) type Grants = AppendOnlyMap<(u32, usize), Owned<GrantRecords>>;

fn variable((name, value): &(String, String), arena: &mut Arena) -> gpudibs_env_var {
    gpudibs_env_var {
        name: arena.text(name),
        value: arena.text(value),
    }
}

fn records(grant: &Arc<Grant>) -> Owned<GrantRecords> {
    Owned::new(|arena| GrantRecords {
        within: grant.within.map(|id| c_string(id.to_string())),
        app: grant.app.as_deref().map(c_string),
        devices: arena.each(&grant.devices, convert::device),
        env: OnceBox::new(),
        grant: Arc::clone(grant),
        sizes: sizes::payload(grant, arena),
    })
}

impl GrantRecords {
    fn env(&self) -> &[gpudibs_env_var] {
        let make = || Box::new(Owned::new(|arena| arena.each(&self.grant.env, variable)));
        self.env.get_or_init(make)
    }
}

fn latest(lease: Option<&gpudibs_lease>) -> Option<&GrantRecords> {
    let grant = lease?.lease.grant()?;
    let grants = &lease?.grants;
    Some(grants.get_or_insert((grant.attempt, grant.devices.len()), || records(&grant)))
}

/// The attempt that was last granted, counted from 1. It is 0 before the grant.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_attempt(lease: Option<&gpudibs_lease>) -> u32 {
    answer(|| Some(latest(lease)?.grant.attempt))
}

/// The id of the outer lease whose GPUs this one was granted, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_within(lease: Option<&gpudibs_lease>) -> *const c_char {
    answer(|| Some(latest(lease)?.within.as_ref()?.as_ptr()))
}

/// The application of a granted lease, which is generated for a gang that names none, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_app(lease: Option<&gpudibs_lease>) -> *const c_char {
    answer(|| Some(latest(lease)?.app.as_ref()?.as_ptr()))
}

/// How many devices were granted. It is 0 before the grant.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_device_count(lease: Option<&gpudibs_lease>) -> usize {
    answer(|| Some(latest(lease)?.devices.len()))
}

/// Granted device number `i`. The record lives until the lease is freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_device(
    lease: Option<&gpudibs_lease>,
    i: usize,
) -> *const gpudibs_device {
    answer(|| latest(lease)?.devices.get(i).map(ptr::from_ref))
}

/// How many variables a program under this lease needs. It is 0 before the grant.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_env_count(lease: Option<&gpudibs_lease>) -> usize {
    answer(|| Some(latest(lease)?.grant.env.len()))
}

/// Variable number `i`, for the caller to set: the library never changes the environment. The
/// record lives until the lease is freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_env(
    lease: Option<&gpudibs_lease>,
    i: usize,
) -> *const gpudibs_env_var {
    answer(|| latest(lease)?.env().get(i).map(ptr::from_ref))
}

/// What the payload may use besides whole devices: what was booked, less the overhead. It is NULL
/// before the grant. The record lives until the lease is freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_sizes(lease: Option<&gpudibs_lease>) -> *const gpudibs_sizes {
    answer(|| Some(ptr::from_ref(&latest(lease)?.sizes)))
}

/// The payload's share as a fraction of each device's memory, as PyTorch, JAX and vLLM take it.
/// It is 0 without a share.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_lease_gpu_mem_fraction(lease: Option<&gpudibs_lease>) -> f64 {
    answer(|| lease?.lease.grant()?.gpu_mem_fraction)
}
