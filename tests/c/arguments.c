/* Bad arguments. tests/abi.rs checks that every function that takes a pointer is called here. */
#include "check.h"

#define REFUSED(call, words) FAILS(call, GPUDIBS_INVALID_ARGUMENT, words)
#define NO(name, call) REFUSED(call, "`" name "` is NULL")

static gpudibs_options *options;
static gpudibs_request *request;
static gpudibs_pool *pool;
static gpudibs_lease *lease;

static void set_up(void) {
    options = gpudibs_options_new();
    request = gpudibs_request_new();
    pool = open_pool();
    lease = acquire(pool, 1);
}

static void check_that_nothing_changed(void) {
    gpudibs_lease_free(acquire(pool, 7));
    CHECK(state_of(pool, gpudibs_lease_id(lease)) == GPUDIBS_LEASE_HELD);
    gpudibs_lease_free(lease);
    gpudibs_pool_free(pool);
    gpudibs_request_free(request);
    gpudibs_options_free(options);
}

void null_handle_is_refused(void) {
    const int32_t pid = getpid();
    gpudibs_lease *new_lease;
    gpudibs_lease_status *info;
    gpudibs_snapshot *snapshot;
    gpudibs_history *history;
    gpudibs_string_list *list;
    char *text;
    int fd;
    set_up();
    NO("options", gpudibs_options_set(NULL, "dir", "x", &err));
    NO("request", gpudibs_request_set(NULL, "gpus", "1", &err));
    NO("request", gpudibs_request_set_u64(NULL, "gpus", 1, &err));
    NO("request", gpudibs_pool_acquire(pool, NULL, 0, &new_lease, &err));
    NO("request", gpudibs_pool_submit(pool, NULL, &new_lease, &err));
    NO("pool", gpudibs_pool_acquire(NULL, request, 0, &new_lease, &err));
    NO("pool", gpudibs_pool_submit(NULL, request, &new_lease, &err));
    NO("pool", gpudibs_pool_adopt(NULL, gpudibs_lease_id(lease), &new_lease, &err));
    NO("pool", gpudibs_pool_evict(NULL, gpudibs_lease_id(lease), NULL, &err));
    NO("pool", gpudibs_pool_suspend(NULL, gpudibs_lease_id(lease), NULL, &err));
    NO("pool", gpudibs_pool_resume(NULL, gpudibs_lease_id(lease), NULL, &err));
    NO("pool", gpudibs_pool_update(NULL, "x", NULL, NULL, 0, NULL, &err));
    NO("lease", gpudibs_pool_update(pool, NULL, NULL, NULL, 0, NULL, &err));
    NO("keys", gpudibs_pool_update(pool, "x", NULL, NULL, 1, NULL, &err));
    NO("pool", gpudibs_pool_release_devices(NULL, "x", "0", &err));
    NO("devices", gpudibs_pool_release_devices(pool, "x", NULL, &err));
    NO("pool", gpudibs_pool_drain(NULL, "0", NULL, &err));
    NO("pool", gpudibs_pool_undrain(NULL, "0", &err));
    NO("pool", gpudibs_pool_history(NULL, -1, &history, &err));
    NO("pool", gpudibs_pool_history_summary(NULL, -1, &history, &err));
    NO("pool", gpudibs_pool_metrics(NULL, &text, &err));
    NO("pool", gpudibs_pool_fd(NULL, &fd, &err));
    NO("pool", gpudibs_pool_next(NULL, &new_lease, &err));
    NO("pool", gpudibs_pool_release(NULL, gpudibs_lease_id(lease), 0, NULL, &err));
    NO("pool", gpudibs_pool_attach(NULL, gpudibs_lease_id(lease), &pid, 1, &err));
    NO("pool", gpudibs_pool_snapshot(NULL, &snapshot, &err));
    NO("pool", gpudibs_pool_machine_json(NULL, &text, &err));
    NO("pool", gpudibs_pool_config_warnings(NULL, &list, &err));
    NO("pool", gpudibs_pool_check_config(NULL, &err));
    NO("lease", gpudibs_lease_wait(NULL, 0, &err));
    NO("lease", gpudibs_lease_info(NULL, &info, &err));
    NO("lease", gpudibs_lease_keep_fd(NULL, &fd, &err));
    NO("lease", gpudibs_lease_attach(NULL, &pid, 1, &err));
    NO("lease", gpudibs_lease_hold_for(NULL, 1, &err));
    NO("lease", gpudibs_lease_requeue(NULL, &err));
    NO("lease", gpudibs_lease_wait_for_stop(NULL, 0, &err));
    NO("lease", gpudibs_lease_detach(NULL, &err));
    NO("lease", gpudibs_lease_release(NULL, &err));
    CHECK(gpudibs_lease_release(NULL, NULL) == GPUDIBS_INVALID_ARGUMENT);
    CHECK(gpudibs_lease_cancel(NULL) == GPUDIBS_INVALID_ARGUMENT);
    check_that_nothing_changed();
}

void null_output_is_refused(void) {
    const int32_t index = 0;
    set_up();
    NO("out", gpudibs_pool_open(options, NULL, &err));
    NO("out", gpudibs_pool_acquire(pool, request, 0, NULL, &err));
    NO("out", gpudibs_pool_submit(pool, request, NULL, &err));
    NO("out", gpudibs_pool_adopt(pool, gpudibs_lease_id(lease), NULL, &err));
    NO("out", gpudibs_pool_history(pool, -1, NULL, &err));
    NO("out", gpudibs_pool_history_summary(pool, -1, NULL, &err));
    NO("out", gpudibs_pool_metrics(pool, NULL, &err));
    NO("out", gpudibs_diagnose(options, NULL, &err));
    NO("out", gpudibs_pool_fd(pool, NULL, &err));
    NO("out", gpudibs_pool_next(pool, NULL, &err));
    NO("out", gpudibs_pool_snapshot(pool, NULL, &err));
    NO("out", gpudibs_pool_machine_json(pool, NULL, &err));
    NO("out", gpudibs_pool_config_warnings(pool, NULL, &err));
    NO("out", gpudibs_lease_info(lease, NULL, &err));
    NO("out", gpudibs_lease_keep_fd(lease, NULL, &err));
    NO("out", gpudibs_parse_duration("1s", NULL, &err));
    NO("out", gpudibs_format_duration(1, NULL, &err));
    NO("out", gpudibs_format_size(1, NULL, &err));
    NO("out", gpudibs_format_indices(&index, 1, NULL, &err));
    NO("out", gpudibs_printable("text", NULL, &err));
    check_that_nothing_changed();
}

static void refuse_text(const char *bad, const char *words) {
    const int32_t pid = getpid();
    gpudibs_lease *new_lease;
    int64_t milliseconds;
    char *text;
    REFUSED(gpudibs_options_set(options, bad, "x", &err), words);
    REFUSED(gpudibs_options_set(options, "dir", bad, &err), words);
    REFUSED(gpudibs_request_set(request, bad, "x", &err), words);
    REFUSED(gpudibs_request_set(request, "note", bad, &err), words);
    REFUSED(gpudibs_request_set_u64(request, bad, 1, &err), words);
    REFUSED(gpudibs_pool_release(pool, bad, 0, NULL, &err), words);
    REFUSED(gpudibs_pool_attach(pool, bad, &pid, 1, &err), words);
    REFUSED(gpudibs_pool_adopt(pool, bad, &new_lease, &err), words);
    REFUSED(gpudibs_pool_evict(pool, bad, NULL, &err), words);
    REFUSED(gpudibs_pool_suspend(pool, bad, NULL, &err), words);
    REFUSED(gpudibs_pool_resume(pool, bad, NULL, &err), words);
    REFUSED(gpudibs_pool_drain(pool, bad, NULL, &err), words);
    REFUSED(gpudibs_pool_undrain(pool, bad, &err), words);
    if (bad)
        REFUSED(gpudibs_pool_drain(pool, "7", bad, &err), words);
    REFUSED(gpudibs_parse_duration(bad, &milliseconds, &err), words);
    REFUSED(gpudibs_printable(bad, &text, &err), words);
}

void null_or_invalid_text_is_refused(void) {
    set_up();
    refuse_text(NULL, "is NULL");
    refuse_text("caf\xe9", "not valid UTF-8 at byte 3");
    /* JNI's modified UTF-8: a NUL, and a surrogate pair. */
    refuse_text("\xc0\x80", "not valid UTF-8 at byte 0");
    refuse_text("\xed\xa0\xbd\xed\xba\x80", "not valid UTF-8 at byte 0");
    check_that_nothing_changed();
}

void bad_number_or_array_is_refused(void) {
    const int32_t negative[] = {1, -7};
    gpudibs_history *history;
    gpudibs_lease *new_lease;
    char *text;
    set_up();
    const char *id = gpudibs_lease_id(lease);
    REFUSED(gpudibs_pool_acquire(pool, request, -2, &new_lease, &err), "`timeout_ms` is -2");
    REFUSED(gpudibs_pool_history(pool, -2, &history, &err), "span_ms");
    REFUSED(gpudibs_lease_wait(lease, INT64_MIN, &err), "timeout_ms");
    REFUSED(gpudibs_pool_release(pool, id, 2, NULL, &err), "flags");
    REFUSED(gpudibs_lease_attach(lease, negative, 2, &err), "-7");
    REFUSED(gpudibs_pool_attach(pool, id, negative, 2, &err), "-7");
    REFUSED(gpudibs_format_indices(negative, 2, &text, &err), "-7");
    NO("pids", gpudibs_lease_attach(lease, NULL, 1, &err));
    NO("pids", gpudibs_pool_attach(pool, id, NULL, 1, &err));
    NO("indices", gpudibs_format_indices(NULL, 1, &text, &err));
    FAILS(gpudibs_request_set_u64(request, "gpus", UINT64_MAX, &err), GPUDIBS_INVALID_REQUEST, "");
    CHECK(!gpudibs_key(SIZE_MAX) && !gpudibs_lease_device(lease, SIZE_MAX));
    CHECK(!gpudibs_status_name(-1) && !gpudibs_status_name(INT32_MAX));
    check_that_nothing_changed();
}

void accessors_and_frees_take_null(void) {
    CHECK(!gpudibs_error_status(NULL) && !gpudibs_error_message(NULL));
    CHECK(!gpudibs_pool_dir(NULL) && !gpudibs_pool_simulated(NULL));
    CHECK(!gpudibs_lease_id(NULL) && !gpudibs_lease_attempt(NULL) && !gpudibs_lease_within(NULL));
    CHECK(!gpudibs_lease_device_count(NULL) && !gpudibs_lease_device(NULL, 0));
    CHECK(!gpudibs_lease_env_count(NULL) && !gpudibs_lease_env(NULL, 0));
    CHECK(!gpudibs_lease_app(NULL) && !gpudibs_lease_sizes(NULL));
    CHECK(gpudibs_lease_gpu_mem_fraction(NULL) == 0);
    CHECK(!gpudibs_snapshot_resource_count(NULL) && !gpudibs_snapshot_resource(NULL, 0));
    CHECK(!gpudibs_snapshot_device_count(NULL) && !gpudibs_snapshot_device(NULL, 0));
    CHECK(!gpudibs_snapshot_lease_count(NULL) && !gpudibs_snapshot_lease(NULL, 0));
    CHECK(!gpudibs_snapshot_warning_count(NULL) && !gpudibs_snapshot_warning(NULL, 0));
    CHECK(!gpudibs_snapshot_dir(NULL) && !gpudibs_snapshot_simulated(NULL));
    CHECK(!gpudibs_snapshot_json(NULL));
    gpudibs_error_free(NULL);
    gpudibs_options_free(NULL);
    gpudibs_request_free(NULL);
    gpudibs_pool_free(NULL);
    gpudibs_lease_set_user_data(NULL, "data");
    CHECK(!gpudibs_lease_user_data(NULL));
    gpudibs_lease_free(NULL);
    gpudibs_lease_info_free(NULL);
    gpudibs_snapshot_free(NULL);
    gpudibs_released_list_free(NULL);
    gpudibs_history_free(NULL);
    gpudibs_finding_list_free(NULL);
    gpudibs_string_free(NULL);
    gpudibs_string_list_free(NULL);
}
