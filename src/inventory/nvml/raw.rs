//! NVML's calls on a device, each in the newest version that the driver has.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_uint, c_ulong};
use std::sync::Arc;

use nvml_wrapper_sys::bindings as sys;

use super::driver::{Driver, call, text};
use super::failure::{Answer, Code};
use super::records::{self, ProcessRecord};

/// `NVML_VALUE_NOT_AVAILABLE` in a 64-bit figure.
pub(super) const NOT_AVAILABLE: u64 = u64::MAX;

/// A GPU or a MIG instance.
#[derive(Clone)]
pub(super) struct Device {
    pub driver: Arc<Driver>,
    handle: sys::nvmlDevice_t,
}

macro_rules! call_on {
    ($device:expr, $function:ident $(, $argument:expr)*) => {
        call!($device.driver.library, $function, $device.handle $(, $argument)*)
    };
}

/// Calls a function whose last argument is its one output, a plain C value, and returns that.
macro_rules! query {
    ($device:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: the handle is live, zeros are valid for NVML's plain data, and the output has
        // the type that the function's signature names.
        unsafe {
            let mut output = std::mem::zeroed();
            call_on!($device, $function $(, $argument)*, &raw mut output).map(|()| output)
        }
    };
}

/// In bytes.
pub(super) struct Memory {
    pub total: u64,
    pub used: u64,
    /// None if the driver counts its reserve as used.
    pub reserved: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum ProcessList {
    Compute,
    Graphics,
    MpsClients,
}

impl Device {
    /// # Safety
    /// The handle must come from that session.
    pub unsafe fn new(driver: Arc<Driver>, handle: sys::nvmlDevice_t) -> Self {
        Self { driver, handle }
    }

    pub fn uuid(&self) -> Answer<String> {
        // SAFETY: `text` passes a buffer and its length.
        text(|buffer, length| unsafe { call_on!(self, nvmlDeviceGetUUID, buffer, length) })
    }

    pub fn name(&self) -> Answer<String> {
        // SAFETY: `text` passes a buffer and its length.
        text(|buffer, length| unsafe { call_on!(self, nvmlDeviceGetName, buffer, length) })
    }

    pub fn memory(&self) -> Answer<Memory> {
        let mut newer = sys::nvmlMemory_v2_t {
            version: version_2_of::<sys::nvmlMemory_v2_t>(),
            total: 0,
            reserved: 0,
            free: 0,
            used: 0,
        };
        // SAFETY: the output has the type that the signature names.
        let answer = unsafe { call_on!(self, nvmlDeviceGetMemoryInfo_v2, &raw mut newer) };
        let (total, used, reserved) = match answer {
            Err(code) if code.is_unsupported() => {
                let older: sys::nvmlMemory_t = query!(self, nvmlDeviceGetMemoryInfo)?;
                (older.total, older.used, None)
            }
            answer => answer.map(|()| (newer.total, newer.used, Some(newer.reserved)))?,
        };
        Ok(Memory {
            total,
            used,
            reserved,
        })
    }

    /// Whether Linux manages the GPU's memory, as on GH200.
    pub fn is_numa_node(&self) -> bool {
        let node: Answer<c_uint> = query!(self, nvmlDeviceGetNumaNodeId);
        node.is_ok()
    }

    /// Whether Windows manages the GPU's memory, as under WSL2.
    pub fn is_wddm(&self) -> bool {
        let mut current = c_uint::MAX;
        let pending: Answer<c_uint> = or_older(
            query!(self, nvmlDeviceGetDriverModel_v2, &raw mut current),
            || query!(self, nvmlDeviceGetDriverModel, &raw mut current),
        );
        pending.is_ok() && current == sys::nvmlDriverModel_enum_NVML_DRIVER_WDDM
    }

    /// An `nvmlComputeMode_t`.
    pub fn compute_mode(&self) -> Answer<u32> {
        query!(self, nvmlDeviceGetComputeMode)
    }

    /// Percent.
    pub fn utilization(&self) -> Answer<u32> {
        let rates: sys::nvmlUtilization_t = query!(self, nvmlDeviceGetUtilizationRates)?;
        Ok(rates.gpu)
    }

    pub fn row_remap_has_failed(&self) -> Answer<bool> {
        let mut others: [c_uint; 3] = [0; 3];
        let [corrected, uncorrected, pending] = others.each_mut().map(std::ptr::from_mut);
        let failed: c_uint = query!(
            self,
            nvmlDeviceGetRemappedRows,
            corrected,
            uncorrected,
            pending
        )?;
        Ok(failed != 0)
    }

    /// The state of the GPU's registration with the NVLink fabric, and its result once complete.
    pub fn fabric(&self) -> Answer<(u32, Answer<()>)> {
        // SAFETY: zeros are valid for this struct of integers. NVML writes only as much as the
        // version says, and version 2 is the start of the one that the signature names.
        let newer = unsafe {
            let mut info: sys::nvmlGpuFabricInfoV_t = std::mem::zeroed();
            info.version = version_2_of::<sys::nvmlGpuFabricInfo_v2_t>();
            call_on!(self, nvmlDeviceGetGpuFabricInfoV, &raw mut info).map(|()| info)
        };
        let (state, status) = or_older(newer.map(|info| (info.state, info.status)), || {
            let info: sys::nvmlGpuFabricInfo_t = query!(self, nvmlDeviceGetGpuFabricInfo)?;
            Ok((info.state, info.status))
        })?;
        Ok((state.into(), Code::check(status)))
    }

    pub fn is_in_mig_mode(&self) -> Answer<bool> {
        let mut current = 0;
        let _pending: c_uint = query!(self, nvmlDeviceGetMigMode, &raw mut current)?;
        Ok(current == sys::NVML_DEVICE_MIG_ENABLE)
    }

    pub fn mig_slots(&self) -> Answer<u32> {
        query!(self, nvmlDeviceGetMaxMigDeviceCount)
    }

    pub fn mig_device(&self, slot: u32) -> Answer<Self> {
        let handle = query!(self, nvmlDeviceGetMigDeviceHandleByIndex, slot)?;
        let driver = Arc::clone(&self.driver);
        Ok(Self { driver, handle })
    }

    pub fn gpu_instance_id(&self) -> Answer<u32> {
        query!(self, nvmlDeviceGetGpuInstanceId)
    }

    pub fn compute_instance_id(&self) -> Answer<u32> {
        query!(self, nvmlDeviceGetComputeInstanceId)
    }

    pub fn attributes(&self) -> Answer<sys::nvmlDeviceAttributes_t> {
        query!(self, nvmlDeviceGetAttributes_v2)
    }

    pub fn link_is_active(&self, link: u32) -> Answer<bool> {
        let state: c_uint = query!(self, nvmlDeviceGetNvLinkState, link)?;
        Ok(state == sys::nvmlEnableState_enum_NVML_FEATURE_ENABLED)
    }

    pub fn link_ends_at_switch(&self, link: u32) -> Answer<bool> {
        let kind: c_uint = query!(self, nvmlDeviceGetNvLinkRemoteDeviceType, link)?;
        Ok(kind == sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH)
    }

    pub fn bus_id(&self) -> Answer<String> {
        query!(self, nvmlDeviceGetPciInfo_v3).map(bus_id_in)
    }

    pub fn remote_bus_id(&self, link: u32) -> Answer<String> {
        query!(self, nvmlDeviceGetNvLinkRemotePciInfo_v2, link).map(bus_id_in)
    }

    /// An `nvmlGpuTopologyLevel_t`.
    pub fn common_ancestor(&self, other: &Self) -> Answer<u32> {
        query!(self, nvmlDeviceGetTopologyCommonAncestor, other.handle)
    }

    pub fn numa_nodes(&self) -> Answer<Vec<u32>> {
        let scope = sys::NVML_AFFINITY_SCOPE_NODE;
        // SAFETY: `set_bits` passes a buffer and its length in words.
        set_bits(1024, |length, words| unsafe {
            call_on!(self, nvmlDeviceGetMemoryAffinity, length, words, scope)
        })
    }

    pub fn cpus(&self) -> Answer<Vec<u32>> {
        // SAFETY: `set_bits` passes a buffer and its length in words.
        set_bits(8192, |length, words| unsafe {
            call_on!(self, nvmlDeviceGetCpuAffinity, length, words)
        })
    }

    /// Several small counts or flags in one call. Each may be missing by itself.
    pub fn fields<const N: usize>(&self, ids: [u32; N]) -> Answer<[Option<u32>; N]> {
        let mut fields = ids.map(|id| sys::nvmlFieldValue_t {
            fieldId: id,
            nvmlReturn: sys::nvmlReturn_enum_NVML_ERROR_NOT_SUPPORTED,
            // SAFETY: zeros are valid for this struct of integers.
            ..unsafe { std::mem::zeroed() }
        });
        let first = fields.as_mut_ptr();
        // SAFETY: the array has N entries.
        unsafe { call_on!(self, nvmlDeviceGetFieldValues, N as i32, first) }?;
        Ok(fields.map(|field| {
            Code::check(field.nvmlReturn).ok()?;
            // SAFETY: every byte of the union is initialised. On the little-endian hosts that NVML
            // runs on, a small integer of any width reads the same through this member.
            Some(unsafe { field.value.uiVal })
        }))
    }

    pub fn processes(&self, list: ProcessList) -> Answer<Vec<ProcessRecord>> {
        macro_rules! newest_of {
            ($function:ident) => {
                // SAFETY: `records::read` passes an aligned buffer with room for `count` records.
                records::read(|count, buffer| unsafe {
                    call_on!(self, $function, count, buffer.cast())
                })
            };
            ($function:ident, $($older:ident),+) => {
                or_older(newest_of!($function), || newest_of!($($older),+))
            };
        }
        match list {
            ProcessList::Compute => newest_of!(
                nvmlDeviceGetComputeRunningProcesses_v3,
                nvmlDeviceGetComputeRunningProcesses_v2,
                nvmlDeviceGetComputeRunningProcesses
            ),
            ProcessList::Graphics => newest_of!(
                nvmlDeviceGetGraphicsRunningProcesses_v3,
                nvmlDeviceGetGraphicsRunningProcesses_v2,
                nvmlDeviceGetGraphicsRunningProcesses
            ),
            ProcessList::MpsClients => newest_of!(
                nvmlDeviceGetMPSComputeRunningProcesses_v3,
                nvmlDeviceGetMPSComputeRunningProcesses_v2,
                nvmlDeviceGetMPSComputeRunningProcesses
            ),
        }
    }
}

/// `NVML_STRUCT_VERSION(T, 2)`.
fn version_2_of<T>() -> u32 {
    size_of::<T>() as u32 | 2 << 24
}

fn or_older<T>(answer: Answer<T>, older: impl FnOnce() -> Answer<T>) -> Answer<T> {
    match answer {
        Err(Code::FUNCTION_NOT_FOUND | Code::ARGUMENT_VERSION_MISMATCH) => older(),
        other => other,
    }
}

fn bus_id_in(pci: sys::nvmlPciInfo_t) -> String {
    let bytes = pci.busId.map(|letter| letter.to_ne_bytes()[0]);
    let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// Has `fill` write a mask of `limit` bits, the most that Linux allows, and lists those set.
fn set_bits(limit: u32, fill: impl FnOnce(c_uint, *mut c_ulong) -> Answer<()>) -> Answer<Vec<u32>> {
    let length = limit / c_ulong::BITS;
    let mut words: Vec<c_ulong> = vec![0; length as usize];
    fill(length, words.as_mut_ptr())?;
    let is_set =
        |bit: &u32| words[(bit / c_ulong::BITS) as usize] >> (bit % c_ulong::BITS) & 1 == 1;
    Ok((0..limit).filter(is_set).collect())
}
