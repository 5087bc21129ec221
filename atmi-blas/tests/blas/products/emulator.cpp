// Runs the GPU kernels on the host. Each thread of a block is a coroutine that runs to its next
// barrier. The order of the threads turns round at each one, so that a missing barrier shows.
// instances.h defines INSTANCES.

#include <algorithm>
#include <cstring>
#include <sys/mman.h>
#include <tuple>
#include <ucontext.h>
#include <vector>

struct Triple { unsigned x, y, z; };
static Triple threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, *running;

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
static void __syncthreads() { swapcontext(running, &scheduler); }
static void __threadfence() {}
template <class T> T atomicAdd(T *at, T value) { return (*at += value) - value; }
template <class T> void atomicCAS(T *at, T expected, T value) { if (*at == expected) *at = value; }

#include "products.cu"
#include "instances.h"

static const u64 *arguments;

template <class T> T next(const u64 *&word) {
    T value;
    std::memcpy(&value, word++, sizeof value);
    return value;
}

template <class... Parameters> void unpack(void (*kernel)(Parameters...)) {
    const u64 *word = arguments;
    std::apply(kernel, std::tuple<Parameters...>{next<Parameters>(word)...});
}

static bool has_ended;
template <auto KERNEL> void thread() { unpack(KERNEL), has_ended = true; }
static void (*const threads[])() = {INSTANCES};

static void run_block(int kernel) {
    constexpr size_t STACK = 64 << 10;
    static char stacks[1024][STACK];
    std::vector<ucontext_t> contexts(blockDim.x * blockDim.y);
    std::vector<unsigned> live;
    for (ucontext_t &context : contexts) {
        getcontext(&context);
        context.uc_stack = {stacks[live.size()], 0, STACK}, context.uc_link = &scheduler;
        makecontext(&context, threads[kernel], 0);
        live.push_back(live.size());
    }
    while (!live.empty()) {
        std::vector<unsigned> waiting;
        for (unsigned index : live) {
            threadIdx = {index % blockDim.x, index / blockDim.x, 0}, has_ended = false;
            swapcontext(&scheduler, running = &contexts[index]);
            if (!has_ended) waiting.push_back(index);
        }
        // All threads of a block must reach a barrier, or none.
        if (!waiting.empty() && waiting.size() < live.size()) __builtin_trap();
        live.assign(waiting.rbegin(), waiting.rend());
    }
}

// The bytes behind one pointer argument, and the remainder of its address by 16.
struct Memory { u64 argument; char *bytes; u64 size, misalignment; };

extern "C" void launch(int kernel, u64 *words, const Memory *memories, int count, const Triple *sizes) {
    // Each copy ends within 16 bytes of a page that cannot be touched.
    constexpr size_t PAGE = 64 << 10;
    std::vector<std::pair<char *, size_t>> mappings;
    for (const Memory *memory = memories; memory < memories + count; memory++) {
        size_t used = (memory->size + memory->misalignment + 15) / 16 * 16, room = used / PAGE * PAGE + PAGE;
        char *start = (char *)mmap(nullptr, room + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(start, room, PROT_READ | PROT_WRITE);
        char *copy = start + room - used + memory->misalignment;
        std::copy_n(memory->bytes, memory->size, copy);
        words[memory->argument] = (u64)copy;
        mappings.emplace_back(start, room + PAGE);
    }
    arguments = words, gridDim = sizes[0], blockDim = sizes[1];
    for (unsigned z = gridDim.z; z--;)
        for (unsigned y = 0; y < gridDim.y; y++)
            for (unsigned x = 0; x < gridDim.x; x++) blockIdx = {x, y, z}, run_block(kernel);
    for (const Memory *memory = memories; memory < memories + count; memory++)
        std::copy_n((char *)words[memory->argument], memory->size, memory->bytes);
    for (auto [start, size] : mappings) munmap(start, size);
}
