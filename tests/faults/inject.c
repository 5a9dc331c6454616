/* Makes the Nth file operation of gpudibs go wrong.
 *
 * FAULT_UNDER    Only operations under this directory, or under /proc, count.
 * FAULT_COUNTER  A file of 8 bytes with the count so far, shared with forked processes.
 * FAULT_AT       N, from 1.
 * FAULT_KIND     error: it fails. outage: so do all later ones. death: SIGKILL just before it.
 *                short: it writes only a part. torn: it does so and dies. These two count writes only.
 *                limit: it fails with EMFILE. This counts opens only.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* Past the header of a ledger file, and short of the end of any ledger with a lease in it. */
enum { LONGEST_PART = 100 };

static const char *kind, *under;
static uint64_t *counter, fault_at;

__attribute__((constructor)) static void configure(void) {
    if (strncmp(program_invocation_short_name, "gpudibs", strlen("gpudibs")) != 0) return;
    int fd = REAL(open64)(getenv("FAULT_COUNTER"), O_RDWR);
    void *shared = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) abort();
    close(fd);
    kind = getenv("FAULT_KIND");
    under = getenv("FAULT_UNDER");
    fault_at = strtoull(getenv("FAULT_AT"), NULL, 10);
    counter = shared;
}

static int is(const char *name) { return counter && strcmp(kind, name) == 0; }

static int starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Counts an operation on `path`, or on `fd` if there is no absolute path. */
static int is_due(int fd, const char *path) {
    char link[32], target[PATH_MAX] = "";
    if (!path || path[0] != '/') {
        int before = errno;
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) < 0) errno = before;
        path = target;
    }
    if (!starts_with(path, under) && !starts_with(path, "/proc/")) return 0;
    uint64_t count = __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST);
    return count == fault_at || (count > fault_at && is("outage"));
}

static int fails(int fd, const char *path) {
    if (!counter || is("short") || is("torn") || is("limit") || !is_due(fd, path)) return 0;
    if (is("death")) raise(SIGKILL);
    errno = EIO;
    return 1;
}

static int open_fails(int fd, const char *path) {
    if (!is("limit") || !is_due(fd, path)) return fails(fd, path);
    errno = EMFILE;
    return 1;
}

static size_t part_of(int fd, size_t size) {
    if (!(is("short") || is("torn")) || size < 2 || !is_due(fd, NULL)) return size;
    return size / 2 < LONGEST_PART ? size / 2 : LONGEST_PART;
}

#define WRAP(type, name, fd, path, parameters, ...) \
    type name parameters { return fails(fd, path) ? -1 : REAL(name)(__VA_ARGS__); }

#define WRAP_OPEN(name, fd, parameters, ...)                         \
    int name parameters {                                            \
        va_list rest;                                                \
        va_start(rest, flags);                                       \
        mode_t mode = va_arg(rest, mode_t);                          \
        va_end(rest);                                                \
        if (open_fails(fd, path)) return -1;                         \
        return REAL(name)(__VA_ARGS__, mode);                        \
    }

#define WRAP_WRITE(name, parameters, ...)               \
    ssize_t name parameters {                           \
        if (fails(fd, NULL)) return -1;                 \
        size_t part = part_of(fd, size);                \
        ssize_t written = REAL(name)(__VA_ARGS__);      \
        if (part < size && is("torn")) raise(SIGKILL);  \
        return written;                                 \
    }

typedef const char *name_t;

WRAP_OPEN(open, AT_FDCWD, (name_t path, int flags, ...), path, flags)
WRAP_OPEN(open64, AT_FDCWD, (name_t path, int flags, ...), path, flags)
WRAP_OPEN(openat, fd, (int fd, name_t path, int flags, ...), fd, path, flags)
WRAP_OPEN(openat64, fd, (int fd, name_t path, int flags, ...), fd, path, flags)
WRAP_WRITE(write, (int fd, const void *data, size_t size), fd, data, part)
WRAP_WRITE(pwrite64, (int fd, const void *data, size_t size, off64_t at), fd, data, part, at)
WRAP(ssize_t, read, fd, NULL, (int fd, void *data, size_t size), fd, data, size)
WRAP(ssize_t, pread64, fd, NULL, (int fd, void *data, size_t size, off64_t at), fd, data, size, at)
WRAP(int, flock, fd, NULL, (int fd, int how), fd, how)
WRAP(int, fstat64, fd, NULL, (int fd, struct stat64 *out), fd, out)
WRAP(int, statx, fd, path, (int fd, name_t path, int flags, unsigned mask, struct statx *out), fd,
     path, flags, mask, out)
WRAP(int, fchmod, fd, NULL, (int fd, mode_t mode), fd, mode)
WRAP(int, fchown, fd, NULL, (int fd, uid_t user, gid_t group), fd, user, group)
WRAP(int, ftruncate64, fd, NULL, (int fd, off64_t size), fd, size)
WRAP(int, chmod, AT_FDCWD, path, (name_t path, mode_t mode), path, mode)
WRAP(int, mkdir, AT_FDCWD, path, (name_t path, mode_t mode), path, mode)
WRAP(int, rename, AT_FDCWD, path, (name_t path, name_t to), path, to)
WRAP(int, mkdirat, fd, path, (int fd, name_t path, mode_t mode), fd, path, mode)
WRAP(int, mknodat, fd, path, (int fd, name_t path, mode_t mode, dev_t dev), fd, path, mode, dev)
WRAP(int, unlinkat, fd, path, (int fd, name_t path, int flags), fd, path, flags)
WRAP(int, renameat, fd, path, (int fd, name_t path, int dir, name_t to), fd, path, dir, to)
WRAP(int, renameat2, fd, path, (int fd, name_t path, int dir, name_t to, unsigned flags), fd, path,
     dir, to, flags)
WRAP(int, linkat, fd, path, (int fd, name_t path, int dir, name_t to, int flags), fd, path, dir, to,
     flags)
