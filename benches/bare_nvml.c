/* The least that any tool which asks NVML can do: start it, stop it, and run the command. */
#include <dlfcn.h>
#include <unistd.h>

int main(int count, char **words) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (count < 2 || !nvml)
        return 2;
    int (*start)(void) = (int (*)(void))dlsym(nvml, "nvmlInit_v2");
    int (*stop)(void) = (int (*)(void))dlsym(nvml, "nvmlShutdown");
    if (start() != 0 || stop() != 0)
        return 1;
    execv(words[1], words + 1);
    return 127;
}
