/*
 * gpudibs: lease the GPUs of a shared Linux host, with no daemon.
 * SPDX-License-Identifier: Apache-2.0
 *
 *     gpudibs_pool *pool = NULL;
 *     gpudibs_lease *lease = NULL;
 *     gpudibs_request *request = gpudibs_request_new();
 *     if (gpudibs_request_set(request, GPUDIBS_KEY_GPUS, "2", NULL) == GPUDIBS_OK &&
 *         gpudibs_pool_open(NULL, &pool, NULL) == GPUDIBS_OK &&
 *         gpudibs_pool_acquire(pool, request, GPUDIBS_WAIT_FOREVER, &lease, NULL) == GPUDIBS_OK)
 *         train(gpudibs_lease_device(lease, 0)->ordinal, gpudibs_lease_device(lease, 1)->ordinal);
 *     gpudibs_lease_free(lease); // gives the GPUs back
 *     gpudibs_pool_free(pool);
 *     gpudibs_request_free(request);
 *
 * A pool is the host's GPUs and the directory in which all processes record their leases. A request
 * says what is wanted, as keys and values. Submitting it to a pool gives a lease, which waits in a
 * queue until it is granted, and lasts until it is released or its processes are gone. A scheduler
 * uses gpudibs_pool_submit, gpudibs_pool_fd and gpudibs_pool_next, so that it never blocks.
 *
 * These rules hold for every function below.
 *
 * Errors. A call that can fail returns a gpudibs_status and sets its outputs only when that is
 * GPUDIBS_OK. Its last argument, `err`, may be NULL. If it is not, a failure stores an error
 * there, which the caller frees with gpudibs_error_free. GPUDIBS_OK and GPUDIBS_PENDING leave
 * `err` alone.
 *
 * Arguments. Text is UTF-8 that ends in NUL, and is copied. NULL where a value is needed, or
 * invalid UTF-8, gives GPUDIBS_INVALID_ARGUMENT. A function that returns no status answers a NULL
 * handle, or an index out of range, with NULL or 0.
 *
 * Ownership. A pointer to const is borrowed, and lives as long as the handle or record that it
 * came from. Any other pointer is the caller's, to give to the matching _free function once; only
 * gpudibs_pool_next returns one that the caller already has. Every _free takes NULL. Handles may
 * be freed in any order.
 *
 * Records. The library allocates them, and later versions add fields at the end, so step through
 * lists by their pointers and never by sizeof. An unknown number is -1 and absent text is NULL.
 * Later versions may also add statuses and states.
 *
 * Threads. Any number of threads may use a handle at once through a pointer to const. Setting a
 * key and freeing need the handle to themselves. No call is async-signal-safe, and a thread must
 * not be cancelled inside one: use gpudibs_lease_cancel.
 *
 * Fork. A child may go on using a pool. Of its parent's leases it can read the id, the grant and
 * the keep descriptor; releasing or freeing them there leaves them held.
 */

/* Generated from src/ffi by `make header`. */

#ifndef GPUDIBS_H
#define GPUDIBS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of this header. gpudibs_version gives that of the library. */
#define GPUDIBS_VERSION "0.2.0"
#define GPUDIBS_VERSION_MAJOR 0
#define GPUDIBS_VERSION_MINOR 2
#define GPUDIBS_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* ================================================================================================
 * Handles, whose contents are private.
 * ================================================================================================ */

/**
 * A failure: its status and a message.
 */
typedef struct gpudibs_error gpudibs_error;

/**
 * A request in the ledger, waiting or granted, and owned by this process.
 */
typedef struct gpudibs_lease gpudibs_lease;

/**
 * Settings for gpudibs_pool_open.
 */
typedef struct gpudibs_options gpudibs_options;

/**
 * The host's GPUs and their state directory.
 */
typedef struct gpudibs_pool gpudibs_pool;

/**
 * What is wanted, as keys and values. One request can be submitted many times.
 */
typedef struct gpudibs_request gpudibs_request;

/**
 * Every device and lease of a pool at one moment. It never changes.
 */
typedef struct gpudibs_snapshot gpudibs_snapshot;

/* ================================================================================================
 * The main calls.
 * ================================================================================================ */

/**
 * How a call went: GPUDIBS_OK, GPUDIBS_PENDING or a failure. Values are only ever added.
 */
typedef int32_t gpudibs_status;

/**
 * Opens a pool, reading the environment now and not again. `options` may be NULL. Free the pool
 * with gpudibs_pool_free.
 */
gpudibs_status gpudibs_pool_open(const struct gpudibs_options *options,
                                 struct gpudibs_pool **out,
                                 struct gpudibs_error **err);

/**
 * Makes a request for one GPU. Free it with gpudibs_request_free.
 */
struct gpudibs_request *gpudibs_request_new(void);

/**
 * Sets a key to text written as on the command line. A flag takes "true", "false", "1" or "0".
 * An unknown key or a bad value gives GPUDIBS_INVALID_REQUEST and leaves the request as it was.
 */
gpudibs_status gpudibs_request_set(struct gpudibs_request *request,
                                   const char *key,
                                   const char *value,
                                   struct gpudibs_error **err);

/**
 * Waits in the queue until the request is granted. A `timeout_ms` of 0 tries once, and
 * GPUDIBS_WAIT_FOREVER has no limit. When time runs out the request is withdrawn, and the status
 * is GPUDIBS_BUSY. Free the lease with gpudibs_lease_free.
 *
 * Signals do not end the wait. For one that can be interrupted, use gpudibs_pool_submit.
 */
gpudibs_status gpudibs_pool_acquire(const struct gpudibs_pool *pool,
                                    const struct gpudibs_request *request,
                                    int64_t timeout_ms,
                                    struct gpudibs_lease **out,
                                    struct gpudibs_error **err);

/**
 * How many devices were granted. It is 0 before the grant.
 */
size_t gpudibs_lease_device_count(const struct gpudibs_lease *lease);

/**
 * Granted device number `i`. The record lives until the lease is freed.
 */
const struct gpudibs_device *gpudibs_lease_device(const struct gpudibs_lease *lease, size_t i);

/**
 * How many variables a program under this lease needs. It is 0 before the grant.
 */
size_t gpudibs_lease_env_count(const struct gpudibs_lease *lease);

/**
 * Variable number `i`, for the caller to set: the library never changes the environment. The
 * record lives until the lease is freed.
 */
const struct gpudibs_env_var *gpudibs_lease_env(const struct gpudibs_lease *lease, size_t i);

/**
 * Releases the lease, unless it was detached, and frees the handle. To learn of a failure, call
 * gpudibs_lease_release first. If another thread waits on the lease, cancel it and let that wait
 * return before freeing.
 */
void gpudibs_lease_free(struct gpudibs_lease *lease);

/**
 * Frees a request. Leases that were made from it are not affected.
 */
void gpudibs_request_free(struct gpudibs_request *request);

/**
 * Frees a pool. Its leases stay as they are, and their handles stay valid.
 */
void gpudibs_pool_free(struct gpudibs_pool *pool);

/**
 * What happened, to what, and what to do next. It may have several lines.
 */
const char *gpudibs_error_message(const struct gpudibs_error *error);

/**
 * Frees an error.
 */
void gpudibs_error_free(struct gpudibs_error *error);

/* Keys for gpudibs_request_set. gpudibs_key and `gpudibs run --help` describe them. */
#define GPUDIBS_KEY_GPUS "gpus"
#define GPUDIBS_KEY_DEVICES "devices"
#define GPUDIBS_KEY_PREFER "prefer"
#define GPUDIBS_KEY_MODEL "model"
#define GPUDIBS_KEY_MIN_GPU_MEM "min-gpu-mem"
#define GPUDIBS_KEY_GPU_MEM "gpu-mem"
#define GPUDIBS_KEY_MIG "mig"
#define GPUDIBS_KEY_NVLINK "nvlink"
#define GPUDIBS_KEY_CPUS "cpus"
#define GPUDIBS_KEY_HOST_MEM "host-mem"
#define GPUDIBS_KEY_DISK "disk"
#define GPUDIBS_KEY_PORTS "ports"
#define GPUDIBS_KEY_RESOURCE "resource"
#define GPUDIBS_KEY_IGNORE_UNMANAGED "ignore-unmanaged"
#define GPUDIBS_KEY_WITHIN "within"
#define GPUDIBS_KEY_NAME "name"
#define GPUDIBS_KEY_RESTART_WINDOW "restart-window"
#define GPUDIBS_KEY_USER "user"
#define GPUDIBS_KEY_APP "app"
#define GPUDIBS_KEY_GANG "gang"
#define GPUDIBS_KEY_CLAIM_WITHIN "claim-within"
#define GPUDIBS_KEY_GROUP "group"
#define GPUDIBS_KEY_QUEUE "queue"
#define GPUDIBS_KEY_PRIORITY "priority"
#define GPUDIBS_KEY_PREEMPTIBLE "preemptible"
#define GPUDIBS_KEY_REQUEUE "requeue"
#define GPUDIBS_KEY_GRACE "grace"
#define GPUDIBS_KEY_TIME_LIMIT "time-limit"
#define GPUDIBS_KEY_NOTE "note"
#define GPUDIBS_KEY_EXPORT_UUIDS "export-uuids"
#define GPUDIBS_KEY_IDLE_TIMEOUT "idle-timeout"

/* Keys for gpudibs_options_set, which describes them. */
#define GPUDIBS_OPTION_DIR "dir"
#define GPUDIBS_OPTION_SIMULATE "simulate"
#define GPUDIBS_OPTION_LOCK_TIMEOUT "lock-timeout"
#define GPUDIBS_OPTION_OWNER "owner"
#define GPUDIBS_OPTION_COMMAND "command"
#define GPUDIBS_OPTION_KEEP_DRIVER "keep-driver"

/* ================================================================================================
 * Statuses and errors.
 * ================================================================================================ */

/**
 * Success.
 */
#define GPUDIBS_OK 0

/**
 * Not a failure: the request still waits, and keeps its place in the queue.
 */
#define GPUDIBS_PENDING 1

/**
 * An argument is NULL, is not UTF-8, or is a number that the function does not take.
 */
#define GPUDIBS_INVALID_ARGUMENT 2

/**
 * The request could fit, but did not in the time allowed. The message names who is in the way.
 */
#define GPUDIBS_BUSY 3

/**
 * The request can never fit.
 */
#define GPUDIBS_IMPOSSIBLE 4

/**
 * A key or value is wrong, or the call makes no sense in the lease's state.
 */
#define GPUDIBS_INVALID_REQUEST 5

/**
 * NVML is missing, the driver is not loaded, or the two do not match.
 */
#define GPUDIBS_NO_DRIVER 6

/**
 * The wait was cancelled.
 */
#define GPUDIBS_CANCELLED 7

/**
 * The lease has ended.
 */
#define GPUDIBS_ENDED 8

/**
 * No such lease or process.
 */
#define GPUDIBS_NOT_FOUND 9

/**
 * The caller may not do this, or may not use the state directory.
 */
#define GPUDIBS_PERMISSION_DENIED 10

/**
 * A live process stands in the way.
 */
#define GPUDIBS_IN_USE 11

/**
 * `config.toml` is wrong.
 */
#define GPUDIBS_BAD_CONFIG 12

/**
 * The ledger is unreadable while leases are still alive.
 */
#define GPUDIBS_LEDGER_DAMAGED 13

/**
 * A later version of gpudibs wrote the ledger.
 */
#define GPUDIBS_LEDGER_TOO_NEW 14

/**
 * Another process would not let go of the pool's lock.
 */
#define GPUDIBS_LOCK_TIMEOUT 15

/**
 * A documented limit was reached.
 */
#define GPUDIBS_LIMIT 16

/**
 * The operating system refused.
 */
#define GPUDIBS_IO 17

/**
 * A bug in gpudibs.
 */
#define GPUDIBS_INTERNAL 18

/**
 * The name of a status without its prefix, such as "BUSY", as static text. NULL if this library
 * has no such status. Statuses count up from 0 with no gaps.
 */
const char *gpudibs_status_name(gpudibs_status status);

/**
 * The status that the failed call returned.
 */
gpudibs_status gpudibs_error_status(const struct gpudibs_error *error);

/* ================================================================================================
 * Requests, and the table of their keys.
 * ================================================================================================ */

/**
 * One request key.
 */
typedef struct gpudibs_key_info {
    /**
     * Such as "min-gpu-mem".
     */
    const char *name;
    /**
     * Its short option on the command line, such as "g", or NULL.
     */
    const char *short_name;
    /**
     * What help calls its value. NULL for a flag.
     */
    const char *value_name;
    /**
     * What it means.
     */
    const char *help;
    /**
     * Whether setting it again adds a value, where other keys replace theirs.
     */
    bool repeatable;
} gpudibs_key_info;

/**
 * Sets a key to a number: a count, a size in bytes, or 0 or 1 for a flag.
 */
gpudibs_status gpudibs_request_set_u64(struct gpudibs_request *request,
                                       const char *key,
                                       uint64_t value,
                                       struct gpudibs_error **err);

/**
 * How many request keys this library knows.
 */
size_t gpudibs_key_count(void);

/**
 * Request key number `i`. The record lives as long as the process.
 */
const struct gpudibs_key_info *gpudibs_key(size_t i);

/* ================================================================================================
 * Options: how a pool is opened.
 * ================================================================================================ */

/**
 * Makes options with every default. Free them with gpudibs_options_free.
 */
struct gpudibs_options *gpudibs_options_new(void);

/**
 * Sets one option. An unknown key or a bad value gives GPUDIBS_INVALID_REQUEST.
 *
 * - "dir": the state directory, in place of GPUDIBS_DIR.
 * - "simulate": a built-in machine or a machine file, in place of GPUDIBS_SIMULATE.
 * - "lock-timeout": how long to wait for the pool's lock, such as "500ms".
 * - "owner": a pid. Leases are taken on its behalf, and are kept while it lives.
 * - "command": the name of a command that this process supervises under its leases. Status shows
 *   it, and gpudibs_pool_release needs GPUDIBS_RELEASE_FORCE while this process lives.
 * - "keep-driver": "false" closes NVML after each call. By default it stays open until the pool
 *   is freed, which spares each request its start but keeps an admin from resetting a GPU.
 */
gpudibs_status gpudibs_options_set(struct gpudibs_options *options,
                                   const char *key,
                                   const char *value,
                                   struct gpudibs_error **err);

/**
 * Frees options. Pools that were opened with them are not affected.
 */
void gpudibs_options_free(struct gpudibs_options *options);

/* ================================================================================================
 * Text that the caller owns, and the command line's ways of reading and writing values.
 * ================================================================================================ */

/**
 * A list of texts.
 */
typedef struct gpudibs_string_list {
    /**
     * The texts.
     */
    const char *const *items;
    /**
     * How many there are.
     */
    size_t count;
} gpudibs_string_list;

/**
 * The library's version, such as "0.2.0", as static text.
 */
const char *gpudibs_version(void);

/**
 * Reads a duration such as "90", "500ms" or "1h30m", and gives it in milliseconds, rounded up.
 */
gpudibs_status gpudibs_parse_duration(const char *text, int64_t *out, struct gpudibs_error **err);

/**
 * Writes a duration as status does, such as "2h10m". Free it with gpudibs_string_free.
 */
gpudibs_status gpudibs_format_duration(uint64_t duration_ms,
                                       char **out,
                                       struct gpudibs_error **err);

/**
 * Writes a size as status does, such as "21.3 GiB". Free it with gpudibs_string_free.
 */
gpudibs_status gpudibs_format_size(uint64_t bytes, char **out, struct gpudibs_error **err);

/**
 * Writes `count` device indices as ranges, such as "0-3,5". Free it with gpudibs_string_free.
 */
gpudibs_status gpudibs_format_indices(const int32_t *indices,
                                      size_t count,
                                      char **out,
                                      struct gpudibs_error **err);

/**
 * Escapes control and bidirectional characters, so that another user's text is safe to show on a
 * terminal. Free the result with gpudibs_string_free.
 */
gpudibs_status gpudibs_printable(const char *text, char **out, struct gpudibs_error **err);

/**
 * Frees text that the library gave through a `char **`. Its length must not have been changed.
 */
void gpudibs_string_free(char *text);

/**
 * Frees a list of texts.
 */
void gpudibs_string_list_free(struct gpudibs_string_list *list);

/* ================================================================================================
 * Sizes: what a lease has besides whole devices.
 * ================================================================================================ */

/**
 * Some addresses of a named resource.
 */
typedef struct gpudibs_resource {
    /**
     * Its name in `config.toml`, such as "fpga".
     */
    const char *name;
    /**
     * The addresses.
     */
    const char *const *addresses;
    /**
     * How many `addresses` there are.
     */
    size_t address_count;
} gpudibs_resource;

/**
 * Shares, host resources and named resources. Only what was asked for has a value.
 */
typedef struct gpudibs_sizes {
    /**
     * The share of each device in bytes, or -1. If the shares differ, it is the smallest.
     */
    int64_t gpu_mem_bytes;
    /**
     * Thousandths of a CPU, or -1.
     */
    int64_t millicpus;
    /**
     * Bytes of the host's memory, or -1.
     */
    int64_t host_mem_bytes;
    /**
     * Bytes of disk, or -1.
     */
    int64_t disk_bytes;
    /**
     * TCP ports.
     */
    const uint16_t *ports;
    /**
     * How many `ports` there are.
     */
    size_t port_count;
    /**
     * Named resources.
     */
    const struct gpudibs_resource *const *resources;
    /**
     * How many `resources` there are.
     */
    size_t resource_count;
} gpudibs_sizes;

/**
 * A named resource as it was at one moment.
 */
typedef struct gpudibs_resource_status {
    /**
     * Its name in `config.toml`.
     */
    const char *name;
    /**
     * All of its addresses.
     */
    const char *const *addresses;
    /**
     * How many `addresses` there are.
     */
    size_t address_count;
    /**
     * The addresses that no lease holds.
     */
    const char *const *free;
    /**
     * How many are `free`.
     */
    size_t free_count;
} gpudibs_resource_status;

/* ================================================================================================
 * The status of a lease, and requests that it stop.
 * ================================================================================================ */

/**
 * Where a lease is in its life: one of the GPUDIBS_LEASE_ values.
 */
typedef int32_t gpudibs_lease_state;

/**
 * An attached process that still runs.
 */
typedef struct gpudibs_survivor {
    /**
     * Its program.
     */
    const char *name;
    /**
     * Its pid.
     */
    int32_t pid;
} gpudibs_survivor;

/**
 * Why a lease was asked to stop: one of the GPUDIBS_STOP_ values.
 */
typedef int32_t gpudibs_stop_cause;

/**
 * A request that a lease stop. The library signals nobody: the owner stops its own work, and
 * the lease stays charged until it has.
 */
typedef struct gpudibs_stop_notice {
    /**
     * Why the lease should stop, as a word, such as "preempted".
     */
    const char *cause_name;
    /**
     * The id of the request that the lease makes room for, or NULL.
     */
    const char *preemptor;
    /**
     * When its grace ends, as a time since boot on this process's CLOCK_BOOTTIME.
     */
    int64_t deadline_ms;
    /**
     * How much of its grace was left when this was read.
     */
    int64_t remaining_ms;
    /**
     * The cause as a number.
     */
    gpudibs_stop_cause cause;
    /**
     * Whether to call gpudibs_lease_requeue once stopped, rather than release.
     */
    bool requeue;
} gpudibs_stop_notice;

/**
 * A lease as the ledger had it at one moment. Other users wrote its text, so pass that through
 * gpudibs_printable before it reaches a terminal.
 */
typedef struct gpudibs_lease_status {
    /**
     * The lease's id.
     */
    const char *id;
    /**
     * Where it is in its life, as a word, such as "held".
     */
    const char *state_name;
    /**
     * The state as a number.
     */
    gpudibs_lease_state state;
    /**
     * The owner's pid.
     */
    int32_t pid;
    /**
     * The owner's user name.
     */
    const char *user;
    /**
     * The owner's program, or the command that it supervises.
     */
    const char *program;
    /**
     * The lease's name, or NULL.
     */
    const char *name;
    /**
     * Its application, or NULL.
     */
    const char *app;
    /**
     * The request's note, or NULL.
     */
    const char *note;
    /**
     * The id of its outer lease, or NULL.
     */
    const char *within;
    /**
     * The attempt, counted from 1.
     */
    uint32_t attempt;
    /**
     * How many GPUs it asked for.
     */
    uint32_t gpus;
    /**
     * How many unclaimed placeholders it has.
     */
    uint32_t placeholders;
    /**
     * Its place in the queue, from 1, or -1 if it does not wait.
     */
    int32_t position;
    /**
     * When it was granted, or else when it arrived, in Unix seconds.
     */
    int64_t since;
    /**
     * Why it waits, in one line that is stable while nothing changes, or NULL.
     */
    const char *reason;
    /**
     * The UUIDs of its devices.
     */
    const char *const *devices;
    /**
     * How many `devices` there are.
     */
    size_t device_count;
    /**
     * One line for each thing in its way.
     */
    const char *const *obstacles;
    /**
     * How many `obstacles` there are.
     */
    size_t obstacle_count;
    /**
     * The attached processes that still run.
     */
    const struct gpudibs_survivor *const *survivors;
    /**
     * How many `survivors` there are.
     */
    size_t survivor_count;
    /**
     * What it has booked besides whole devices, overhead included.
     */
    const struct gpudibs_sizes *booked;
    /**
     * Why and by when it should stop, or NULL.
     */
    const struct gpudibs_stop_notice *stop;
    /**
     * The group of its gang that it is a member of, or NULL.
     */
    const char *group;
    /**
     * The queue whose quota it uses.
     */
    const char *queue;
    /**
     * Its priority. Higher goes first.
     */
    int32_t priority;
    /**
     * Whether it may be evicted for other requests.
     */
    bool preemptible;
    /**
     * Whether none of its GPUs is computing. Only the status of a whole pool sets this.
     */
    bool idle;
    /**
     * Whether it uses more GPU memory than its share. Only the status of a whole pool sets this.
     */
    bool over_booking;
    /**
     * What counts against its user and queue. A share is a fraction, and an inner lease is 0.
     */
    double charged_gpus;
    /**
     * How long it may be held, by its time limit or its term, or -1.
     */
    int64_t time_limit_ms;
    /**
     * When that time is up, or its grace if it is stopping, in Unix seconds, or -1.
     */
    int64_t ends_by;
    /**
     * The start that others' time limits promise a waiting lease, in Unix seconds, or -1.
     */
    int64_t starts_by;
    /**
     * The script that its program runs, if that is an interpreter, or NULL.
     */
    const char *script;
    /**
     * How long every sample has shown its GPUs idle, or -1.
     */
    int64_t idle_for_ms;
    /**
     * Its own idle timeout or else the config's, or -1.
     */
    int64_t idle_timeout_ms;
} gpudibs_lease_status;

/**
 * The lease is in the queue.
 */
#define GPUDIBS_LEASE_WAITING 0

/**
 * The lease is granted, and its owner lives.
 */
#define GPUDIBS_LEASE_HELD 1

/**
 * The lease's owner is gone or has let go, and other processes keep it.
 */
#define GPUDIBS_LEASE_ORPHANED 2

/**
 * The lease is over.
 */
#define GPUDIBS_LEASE_ENDED 3

/**
 * The lease has no process left, and its devices wait for a restart under its name.
 */
#define GPUDIBS_LEASE_RESERVED 4

/**
 * The lease was asked to stop, and is still charged.
 */
#define GPUDIBS_LEASE_STOPPING 5

/**
 * The lease holds nothing, and waits to be resumed.
 */
#define GPUDIBS_LEASE_SUSPENDED 6

/**
 * Another request has a better claim to the lease's resources.
 */
#define GPUDIBS_STOP_PREEMPTED 0

/**
 * The lease's user or root evicted it.
 */
#define GPUDIBS_STOP_EVICTED 1

/**
 * The lease's user or root suspended it.
 */
#define GPUDIBS_STOP_SUSPENDED 2

/**
 * The lease has been held for its time limit.
 */
#define GPUDIBS_STOP_TIME_LIMIT 3

/**
 * Its user or root cancelled it, and it will not run again.
 */
#define GPUDIBS_STOP_CANCELLED 4

/**
 * The lease's GPUs have been idle for its idle timeout, and another request waits for them.
 */
#define GPUDIBS_STOP_IDLE 5

/* ================================================================================================
 * Pools: opening one, getting leases from it, and following their news.
 * ================================================================================================ */

/**
 * A `timeout_ms` that waits until there is an answer.
 */
#define GPUDIBS_WAIT_FOREVER -1

/**
 * The state directory. It is the file system's bytes, which need not be UTF-8.
 */
const char *gpudibs_pool_dir(const struct gpudibs_pool *pool);

/**
 * The simulated machine, or NULL if the GPUs are real.
 */
const char *gpudibs_pool_simulated(const struct gpudibs_pool *pool);

/**
 * Puts the request in the queue and returns its lease, granted or not, without waiting. Follow it
 * with gpudibs_lease_wait or gpudibs_pool_next, and free it with gpudibs_lease_free.
 */
gpudibs_status gpudibs_pool_submit(const struct gpudibs_pool *pool,
                                   const struct gpudibs_request *request,
                                   struct gpudibs_lease **out,
                                   struct gpudibs_error **err);

/**
 * Becomes the owner of an orphaned or reserved lease, given its name or id, and leaves it as it
 * is. It never allocates or waits, and gpudibs_lease_info lists the processes that still run. Gives
 * GPUDIBS_NOT_FOUND if the lease is gone, and GPUDIBS_IN_USE if its owner lives.
 */
gpudibs_status gpudibs_pool_adopt(const struct gpudibs_pool *pool,
                                  const char *lease,
                                  struct gpudibs_lease **out,
                                  struct gpudibs_error **err);

/**
 * One descriptor for all of this pool's leases, readable when gpudibs_pool_next may have news.
 * The pool owns it: poll it, and never read or close it.
 */
gpudibs_status gpudibs_pool_fd(const struct gpudibs_pool *pool,
                               int *out,
                               struct gpudibs_error **err);

/**
 * The next lease that has news, or NULL if none has. It does not wait. Call it until it gives
 * NULL before every poll of gpudibs_pool_fd, the first included.
 *
 * News is a grant, even an immediate one, a failure or an end, and gpudibs_lease_wait with a
 * timeout of 0 tells which. It is also a request to stop, which gpudibs_lease_info describes.
 * Each is reported once, and not at all if a wait has already returned it. The
 * pointer is the one that gpudibs_pool_submit or gpudibs_pool_acquire gave. A freed lease is never
 * reported, so free leases in the thread that calls this, or under a lock that it shares.
 */
gpudibs_status gpudibs_pool_next(const struct gpudibs_pool *pool,
                                 struct gpudibs_lease **out,
                                 struct gpudibs_error **err);

/**
 * Every device and lease as they are now. It works without NVML and with a bad `config.toml`, and
 * then its warnings say so. Free it with gpudibs_snapshot_free.
 */
gpudibs_status gpudibs_pool_snapshot(const struct gpudibs_pool *pool,
                                     struct gpudibs_snapshot **out,
                                     struct gpudibs_error **err);

/**
 * A snapshot in Prometheus's text format. Free it with gpudibs_string_free.
 */
gpudibs_status gpudibs_pool_metrics(const struct gpudibs_pool *pool,
                                    char **out,
                                    struct gpudibs_error **err);

/**
 * The inventory as a machine file, which the "simulate" option can read. Free it with
 * gpudibs_string_free.
 */
gpudibs_status gpudibs_pool_machine_json(const struct gpudibs_pool *pool,
                                         char **out,
                                         struct gpudibs_error **err);

/**
 * A warning for each unknown key in `config.toml`, as this pool last read it. Free the list with
 * gpudibs_string_list_free.
 */
gpudibs_status gpudibs_pool_config_warnings(const struct gpudibs_pool *pool,
                                            struct gpudibs_string_list **out,
                                            struct gpudibs_error **err);

/**
 * Reads `config.toml` now. Gives GPUDIBS_BAD_CONFIG, as a request would, if it is wrong.
 */
gpudibs_status gpudibs_pool_check_config(const struct gpudibs_pool *pool,
                                         struct gpudibs_error **err);

/* ================================================================================================
 * Leases: waiting for one, keeping it and ending it.
 * ================================================================================================ */

/**
 * The lease's id, which it has from submission and which is never used again.
 */
const char *gpudibs_lease_id(const struct gpudibs_lease *lease);

/**
 * Waits for the grant, and returns GPUDIBS_OK once it is there. When `timeout_ms` runs out the
 * status is GPUDIBS_PENDING, and the request keeps its place. 0 only looks, and
 * GPUDIBS_WAIT_FOREVER has no limit. A lease that will never be granted, or has ended, gives a
 * failure such as GPUDIBS_CANCELLED, GPUDIBS_IMPOSSIBLE or GPUDIBS_ENDED.
 */
gpudibs_status gpudibs_lease_wait(const struct gpudibs_lease *lease,
                                  int64_t timeout_ms,
                                  struct gpudibs_error **err);

/**
 * Waits until the lease is asked to stop, and then returns GPUDIBS_OK; gpudibs_lease_info has the
 * notice. When `timeout_ms` runs out the status is GPUDIBS_PENDING. Once the lease is over, as when
 * another thread releases it, this gives a failure such as GPUDIBS_ENDED. It takes no news from
 * gpudibs_pool_next.
 */
gpudibs_status gpudibs_lease_wait_for_stop(const struct gpudibs_lease *lease,
                                           int64_t timeout_ms,
                                           struct gpudibs_error **err);

/**
 * Stores a pointer with the lease, such as the job to run when gpudibs_pool_next reports it. The
 * library never follows or frees it. If another thread calls gpudibs_pool_next, submit and store
 * under a lock that it shares, or it may get the lease first.
 */
void gpudibs_lease_set_user_data(const struct gpudibs_lease *lease, void *data);

/**
 * The pointer last given to gpudibs_lease_set_user_data, or NULL.
 */
void *gpudibs_lease_user_data(const struct gpudibs_lease *lease);

/**
 * Withdraws a waiting request, from any thread, so that gpudibs_lease_wait returns
 * GPUDIBS_CANCELLED. It has no effect once the lease is granted.
 */
gpudibs_status gpudibs_lease_cancel(const struct gpudibs_lease *lease);

/**
 * The lease as the ledger has it now, with the reason if it waits. Its state is
 * GPUDIBS_LEASE_ENDED if it is gone. Free the record with gpudibs_lease_info_free.
 */
gpudibs_status gpudibs_lease_info(const struct gpudibs_lease *lease,
                                  struct gpudibs_lease_status **out,
                                  struct gpudibs_error **err);

/**
 * Frees a record from gpudibs_lease_info.
 */
void gpudibs_lease_info_free(struct gpudibs_lease_status *info);

/**
 * The keep descriptor of a granted lease. If the owner dies, the lease lasts while any process
 * has this open. The lease owns it, and it is close-on-exec: clear that flag in a child that
 * should keep the lease.
 */
gpudibs_status gpudibs_lease_keep_fd(const struct gpudibs_lease *lease,
                                     int *out,
                                     struct gpudibs_error **err);

/**
 * Makes `count` processes keep the lease, even past a release. Gives GPUDIBS_NOT_FOUND if none
 * of them exists, and GPUDIBS_ENDED if the lease is gone.
 */
gpudibs_status gpudibs_lease_attach(const struct gpudibs_lease *lease,
                                    const int32_t *pids,
                                    size_t count,
                                    struct gpudibs_error **err);

/**
 * Keeps the lease for that long from now even with no process left, unless it is released.
 */
gpudibs_status gpudibs_lease_hold_for(const struct gpudibs_lease *lease,
                                      uint64_t duration_ms,
                                      struct gpudibs_error **err);

/**
 * Gives the lease's resources back and queues it for its next attempt, with the same id and
 * arrival. A holder with the key "requeue" calls this once it has stopped as asked, and then waits
 * for the new grant. What it had stays charged while attached processes or inner leases live.
 */
gpudibs_status gpudibs_lease_requeue(const struct gpudibs_lease *lease, struct gpudibs_error **err);

/**
 * Gives up ownership without releasing. The lease is orphaned while other processes keep it, and
 * ends when none does. The handle must still be freed.
 */
gpudibs_status gpudibs_lease_detach(const struct gpudibs_lease *lease, struct gpudibs_error **err);

/**
 * Ends the lease, at once or with the last attached process or inner lease. Releasing again
 * succeeds, and in a forked child it does nothing. The handle must still be freed.
 */
gpudibs_status gpudibs_lease_release(const struct gpudibs_lease *lease, struct gpudibs_error **err);

/* ================================================================================================
 * Grants: what a lease was given. None of these calls does I/O.
 * ================================================================================================ */

/**
 * A device that a lease was granted.
 */
typedef struct gpudibs_device {
    /**
     * Its identity, the same in every process.
     */
    const char *uuid;
    /**
     * Its model.
     */
    const char *name;
    /**
     * NVML's index, as nvidia-smi prints it.
     */
    int32_t index;
    /**
     * What CUDA calls it inside this process, or -1 if that is unknown or a mask hides it.
     */
    int32_t ordinal;
    /**
     * Its memory in bytes, or -1.
     */
    int64_t memory_total;
    /**
     * The CPUs nearest to it, as in "0-19,40-59", or NULL.
     */
    const char *cpus;
} gpudibs_device;

/**
 * A variable to set for a program that runs under a lease.
 */
typedef struct gpudibs_env_var {
    /**
     * Such as "CUDA_VISIBLE_DEVICES".
     */
    const char *name;
    /**
     * It may be empty, and must be set even then.
     */
    const char *value;
} gpudibs_env_var;

/**
 * The attempt that was last granted, counted from 1. It is 0 before the grant.
 */
uint32_t gpudibs_lease_attempt(const struct gpudibs_lease *lease);

/**
 * The id of the outer lease whose GPUs this one was granted, or NULL.
 */
const char *gpudibs_lease_within(const struct gpudibs_lease *lease);

/**
 * The application of a granted lease, which is generated for a gang that names none, or NULL.
 */
const char *gpudibs_lease_app(const struct gpudibs_lease *lease);

/**
 * What the payload may use besides whole devices: what was booked, less the overhead. It is NULL
 * before the grant. The record lives until the lease is freed.
 */
const struct gpudibs_sizes *gpudibs_lease_sizes(const struct gpudibs_lease *lease);

/**
 * The payload's share as a fraction of each device's memory, as PyTorch, JAX and vLLM take it.
 * It is 0 without a share.
 */
double gpudibs_lease_gpu_mem_fraction(const struct gpudibs_lease *lease);

/* ================================================================================================
 * Managing any lease or device: release, attach, update, evict, suspend and drain.
 * ================================================================================================ */

/**
 * A flag for gpudibs_pool_release: end the lease although processes still keep it.
 */
#define GPUDIBS_RELEASE_FORCE 1

/**
 * One lease that was released.
 */
typedef struct gpudibs_released {
    /**
     * The lease's id.
     */
    const char *id;
    /**
     * False if attached processes or inner leases still keep it. It then ends with them.
     */
    bool ended;
} gpudibs_released;

/**
 * What gpudibs_pool_release did.
 */
typedef struct gpudibs_released_list {
    /**
     * The leases.
     */
    const struct gpudibs_released *const *items;
    /**
     * How many there are.
     */
    size_t count;
} gpudibs_released_list;

/**
 * Frees a list from gpudibs_pool_release.
 */
void gpudibs_released_list_free(struct gpudibs_released_list *list);

/**
 * Releases a lease by its id, whichever process owns it. Only its user or root may. `flags` is 0
 * or GPUDIBS_RELEASE_FORCE. Releasing what is gone succeeds, with an empty list.
 *
 * `out` may be NULL. Otherwise free the list with gpudibs_released_list_free.
 */
gpudibs_status gpudibs_pool_release(const struct gpudibs_pool *pool,
                                    const char *lease_id,
                                    uint32_t flags,
                                    struct gpudibs_released_list **out,
                                    struct gpudibs_error **err);

/**
 * Does what gpudibs_lease_attach does, by id, for a process that does not own the lease.
 */
gpudibs_status gpudibs_pool_attach(const struct gpudibs_pool *pool,
                                   const char *lease_id,
                                   const int32_t *pids,
                                   size_t count,
                                   struct gpudibs_error **err);

/**
 * Asks the leases with this id, name or app to stop, each with the rest of its gang. They stay
 * charged until their processes are gone. `count`, which may be NULL, gets how many were found.
 */
gpudibs_status gpudibs_pool_evict(const struct gpudibs_pool *pool,
                                  const char *lease,
                                  size_t *count,
                                  struct gpudibs_error **err);

/**
 * Parks leases, found and counted as by gpudibs_pool_evict, until they are resumed. A holder is
 * first asked to stop, and needs the key "requeue".
 */
gpudibs_status gpudibs_pool_suspend(const struct gpudibs_pool *pool,
                                    const char *lease,
                                    size_t *count,
                                    struct gpudibs_error **err);

/**
 * Puts suspended leases, found and counted as by gpudibs_pool_evict, back in their old places.
 */
gpudibs_status gpudibs_pool_resume(const struct gpudibs_pool *pool,
                                   const char *lease,
                                   size_t *count,
                                   struct gpudibs_error **err);

/**
 * Changes the leases with this id, name or app, which keep their places. `keys` and `values` each have
 * `count` texts. `found`, which may be NULL, gets how many leases there were. If one cannot be changed,
 * none is.
 *
 * - "priority", "note": as in a request. An empty note removes it.
 * - "time-limit": the whole held time, such as "3h"; more time, such as "+1h"; or "none".
 * - "for": the term of a `gpudibs acquire --for`, from its grant; or more time, such as "+1h".
 */
gpudibs_status gpudibs_pool_update(const struct gpudibs_pool *pool,
                                   const char *lease,
                                   const char *const *keys,
                                   const char *const *values,
                                   size_t count,
                                   size_t *found,
                                   struct gpudibs_error **err);

/**
 * Gives back some of a lease's devices, such as "2,3" or UUIDs. The lease's processes must be done with
 * them, and no inner lease may have them. The owner's grant has changed by the end of its next
 * gpudibs_lease_info. What it had read of the earlier grant stays valid.
 */
gpudibs_status gpudibs_pool_release_devices(const struct gpudibs_pool *pool,
                                            const char *lease,
                                            const char *devices,
                                            struct gpudibs_error **err);

/**
 * Grants nothing new on these devices, such as "0,2-3" or UUIDs, until they are undrained. Holders
 * stay, and waiters are told `reason`, which may be NULL.
 */
gpudibs_status gpudibs_pool_drain(const struct gpudibs_pool *pool,
                                  const char *devices,
                                  const char *reason,
                                  struct gpudibs_error **err);

/**
 * Puts devices back in use. Those that are not drained stay as they are.
 */
gpudibs_status gpudibs_pool_undrain(const struct gpudibs_pool *pool,
                                    const char *devices,
                                    struct gpudibs_error **err);

/* ================================================================================================
 * Snapshots: every device and lease at one moment.
 * ================================================================================================ */

/**
 * Whether a device can be granted: one of the GPUDIBS_DEVICE_ values.
 */
typedef int32_t gpudibs_device_state;

/**
 * A process that uses a device.
 */
typedef struct gpudibs_device_process {
    /**
     * Its program, or NULL if this process cannot see it.
     */
    const char *name;
    /**
     * Its user, or NULL if this process cannot see it.
     */
    const char *user;
    /**
     * The id of the lease whose owner or attached process it descends from, or NULL.
     */
    const char *lease;
    /**
     * How many bytes of the device's memory it uses, or -1.
     */
    int64_t memory_used;
    /**
     * Its pid as the driver gives it, which may be for another PID namespace.
     */
    int32_t pid;
} gpudibs_device_process;

/**
 * A device as it was at one moment.
 */
typedef struct gpudibs_device_status {
    /**
     * Its identity, the same in every process.
     */
    const char *uuid;
    /**
     * Its model.
     */
    const char *name;
    /**
     * NVML's index, as nvidia-smi prints it, or -1.
     */
    int32_t index;
    /**
     * What CUDA calls it inside this process, or -1 if that is unknown or a mask hides it.
     */
    int32_t ordinal;
    /**
     * Its memory in bytes, or -1.
     */
    int64_t memory_total;
    /**
     * How many of those bytes are in use, or -1.
     */
    int64_t memory_used;
    /**
     * How busy it is, in percent, or -1.
     */
    int32_t utilization;
    /**
     * The state as a number.
     */
    gpudibs_device_state state;
    /**
     * Whether it can be granted, as a word, such as "free".
     */
    const char *state_name;
    /**
     * Why it is in that state, or NULL.
     */
    const char *reason;
    /**
     * The ids of the leases that hold it.
     */
    const char *const *leases;
    /**
     * How many `leases` there are.
     */
    size_t lease_count;
    /**
     * How many bytes are booked as shares.
     */
    int64_t memory_booked;
    /**
     * Its profile if it is a MIG instance, or NULL.
     */
    const char *mig;
    /**
     * The compute processes that the driver sees on it.
     */
    const struct gpudibs_device_process *const *processes;
    /**
     * How many `processes` there are.
     */
    size_t process_count;
} gpudibs_device_status;

/**
 * The device can be granted.
 */
#define GPUDIBS_DEVICE_FREE 0

/**
 * A lease holds the whole device.
 */
#define GPUDIBS_DEVICE_HELD 1

/**
 * Leases hold shares of the device.
 */
#define GPUDIBS_DEVICE_SHARED 2

/**
 * Something uses the device without a lease.
 */
#define GPUDIBS_DEVICE_UNMANAGED 3

/**
 * The device was taken out of service. Leases may still hold it.
 */
#define GPUDIBS_DEVICE_DRAINED 4

/**
 * The device is lost or faulty.
 */
#define GPUDIBS_DEVICE_UNHEALTHY 5

/**
 * How many devices the pool has.
 */
size_t gpudibs_snapshot_device_count(const struct gpudibs_snapshot *snapshot);

/**
 * Device number `i`.
 */
const struct gpudibs_device_status *gpudibs_snapshot_device(const struct gpudibs_snapshot *snapshot,
                                                            size_t i);

/**
 * How many leases the pool has.
 */
size_t gpudibs_snapshot_lease_count(const struct gpudibs_snapshot *snapshot);

/**
 * Lease number `i`. Holders come first, then waiters in the order of serving.
 */
const struct gpudibs_lease_status *gpudibs_snapshot_lease(const struct gpudibs_snapshot *snapshot,
                                                          size_t i);

/**
 * How many named resources the config lists.
 */
size_t gpudibs_snapshot_resource_count(const struct gpudibs_snapshot *snapshot);

/**
 * Named resource number `i`.
 */
const struct gpudibs_resource_status *gpudibs_snapshot_resource(const struct gpudibs_snapshot *snapshot,
                                                                size_t i);

/**
 * How many warnings there are.
 */
size_t gpudibs_snapshot_warning_count(const struct gpudibs_snapshot *snapshot);

/**
 * Warning number `i`, such as why NVML could not be read.
 */
const char *gpudibs_snapshot_warning(const struct gpudibs_snapshot *snapshot, size_t i);

/**
 * The state directory.
 */
const char *gpudibs_snapshot_dir(const struct gpudibs_snapshot *snapshot);

/**
 * The simulated machine, or NULL if the GPUs are real.
 */
const char *gpudibs_snapshot_simulated(const struct gpudibs_snapshot *snapshot);

/**
 * The whole snapshot, as `gpudibs status --json` prints it.
 */
const char *gpudibs_snapshot_json(const struct gpudibs_snapshot *snapshot);

/**
 * Frees a snapshot, with every record and text that came from it.
 */
void gpudibs_snapshot_free(struct gpudibs_snapshot *snapshot);

/* ================================================================================================
 * History: what has happened in a pool.
 * ================================================================================================ */

/**
 * What an event records: one of the GPUDIBS_EVENT_ values.
 */
typedef int32_t gpudibs_event_kind;

/**
 * One thing that happened. Pass its text through gpudibs_printable before it reaches a terminal.
 */
typedef struct gpudibs_event {
    /**
     * When it happened, in Unix seconds.
     */
    int64_t time;
    /**
     * What happened, as a word, such as "grant".
     */
    const char *kind_name;
    /**
     * The kind as a number.
     */
    gpudibs_event_kind kind;
    /**
     * The attempt, counted from 1, or 0 without a lease.
     */
    uint32_t attempt;
    /**
     * The lease's id, or NULL for a drain or an undrain.
     */
    const char *lease;
    /**
     * Whom the lease was charged to, or who drained.
     */
    const char *user;
    /**
     * The queue whose quota the lease used, or NULL.
     */
    const char *queue;
    /**
     * The name of its owner or command, or NULL.
     */
    const char *program;
    /**
     * The lease's name, or NULL.
     */
    const char *name;
    /**
     * Its application, or NULL.
     */
    const char *app;
    /**
     * The request's note or the drain's reason, or NULL.
     */
    const char *note;
    /**
     * The UUIDs of the devices.
     */
    const char *const *devices;
    /**
     * How many `devices` there are.
     */
    size_t device_count;
    /**
     * How many GPUs it was charged. A share is a fraction, and an inner lease is 0.
     */
    double gpus;
    /**
     * How long the attempt was held, or -1 if this event does not end one.
     */
    int64_t held_ms;
    /**
     * Why it was asked to stop, as a word, such as "preempted", or NULL.
     */
    const char *cause_name;
    /**
     * The id of the request that it made room for, or NULL.
     */
    const char *preemptor;
    /**
     * The user who forced its release, or NULL.
     */
    const char *by;
    /**
     * The status that the command of a `run` or a job exited with, or -1.
     */
    int32_t exit_code;
    /**
     * The signal that killed that command, or -1.
     */
    int32_t signal;
} gpudibs_event;

/**
 * What one user or queue held over a span of time.
 */
typedef struct gpudibs_gpu_hours {
    /**
     * The user or queue.
     */
    const char *name;
    /**
     * The total. A share counts as its fraction of the GPU.
     */
    double gpu_hours;
    /**
     * How many attempts were held in that time.
     */
    uint32_t leases;
    /**
     * How many of them ended in a crash.
     */
    uint32_t crashes;
    /**
     * How many of them ended in an eviction.
     */
    uint32_t evictions;
} gpudibs_gpu_hours;

/**
 * A pool's recent past.
 */
typedef struct gpudibs_history {
    /**
     * The events, oldest first.
     */
    const struct gpudibs_event *const *events;
    /**
     * How many `events` there are.
     */
    size_t event_count;
    /**
     * What each user held, running leases included. The largest comes first.
     */
    const struct gpudibs_gpu_hours *const *users;
    /**
     * How many `users` there are.
     */
    size_t user_count;
    /**
     * What each queue held, in the same way.
     */
    const struct gpudibs_gpu_hours *const *queues;
    /**
     * How many `queues` there are.
     */
    size_t queue_count;
} gpudibs_history;

/**
 * A lease was granted.
 */
#define GPUDIBS_EVENT_GRANT 0

/**
 * A lease ended after its release, or when the time that it was held for was up.
 */
#define GPUDIBS_EVENT_RELEASE 1

/**
 * A lease's processes were found gone, and none had released it.
 */
#define GPUDIBS_EVENT_CRASH 2

/**
 * A lease ended after it was asked to stop.
 */
#define GPUDIBS_EVENT_EVICT 3

/**
 * A lease was ended by a forced release.
 */
#define GPUDIBS_EVENT_FORCE 4

/**
 * Devices were drained.
 */
#define GPUDIBS_EVENT_DRAIN 5

/**
 * Devices were put back in use.
 */
#define GPUDIBS_EVENT_UNDRAIN 6

/**
 * What happened in the last `span_ms`, or with -1 all that is kept. It needs no NVML. Free it with
 * gpudibs_history_free.
 */
gpudibs_status gpudibs_pool_history(const struct gpudibs_pool *pool,
                                    int64_t span_ms,
                                    struct gpudibs_history **out,
                                    struct gpudibs_error **err);

/**
 * Like gpudibs_pool_history with no `events`, so it takes little memory however long the history is.
 */
gpudibs_status gpudibs_pool_history_summary(const struct gpudibs_pool *pool,
                                            int64_t span_ms,
                                            struct gpudibs_history **out,
                                            struct gpudibs_error **err);

/**
 * Frees a history, with every record and text that came from it.
 */
void gpudibs_history_free(struct gpudibs_history *history);

/* ================================================================================================
 * Diagnosis: checks of everything that a pool depends on.
 * ================================================================================================ */

/**
 * How much a finding matters: one of the GPUDIBS_SEVERITY_ values.
 */
typedef int32_t gpudibs_severity;

/**
 * The result of one check.
 */
typedef struct gpudibs_finding {
    /**
     * What was checked, such as "driver".
     */
    const char *check;
    /**
     * What was found.
     */
    const char *message;
    /**
     * What to do about it, or NULL if all is well.
     */
    const char *remedy;
    /**
     * How much it matters, as a word, such as "warning".
     */
    const char *severity_name;
    /**
     * The severity as a number.
     */
    gpudibs_severity severity;
} gpudibs_finding;

/**
 * What gpudibs_diagnose found.
 */
typedef struct gpudibs_finding_list {
    /**
     * The findings.
     */
    const struct gpudibs_finding *const *items;
    /**
     * How many there are.
     */
    size_t count;
} gpudibs_finding_list;

/**
 * All is well.
 */
#define GPUDIBS_SEVERITY_OK 0

/**
 * Leasing works, but perhaps not as intended.
 */
#define GPUDIBS_SEVERITY_WARNING 1

/**
 * Requests fail, or GPUs can be booked twice.
 */
#define GPUDIBS_SEVERITY_PROBLEM 2

/**
 * Does what `gpudibs doctor` does, for the pool that gpudibs_pool_open would open. It works where
 * that fails. `options` may be NULL. Free the list with gpudibs_finding_list_free.
 */
gpudibs_status gpudibs_diagnose(const struct gpudibs_options *options,
                                struct gpudibs_finding_list **out,
                                struct gpudibs_error **err);

/**
 * Frees a list from gpudibs_diagnose.
 */
void gpudibs_finding_list_free(struct gpudibs_finding_list *list);

#ifdef __cplusplus
}
#endif

#endif /* GPUDIBS_H */
