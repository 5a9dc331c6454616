/* Breaks one mechanism on purpose, to show that its check can fail. A -D flag picks which. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A full disk ends the process. */
#ifdef Fragile
int mknodat(int dir, const char *path, mode_t mode, dev_t device) {
    int outcome = syscall(SYS_mknodat, dir, path, mode, device);
    if (outcome < 0 && errno == ENOSPC) _exit(125);
    return outcome;
}

int mkfifoat(int dir, const char *path, mode_t mode) { return mknodat(dir, path, mode | S_IFIFO, 0); }
#endif

/* No explanation of a full disk gets out. */
#ifdef Tacit
ssize_t write(int fd, const void *bytes, size_t count) {
    if (memmem(bytes, count, "No space", 8)) return count;
    return syscall(SYS_write, fd, bytes, count);
}
#endif

/* Nobody takes a byte-range lock, so a lease leaves no trace outside the directory. */
#ifdef Traceless
int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return command == F_OFD_SETLK ? 0 : syscall(SYS_fcntl, fd, command, argument);
}

int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));
#endif

/* Whatever is given a mode is opened to all. */
#ifdef Lax
int chmod(const char *path, mode_t mode) { return syscall(SYS_fchmodat, AT_FDCWD, path, mode | 0777); }
int fchmod(int fd, mode_t mode) { return syscall(SYS_fchmod, fd, mode | 0777); }
#endif

/* Orphans go to init, out of the keeper's sight. */
#ifdef Careless
#include <linux/prctl.h>
int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
    return option == PR_SET_CHILD_SUBREAPER ? 0 : syscall(SYS_prctl, option, a, b, c, d);
}
#endif

/* The guard against planted links refuses every file with two names. */
#ifdef Suspicious
int openat64(int dir, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);

    struct stat file;
    if (fstatat(dir, path, &file, 0) == 0 && S_ISREG(file.st_mode) && file.st_nlink > 1) {
        errno = EMLINK;
        return -1;
    }
    return syscall(SYS_openat, dir, path, flags, mode);
}

int openat(int dir, const char *path, int flags, ...) __attribute__((alias("openat64")));
#endif

/* The heartbeat stands still, so every waiter checks in for itself. */
#ifdef Anxious
int statx(int dir, const char *path, int flags, unsigned mask, struct statx *file) {
    int outcome = syscall(SYS_statx, dir, path, flags, mask, file);
    if (outcome == 0) file->stx_atime = file->stx_btime;
    return outcome;
}
#endif
