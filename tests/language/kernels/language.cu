// The GPU halves of the kernels in tests/language/gpu.rs.

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void one(unsigned *which) { *which = 1; }

extern "C" __global__ void two(unsigned *which) { *which = 2; }

struct Pair {
    unsigned short low, high;
};

// Arguments of several sizes, so that padding lies between them.
extern "C" __global__ void mixed(unsigned char a, double b, Pair c, unsigned long long d,
                                 const int *e, double *out) {
    out[0] = a;
    out[1] = b;
    out[2] = c.low;
    out[3] = c.high;
    out[4] = d;
    out[5] = *e;
}

extern "C" __global__ void ids(unsigned width, unsigned height, unsigned left, unsigned top,
                               unsigned *out) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    unsigned ids[10] = {left + x,   top + y,    threadIdx.x, threadIdx.y, blockIdx.x,
                        blockIdx.y, blockDim.x, blockDim.y,  gridDim.x,   gridDim.y};
    for (int i = 0; i < 10; i++) out[(y * width + x) * 10 + i] = ids[i];
}

// Reverses each block's elements through local memory that is sized at the launch.
extern "C" __global__ void reverse_blocks(unsigned *y) {
    extern __shared__ unsigned tile[];
    y += blockIdx.x * blockDim.x;
    tile[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

// For tests/ui/existing.rs.
__constant__ float weights[3];

template <typename T> __global__ void clear(T value, T *y) { *y = value; }
template __global__ void clear<float>(float, float *);
