// models.c has a model of each of these.

extern "C" __global__ void add(unsigned amount, unsigned *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += amount;
}

// A wild index faults.
extern "C" __global__ void gather(const unsigned *index, const unsigned *x, unsigned *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[index[i]];
}
