//! Snapshots: every device and lease at one moment.

use std::ffi::{CString, c_char};
use std::ptr;

use once_cell::race::OnceBox;

use super::boundary::{answer, free};
use super::convert;
use super::lease_status::gpudibs_lease_status;
use super::memory::{Owned, c_string};
use super::sizes::gpudibs_resource_status;
use crate::Snapshot;

/// Whether a device can be granted: one of the GPUDIBS_DEVICE_ values.
pub type gpudibs_device_state = i32;

/// The device can be granted.
pub const GPUDIBS_DEVICE_FREE: gpudibs_device_state = 0;
/// A lease holds the whole device.
pub const GPUDIBS_DEVICE_HELD: gpudibs_device_state = 1;
/// Leases hold shares of the device.
pub const GPUDIBS_DEVICE_SHARED: gpudibs_device_state = 2;
/// Something uses the device without a lease.
pub const GPUDIBS_DEVICE_UNMANAGED: gpudibs_device_state = 3;
/// The device was taken out of service. Leases may still hold it.
pub const GPUDIBS_DEVICE_DRAINED: gpudibs_device_state = 4;
/// The device is lost or faulty.
pub const GPUDIBS_DEVICE_UNHEALTHY: gpudibs_device_state = 5;

/// A process that uses a device.
#[repr(C)]
pub struct gpudibs_device_process {
    /// Its program, or NULL if this process cannot see it.
    pub name: *const c_char,
    /// Its user, or NULL if this process cannot see it.
    pub user: *const c_char,
    /// The id of the lease whose owner or attached process it descends from, or NULL.
    pub lease: *const c_char,
    /// How many bytes of the device's memory it uses, or -1.
    pub memory_used: i64,
    /// Its pid as the driver gives it, which may be for another PID namespace.
    pub pid: i32,
}

/// A device as it was at one moment.
#[repr(C)]
pub struct gpudibs_device_status {
    /// Its identity, the same in every process.
    pub uuid: *const c_char,
    /// Its model.
    pub name: *const c_char,
    /// NVML's index, as nvidia-smi prints it, or -1.
    pub index: i32,
    /// What CUDA calls it inside this process, or -1 if that is unknown or a mask hides it.
    pub ordinal: i32,
    /// Its memory in bytes, or -1.
    pub memory_total: i64,
    /// How many of those bytes are in use, or -1.
    pub memory_used: i64,
    /// How busy it is, in percent, or -1.
    pub utilization: i32,
    /// The state as a number.
    pub state: gpudibs_device_state,
    /// Whether it can be granted, as a word, such as "free".
    pub state_name: *const c_char,
    /// Why it is in that state, or NULL.
    pub reason: *const c_char,
    /// The ids of the leases that hold it.
    pub leases: *const *const c_char,
    /// How many `leases` there are.
    pub lease_count: usize,
    /// How many bytes are booked as shares.
    pub memory_booked: i64,
    /// Its profile if it is a MIG instance, or NULL.
    pub mig: *const c_char,
    /// The compute processes that the driver sees on it.
    pub processes: *const *const gpudibs_device_process,
    /// How many `processes` there are.
    pub process_count: usize,
}

/// Every device and lease of a pool at one moment. It never changes.
pub struct gpudibs_snapshot {
    records: Owned<SnapshotRecords>,
    source: Snapshot,
    json: OnceBox<CString>,
}

struct SnapshotRecords {
    dir: CString,
    simulated: Option<CString>,
    devices: Vec<gpudibs_device_status>,
    leases: Vec<gpudibs_lease_status>,
    resources: Vec<gpudibs_resource_status>,
    warnings: Vec<CString>,
}

impl gpudibs_snapshot {
    pub(super) fn new(source: Snapshot) -> Self {
        let records = Owned::new(|arena| SnapshotRecords {
            dir: c_string(source.dir.as_str()),
            simulated: source.simulated.as_deref().map(c_string),
            devices: arena.each(&source.devices, convert::device_status),
            leases: arena.each(&source.leases, convert::lease_status),
            resources: arena.each(&source.resources, convert::resource_status),
            warnings: arena.each(&source.warnings, |text, _| c_string(text.as_str())),
        });
        Self {
            records,
            source,
            json: OnceBox::new(),
        }
    }
}

/// How many devices the pool has.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_device_count(snapshot: Option<&gpudibs_snapshot>) -> usize {
    answer(|| Some(snapshot?.records.devices.len()))
}

/// Device number `i`.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_device(
    snapshot: Option<&gpudibs_snapshot>,
    i: usize,
) -> *const gpudibs_device_status {
    answer(|| snapshot?.records.devices.get(i).map(ptr::from_ref))
}

/// How many leases the pool has.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_lease_count(snapshot: Option<&gpudibs_snapshot>) -> usize {
    answer(|| Some(snapshot?.records.leases.len()))
}

/// Lease number `i`. Holders come first, then waiters in the order of serving.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_lease(
    snapshot: Option<&gpudibs_snapshot>,
    i: usize,
) -> *const gpudibs_lease_status {
    answer(|| snapshot?.records.leases.get(i).map(ptr::from_ref))
}

/// How many named resources the config lists.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_resource_count(snapshot: Option<&gpudibs_snapshot>) -> usize {
    answer(|| Some(snapshot?.records.resources.len()))
}

/// Named resource number `i`.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_resource(
    snapshot: Option<&gpudibs_snapshot>,
    i: usize,
) -> *const gpudibs_resource_status {
    answer(|| snapshot?.records.resources.get(i).map(ptr::from_ref))
}

/// How many warnings there are.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_warning_count(snapshot: Option<&gpudibs_snapshot>) -> usize {
    answer(|| Some(snapshot?.records.warnings.len()))
}

/// Warning number `i`, such as why NVML could not be read.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_warning(
    snapshot: Option<&gpudibs_snapshot>,
    i: usize,
) -> *const c_char {
    answer(|| Some(snapshot?.records.warnings.get(i)?.as_ptr()))
}

/// The state directory.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_dir(snapshot: Option<&gpudibs_snapshot>) -> *const c_char {
    answer(|| Some(snapshot?.records.dir.as_ptr()))
}

/// The simulated machine, or NULL if the GPUs are real.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_simulated(snapshot: Option<&gpudibs_snapshot>) -> *const c_char {
    answer(|| Some(snapshot?.records.simulated.as_ref()?.as_ptr()))
}

/// The whole snapshot, as `gpudibs status --json` prints it.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_json(snapshot: Option<&gpudibs_snapshot>) -> *const c_char {
    answer(|| {
        let gpudibs_snapshot { source, json, .. } = snapshot?;
        let render = || Box::new(c_string(source.to_json()));
        Some(json.get_or_init(render).as_ptr())
    })
}

/// Frees a snapshot, with every record and text that came from it.
#[unsafe(no_mangle)]
pub extern "C" fn gpudibs_snapshot_free(snapshot: Option<Box<gpudibs_snapshot>>) {
    free(snapshot);
}
