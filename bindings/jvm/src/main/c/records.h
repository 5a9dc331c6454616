/* Writes the library's records as named fields, in the form that Fields.java reads. */
#include <stdio.h>
#include <string.h>

#include <gpudibs.h>

static void text(FILE *out, const char *name, const char *value) {
    if (value)
        fprintf(out, "=%s%c%s%c", name, '\0', value, '\0');
}

static void number(FILE *out, const char *name, long long value) {
    fprintf(out, "=%s%c%lld%c", name, '\0', value, '\0');
}

/* As its bits, since printf would write a decimal in the locale's form. */
static void real(FILE *out, const char *name, double value) {
    long long bits;
    memcpy(&bits, &value, sizeof bits);
    number(out, name, bits);
}

/* These two enclose a nested record. The outermost has no name, and ends with the stream. */
static void begin(FILE *out, const char *name) {
    if (name)
        fprintf(out, "{%s%c", name, '\0');
}

static void end(FILE *out) { fputc('}', out); }

#define EACH(count) for (size_t i = 0; i < (count); i++)
#define FIELD(field, write) write(out, #field, record->field)
#define LIST(field, count, write) EACH(record->count) write(out, #field, record->field[i])

/* Generated: a write_ function for each record of gpudibs.h. */
#include "record_writers.h"

static void write_pool(FILE *out, const char *name, const gpudibs_pool *pool) {
    begin(out, name);
    text(out, "dir", gpudibs_pool_dir(pool));
    text(out, "simulated", gpudibs_pool_simulated(pool));
}

static void write_grant(FILE *out, const char *name, const gpudibs_lease *lease) {
    begin(out, name);
    number(out, "attempt", gpudibs_lease_attempt(lease));
    text(out, "within", gpudibs_lease_within(lease));
    text(out, "app", gpudibs_lease_app(lease));
    real(out, "gpu_mem_fraction", gpudibs_lease_gpu_mem_fraction(lease));
    EACH(gpudibs_lease_device_count(lease))
        write_device(out, "devices", gpudibs_lease_device(lease, i));
    EACH(gpudibs_lease_env_count(lease))
        write_env_var(out, "env", gpudibs_lease_env(lease, i));
    write_sizes(out, "sizes", gpudibs_lease_sizes(lease));
}

static void write_snapshot(FILE *out, const char *name, const gpudibs_snapshot *snapshot) {
    begin(out, name);
    text(out, "dir", gpudibs_snapshot_dir(snapshot));
    text(out, "simulated", gpudibs_snapshot_simulated(snapshot));
    text(out, "json", gpudibs_snapshot_json(snapshot));
    EACH(gpudibs_snapshot_warning_count(snapshot))
        text(out, "warnings", gpudibs_snapshot_warning(snapshot, i));
    EACH(gpudibs_snapshot_device_count(snapshot))
        write_device_status(out, "devices", gpudibs_snapshot_device(snapshot, i));
    EACH(gpudibs_snapshot_lease_count(snapshot))
        write_lease_status(out, "leases", gpudibs_snapshot_lease(snapshot, i));
    EACH(gpudibs_snapshot_resource_count(snapshot))
        write_resource_status(out, "resources", gpudibs_snapshot_resource(snapshot, i));
}
