// What the kernels of libraries.cu compute, for the stand-in.
#include <stdint.h>

enum { ILLEGAL_ADDRESS = 700 };

int model_add(const void *arguments) {
    const struct { uint32_t amount, *y, n; } *a = arguments;
    for (uint32_t i = 0; i < a->n; i++) a->y[i] += a->amount;
    return 0;
}

int model_gather(const void *arguments) {
    const struct { uint32_t *index, *x, *y, n; } *a = arguments;
    for (uint32_t i = 0; i < a->n; i++) {
        if (a->index[i] >= a->n) return ILLEGAL_ADDRESS;
        a->y[i] = a->x[a->index[i]];
    }
    return 0;
}
