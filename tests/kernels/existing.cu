// Kernels as people already have them. The other side is tests/conformance/existing/kernels.rs.

static __device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void drift_flat(unsigned char turns, double *x, const float *v, double dt, unsigned short n) {
    if (item() < n) x[item()] += turns * dt * v[item()];
}

struct Particles {
    unsigned char turns;
    double *x;
    const float *v;
    double dt;
    unsigned short n;
};

__global__ void drift_struct(int sign, Particles p, float boost) {
    if (item() < p.n) p.x[item()] += sign * boost * p.turns * p.dt * p.v[item()];
}

__constant__ unsigned coefficients[3];

namespace table {
__constant__ unsigned entries[4096];
}

// It dawdles, so that an upload that did not wait for it would show.
extern "C" __global__ void polynomial(unsigned *y, unsigned n) {
#ifdef __CUDA_ARCH__
    for (int i = 0; i < 2000; i++) asm volatile("membar.cta;" ::: "memory");
#endif
    if (item() < n) y[item()] = (coefficients[2] * y[item()] + coefficients[1]) * y[item()] + coefficients[0];
}

extern "C" __global__ void look_up(unsigned *y, unsigned n) {
    if (item() < n) y[item()] = table::entries[y[item()] % 4096] + coefficients[0];
}

template <typename T, int Times> __global__ void repeat_add(T amount, T *y, unsigned n) {
    if (item() < n) y[item()] += Times * amount;
}

template __global__ void repeat_add<float, 2>(float, float *, unsigned);
template __global__ void repeat_add<double, 3>(double, double *, unsigned);
template __global__ void repeat_add<long long, 4>(long long, long long *, unsigned);

// One group reverses all of `y` through its dynamic local memory.
extern "C" __global__ void reverse_all(unsigned *y, unsigned n) {
    extern __shared__ unsigned all[];
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) all[i] = y[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) y[i] = all[n - 1 - i];
}
