/* Runs the example from the top of the header, and prints the version in both its forms. */
#include <stdio.h>

#include <gpudibs.h>

#if GPUDIBS_VERSION_MAJOR * 1000 + GPUDIBS_VERSION_MINOR < 2
#error "the preprocessor cannot read the version"
#endif

static void train(int first, int second) { printf("%d %d\n", first, second); }

int main(void) {
#include "example.inc"
    printf("%d.%d.%d %s\n", GPUDIBS_VERSION_MAJOR, GPUDIBS_VERSION_MINOR, GPUDIBS_VERSION_PATCH,
           gpudibs_version());
    return 0;
}
