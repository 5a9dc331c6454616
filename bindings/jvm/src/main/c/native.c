/* The methods of org.gpudibs.Native. Each hands its arguments to the public C API. */
#include <poll.h>
#include <string.h>

#include "boundary.h"
#include "records.h"

#define BEGIN __attribute__((cleanup(call_end))) call c = {.env = env, .native = native}
/* Calls a function whose last argument is the error, unless something has been thrown. */
#define TRY(function, ...) (!c.thrown && check(&c, function(__VA_ARGS__, &c.err)))
#define FIELDS(write, record) \
    (begin_result(&c) ? (write(c.stream, NULL, record), end_result(&c)) : NULL)
#define POOL ((gpudibs_pool *)(intptr_t)pool)
#define LEASE ((gpudibs_lease *)(intptr_t)lease)

/* Calls a function whose output is a gpudibs_##type, and gives Java a copy of that. */
#define COPY(type, free, function, ...) ({ \
    gpudibs_##type *output = NULL; \
    jbyteArray copy = TRY(function, __VA_ARGS__, &output) ? FIELDS(write_##type, output) : NULL; \
    free(output); \
    copy; \
})

/* Calls a function whose output is text, and gives Java a copy of that. */
#define COPY_TEXT(function, ...) ({ \
    char *output = NULL; \
    jbyteArray copy = TRY(function, __VA_ARGS__, &output) ? text_result(&c, output) : NULL; \
    gpudibs_string_free(output); \
    copy; \
})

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

NATIVE(jbyteArray, version) {
    BEGIN;
    return text_result(&c, gpudibs_version());
}

NATIVE(jlong, parseDuration, jbyteArray text) {
    BEGIN;
    const char *copy = text_argument(&c, text);
    int64_t millis;
    return TRY(gpudibs_parse_duration, copy, &millis) ? millis : 0;
}

NATIVE(jbyteArray, printable, jbyteArray text) {
    BEGIN;
    const char *unsafe = text_argument(&c, text);
    return COPY_TEXT(gpudibs_printable, unsafe);
}

NATIVE(jbyteArray, diagnose, jbyteArray settings) {
    BEGIN;
    gpudibs_options *options = options_argument(&c, settings);
    return COPY(finding_list, gpudibs_finding_list_free, gpudibs_diagnose, options);
}

NATIVE(jlong, poolOpen, jbyteArray settings) {
    BEGIN;
    gpudibs_options *options = options_argument(&c, settings);
    gpudibs_pool *pool;
    return TRY(gpudibs_pool_open, options, &pool) ? (intptr_t)pool : 0;
}

NATIVE(jbyteArray, poolFacts, jlong pool) {
    BEGIN;
    return FIELDS(write_pool, POOL);
}

NATIVE(jlong, poolAcquireNow, jlong pool, jbyteArray settings) {
    BEGIN;
    gpudibs_request *request = request_argument(&c, settings);
    gpudibs_lease *lease;
    return TRY(gpudibs_pool_acquire, POOL, request, 0, &lease) ? (intptr_t)lease : 0;
}

NATIVE(jlong, poolSubmit, jlong pool, jbyteArray settings) {
    BEGIN;
    gpudibs_request *request = request_argument(&c, settings);
    gpudibs_lease *lease;
    return TRY(gpudibs_pool_submit, POOL, request, &lease) ? (intptr_t)lease : 0;
}

NATIVE(jlong, poolAdopt, jlong pool, jbyteArray name_or_id) {
    BEGIN;
    const char *name = text_argument(&c, name_or_id);
    gpudibs_lease *lease;
    return TRY(gpudibs_pool_adopt, POOL, name, &lease) ? (intptr_t)lease : 0;
}

NATIVE(void, poolPoll, jlong pool, jint timeout_ms) {
    BEGIN;
    struct pollfd news = {.events = POLLIN};
    /* However it ends, the caller looks for news and comes back. */
    if (TRY(gpudibs_pool_fd, POOL, &news.fd))
        poll(&news, 1, timeout_ms);
}

NATIVE(jlong, poolNext, jlong pool) {
    BEGIN;
    gpudibs_lease *lease;
    return TRY(gpudibs_pool_next, POOL, &lease) ? (intptr_t)lease : 0;
}

NATIVE(jbyteArray, poolRelease, jlong pool, jbyteArray lease_id, jboolean force) {
    BEGIN;
    const char *id = text_argument(&c, lease_id);
    uint32_t flags = force ? GPUDIBS_RELEASE_FORCE : 0;
    return COPY(released_list, gpudibs_released_list_free, gpudibs_pool_release, POOL, id, flags);
}

NATIVE(void, poolAttach, jlong pool, jbyteArray lease_id, jintArray pids) {
    BEGIN;
    size_t count;
    const char *id = text_argument(&c, lease_id);
    const int32_t *copy = ints_argument(&c, pids, &count);
    (void)TRY(gpudibs_pool_attach, POOL, id, copy, count);
}

#define CHANGE_LEASES(name, function) \
    NATIVE(jint, name, jlong pool, jbyteArray lease) { \
        BEGIN; \
        const char *text = text_argument(&c, lease); \
        size_t count; \
        return TRY(function, POOL, text, &count) ? (jint)count : 0; \
    }

CHANGE_LEASES(poolEvict, gpudibs_pool_evict)
CHANGE_LEASES(poolSuspend, gpudibs_pool_suspend)
CHANGE_LEASES(poolResume, gpudibs_pool_resume)

NATIVE(void, poolDrain, jlong pool, jbyteArray devices, jbyteArray reason) {
    BEGIN;
    const char *list = text_argument(&c, devices);
    const char *why = reason ? text_argument(&c, reason) : NULL;
    (void)TRY(gpudibs_pool_drain, POOL, list, why);
}

NATIVE(void, poolUndrain, jlong pool, jbyteArray devices) {
    BEGIN;
    const char *list = text_argument(&c, devices);
    (void)TRY(gpudibs_pool_undrain, POOL, list);
}

NATIVE(jbyteArray, poolHistory, jlong pool, jlong span_ms) {
    BEGIN;
    return COPY(history, gpudibs_history_free, gpudibs_pool_history, POOL, span_ms);
}

NATIVE(jbyteArray, poolMetrics, jlong pool) {
    BEGIN;
    return COPY_TEXT(gpudibs_pool_metrics, POOL);
}

NATIVE(jbyteArray, poolSnapshot, jlong pool) {
    BEGIN;
    return COPY(snapshot, gpudibs_snapshot_free, gpudibs_pool_snapshot, POOL);
}

NATIVE(jbyteArray, poolMachineJson, jlong pool) {
    BEGIN;
    return COPY_TEXT(gpudibs_pool_machine_json, POOL);
}

NATIVE(jbyteArray, poolConfigWarnings, jlong pool) {
    BEGIN;
    return COPY(string_list, gpudibs_string_list_free, gpudibs_pool_config_warnings, POOL);
}

NATIVE(void, poolCheckConfig, jlong pool) {
    BEGIN;
    (void)TRY(gpudibs_pool_check_config, POOL);
}

NATIVE(void, poolFree, jlong pool) {
    BEGIN;
    gpudibs_pool_free(POOL);
}

NATIVE(jbyteArray, leaseId, jlong lease) {
    BEGIN;
    return text_result(&c, gpudibs_lease_id(LEASE));
}

NATIVE(jboolean, leaseWait, jlong lease, jint timeout_ms) {
    BEGIN;
    gpudibs_status status = gpudibs_lease_wait(LEASE, timeout_ms, &c.err);
    return check(&c, status) && status == GPUDIBS_OK;
}

NATIVE(void, leaseCancel, jlong lease) {
    BEGIN;
    check(&c, gpudibs_lease_cancel(LEASE));
}

NATIVE(jbyteArray, leaseGrant, jlong lease) {
    BEGIN;
    return FIELDS(write_grant, LEASE);
}

NATIVE(jbyteArray, leaseInfo, jlong lease) {
    BEGIN;
    return COPY(lease_status, gpudibs_lease_info_free, gpudibs_lease_info, LEASE);
}

NATIVE(jint, leaseKeepFd, jlong lease) {
    BEGIN;
    int fd;
    return TRY(gpudibs_lease_keep_fd, LEASE, &fd) ? fd : -1;
}

NATIVE(void, leaseAttach, jlong lease, jintArray pids) {
    BEGIN;
    size_t count;
    const int32_t *copy = ints_argument(&c, pids, &count);
    (void)TRY(gpudibs_lease_attach, LEASE, copy, count);
}

NATIVE(void, leaseHoldFor, jlong lease, jlong duration_ms) {
    BEGIN;
    (void)TRY(gpudibs_lease_hold_for, LEASE, (uint64_t)duration_ms);
}

NATIVE(void, leaseRequeue, jlong lease) {
    BEGIN;
    (void)TRY(gpudibs_lease_requeue, LEASE);
}

NATIVE(void, leaseDetach, jlong lease) {
    BEGIN;
    (void)TRY(gpudibs_lease_detach, LEASE);
}

NATIVE(void, leaseRelease, jlong lease) {
    BEGIN;
    (void)TRY(gpudibs_lease_release, LEASE);
}

NATIVE(void, leaseFree, jlong lease) {
    BEGIN;
    gpudibs_lease_free(LEASE);
}
