// What the foreign kernels compute, for the CUDA stand-in.
#include <stdint.h>

typedef uint32_t u32;
typedef uint64_t u64;

// A kernel with these parameters, which does something for each `i` below `items`.
#define MODEL(name, parameters, items, ...) \
    int model_##name(const void *arguments, u64 variable) { \
        const struct { parameters } *a = arguments; \
        for (u64 i = 0; i < (items); i++) { __VA_ARGS__; } \
        return 0; \
    }

static u64 mix(u64 hash, u64 value) { return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9ull + value + 1; }

// Where element `i` of a view lies.
static u64 offset(u64 i, int axes, const u64 *extents, const u64 *strides) {
    u64 sum = 0;
    for (; axes--; i /= extents[axes]) sum += i % extents[axes] * strides[axes];
    return sum;
}

#define FOLD_STRIDED(name, axes, items) \
    MODEL(name, u64 *x; u64 from[axes]; u64 *y; u64 to[axes]; u64 n[axes];, items, \
          u64 *y = a->y + offset(i, axes, a->n, a->to); \
          *y = 3 * *y + a->x[offset(i, axes, a->n, a->from)])

MODEL(step, u64 tag; u64 *y; u32 n;, a->n, a->y[i] = mix(a->y[i], a->tag))
MODEL(derive, u64 tag; u64 *x; u64 *y; u32 n;, a->n, a->y[i] = mix(a->x[i], a->tag))
MODEL(absorb, u64 *a; u64 *b; u64 *y; u32 n;, a->n, a->y[i] = mix(mix(a->y[i], a->a[i]), a->b[i]))
MODEL(total, u64 *x; u32 n; u64 *sum;, a->n, *a->sum = (i ? *a->sum : 0) + a->x[i])
MODEL(fold, uint8_t factor; u64 *x; u64 *y; u32 n;, a->n, a->y[i] = a->factor * a->y[i] + a->x[i])
MODEL(add_constant, u64 *y; u32 n;, a->n, a->y[i] += variable)
MODEL(add_by_scratch, u64 tag; uint8_t *ones; u64 *y; u32 n;, a->n, a->y[i] += a->tag * a->ones[0])
FOLD_STRIDED(fold_tile, 2, a->n[0] * a->n[1])
FOLD_STRIDED(fold_volume, 3, a->n[0] * a->n[1] * a->n[2])
MODEL(reverse_chunks, u32 chunk; u64 *y; u32 n;, a->n,
      u64 first = i - i % a->chunk, end = first + a->chunk < a->n ? first + a->chunk : a->n;
      u64 other = first + end - 1 - i, kept = a->y[i];
      if (i < other) a->y[i] = a->y[other], a->y[other] = kept)
