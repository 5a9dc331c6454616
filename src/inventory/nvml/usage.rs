//! A device's memory, and the processes that use it.

use super::failure::{Answer, Code, Fault, optional, required};
use super::raw::{Device, Memory, NOT_AVAILABLE, ProcessList};
use super::records::ProcessRecord;
use crate::inventory::{Detail, Gpu, GpuProcess, ProcessKind, bare_uuid};
use crate::sys::files::read_small;
use crate::sys::host;

/// Parts of the names of GPUs that have no memory of their own.
const INTEGRATED: [&str; 4] = ["GB10", "Orin", "Thor", "Tegra"];
/// No driver is known to reserve more.
const LARGEST_RESERVE: u64 = 1 << 30;

/// None if the device has no such figures.
pub(super) fn figures(answer: Answer<Memory>) -> Result<Option<Memory>, Fault> {
    Ok(required(answer)?.filter(|memory| ![0, NOT_AVAILABLE].contains(&memory.total)))
}

pub(super) fn read_memory(device: &Device, detail: Detail, gpu: &mut Gpu) -> Result<(), Fault> {
    let answer = device.memory();
    // Some drivers say that an integrated GPU has no figures, and others give the host's.
    let has_no_figures = gpu.mig.is_none() && matches!(answer, Err(Code::NOT_SUPPORTED));
    let is_integrated = INTEGRATED.iter().any(|part| gpu.name.contains(part))
        || (has_no_figures && bare_uuid(&gpu.uuid) == gpu.uuid);
    let memory = figures(answer)?;
    gpu.memory_total = match &memory {
        None if is_integrated => host::memory(),
        memory => memory.as_ref().map(|memory| memory.total),
    };
    gpu.memory_used = memory.as_ref().map(|memory| memory.used);
    gpu.memory_reserved = memory.and_then(|memory| memory.reserved);
    // Asked only where the answer would change something.
    let is_used = detail == Detail::Display || gpu.memory_used > Some(0);
    gpu.system_memory =
        is_integrated || has_no_figures || (is_used && (device.is_numa_node() || device.is_wddm()));
    Ok(())
}

/// An old driver counts its reserve as used, which is all that an idle GPU then shows.
fn infer_reserve(gpu: &mut Gpu) {
    if gpu.memory_reserved.is_none() && gpu.processes.is_empty() && !gpu.system_memory {
        gpu.memory_reserved = gpu.memory_used.filter(|&used| used <= LARGEST_RESERVE);
        gpu.memory_used = gpu.memory_reserved.map(|_| 0).or(gpu.memory_used);
    }
}

/// Without a list of processes, the memory in use is the only sign of unmanaged use.
pub(super) fn read_processes(device: &Device, gpu: &mut Gpu) -> Result<(), Fault> {
    let (listed, failure) = processes(device)?;
    gpu.processes = listed;
    match failure {
        None => infer_reserve(gpu),
        // That sign is missing, or misses the one small process that fills an exclusive GPU.
        Some(code) if gpu.exclusive || gpu.memory_used.is_none() => _ = required::<()>(Err(code))?,
        // WSL2 has no lists, and the memory that Windows uses is nobody's job.
        Some(Code::NOT_SUPPORTED) if gpu.system_memory && device.is_wddm() => {}
        Some(_) => gpu.system_memory = false,
    }
    Ok(())
}

/// Each process once, and the error if the compute list failed. A process that both computes
/// and draws is listed as computing.
pub(super) fn processes(device: &Device) -> Result<(Vec<GpuProcess>, Option<Code>), Fault> {
    let mut failure = None;
    let mut all: Vec<GpuProcess> = Vec::new();
    for list in [
        ProcessList::Compute,
        ProcessList::MpsClients,
        ProcessList::Graphics,
    ] {
        let has_mps = all.iter().any(|it| it.kind == ProcessKind::MpsServer);
        if matches!(list, ProcessList::MpsClients) && !has_mps {
            continue;
        }
        let answer = device.processes(list);
        if matches!(list, ProcessList::Compute) {
            failure = answer.as_ref().err().copied();
        }
        for ProcessRecord { pid, memory } in optional(answer)?.unwrap_or_default() {
            // Every process of another PID namespace may be listed as pid 0.
            if pid != 0 && all.iter().any(|known| known.pid == pid) {
                continue;
            }
            let kind = match list {
                ProcessList::Compute => kind_of(device, pid),
                ProcessList::MpsClients => ProcessKind::Compute,
                ProcessList::Graphics => ProcessKind::Graphics,
            };
            all.push(GpuProcess { pid, kind, memory });
        }
    }
    Ok((all, failure))
}

/// NVML lists the MPS server among the compute processes, and under WSL2 the display server too.
fn kind_of(device: &Device, pid: u32) -> ProcessKind {
    let path = device.driver.process_name(pid).ok();
    let path = path.or_else(|| read_small(&format!("/proc/{pid}/comm")));
    match path.unwrap_or_default().trim_end().rsplit('/').next() {
        // The kernel keeps 15 bytes of a name.
        Some("nvidia-cuda-mps-server" | "nvidia-cuda-mps") => ProcessKind::MpsServer,
        Some("Xwayland" | "Xorg") => ProcessKind::Graphics,
        _ => ProcessKind::Compute,
    }
}
