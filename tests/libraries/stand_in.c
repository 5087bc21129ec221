// A CUDA driver whose one device is the host. Work runs as late as it can, when somebody asks for
// an event or a stream that follows it, so a missing edge gives a wrong result. Fresh memory holds
// garbage. The kernel `name` is the function `model_name` of another file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_READY = 600 };

// It is given the launch's arguments and its module's one variable, and returns a status.
typedef int Model(const void *arguments, uint64_t variable);
typedef struct { Model *model; uint64_t *variable; } Function;
typedef struct { uint64_t variable; Function functions[32]; } Module;

typedef struct Stream Stream;
typedef struct { Stream *stream; size_t position; } Event;
typedef struct {
    enum { COPY, FILL, WAIT, WAIT_VALUE, LAUNCH } kind;
    uint32_t *to, value;
    void *from;
    size_t count;
    Event event;
    const Function *function;
} Work;
struct Stream { Work *work; size_t queued, done; };
typedef struct Block { char *start; size_t bytes; struct Block *next; } Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Stream default_stream;
static Block *blocks;
static int fault;

static Stream *resolve(Stream *stream) { return (uintptr_t)stream > 2 ? stream : &default_stream; }

static int push(Stream *stream, Work work) {
    pthread_mutex_lock(&lock);
    stream = resolve(stream);
    if ((stream->queued & (stream->queued + 1)) == 0)
        stream->work = realloc(stream->work, (2 * stream->queued + 1) * sizeof work);
    stream->work[stream->queued++] = work;
    return pthread_mutex_unlock(&lock);
}

static int advance(Event event) {
    for (Stream *stream = event.stream; stream && !fault && stream->done < event.position; stream->done++) {
        Work w = stream->work[stream->done];
        if (w.kind == WAIT && advance(w.event) == NOT_READY) return NOT_READY;
        if (w.kind == WAIT_VALUE && __atomic_load_n(w.to, __ATOMIC_ACQUIRE) < w.value) return NOT_READY;
        if (w.kind == COPY) memcpy(w.to, w.from, w.count);
        for (size_t i = 0; w.kind == FILL && i < w.count; i++) w.to[i] = w.value;
        if (w.kind == LAUNCH) {
            fault = w.function->model(w.from, *w.function->variable);
            free(w.from);
        }
    }
    return fault;
}

int cuEventCreate(Event **event) { return !(*event = calloc(1, sizeof **event)); }
int cuEventDestroy_v2(Event *event) { free(event); return 0; }
int cuEventElapsedTime(float *milliseconds) { *milliseconds = 0.01f; return 0; }
int cuEventRecord(Event *event, Stream *stream) {
    pthread_mutex_lock(&lock);
    *event = (Event){resolve(stream), resolve(stream)->queued};
    return pthread_mutex_unlock(&lock);
}
int cuEventQuery(Event *event) {
    pthread_mutex_lock(&lock);
    int status = advance(*event);
    pthread_mutex_unlock(&lock);
    return status;
}

// Events point to a stream for good, so it is never freed.
int cuStreamCreate(Stream **stream) { return !(*stream = calloc(1, sizeof **stream)); }
int cuStreamDestroy_v2(void) { return 0; }
int cuStreamWaitEvent(Stream *stream, Event *event) { return push(stream, (Work){WAIT, .event = *event}); }
int cuStreamWaitValue32_v2(Stream *stream, uint32_t *word, uint32_t value) {
    return push(stream, (Work){WAIT_VALUE, word, value});
}
int cuStreamSynchronize(Stream *stream) {
    Event end;
    int status;
    cuEventRecord(&end, stream);
    while ((status = cuEventQuery(&end)) == NOT_READY) sched_yield();
    return status;
}

int cuDeviceGetAttribute(int *value, int which) {
    *value = which == 75 ? 8 : which == 76 ? 6 : which == 5 ? 1 << 30 : which == 97 ? 48 << 10 : 1024;
    return 0;
}
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 1 << 30; return 0; }
int cuMemGetInfo_v2(size_t *unused, size_t *bytes) { *unused = *bytes = 1 << 30; return 0; }
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }
int cuMemHostAlloc(char **memory, size_t bytes) {
    if (posix_memalign((void **)memory, 256, bytes)) return OUT_OF_MEMORY;
    memset(*memory, 0xab, bytes);
    return 0;
}
int cuMemFreeHost(void *memory) { free(memory); return 0; }
int cuMemAlloc_v2(char **memory, size_t bytes) {
    if (cuMemHostAlloc(memory, bytes)) return OUT_OF_MEMORY;
    Block *block = malloc(sizeof *block);
    pthread_mutex_lock(&lock);
    *block = (Block){*memory, bytes, blocks};
    blocks = block;
    return pthread_mutex_unlock(&lock);
}
int cuMemAllocAsync(char **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }

// The memory is kept, and spoilt, so that a late use shows.
int cuMemFree_v2(char *memory) {
    pthread_mutex_lock(&lock);
    Block **link = &blocks;
    while ((*link)->start != memory) link = &(*link)->next;
    memset(memory, 0xcd, (*link)->bytes);
    *link = (*link)->next;
    return pthread_mutex_unlock(&lock);
}
int cuMemFreeAsync(char *memory, Stream *stream) { return cuStreamSynchronize(stream) | cuMemFree_v2(memory); }

int cuPointerGetAttributes(unsigned count, int *attributes, void **values, char *address) {
    pthread_mutex_lock(&lock);
    Block *block = blocks;
    while (block && (address < block->start || address >= block->start + block->bytes)) block = block->next;
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == 2) *(int *)values[i] = block ? 2 : 0;
        else if (attributes[i] == 9) *(int *)values[i] = block ? 0 : -2;
        else if (block) *(size_t *)values[i] = attributes[i] == 11 ? (size_t)block->start : block->bytes;
    }
    return pthread_mutex_unlock(&lock);
}

#define COPIER(name) \
    int name(void *to, void *from, size_t bytes, Stream *stream) { \
        return push(stream, (Work){COPY, to, .from = from, .count = bytes}); \
    }
COPIER(cuMemcpyHtoDAsync_v2)
COPIER(cuMemcpyDtoHAsync_v2)
COPIER(cuMemcpyDtoDAsync_v2)
int cuMemsetD32Async(uint32_t *to, uint32_t value, size_t count, Stream *stream) {
    return push(stream, (Work){FILL, to, value, .count = count});
}

int cuModuleLoadDataEx(Module **module) { return !(*module = calloc(1, sizeof **module)); }
int cuModuleUnload(Module *module) { free(module); return 0; }
int cuModuleGetGlobal_v2(uint64_t **address, size_t *bytes, Module *module) {
    *address = &module->variable;
    *bytes = sizeof module->variable;
    return 0;
}
int cuModuleGetFunction(Function **function, Module *module, const char *name) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "model_%s", name);
    Model *model = dlsym(RTLD_DEFAULT, symbol);
    pthread_mutex_lock(&lock);
    *function = module->functions;
    while ((*function)->variable && (*function)->model != model) ++*function;
    **function = (Function){model, &module->variable};
    return pthread_mutex_unlock(&lock);
}
int cuFuncGetAttribute(int *value, int which) { *value = which < 10 ? 1024 : 0; return 0; }
int cuFuncSetAttribute(void) { return 0; }
int cuLaunchKernel(Function *function, int gx, int gy, int gz, int bx, int by, int bz, int shared,
                   Stream *stream, void **parameters, void **extra) {
    if (parameters || !function->model || shared > 48 << 10 || gx * gy * gz * bx * by * bz == 0) return INVALID_VALUE;
    size_t bytes = *(size_t *)extra[3];
    return push(stream, (Work){LAUNCH, .from = memcpy(malloc(bytes), extra[1], bytes), .function = function});
}
