/* A stand-in for libnvidia-ml.so.1, checked by the compiler against NVIDIA's header.
 * mod.rs describes the scenario. With -DOLD_DRIVER it lacks what driver 470 lacks. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scenario.h"

#ifdef OLD_DRIVER
#define DEFAULT_VERSION "470.256.02"
#define LINK_LIMIT 12
#else
#define DEFAULT_VERSION "580.95.05"
#define LINK_LIMIT NVML_NVLINK_MAX_LINKS
#endif

#define MIG_SLOTS 7
#define WORD_BITS (8 * sizeof(unsigned long))

/* What is at the far end of a link, if not a GPU's index. */
enum { SWITCH = -1, INACTIVE = -2, ABSENT = -3 };

typedef struct {
    int gpu;
    int slot;     /* -1 for a whole GPU */
    char key[48]; /* its place in the scenario */
} Device;

static pid_t loaded_in, initialised_in;
static _Atomic int sessions;
static int control_file;

__attribute__((constructor)) static void note_loader(void) { loaded_in = getpid(); }

static nvmlDevice_t handle_of(int gpu, int slot) {
    return (nvmlDevice_t)(uintptr_t)((gpu + 1) << 8 | (slot + 1));
}

static Device device_of(nvmlDevice_t handle) {
    Device d = {(int)((uintptr_t)handle >> 8) - 1, (int)((uintptr_t)handle & 0xff) - 1, ""};
    snprintf(d.key, sizeof d.key, d.slot < 0 ? "devices.%d" : "devices.%d.mig.%d", d.gpu, d.slot);
    return d;
}

static bool equals(const char *value, const char *expected) {
    return value && strcmp(value, expected) == 0;
}

/* A forked child must initialise for itself. */
static nvmlReturn_t enter(const char *function, int gpu) {
    begin_call(function, gpu);
    if (initialised_in != getpid() || sessions == 0)
        return NVML_ERROR_UNINITIALIZED;
    return number(NVML_SUCCESS, "errors.%s", function);
}

static nvmlReturn_t error_of(const Device *d, const char *function) {
    if (!text("%s.uuid", d->key))
        return NVML_ERROR_INVALID_ARGUMENT;
    const char *unreachable = text("devices.%d.unreachable", d->gpu);
    if (unreachable)
        return equals(unreachable, "lost") ? NVML_ERROR_GPU_IS_LOST : NVML_ERROR_NO_PERMISSION;
    return number(number(NVML_SUCCESS, "%s.errors.*", d->key), "%s.errors.%s", d->key, function);
}

#define TRY(call)                    \
    do {                             \
        nvmlReturn_t code = (call);  \
        if (code != NVML_SUCCESS)    \
            return code;             \
    } while (0)

/* Starts a call on a device, and declares it as `d`. */
#define ENTER(handle)             \
    Device d = device_of(handle); \
    TRY(enter(__func__, d.gpu));  \
    TRY(error_of(&d, __func__))

static nvmlReturn_t copy_text(char *buffer, unsigned length, const char *value) {
    if (strlen(value) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(buffer, value);
    return NVML_SUCCESS;
}

static nvmlReturn_t copy_number(unsigned *output, const char *value) {
    if (!value)
        return NVML_ERROR_NOT_SUPPORTED;
    *output = atoi(value);
    return NVML_SUCCESS;
}

/* The library */

static void delay(const char *what) {
    unsigned microseconds = number(0, "latency_us.%s", what);
    if (microseconds)
        usleep(microseconds);
}

static nvmlReturn_t initialise(void) {
    begin_call("nvmlInit", -1);
    while (getpid() == loaded_in && file_exists("hang"))
        usleep(2000);
    TRY(number(NVML_SUCCESS, "errors.nvmlInit"));
    if (initialised_in != getpid())
        sessions = 0;
    initialised_in = getpid();
    if (sessions++ == 0) {
        control_file = open_file("nvidiactl", O_RDONLY);
        delay("start");
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) { return initialise(); }

nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    return initialise();
}

nvmlReturn_t nvmlShutdown(void) {
    TRY(enter(__func__, -1));
    if (--sessions == 0) {
        delay("stop");
        close(control_file);
        play_next();
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *name, unsigned length) {
    TRY(enter(__func__, -1));
    const char *known = text("process_names.%u", pid);
    return known ? copy_text(name, length, known) : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    TRY(enter(__func__, -1));
    const char *chosen = text("driver");
    return copy_text(version, length, chosen ? chosen : DEFAULT_VERSION);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    TRY(enter(__func__, -1));
    *count = number(0, "devices");
    return NVML_SUCCESS;
}

/* Identity and health */

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *handle) {
    ENTER(handle_of(index, -1));
    *handle = handle_of(index, -1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char *uuid, unsigned length) {
    ENTER(handle);
    return copy_text(uuid, length, text("%s.uuid", d.key));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t handle, char *name, unsigned length) {
    ENTER(handle);
    char whole[256];
    int end = snprintf(whole, sizeof whole, "%s", text("devices.%d.name", d.gpu));
    const char *profile = text("%s.profile", d.key);
    if (profile)
        snprintf(whole + end, sizeof whole - end, " MIG %s", profile);
    return copy_text(name, length, whole);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t handle, nvmlComputeMode_t *mode) {
    ENTER(handle);
    *mode = number(0, "%s.prohibited", d.key)  ? NVML_COMPUTEMODE_PROHIBITED
            : number(0, "%s.exclusive", d.key) ? NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
                                               : NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t *rates) {
    ENTER(handle);
    rates->memory = 0;
    return copy_number(&rates->gpu, text("%s.utilization", d.key));
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t handle, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    ENTER(handle);
    *corrected = *uncorrected = 0;
    *pending = number(0, "%s.remap_pending", d.key);
    return copy_number(failed, text("%s.remap_failed", d.key));
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t handle, nvmlGpuFabricInfoV_t *info) {
    ENTER(handle);
    if (info->version != nvmlGpuFabricInfo_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    info->status = number(NVML_SUCCESS, "%s.fabric_status", d.key);
    info->state = number(0, "%s.fabric_state", d.key);
    return text("%s.fabric_state", d.key) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t handle, unsigned *node) {
    ENTER(handle);
    return copy_number(node, text("%s.numa_node_id", d.key));
}
#endif

nvmlReturn_t nvmlDeviceGetDriverModel(nvmlDevice_t handle, nvmlDriverModel_t *current, nvmlDriverModel_t *pending) {
    ENTER(handle);
    *current = *pending = NVML_DRIVER_WDDM;
    return number(0, "wddm") ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* Memory */

static nvmlReturn_t memory_of(const Device *d, nvmlMemory_v2_t *memory) {
    if (!text("%s.memory_total", d->key))
        return NVML_ERROR_NOT_SUPPORTED;
    memory->total = number(0, "%s.memory_total", d->key);
    memory->used = number(0, "%s.memory_used", d->key);
    memory->reserved = number(0, "%s.memory_reserved", d->key);
    memory->free = memory->total - memory->used - memory->reserved;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory) {
    ENTER(handle);
    nvmlMemory_v2_t full;
    TRY(memory_of(&d, &full));
    *memory = (nvmlMemory_t){.total = full.total, .free = full.free, .used = full.used + full.reserved};
    return NVML_SUCCESS;
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t *memory) {
    ENTER(handle);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return memory_of(&d, memory);
}
#endif

/* Processes */

static nvmlReturn_t list_processes(const Device *d, const char *kind, unsigned *count, void *records,
                                   size_t record_size) {
    unsigned room = *count, all = number(0, "%s.processes", d->key);
    *count = 0;
    delay("process_list");
    for (unsigned at = 0; at < all; at++) {
        const char *listed = text("%s.processes.%u.kind", d->key, at);
        if (!equals(listed ? listed : "compute", kind))
            continue;
        if (*count < room) {
            /* All versions start alike. Ones in the padding catch a reader that includes it. */
            nvmlProcessInfo_v1_t *record = (void *)((char *)records + *count * record_size);
            memset(record, 0xff, record_size);
            record->pid = number(0, "%s.processes.%u.pid", d->key, at);
            record->usedGpuMemory = number(NVML_VALUE_NOT_AVAILABLE, "%s.processes.%u.memory", d->key, at);
        }
        ++*count;
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

#define PROCESS_LIST(function, kind, Record, record_size)                          \
    nvmlReturn_t function(nvmlDevice_t handle, unsigned *count, Record *records) { \
        ENTER(handle);                                                             \
        return list_processes(&d, kind, count, records, record_size);              \
    }
#define V3_RECORD number(sizeof(nvmlProcessInfo_t), "process_record_bytes")

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses, "compute", nvmlProcessInfo_v1_t, sizeof(nvmlProcessInfo_v1_t))
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses, "graphics", nvmlProcessInfo_v1_t, sizeof(nvmlProcessInfo_v1_t))
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v2, "compute", nvmlProcessInfo_v2_t, sizeof(nvmlProcessInfo_v2_t))
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, "graphics", nvmlProcessInfo_v2_t, sizeof(nvmlProcessInfo_v2_t))
#ifndef OLD_DRIVER
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, "compute", nvmlProcessInfo_t, V3_RECORD)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, "graphics", nvmlProcessInfo_t, V3_RECORD)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, "mps-client", nvmlProcessInfo_t, V3_RECORD)
#endif

/* MIG */

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t handle, unsigned *current, unsigned *pending) {
    ENTER(handle);
    *current = *pending = text("%s.mig", d.key) ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t handle, unsigned *count) {
    ENTER(handle);
    *count = MIG_SLOTS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t handle, unsigned slot, nvmlDevice_t *instance) {
    ENTER(handle);
    if (slot >= MIG_SLOTS)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (!text("%s.mig.%u.uuid", d.key, slot))
        return NVML_ERROR_NOT_FOUND;
    *instance = handle_of(d.gpu, slot);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t handle, unsigned *id) {
    ENTER(handle);
    return copy_number(id, text("%s.gpu_instance", d.key));
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t handle, unsigned *id) {
    ENTER(handle);
    return copy_number(id, text("%s.compute_instance", d.key));
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t handle, nvmlDeviceAttributes_t *attributes) {
    ENTER(handle);
    *attributes = (nvmlDeviceAttributes_t){.memorySizeMB = number(0, "%s.memory_total", d.key) >> 20};
    TRY(copy_number(&attributes->gpuInstanceSliceCount, text("%s.slices.0", d.key)));
    return copy_number(&attributes->computeInstanceSliceCount, text("%s.slices.1", d.key));
}

/* Topology */

/* Link 0 is left inactive where there is room, so that a reader must look past it. */
static int far_end(int gpu, unsigned link) {
    int ends[256], count = 0, gpus = number(0, "devices");
    bool switched = number(0, "nvswitch");
    for (int peer = 0; peer < gpus && !(switched && count > 0); peer++) {
        const char *cell = text("devices.%d.links.%d", gpu, peer);
        int bonded = cell && strncmp(cell, "NV", 2) == 0 ? atoi(cell + 2) : 0;
        while (bonded-- > 0 && count < LINK_LIMIT)
            ends[count++] = switched ? SWITCH : peer;
    }
    if (count > 0 && count < LINK_LIMIT && link-- == 0)
        return INACTIVE;
    return (int)link < count ? ends[link] : ABSENT;
}

static nvmlReturn_t find_link(const Device *d, unsigned link, int *end) {
    if (link >= LINK_LIMIT)
        return NVML_ERROR_INVALID_ARGUMENT;
    *end = far_end(d->gpu, link);
    if (*end != ABSENT && number(0, "links_down"))
        *end = INACTIVE;
    return *end == ABSENT ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

static nvmlReturn_t pci_at(nvmlPciInfo_t *pci, unsigned domain, unsigned bus, unsigned device) {
    *pci = (nvmlPciInfo_t){.domain = domain, .bus = bus, .device = device};
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, domain, bus, device);
    return NVML_SUCCESS;
}

static nvmlReturn_t pci_of_gpu(nvmlPciInfo_t *pci, int gpu) {
    unsigned domain, bus, device;
    const char *bus_id = text("devices.%d.bus_id", gpu);
    if (!bus_id || sscanf(bus_id, "%x:%x:%x", &domain, &bus, &device) != 3)
        return NVML_ERROR_NOT_SUPPORTED;
    return pci_at(pci, domain, bus, device);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t handle, nvmlPciInfo_t *pci) {
    ENTER(handle);
    return pci_of_gpu(pci, d.gpu);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t handle, unsigned link, nvmlEnableState_t *state) {
    ENTER(handle);
    int end;
    TRY(find_link(&d, link, &end));
    *state = end == INACTIVE ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t handle, unsigned link, nvmlPciInfo_t *pci) {
    ENTER(handle);
    int end;
    TRY(find_link(&d, link, &end));
    if (end >= 0)
        return pci_of_gpu(pci, end);
    if (end == INACTIVE || equals(text("switch_address"), "missing"))
        return NVML_ERROR_NOT_SUPPORTED;
    if (equals(text("switch_address"), "ones"))
        return pci_at(pci, 0xffffffff, 0xff, 0xff);
    return pci_at(pci, 0, 0xc0 + link % 4, 0);
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t handle, unsigned link, nvmlIntNvLinkDeviceType_t *type) {
    ENTER(handle);
    int end;
    TRY(find_link(&d, link, &end));
    *type = end >= 0        ? NVML_NVLINK_DEVICE_TYPE_GPU
            : end == SWITCH ? NVML_NVLINK_DEVICE_TYPE_SWITCH
                            : NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
    return NVML_SUCCESS;
}
#endif

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t handle, nvmlDevice_t other, nvmlGpuTopologyLevel_t *level) {
    ENTER(handle);
    const char *cell = text("%s.links.%d", d.key, device_of(other).gpu);
    if (!cell)
        return NVML_ERROR_NOT_SUPPORTED;
    *level = equals(cell, "PIX")    ? NVML_TOPOLOGY_SINGLE
             : equals(cell, "PXB")  ? NVML_TOPOLOGY_MULTIPLE
             : equals(cell, "PHB")  ? NVML_TOPOLOGY_HOSTBRIDGE
             : equals(cell, "NODE") ? NVML_TOPOLOGY_NODE
                                    : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
}

static void set_bit(unsigned long *words, unsigned length, unsigned long bit) {
    if (bit / WORD_BITS < length)
        words[bit / WORD_BITS] |= 1UL << bit % WORD_BITS;
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t handle, unsigned length, unsigned long *words, nvmlAffinityScope_t scope) {
    ENTER(handle);
    unsigned nodes = number(0, "%s.numa_nodes", d.key);
    if (nodes == 0 || scope != NVML_AFFINITY_SCOPE_NODE)
        return NVML_ERROR_NOT_SUPPORTED;
    memset(words, 0, length * sizeof *words);
    for (unsigned at = 0; at < nodes; at++)
        set_bit(words, length, number(0, "%s.numa_nodes.%u", d.key, at));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t handle, unsigned length, unsigned long *words) {
    ENTER(handle);
    char *rest = (char *)text("%s.cpus", d.key);
    if (!rest)
        return NVML_ERROR_NOT_SUPPORTED;
    memset(words, 0, length * sizeof *words);
    do {
        unsigned long first = strtoul(rest, &rest, 10);
        unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;
        while (first <= last)
            set_bit(words, length, first++);
    } while (*rest++ == ',');
    return NVML_SUCCESS;
}

/* Fields */

static nvmlReturn_t field_of(const Device *d, unsigned id, unsigned *value) {
    switch (id) {
    case NVML_FI_DEV_REMAPPED_PENDING:
        return copy_number(value, text("%s.remap_pending", d->key));
    case NVML_FI_DEV_REMAPPED_FAILURE:
        return copy_number(value, text("%s.remap_failed", d->key));
    case NVML_FI_DEV_RETIRED_PENDING:
        return copy_number(value, text("%s.retirement_pending", d->key));
    case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION:
        return copy_number(value, text("%s.recovery_action", d->key));
    case NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT:
        *value = 0;
        for (unsigned link = 0; link < LINK_LIMIT; link++)
            *value += far_end(d->gpu, link) == SWITCH;
        return NVML_SUCCESS;
    default:
        return NVML_ERROR_NOT_SUPPORTED;
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t handle, int count, nvmlFieldValue_t *fields) {
    ENTER(handle);
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
#ifdef OLD_DRIVER
        /* The harsher of the two answers that the header allows for an unknown field. */
        if (field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION)
            return NVML_ERROR_INVALID_ARGUMENT;
#endif
        /* A field that failed has an undefined value. */
        memset(&field->value, 0xff, sizeof field->value);
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->nvmlReturn = field_of(&d, field->fieldId, &field->value.uiVal);
    }
    return NVML_SUCCESS;
}
