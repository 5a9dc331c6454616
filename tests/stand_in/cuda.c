/* A stand-in for libcuda.so.1, on the same scenario as NVML's. It reads the plain forms of a mask.
 * `cuda_order` lists the GPUs as CUDA numbers them, where that differs from NVML. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

enum { MOST = 64, NO_DEVICE = 100 };

static char visible[MOST][64];
static int count;

int cuInit(unsigned flags) {
    (void)flags;
    begin_call("cuInit", -1);
    int error = number(0, "errors.cuInit");
    char *mask = strdup(getenv("CUDA_VISIBLE_DEVICES"));
    for (char *entry = strtok(mask, ","); entry && count < MOST; entry = strtok(NULL, ",")) {
        int index = atoi(entry), gpu = number(index, "cuda_order.%d", index);
        const char *uuid = strchr(entry, '-') ? entry : text("devices.%d.uuid", gpu);
        snprintf(visible[count++], sizeof *visible, "%s", uuid + strlen(uuid) - 36);
    }
    free(mask);
    return error ? error : count ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *output) {
    *output = count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device) {
    const char *digits = visible[device];
    for (int at = 0; at < 16; at++, digits += 2) {
        digits += *digits == '-';
        sscanf(digits, "%2hhx", &uuid[at]);
    }
    return 0;
}
