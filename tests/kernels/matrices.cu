// Kernels on matrices and volumes, for NVIDIA and AMD.

#define ALONG(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

// c += a b, with all three in column order.
extern "C" __global__ void multiply(const long long *a, int lda, const long long *b, int ldb,
                                    long long *c, int ldc, int m, int n, int k) {
    int i = ALONG(x), j = ALONG(y);
    if (i >= m || j >= n) return;
    for (int at = 0; at < k; at++) c[i + j * ldc] += a[i + at * lda] * b[at + j * ldb];
}

// Adds each element's own index, in a volume with any strides.
extern "C" __global__ void add_indices(long long *v, unsigned planes, unsigned rows, unsigned columns,
                                       size_t deep, size_t down, size_t across) {
    unsigned k = ALONG(z), i = ALONG(y), j = ALONG(x);
    if (k < planes && i < rows && j < columns)
        v[k * deep + i * down + j * across] += 10000 * k + 100 * i + j;
}

// It is told no stride, so the matrix has no gaps.
extern "C" __global__ void negate(long long *a, unsigned n) {
    if (ALONG(x) < n) a[ALONG(x)] = -a[ALONG(x)];
}
