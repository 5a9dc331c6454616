/* Prints the two GPUs that it leases. */
#include <stdio.h>

#include <gpudibs.h>

int main(void) {
    gpudibs_request *request = gpudibs_request_new();
    gpudibs_pool *pool = NULL;
    gpudibs_lease *lease = NULL;
    gpudibs_error *err = NULL;
    if (gpudibs_request_set(request, GPUDIBS_KEY_GPUS, "2", &err) ||
        gpudibs_pool_open(NULL, &pool, &err) || gpudibs_pool_acquire(pool, request, 0, &lease, &err)) {
        fprintf(stderr, "%s\n", gpudibs_error_message(err));
        return 1;
    }
    for (size_t i = 0; i < gpudibs_lease_device_count(lease); i++)
        printf("%d\n", gpudibs_lease_device(lease, i)->ordinal);
    gpudibs_lease_free(lease);
    return 0;
}
