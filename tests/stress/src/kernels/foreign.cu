// The GPU side of foreign.rs, for both vendors.

typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define ITEM(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

struct Folding {
    unsigned char factor;
    const u64 *x;
    u64 *y;
    unsigned n;
};

KERNEL fold(Folding it) {
    if (ITEM(x) < it.n) it.y[ITEM(x)] = it.factor * it.y[ITEM(x)] + it.x[ITEM(x)];
}

KERNEL fold_tile(const u64 *x, u64 x_down, u64 x_across, u64 *y, u64 y_down, u64 y_across, u64 rows,
                 u64 columns) {
    u64 i = ITEM(y), j = ITEM(x);
    if (i >= rows || j >= columns) return;
    u64 *to = y + i * y_down + j * y_across;
    *to = 3 * *to + x[i * x_down + j * x_across];
}

KERNEL fold_volume(const u64 *x, u64 x_deep, u64 x_down, u64 x_across, u64 *y, u64 y_deep,
                   u64 y_down, u64 y_across, u64 planes, u64 rows, u64 columns) {
    u64 k = ITEM(z), i = ITEM(y), j = ITEM(x);
    if (k >= planes || i >= rows || j >= columns) return;
    u64 *to = y + k * y_deep + i * y_down + j * y_across;
    *to = 3 * *to + x[k * x_deep + i * x_down + j * x_across];
}

__constant__ u64 addend;

KERNEL add_constant(u64 *y, unsigned n) {
    if (ITEM(x) < n) y[ITEM(x)] += addend;
}

KERNEL add_by_scratch(u64 tag, unsigned char *ones, u64 *y, unsigned n) {
    if (ITEM(x) < n) y[ITEM(x)] += tag * ones[0];
}
