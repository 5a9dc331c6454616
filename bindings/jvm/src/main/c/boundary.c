#define _POSIX_C_SOURCE 200809L
#include "boundary.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void *out_of_memory(call *c) {
    jclass error = (*c->env)->FindClass(c->env, "java/lang/OutOfMemoryError");
    if (error)
        (*c->env)->ThrowNew(c->env, error, "gpudibs could not allocate native memory");
    c->thrown = true;
    return NULL;
}

void *allocate(call *c, size_t size) {
    assert(c->copy_count < sizeof c->copies / sizeof *c->copies);
    void *copy = calloc(size + 1, 1);
    c->copies[c->copy_count++] = copy;
    return copy ? copy : out_of_memory(c);
}

static jbyteArray bytes_result(call *c, const char *bytes, size_t size) {
    jbyteArray array = (*c->env)->NewByteArray(c->env, (jsize)size);
    if (array)
        (*c->env)->SetByteArrayRegion(c->env, array, 0, (jsize)size, (const jbyte *)bytes);
    c->thrown = (*c->env)->ExceptionCheck(c->env);
    return array;
}

void call_end(call *c) {
    while (c->copy_count > 0)
        free(c->copies[--c->copy_count]);
    free(c->written);
    gpudibs_request_free(c->request);
    gpudibs_options_free(c->options);
    gpudibs_error_free(c->err);
}

bool check(call *c, gpudibs_status status) {
    if (c->thrown || status == GPUDIBS_OK || status == GPUDIBS_PENDING)
        return !c->thrown;
    const char *words = c->err ? gpudibs_error_message(c->err) : gpudibs_status_name(status);
    jbyteArray message = text_result(c, words);
    jclass native = c->thrown ? NULL : (*c->env)->FindClass(c->env, "org/gpudibs/Native");
    jmethodID fail = native ? (*c->env)->GetStaticMethodID(c->env, native, "fail", "(I[B)V") : NULL;
    if (fail)
        (*c->env)->CallStaticVoidMethod(c->env, native, fail, status, message);
    c->thrown = true;
    return false;
}

const char *text_argument(call *c, jbyteArray bytes) {
    if (c->thrown || !bytes)
        return NULL;
    jsize size = (*c->env)->GetArrayLength(c->env, bytes);
    char *copy = allocate(c, (size_t)size);
    if (copy)
        (*c->env)->GetByteArrayRegion(c->env, bytes, 0, size, (jbyte *)copy);
    return copy;
}

const int32_t *ints_argument(call *c, jintArray ints) {
    if (c->thrown)
        return NULL;
    c->int_count = (size_t)(*c->env)->GetArrayLength(c->env, ints);
    jint *copy = allocate(c, c->int_count * sizeof *copy);
    if (copy)
        (*c->env)->GetIntArrayRegion(c->env, ints, 0, (jsize)c->int_count, copy);
    return copy;
}

jbyteArray text_result(call *c, const char *text) {
    return c->thrown ? NULL : bytes_result(c, text, strlen(text));
}

FILE *begin_result(call *c) {
    if (c->thrown)
        return NULL;
    c->stream = open_memstream(&c->written, &c->written_size);
    return c->stream ? c->stream : out_of_memory(c);
}

jbyteArray end_result(call *c) {
    bool failed = ferror(c->stream);
    failed |= fclose(c->stream) != 0;
    return failed ? out_of_memory(c) : bytes_result(c, c->written, c->written_size);
}
