// The GPU side of `absorb_tile`, for both vendors.

typedef unsigned long long u64;

extern "C" __global__ void absorb_tile(const u64 *x, u64 x_down, u64 x_across, u64 *y, u64 y_down,
                                       u64 y_across, u64 rows, u64 columns) {
    u64 j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= rows || j >= columns) return;
    u64 *to = y + i * y_down + j * y_across;
    *to = 3 * *to + x[i * x_down + j * x_across];
}
