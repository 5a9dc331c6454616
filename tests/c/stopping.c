/* Gangs, and holders that are asked to stop. */
#include "check.h"

/* Takes keys and values in turn, up to a NULL. The GPUs must be free. */
static gpudibs_lease *acquire_with(const gpudibs_pool *pool, const char *const *settings) {
    gpudibs_request *request = gpudibs_request_new();
    gpudibs_lease *lease;
    for (; *settings; settings += 2)
        OK(gpudibs_request_set(request, settings[0], settings[1], &err));
    OK(gpudibs_pool_acquire(pool, request, 0, &lease, &err));
    gpudibs_request_free(request);
    return lease;
}
#define ACQUIRE(pool, ...) acquire_with(pool, (const char *[]){__VA_ARGS__, NULL})

/* Polls until the pool has news of `lease`, and gives its record. */
static gpudibs_lease_status *news_of(const gpudibs_pool *pool, const gpudibs_lease *lease) {
    struct pollfd news = {.events = POLLIN};
    gpudibs_lease *next;
    gpudibs_lease_status *info;
    OK(gpudibs_pool_fd(pool, &news.fd, &err));
    do {
        OK(gpudibs_pool_next(pool, &next, &err));
        CHECK(next || poll(&news, 1, DEADLINE_MS) == 1);
    } while (next != lease);
    OK(gpudibs_lease_info(lease, &info, &err));
    return info;
}

void member_takes_a_place_that_an_outsider_cannot(void) {
    gpudibs_pool *pool = open_pool();
    gpudibs_lease *launcher = ACQUIRE(pool, GPUDIBS_KEY_GANG, "worker:members=2,gpus=4");
    gpudibs_lease *outsider = submit(pool, 1);
    const char *app = gpudibs_lease_app(launcher);
    gpudibs_lease *member = ACQUIRE(pool, GPUDIBS_KEY_APP, app, GPUDIBS_KEY_GROUP, "worker");
    CHECK(gpudibs_lease_device_count(launcher) == 0 && gpudibs_lease_device_count(member) == 4);
    FAILS(gpudibs_lease_wait(outsider, 0, &err), GPUDIBS_PENDING, "");
    gpudibs_lease_free(launcher);
    OK(gpudibs_lease_wait(outsider, DEADLINE_MS, &err));
    CHECK(!(device_bits(outsider) & device_bits(member)));
    gpudibs_lease_free(member);
    gpudibs_lease_free(outsider);
    gpudibs_pool_free(pool);
}

void descriptor_tells_a_holder_why_and_by_when_to_stop(void) {
    gpudibs_pool *pool = open_pool(), *other = open_pool();
    gpudibs_lease *victim = ACQUIRE(pool, "gpus", "8", "priority", "-1", "preemptible", "1",
                                    "requeue", "1", "grace", "1h");
    gpudibs_lease *urgent = submit(other, 1);
    gpudibs_lease_status *info = news_of(pool, victim);
    const gpudibs_stop_notice *stop = info->stop;
    CHECK(info->state == GPUDIBS_LEASE_STOPPING && stop->cause == GPUDIBS_STOP_PREEMPTED);
    CHECK(same(stop->preemptor, gpudibs_lease_id(urgent)) && stop->requeue);
    CHECK(stop->remaining_ms > 3600000 - DEADLINE_MS && stop->remaining_ms <= 3600000);
    gpudibs_lease_info_free(info);

    OK(gpudibs_lease_requeue(victim, &err));
    OK(gpudibs_lease_wait(urgent, DEADLINE_MS, &err));
    FAILS(gpudibs_lease_wait(victim, 0, &err), GPUDIBS_PENDING, "");
    gpudibs_lease_free(urgent);
    info = news_of(pool, victim);
    CHECK(info->state == GPUDIBS_LEASE_HELD && info->attempt == 2 && !info->stop);
    gpudibs_lease_info_free(info);
    gpudibs_lease_free(victim);
    gpudibs_pool_free(other);
    gpudibs_pool_free(pool);
}

void suspended_lease_holds_nothing_until_it_is_resumed(void) {
    gpudibs_pool *pool = open_pool();
    gpudibs_lease *lease = ACQUIRE(pool, "gpus", "8", "name", "train", "requeue", "1");
    size_t found = 0;
    OK(gpudibs_pool_suspend(pool, "train", &found, &err));
    CHECK(found == 1);
    OK(gpudibs_lease_requeue(lease, &err));
    CHECK(state_of(pool, gpudibs_lease_id(lease)) == GPUDIBS_LEASE_SUSPENDED);
    gpudibs_lease_free(acquire(pool, 8));
    OK(gpudibs_pool_resume(pool, "train", NULL, &err));
    OK(gpudibs_lease_wait(lease, DEADLINE_MS, &err));
    CHECK(gpudibs_lease_attempt(lease) == 2);
    gpudibs_lease_free(lease);
    gpudibs_pool_free(pool);
}

void adopted_lease_has_news_after_its_former_handle_is_freed(void) {
    gpudibs_pool *pool = open_pool();
    gpudibs_lease *former = ACQUIRE(pool, "name", "train", "restart-window", "1h"), *adopted;
    OK(gpudibs_lease_detach(former, &err));
    OK(gpudibs_pool_adopt(pool, "train", &adopted, &err));
    gpudibs_lease_free(former);
    OK(gpudibs_pool_evict(pool, "train", NULL, &err));
    gpudibs_lease_status *info = news_of(pool, adopted);
    CHECK(info->stop->cause == GPUDIBS_STOP_EVICTED && !info->stop->requeue);
    gpudibs_lease_info_free(info);
    gpudibs_lease_free(adopted);
    gpudibs_pool_free(pool);
}

static void *wait_for_stop(void *lease) {
    return (void *)(intptr_t)gpudibs_lease_wait_for_stop(lease, DEADLINE_MS, NULL);
}

static gpudibs_status result_of(pthread_t thread) {
    void *status;
    CHECK(pthread_join(thread, &status) == 0);
    return (gpudibs_status)(intptr_t)status;
}

void wait_for_a_stop_ends_with_the_stop_and_leaves_its_news(void) {
    gpudibs_pool *pool = open_pool(), *other = open_pool();
    gpudibs_lease *lease = ACQUIRE(pool, "name", "train", "grace", "1h"), *next;
    pthread_t thread;
    FAILS(gpudibs_lease_wait_for_stop(lease, 1, &err), GPUDIBS_PENDING, "");
    CHECK(pthread_create(&thread, NULL, wait_for_stop, lease) == 0);
    OK(gpudibs_pool_evict(other, "train", NULL, &err));
    CHECK(result_of(thread) == GPUDIBS_OK);
    OK(gpudibs_lease_wait_for_stop(lease, 0, &err));
    OK(gpudibs_pool_next(pool, &next, &err));
    CHECK(next == lease);
    gpudibs_lease_free(lease);

    lease = ACQUIRE(pool, "time-limit", "50ms");
    OK(gpudibs_lease_wait_for_stop(lease, DEADLINE_MS, &err));
    gpudibs_lease_free(lease);
    gpudibs_pool_free(other);
    gpudibs_pool_free(pool);
}

void wait_for_a_stop_ends_with_the_lease(void) {
    gpudibs_pool *pool = open_pool(), *other = open_pool();
    for (int by_force = 0; by_force < 2; by_force++) {
        gpudibs_lease *lease = acquire(pool, 1);
        gpudibs_released_list *released = NULL;
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, wait_for_stop, lease) == 0);
        OK(by_force ? gpudibs_pool_release(other, gpudibs_lease_id(lease), GPUDIBS_RELEASE_FORCE,
                                           &released, &err)
                    : gpudibs_lease_release(lease, &err));
        CHECK(result_of(thread) == GPUDIBS_ENDED);
        gpudibs_released_list_free(released);
        gpudibs_lease_free(lease);
    }
    gpudibs_pool_free(other);
    gpudibs_pool_free(pool);
}

void user_data_comes_back_with_the_news(void) {
    gpudibs_pool *pool = open_pool();
    gpudibs_lease *first = submit(pool, 1), *second = submit(pool, 1), *next;
    int job;
    gpudibs_lease_set_user_data(second, &job);
    OK(gpudibs_pool_next(pool, &next, &err));
    CHECK(next == first && !gpudibs_lease_user_data(next));
    OK(gpudibs_pool_next(pool, &next, &err));
    CHECK(gpudibs_lease_user_data(next) == &job);
    gpudibs_lease_free(first);
    gpudibs_lease_free(second);
    gpudibs_pool_free(pool);
}
