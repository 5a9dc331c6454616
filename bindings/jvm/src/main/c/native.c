/* The native methods. Each hands its arguments to the public C API. */
#include <poll.h>
#include <string.h>

#include "boundary.h"
#include "records.h"

#define BEGIN __attribute__((cleanup(call_end))) call c = {.env = env}
#define FIELDS(write, record) \
    (begin_result(&c) ? (write(c.stream, NULL, record), end_result(&c)) : NULL)
#define POOL ((gpudibs_pool *)(intptr_t)pool)
#define LEASE ((gpudibs_lease *)(intptr_t)lease)
#define handle_argument(c, address) ((void *)(intptr_t)(address))
#define number_argument(c, number) (number)

/* Settings.java writes each setting as '=', a key and a value. A NUL stands after the last. */
static bool next_setting(const char **cursor, const char **key, const char **value) {
    if (!*cursor || !**cursor)
        return false;
    *key = *cursor + 1;
    *value = strchr(*key, '\0') + 1;
    *cursor = strchr(*value, '\0') + 1;
    return true;
}

/* These two arguments last as long as the call. */
static gpudibs_request *request_argument(call *c, jbyteArray settings) {
    c->request = gpudibs_request_new();
    const char *cursor = text_argument(c, settings), *key, *value;
    while (!c->thrown && next_setting(&cursor, &key, &value))
        check(c, gpudibs_request_set(c->request, key, value, &c->err));
    return c->request;
}

static gpudibs_options *options_argument(call *c, jbyteArray settings) {
    c->options = gpudibs_options_new();
    const char *cursor = text_argument(c, settings), *key, *value;
    while (!c->thrown && next_setting(&cursor, &key, &value))
        check(c, gpudibs_options_set(c->options, key, value, &c->err));
    return c->options;
}

/* Generated: a write_ function for each record, and the methods of org.gpudibs.Operations. */
static void write_snapshot(FILE *out, const char *name, const gpudibs_snapshot *snapshot);
#include "operations.h"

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

NATIVE(jbyteArray, version) {
    BEGIN;
    return text_result(&c, gpudibs_version());
}

NATIVE(jbyteArray, poolFacts, jlong pool) {
    BEGIN;
    return FIELDS(write_pool, POOL);
}

NATIVE(void, poolPoll, jlong pool, jint timeout_ms) {
    BEGIN;
    struct pollfd news = {.events = POLLIN};
    /* The result does not matter: the caller looks for news either way. */
    if (check(&c, gpudibs_pool_fd(POOL, &news.fd, &c.err)))
        poll(&news, 1, timeout_ms);
}

NATIVE(jint, poolUpdate, jlong pool, jbyteArray lease, jbyteArray settings) {
    BEGIN;
    const char *which = text_argument(&c, lease), *first = text_argument(&c, settings);
    const char *cursor = first, *key, *value;
    size_t count = 0, found = 0;
    while (next_setting(&cursor, &key, &value))
        count++;
    const char **texts = c.thrown ? NULL : allocate(&c, 2 * count * sizeof *texts);
    if (!texts)
        return 0;
    EACH(count)
        next_setting(&first, &texts[i], &texts[count + i]);
    check(&c, gpudibs_pool_update(POOL, which, texts, texts + count, count, &found, &c.err));
    return (jint)found;
}

NATIVE(void, poolFree, jlong pool) {
    BEGIN;
    gpudibs_pool_free(POOL);
}

NATIVE(jbyteArray, leaseId, jlong lease) {
    BEGIN;
    return text_result(&c, gpudibs_lease_id(LEASE));
}

NATIVE(void, leaseCancel, jlong lease) {
    BEGIN;
    check(&c, gpudibs_lease_cancel(LEASE));
}

NATIVE(jbyteArray, leaseGrant, jlong lease) {
    BEGIN;
    return FIELDS(write_grant, LEASE);
}

NATIVE(void, leaseFree, jlong lease) {
    BEGIN;
    gpudibs_lease_free(LEASE);
}
