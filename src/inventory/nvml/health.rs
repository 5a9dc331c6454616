//! Whether CUDA could use a GPU that answers.

use nvml_wrapper_sys::bindings as sys;
use sys::field_id::{
    NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, NVML_FI_DEV_REMAPPED_FAILURE, NVML_FI_DEV_RETIRED_PENDING,
};

use super::failure::{Answer, Code, Fault, required};
use super::raw::Device;
use crate::inventory::FaultKind;

/// Values of `nvmlDeviceGpuRecoveryAction_t`. Those left out concern only traffic between GPUs.
const RESET_ACTIONS: [u32; 3] = [1, 4, 6];
const REBOOT_ACTIONS: [u32; 2] = [2, 7];

/// Whether the GPU takes only one process.
pub(super) fn is_exclusive(device: &Device) -> Result<bool, Fault> {
    match required(device.compute_mode())? {
        Some(sys::nvmlComputeMode_enum_NVML_COMPUTEMODE_PROHIBITED) => {
            Err(lasting("its compute mode is Prohibited"))
        }
        None | Some(sys::nvmlComputeMode_enum_NVML_COMPUTEMODE_DEFAULT) => Ok(false),
        Some(_) => Ok(true),
    }
}

pub(super) fn check(device: &Device) -> Result<(), Fault> {
    check_repairs(device)?;
    check_fabric(device)
}

fn lasting(reason: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Lasting, reason)
}

/// A row remap that is only pending is no fault: the driver keeps work off the bad row.
fn check_repairs(device: &Device) -> Result<(), Fault> {
    let [remap_failure, retirement, action] = required(repair_fields(device))?.unwrap_or_default();
    let remap_has_failed = match remap_failure {
        Some(flag) => flag != 0,
        None => required(device.row_remap_has_failed())? == Some(true),
    };
    let action = action.unwrap_or(0);
    Err(if remap_has_failed {
        lasting("a row remap has failed; the GPU needs service")
    } else if retirement.is_some_and(|flag| flag != 0) {
        lasting("a page retirement is pending; reset the GPU")
    } else if RESET_ACTIONS.contains(&action) {
        Code::RESET_REQUIRED.into()
    } else if REBOOT_ACTIONS.contains(&action) {
        lasting("a reboot is required")
    } else {
        return Ok(());
    })
}

/// One call for all three, unless an old driver refuses the lot for the field it does not know.
fn repair_fields(device: &Device) -> Answer<[Option<u32>; 3]> {
    let (remap, retirement) = (NVML_FI_DEV_REMAPPED_FAILURE, NVML_FI_DEV_RETIRED_PENDING);
    match device.fields([remap, retirement, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION]) {
        Err(Code::INVALID_ARGUMENT) => {
            let [remap, retirement] = device.fields([remap, retirement])?;
            Ok([remap, retirement, None])
        }
        other => other,
    }
}

/// On an NVSwitch host, CUDA fails with error 802 until Fabric Manager has registered the GPU.
fn check_fabric(device: &Device) -> Result<(), Fault> {
    match required(device.fabric())? {
        Some((
            sys::NVML_GPU_FABRIC_STATE_NOT_STARTED | sys::NVML_GPU_FABRIC_STATE_IN_PROGRESS,
            _,
        )) => Err(Fault::new(
            FaultKind::Starting,
            "the NVLink fabric is not ready; check that nvidia-fabricmanager runs",
        )),
        Some((sys::NVML_GPU_FABRIC_STATE_COMPLETED, Err(code))) if code != Code::NOT_SUPPORTED => {
            let cause = code.describe();
            Err(lasting(format!(
                "it could not join the NVLink fabric: {cause}"
            )))
        }
        _ => Ok(()),
    }
}
