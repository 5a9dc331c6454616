"""Prints what NVIDIA's own client sees, in the shape of a machine file."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

import pynvml as nv

LEVELS = {
    nv.NVML_TOPOLOGY_SINGLE: "PIX",
    nv.NVML_TOPOLOGY_MULTIPLE: "PXB",
    nv.NVML_TOPOLOGY_HOSTBRIDGE: "PHB",
    nv.NVML_TOPOLOGY_NODE: "NODE",
    nv.NVML_TOPOLOGY_SYSTEM: "SYS",
}


def optional(query: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return query(*arguments)
    except (nv.NVMLError_NotSupported, nv.NVMLError_NotFound):
        return None


def set_bits(words: Iterable[int]) -> list[int]:
    return [
        64 * at + bit
        for at, word in enumerate(words)
        for bit in range(64)
        if word >> bit & 1
    ]


def cpu_list(cpus: list[int]) -> str:
    firsts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    lasts = [cpu for cpu in cpus if cpu + 1 not in cpus]
    return ",".join(f"{first}-{last}" for first, last in zip(firsts, lasts))


def cell(gpu: Any, other: Any) -> str:
    if gpu is other:
        return "X"
    bus_id = nv.nvmlDeviceGetPciInfo(other).busId
    bonded = sum(
        nv.nvmlDeviceGetNvLinkRemoteDeviceType(gpu, link)
        == nv.NVML_NVLINK_DEVICE_TYPE_SWITCH
        or nv.nvmlDeviceGetNvLinkRemotePciInfo(gpu, link).busId == bus_id
        for link in range(nv.NVML_NVLINK_MAX_LINKS)
        if optional(nv.nvmlDeviceGetNvLinkState, gpu, link)
    )
    return (
        f"NV{bonded}"
        if bonded
        else LEVELS[nv.nvmlDeviceGetTopologyCommonAncestor(gpu, other)]
    )


def usage(device: Any) -> dict[str, Any]:
    memory = nv.nvmlDeviceGetMemoryInfo(device, nv.nvmlMemory_v2)
    lists = {
        "compute": nv.nvmlDeviceGetComputeRunningProcesses(device),
        "graphics": nv.nvmlDeviceGetGraphicsRunningProcesses(device),
    }
    return {
        "uuid": nv.nvmlDeviceGetUUID(device),
        "memory_total": memory.total,
        "memory_used": memory.used,
        "processes": [
            {"pid": process.pid, "kind": kind, "memory": process.usedGpuMemory}
            for kind, processes in lists.items()
            for process in processes
        ],
    }


def instances(gpu: Any) -> list[dict[str, Any]] | None:
    if nv.nvmlDeviceGetMigMode(gpu)[0] != nv.NVML_DEVICE_MIG_ENABLE:
        return None
    slots = range(nv.nvmlDeviceGetMaxMigDeviceCount(gpu))
    handles = [
        optional(nv.nvmlDeviceGetMigDeviceHandleByIndex, gpu, slot) for slot in slots
    ]
    return [
        usage(handle) | {"profile": nv.nvmlDeviceGetName(handle).split(" MIG ")[1]}
        for handle in handles
        if handle is not None
    ]


def describe(index: int, gpus: list[Any]) -> dict[str, Any]:
    gpu = gpus[index]
    (remap,) = nv.nvmlDeviceGetFieldValues(gpu, [nv.NVML_FI_DEV_REMAPPED_PENDING])
    return usage(gpu) | {
        "index": index,
        "name": nv.nvmlDeviceGetName(gpu),
        "bus_id": nv.nvmlDeviceGetPciInfo(gpu).busId,
        "numa_nodes": set_bits(
            nv.nvmlDeviceGetMemoryAffinity(gpu, 4, nv.NVML_AFFINITY_SCOPE_NODE)
        ),
        "cpus": cpu_list(set_bits(nv.nvmlDeviceGetCpuAffinity(gpu, 16))),
        "links": [cell(gpu, other) for other in gpus],
        "mig": instances(gpu),
        "exclusive": nv.nvmlDeviceGetComputeMode(gpu)
        == nv.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
        "remap_pending": remap.nvmlReturn == nv.NVML_SUCCESS and remap.value.uiVal == 1,
    }


def main() -> None:
    nv.nvmlInit()
    gpus = [
        nv.nvmlDeviceGetHandleByIndex(index) for index in range(nv.nvmlDeviceGetCount())
    ]
    print(
        json.dumps({"devices": [describe(index, gpus) for index in range(len(gpus))]})
    )
    nv.nvmlShutdown()


if __name__ == "__main__":
    main()
