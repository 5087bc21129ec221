// Just enough of a CUDA driver to test starting, contexts and errors with no GPU.
// A context is its device's ordinal plus one.
#include <stddef.h>
#include <stdio.h>

#ifndef VERSION
#define VERSION 12040
#endif
#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif
#ifndef DEVICES
#define DEVICES 2
#endif

// What the tests read and set.
int fake_started, fake_events, fake_query_status, fake_capture;
size_t fake_synchronized;

static _Thread_local size_t contexts[8];
static _Thread_local int top;

int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuInit(void) { return INIT_STATUS; }
int cuGetErrorName(int status, const char **text) {
    *text = status == 700 ? "ILLEGAL_ADDRESS" : status == 803 ? "MISMATCH" : NULL;
    return !*text;
}
int cuGetErrorString(int status, const char **text) { (void)status; *text = "fake words"; return 0; }

int cuDeviceGetCount(int *count) { *count = DEVICES; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "Fake %d", device);
    return 0;
}
int cuDeviceGetAttribute(int *value, int which) {
    *value = which == 75 ? 8 : which == 76 ? 6 : 1024;
    return 0;
}
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 1 << 20; return 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = device < peer; return 0; }
int cuDevicePrimaryCtxRetain(size_t *context, int device) {
    fake_started++;
    *context = device + 1;
    return 0;
}

int cuCtxGetCurrent(size_t *context) { *context = contexts[top]; return 0; }
int cuCtxSetCurrent(size_t context) { contexts[top] = context; return 0; }
int cuCtxPushCurrent_v2(size_t context) { contexts[++top] = context; return 0; }
int cuCtxPopCurrent_v2(size_t *context) { *context = contexts[top--]; return 0; }
int cuCtxSynchronize(void) { fake_synchronized = contexts[top]; return 0; }
int cuCtxEnablePeerAccess(size_t peer) { return contexts[top] < peer ? 704 : 217; }

static _Thread_local int capture_mode;
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

// The address tells which context was current.
int cuMemAlloc_v2(unsigned long long *address) { *address = contexts[top] * 256; return 0; }

int cuModuleLoadDataEx(void *module, const char *image, unsigned count, int *options, void **values) {
    (void)module;
    if (count == 2 && options[0] == 5 && options[1] == 6)
        snprintf(values[0], (size_t)values[1], "cannot compile <%s>", image);
    return 218;
}

int cuStreamCreate(size_t *stream) { *stream = 1; return 0; }
int cuStreamIsCapturing(void *stream, int *capture) { (void)stream; *capture = fake_capture; return 0; }
int cuEventCreate(size_t *event) { *event = ++fake_events * 16; return 0; }
int cuEventRecord(void) { return 0; }
int cuEventQuery(void) { return fake_query_status; }

#define UNSUPPORTED(name) int name(void) { return 801; }
UNSUPPORTED(cuMemFree_v2)
UNSUPPORTED(cuPointerGetAttributes)
UNSUPPORTED(cuMemHostAlloc)
UNSUPPORTED(cuMemFreeHost)
UNSUPPORTED(cuMemcpyHtoDAsync_v2)
UNSUPPORTED(cuMemcpyDtoHAsync_v2)
UNSUPPORTED(cuMemcpyDtoDAsync_v2)
UNSUPPORTED(cuMemcpyPeerAsync)
UNSUPPORTED(cuModuleUnload)
UNSUPPORTED(cuModuleGetFunction)
UNSUPPORTED(cuModuleGetGlobal_v2)
UNSUPPORTED(cuFuncGetAttribute)
UNSUPPORTED(cuFuncSetAttribute)
UNSUPPORTED(cuStreamDestroy_v2)
UNSUPPORTED(cuStreamWaitEvent)
UNSUPPORTED(cuLaunchKernel)
UNSUPPORTED(cuEventElapsedTime)
