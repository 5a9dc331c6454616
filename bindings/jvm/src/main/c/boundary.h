/*
 * What crosses JNI. Text travels as UTF-8 bytes, since JNI's own encoding mangles emoji. Nothing
 * holds a global reference, so the class loader can be collected.
 */
#ifndef GPUDIBS_JNI_BOUNDARY_H
#define GPUDIBS_JNI_BOUNDARY_H

#include <jni.h>
#include <stdio.h>

#include <gpudibs.h>

/* Begins a static method of a class in org.gpudibs. */
#define METHOD(class, type, name, ...) \
    JNIEXPORT type JNICALL Java_org_gpudibs_##class##_##name( \
        JNIEnv *env, __attribute__((unused)) jclass self, ##__VA_ARGS__)
#define NATIVE(...) METHOD(Native, __VA_ARGS__)

/* One call from Java. Once it has thrown, every function here does nothing and gives NULL. */
typedef struct {
    JNIEnv *env;
    bool thrown;
    gpudibs_error *err;
    /* The length of the last ints_argument. */
    size_t int_count;
    /* What call_end frees. */
    void *copies[4];
    size_t copy_count;
    gpudibs_request *request;
    gpudibs_options *options;
    FILE *stream;
    char *written;
    size_t written_size;
} call;

void call_end(call *c);

/* Throws unless the status is GPUDIBS_OK or GPUDIBS_PENDING, and says whether all is well. */
bool check(call *c, gpudibs_status status);

/* Zeroed memory that lasts as long as the call. */
void *allocate(call *c, size_t size);

/* Copies of arguments, which last as long as the call. Text gains a NUL, and null stays NULL. */
const char *text_argument(call *c, jbyteArray bytes);
const int32_t *ints_argument(call *c, jintArray ints);

jbyteArray text_result(call *c, const char *text);

/* A stream to write a result to, and then the result. */
FILE *begin_result(call *c);
jbyteArray end_result(call *c);

#endif
