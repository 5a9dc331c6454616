//! A session with NVML. While a process has one, nobody can reset a GPU or unload the driver.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_uint};
use std::sync::Arc;

use nvml_wrapper_sys::bindings::NvmlLib;

use super::failure::{self, Answer, Code};
use super::raw::Device;
use crate::Result;
use crate::sys::fork::ForkEpoch;

/// Calls a function through its field: the method of the same name panics if the symbol is
/// missing. The caller vouches for the arguments.
macro_rules! call {
    ($library:expr, $function:ident $(, $argument:expr)*) => {
        match $library.$function {
            Ok(function) => Code::check(function($($argument),*)),
            Err(_) => Err(Code::FUNCTION_NOT_FOUND),
        }
    };
}
pub(super) use call;

/// NVML, started. Dropping it shuts NVML down, which counts its sessions itself.
pub(crate) struct Driver {
    pub(super) library: NvmlLib,
    epoch: ForkEpoch,
}

impl Driver {
    pub fn open() -> Result<Arc<Self>> {
        // SAFETY: this is NVIDIA's library, whose functions have the bindings' signatures.
        let library = unsafe { NvmlLib::new("libnvidia-ml.so.1") };
        let library = library.map_err(|cause| failure::no_library(&cause))?;
        // SAFETY: the call takes no argument.
        unsafe { call!(library, nvmlInit_v2) }.map_err(failure::no_driver)?;
        let epoch = ForkEpoch::current();
        Ok(Arc::new(Self { library, epoch }))
    }

    /// Such as `570.86.15`.
    pub(super) fn version(&self) -> Answer<String> {
        // SAFETY: `text` passes a buffer and its length.
        text(|buffer, length| unsafe {
            call!(self.library, nvmlSystemGetDriverVersion, buffer, length)
        })
    }

    /// The path of a process's program.
    pub(super) fn process_name(&self, pid: u32) -> Answer<String> {
        // SAFETY: `text` passes a buffer and its length.
        text(|buffer, length| unsafe {
            call!(self.library, nvmlSystemGetProcessName, pid, buffer, length)
        })
    }

    pub(super) fn device_count(&self) -> Answer<u32> {
        let mut count = 0;
        // SAFETY: the output has the type that the signature names.
        unsafe { call!(self.library, nvmlDeviceGetCount_v2, &raw mut count) }.map(|()| count)
    }

    /// By index, because one lost GPU can make lookup by UUID fail for all.
    pub(super) fn device(self: &Arc<Self>, index: u32) -> Answer<Device> {
        let (library, mut handle) = (&self.library, std::ptr::null_mut());
        // SAFETY: the output has the type that the signature names, and is this session's handle.
        unsafe {
            call!(
                library,
                nvmlDeviceGetHandleByIndex_v2,
                index,
                &raw mut handle
            )?;
            Ok(Device::new(Arc::clone(self), handle))
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // NVML's state does not survive a fork, so a child leaves its parent's session alone.
        if self.epoch.is_current() {
            // SAFETY: each handle keeps its session alive, so none is left.
            let _ = unsafe { call!(self.library, nvmlShutdown) };
        }
    }
}

/// Has `fill` write a C string.
pub(super) fn text(fill: impl FnOnce(*mut c_char, c_uint) -> Answer<()>) -> Answer<String> {
    const LENGTH: c_uint = 256;
    let mut bytes = [0_u8; LENGTH as usize];
    fill(bytes.as_mut_ptr().cast(), LENGTH)?;
    let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
    Ok(text.to_string_lossy().into_owned())
}
