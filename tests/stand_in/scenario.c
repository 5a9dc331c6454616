/* No state is shared between threads, so there is no lock for a fork to catch. */
#define _GNU_SOURCE
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char directory[PATH_MAX];

/* Lines of `key=value`, each with a newline before it. */
static __thread char scenario[1 << 18];

__attribute__((constructor)) static void find_directory(void) {
    Dl_info library;
    if (!dladdr(directory, &library) || !realpath(library.dli_fname, directory))
        abort();
    *strrchr(directory, '/') = '\0';
}

int open_file(const char *name, int flags) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return open(path, flags | O_CLOEXEC);
}

bool file_exists(const char *name) {
    int file = open_file(name, O_RDONLY);
    return file >= 0 && close(file) == 0;
}

void play_next(void) {
    int here = open_file(".", O_PATH);
    renameat(here, "next", here, "scenario");
    close(here);
}

void begin_call(const char *function, int gpu) {
    int file = open_file("scenario", O_RDONLY);
    ssize_t length = read(file, scenario, sizeof scenario);
    if (length < 0 || length == (ssize_t)sizeof scenario) {
        fprintf(stderr, "stand-in NVML: %s/scenario is missing or too long\n", directory);
        abort();
    }
    scenario[length] = '\0';
    close(file);

    int log = open_file("calls", O_WRONLY | O_APPEND);
    if (log >= 0) {
        dprintf(log, gpu < 0 ? "%s\n" : "%s %d\n", function, gpu);
        close(log);
    }
}

static const char *look_up(const char *key, va_list arguments) {
    static __thread char value[1024];
    char start[256] = "\n";
    vsnprintf(start + 1, sizeof start - 2, key, arguments);
    strcat(start, "=");
    const char *found = strstr(scenario, start);
    if (!found)
        return NULL;
    found += strlen(start);
    snprintf(value, sizeof value, "%.*s", (int)strcspn(found, "\n"), found);
    return value;
}

const char *text(const char *key, ...) {
    va_list arguments;
    va_start(arguments, key);
    const char *value = look_up(key, arguments);
    va_end(arguments);
    return value;
}

unsigned long long number(unsigned long long fallback, const char *key, ...) {
    va_list arguments;
    va_start(arguments, key);
    const char *value = look_up(key, arguments);
    va_end(arguments);
    return value ? strtoull(value, NULL, 10) : fallback;
}
