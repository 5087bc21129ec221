// Runs once, on views with any strides. A salt of 0 is a fault.
extern "C" __global__ void blend(unsigned salt, const unsigned *x, unsigned x_rows, unsigned x_columns,
                                 unsigned x_down, unsigned x_across, unsigned *y, unsigned rows,
                                 unsigned columns, unsigned down, unsigned across) {
    if (salt == 0) __builtin_trap();
    for (unsigned i = 0; i < x_rows * x_columns; i++)
        salt = salt * 31 + x[i / x_columns * x_down + i % x_columns * x_across];
    for (unsigned i = 0; i < rows * columns; i++) {
        unsigned *element = y + i / columns * down + i % columns * across;
        *element = *element * 3 + salt + i;
    }
}
