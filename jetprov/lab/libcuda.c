/* The stand-in CUDA driver's entry points. onboard/cuda_driver.py does the work, in a child process.
 * Its package defines CUDA_VERSION, SM, STAMP and HELPER. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, UNKNOWN = 999 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

const char build_stamp[] = STAMP;
static int initialized;

static int hand_over(const char *command, const char *image) {
    const uint32_t fatbin_magic = 0xBA55ED50;
    uint64_t size;
    if (!initialized) return NOT_INITIALIZED;
    if (memcmp(image, &fatbin_magic, 4) == 0) {
        memcpy(&size, image + 8, 8);
        size += 16;
    } else {
        size = strlen(image) + 1;
    }
    FILE *helper = popen(command, "w");
    if (!helper) return UNKNOWN;
    fwrite(image, 1, size, helper);
    int status = pclose(helper);
    return WIFEXITED(status) ? WEXITSTATUS(status) : UNKNOWN;
}

int cuInit(unsigned flags) { initialized = 1; return 0; }
int cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return initialized ? 0 : NOT_INITIALIZED; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &initialized; return 0; }
int cuCtxSetCurrent(void *context) { return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (attribute != CAPABILITY_MAJOR && attribute != CAPABILITY_MINOR) return INVALID_VALUE;
    *value = attribute == CAPABILITY_MAJOR ? SM / 10 : SM % 10;
    return 0;
}

int cuModuleLoadData(void **module, const char *image) {
    *module = &initialized;
    return hand_over("exec " HELPER " load", image);
}
int cuModuleUnload(void *module) { return 0; }

int cuLinkCreate_v2(unsigned count, void *options, void *values, void **state) {
    *state = &initialized;
    return 0;
}
int cuLinkAddData_v2(void *state, int type, const char *image, size_t size, const char *name,
                     unsigned count, void *options, void *values) {
    return hand_over("exec " HELPER " link", image);
}
int cuLinkDestroy(void *state) { return 0; }
