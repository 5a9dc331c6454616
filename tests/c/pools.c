/* Options, configuration, and what needs no lease. */
#include "check.h"

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

void options_take_the_place_of_the_environment(void) {
    gpudibs_pool *pool = open_pool();
    char *machine;
    CHECK(same(gpudibs_pool_dir(pool), getenv("GPUDIBS_DIR")));
    CHECK(same(gpudibs_pool_simulated(pool), "dgx-h100"));
    OK(gpudibs_pool_machine_json(pool, &machine, &err));
    write_file("copy.json", machine);
    gpudibs_string_free(machine);
    gpudibs_lease *everything = acquire(pool, 8);
    gpudibs_pool_free(pool);

    gpudibs_options *options = gpudibs_options_new();
    char parent[32];
    snprintf(parent, sizeof parent, "%d", getppid());
    OK(gpudibs_options_set(options, GPUDIBS_OPTION_DIR, "other", &err));
    OK(gpudibs_options_set(options, GPUDIBS_OPTION_SIMULATE, "./copy.json", &err));
    OK(gpudibs_options_set(options, GPUDIBS_OPTION_LOCK_TIMEOUT, "30s", &err));
    OK(gpudibs_options_set(options, GPUDIBS_OPTION_OWNER, parent, &err));
    OK(gpudibs_options_set(options, GPUDIBS_OPTION_COMMAND, "train.py", &err));
    FAILS(gpudibs_options_set(options, "colour", "red", &err), GPUDIBS_INVALID_REQUEST, "colour");
    OK(gpudibs_pool_open(options, &pool, &err));
    gpudibs_options_free(options);

    gpudibs_lease *lease = acquire(pool, 8);
    gpudibs_lease_status *info;
    OK(gpudibs_lease_info(lease, &info, &err));
    CHECK(info->pid == getppid() && same(info->program, "train.py"));
    CHECK(strstr(gpudibs_pool_simulated(pool), "copy.json"));
    gpudibs_lease_info_free(info);
    gpudibs_lease_free(lease);
    gpudibs_lease_free(everything);
    gpudibs_pool_free(pool);
}

void faults_in_the_config_are_reported(void) {
    gpudibs_pool *pool = open_pool();
    gpudibs_string_list *warnings;
    write_file("state/config.toml", "colour = 1\n");
    gpudibs_lease_free(acquire(pool, 1));
    OK(gpudibs_pool_config_warnings(pool, &warnings, &err));
    CHECK(warnings->count == 1 && strstr(warnings->items[0], "colour"));
    gpudibs_string_list_free(warnings);
    OK(gpudibs_pool_check_config(pool, &err));

    gpudibs_request *request = request_for(1);
    gpudibs_lease *lease;
    gpudibs_snapshot *snapshot;
    write_file("state/config.toml", "order = = fair\n");
    FAILS(gpudibs_pool_check_config(pool, &err), GPUDIBS_BAD_CONFIG, "config.toml");
    FAILS(gpudibs_pool_submit(pool, request, &lease, &err), GPUDIBS_BAD_CONFIG, "config.toml");
    OK(gpudibs_pool_snapshot(pool, &snapshot, &err));
    CHECK(gpudibs_snapshot_warning_count(snapshot) == 1);
    CHECK(strstr(gpudibs_snapshot_warning(snapshot, 0), "config.toml"));
    gpudibs_snapshot_free(snapshot);
    gpudibs_request_free(request);
    gpudibs_pool_free(pool);
}

static bool gave(char *text, const char *expected) {
    bool equal = same(text, expected);
    gpudibs_string_free(text);
    return equal;
}

void values_are_read_and_written_as_on_the_command_line(void) {
    const int32_t indices[] = {0, 1, 2, 3, 5};
    int64_t milliseconds;
    char *text;
    OK(gpudibs_parse_duration("1h30m", &milliseconds, &err));
    FAILS(gpudibs_parse_duration("soon", &milliseconds, &err), GPUDIBS_INVALID_REQUEST, "soon");
    CHECK(milliseconds == 90 * 60 * 1000);
    OK(gpudibs_format_duration(milliseconds, &text, &err));
    CHECK(gave(text, "1h30m"));
    OK(gpudibs_format_size(1536ull << 20, &text, &err));
    CHECK(gave(text, "1.5 GiB"));
    OK(gpudibs_format_indices(indices, 5, &text, &err));
    CHECK(gave(text, "0-3,5"));
    OK(gpudibs_printable("red\x1b[31m", &text, &err));
    CHECK(strstr(text, "red") && !strchr(text, '\x1b'));
    gpudibs_string_free(text);
    CHECK(same(gpudibs_version(), GPUDIBS_VERSION));
}
