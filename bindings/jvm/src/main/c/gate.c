/* The JVM's side of gate/main.c, for Gate.java. Each system call's failure is an IOException. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "boundary.h"

/* Inside the library, so that it needs no second file and always has the same architecture. */
__asm__(".pushsection .rodata\n"
        "gate_start: .incbin \"" GATE_PROGRAM "\"\n"
        "gate_end:\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern const char gate_start[], gate_end[];

/* Linux 6.3 wants this flag for a program, and older kernels refuse it. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static jint fail(JNIEnv *env, int number) {
    char message[128];
    snprintf(message, sizeof message, "error=%d, %s", number, strerror(number));
    /* strerror's text is in the locale's encoding, which JNI may not accept. */
    for (char *letter = message; *letter; letter++)
        *letter = *letter & 0x80 ? '?' : *letter;
    jclass error = (*env)->FindClass(env, "java/io/IOException");
    if (error)
        (*env)->ThrowNew(env, error, message);
    return -1;
}

NATIVE(jint, gateProgram) {
    int fd = (int)syscall(SYS_memfd_create, "gpudibs-gate", MFD_CLOEXEC | MFD_EXEC);
    if (fd < 0 && errno == EINVAL)
        fd = (int)syscall(SYS_memfd_create, "gpudibs-gate", MFD_CLOEXEC);
    if (fd < 0)
        return fail(env, errno);
    for (const char *next = gate_start; next < gate_end;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, (size_t)(gate_end - next)));
        if (written < 0) {
            int number = errno;
            close(fd);
            return fail(env, number);
        }
        next += written;
    }
    return fd;
}

NATIVE(void, gatePipe, jintArray ends) {
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) == 0)
        (*env)->SetIntArrayRegion(env, ends, 0, 2, fds);
    else
        fail(env, errno);
}

NATIVE(void, gateOpen, jint go) {
    if (TEMP_FAILURE_RETRY(write(go, "", 1)) != 1)
        fail(env, errno);
}

NATIVE(jboolean, gatePoll, jint report, jint timeout_ms) {
    (void)env;
    struct pollfd news = {.fd = report, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&news, 1, timeout_ms)) > 0;
}

NATIVE(void, gateReadReport, jint report) {
    int number = 0;
    if (TEMP_FAILURE_RETRY(read(report, &number, sizeof number)) < 0)
        number = errno;
    if (number != 0)
        fail(env, number);
}

NATIVE(void, gateClose, jint fd) {
    (void)env;
    close(fd);
}
