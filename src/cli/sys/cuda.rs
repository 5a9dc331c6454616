//! The CUDA driver library, which comes with the driver and needs no toolkit.

use std::ffi::{c_int, c_uint};

use libloading::{Library, Symbol};

const NO_DEVICE: c_int = 100;
const SYSTEM_NOT_READY: c_int = 802;

/// The UUIDs of this process's GPUs, by ordinal. CUDA gives them without `GPU-` or `MIG-`.
pub fn visible_uuids() -> Result<Vec<String>, String> {
    // SAFETY: this is NVIDIA's library. It is never unloaded, as it starts threads.
    let library = unsafe { Library::new("libcuda.so.1") };
    let library = library.map_err(|cause| format!("cannot load CUDA: {cause}"))?;
    let library: &Library = Box::leak(Box::new(library));
    // SAFETY: the signatures are those of cuda.h, and each output is a local of that type.
    unsafe {
        let init: Symbol<unsafe extern "C" fn(c_uint) -> c_int> = find(library, "cuInit")?;
        let count_of: Symbol<unsafe extern "C" fn(*mut c_int) -> c_int> =
            find(library, "cuDeviceGetCount")?;
        let device_at: Symbol<unsafe extern "C" fn(*mut c_int, c_int) -> c_int> =
            find(library, "cuDeviceGet")?;
        // The first version gives a MIG instance its GPU's UUID.
        let uuid_of: Symbol<unsafe extern "C" fn(*mut [u8; 16], c_int) -> c_int> =
            find(library, "cuDeviceGetUuid_v2").or_else(|_| find(library, "cuDeviceGetUuid"))?;

        match init(0) {
            NO_DEVICE => return Ok(Vec::new()),
            code => check("cuInit", code)?,
        }
        let mut count = 0;
        check("cuDeviceGetCount", count_of(&raw mut count))?;
        let uuid_at = |ordinal| {
            let (mut device, mut uuid) = (0, [0; 16]);
            check("cuDeviceGet", device_at(&raw mut device, ordinal))?;
            check("cuDeviceGetUuid", uuid_of(&raw mut uuid, device))?;
            Ok(format_uuid(uuid))
        };
        (0..count).map(uuid_at).collect()
    }
}

/// # Safety
/// `T` must be the function's type.
unsafe fn find<'a, T>(library: &'a Library, name: &str) -> Result<Symbol<'a, T>, String> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get(name.as_bytes()) }.map_err(|_| format!("libcuda.so.1 lacks {name}"))
}

fn check(function: &str, code: c_int) -> Result<(), String> {
    match code {
        0 => Ok(()),
        SYSTEM_NOT_READY => Err(format!(
            "{function} failed with CUDA error {code}; check that nvidia-fabricmanager runs"
        )),
        _ => Err(format!("{function} failed with CUDA error {code}")),
    }
}

fn format_uuid(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|group| &hex[group])
        .join("-")
}
