// The GPU side of tests/conformance/kernels.rs, for both vendors.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void

static __device__ u32 item() { return blockIdx.x * blockDim.x + threadIdx.x; }

static __device__ u64 mix(u64 hash, u64 value) {
    return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9ull + value + 1;
}

KERNEL saxpy(float a, const float *x, float *y, u32 n) {
    if (item() < n) y[item()] += a * x[item()];
}

struct Record {
    u32 count;
    float scale;
    u64 key;
    u8 tail[8];
};

KERNEL echo(u8 byte, double wide, u16 half, Record record, int negative, u64 *out) {
    out[0] = byte;
    out[1] = (u64)wide;
    out[2] = half;
    out[3] = (u64)(record.count * record.scale);
    out[4] = record.key;
    out[5] = record.tail[7];
    out[6] = (u64)(long long)negative;
}

KERNEL number(u64 first, u64 *y, u32 n) {
    if (item() < n) y[item()] = first + item();
}

KERNEL step(u64 tag, u64 *y, u32 n) {
    if (item() < n) y[item()] = mix(y[item()], tag);
}

KERNEL step_five(u64 tag, u64 *a, u64 *b, u64 *c, u64 *d, u64 *e) {
    u64 *all[] = {a, b, c, d, e};
    for (u64 *y : all) *y = mix(*y, tag);
}

KERNEL derive(u64 tag, const u64 *x, u64 *y, u32 n) {
    if (item() < n) y[item()] = mix(x[item()], tag);
}

KERNEL absorb(const u64 *a, const u64 *b, u64 *y, u32 n) {
    if (item() < n) y[item()] = mix(mix(y[item()], a[item()]), b[item()]);
}

KERNEL add_bytes(u8 amount, u8 *y, u32 n) {
    if (item() < n) y[item()] += amount;
}

KERNEL reverse_chunks(u32 chunk, u64 *y, u32 n) {
    u64 first = (u64)item() * chunk, end = first + chunk < n ? first + chunk : n;
    for (; first + 1 < end; first++, end--) {
        u64 kept = y[first];
        y[first] = y[end - 1];
        y[end - 1] = kept;
    }
}

KERNEL transpose(u32 width, u32 height, const u64 *x, u64 *y, u32 n) {
    u32 column = item(), row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < width && row < height) y[row * width + column] = x[column * height + row];
}

// One group adds up through its dynamic local memory, and hands the sum on through static.
KERNEL total(const u64 *x, u32 n, u64 *sum) {
    extern __shared__ u64 partial[];
    __shared__ u64 result;
    u64 own = 0;
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) own += x[i];
    partial[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (u32 i = 1; i < blockDim.x; i++) own += partial[i];
        result = own;
    }
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) *sum = result;
}

struct Triple {
    u32 x, y, z;
};

struct Ids {
    Triple global, local, group, group_size, group_count;
};

KERNEL identify(Triple size, u32 dx, u32 dy, u32 dz, Ids *out, u32 n) {
    u32 x = item(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= size.x || y >= size.y || z >= size.z) return;
    out[(z * size.y + y) * size.x + x] = {
        {x + dx, y + dy, z + dz},
        {threadIdx.x, threadIdx.y, threadIdx.z},
        {blockIdx.x, blockIdx.y, blockIdx.z},
        {blockDim.x, blockDim.y, blockDim.z},
        {gridDim.x, gridDim.y, gridDim.z},
    };
}

// Each load of the image has its own.
__device__ u64 tickets = 0;
__device__ u64 bias = 7;

KERNEL take_ticket(u64 *ticket) { *ticket = atomicAdd(&tickets, 1ull); }

KERNEL add_bias(u64 *y, u32 n) {
    if (item() < n) y[item()] += bias;
}

KERNEL pass_gate(u64 gate, const u64 *x, u64 *y) {
    while (*(volatile u64 *)gate == 0) {}
    *y = *x;
}

KERNEL open_gate(u64 gate) {
    *(volatile u64 *)gate = 1;
    __threadfence_system();
}

KERNEL crash(u64 *y) { *(volatile u64 *)8 = *y; }
