// The instances that are compiled at build time. src/product/kernels.rs lists the same. Each takes
// operands in either order, so that there are few.

#include "common.cuh"
#include "gemm.cuh"
#include "gemv.cuh"

// Copies any matrix to one in column order whose columns have `padded` rows, the surplus as zeros.
// A block moves 32 x 32 elements, through shared memory so that both sides are read along lines.
template <class T>
__global__ void __launch_bounds__(256)
pack(const T *__restrict__ from, T *__restrict__ to, int rows, int columns, u64 down, u64 across, int padded) {
    __shared__ T tile[32][33];
    int blocks = (padded + 31) / 32, x = threadIdx.x % 32;
    int row = blockIdx.x % blocks * 32, column = blockIdx.x / blocks * 32;
#pragma unroll 1
    for (int y = threadIdx.x / 32; y < 32; y += 8) {
        int i = down < across ? x : y, j = down < across ? y : x;
        bool exists = row + i < rows && column + j < columns;
        tile[j][i] = exists ? from[(row + i) * down + (column + j) * across] : 0;
    }
    __syncthreads();
#pragma unroll 1
    for (int y = threadIdx.x / 32; y < 32; y += 8)
        if (row + x < padded && column + y < columns) to[(column + y) * (u64)padded + row + x] = tile[y][x];
}

#define GEMM(T, ...) template __global__ void gemm<T, __VA_ARGS__, either, either>(PRODUCT_PARAMETERS(T));
#define OTHERS(T)                                           \
    template __global__ void gemv<T>(PRODUCT_PARAMETERS(T)); \
    template __global__ void pack<T>(const T *, T *, int, int, u64, u64, int);

GEMM(float, 128, 128, 8, 8, 8, 2)
GEMM(float, 64, 64, 16, 4, 4, 2)
GEMM(float, 32, 32, 16, 4, 4, 4)
OTHERS(float)
GEMM(double, 64, 64, 16, 4, 4, 2)
GEMM(double, 32, 32, 16, 4, 4, 4)
OTHERS(double)
