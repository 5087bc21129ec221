// cuBLAS and cuSOLVER for the stand-in driver, whose device is the host. Each routine waits for its
// stream, checks what NVIDIA's would, and then runs plain loops. It includes itself for each type.
#ifndef T
#include <stdlib.h>
#include <tgmath.h>

enum { INVALID_VALUE = 7, WORKSPACE = 5 };
typedef struct { void *stream; } Handle;
int cuStreamSynchronize(void *stream);

// The real NVRTC asks the driver for this, to reach the driver's cache of compiled code.
int cuGetExportTable(void) { return 801; }

#define LIFE(create, set_stream, destroy) \
    int create(Handle **handle) { return !(*handle = calloc(1, sizeof **handle)); } \
    int set_stream(Handle *handle, void *stream) { handle->stream = stream; return 0; } \
    int destroy(Handle *handle) { free(handle); return 0; }
LIFE(cublasCreate_v2, cublasSetStream_v2, cublasDestroy_v2)
LIFE(cusolverDnCreate, cusolverDnSetStream, cusolverDnDestroy)

#define START(is_valid) if (!(is_valid) || !h->stream || cuStreamSynchronize(h->stream)) return INVALID_VALUE
#define FITS(stride, rows) (stride > 0 && stride >= (rows))
#define EACH(i, end) for (int i = 0; i < (end); i++)
// An element of a matrix, or of its transpose.
#define AT(a, transposed, i, j) a[transposed ? (j) + (size_t)(i) * ld##a : (i) + (size_t)(j) * ld##a]
#define UPDATE(c, sum) c = *alpha * sum + (*beta ? *beta * c : 0)

#define T float
#define NAME(library, routine) library##S##routine
#include __FILE__
#undef T
#undef NAME
#define T double
#define NAME(library, routine) library##D##routine
#include __FILE__
#else

int NAME(cublas, copy_v2)(Handle *h, int n, T *x, int x_step, T *y, int y_step) {
    START(x_step && y_step);
    EACH(i, n) y[i * y_step] = x[i * x_step];
    return 0;
}

int NAME(cublas, gemv_v2)(Handle *h, int op, int m, int n, T *alpha, T *a, int lda, T *x, int x_step,
                          T *beta, T *y, int y_step) {
    START(FITS(lda, m) && x_step && y_step);
    if (m && n) EACH(i, op ? n : m) {
        T sum = 0;
        EACH(l, op ? m : n) sum += AT(a, op, i, l) * x[l * x_step];
        UPDATE(y[i * y_step], sum);
    }
    return 0;
}

int NAME(cublas, gemm_v2)(Handle *h, int a_op, int b_op, int m, int n, int k, T *alpha, T *a, int lda,
                          T *b, int ldb, T *beta, T *c, int ldc) {
    START(FITS(lda, a_op ? k : m) && FITS(ldb, b_op ? n : k) && FITS(ldc, m));
    EACH(j, n) EACH(i, m) {
        T sum = 0;
        EACH(l, k) sum += AT(a, a_op, i, l) * AT(b, b_op, l, j);
        UPDATE(AT(c, 0, i, j), sum);
    }
    return 0;
}

int NAME(cublas, syrk_v2)(Handle *h, int upper, int op, int n, int k, T *alpha, T *a, int lda, T *beta,
                          T *c, int ldc) {
    START(FITS(lda, op ? k : n) && FITS(ldc, n));
    EACH(i, n) EACH(j, i + 1) {
        T sum = 0;
        EACH(l, k) sum += AT(a, op, i, l) * AT(a, op, j, l);
        UPDATE(AT(c, upper, i, j), sum);
    }
    return 0;
}

// Only the forward substitutions.
int NAME(cublas, trsm_v2)(Handle *h, int right, int upper, int op, int unit, int m, int n, T *alpha, T *a,
                          int lda, T *b, int ldb) {
    START(FITS(lda, right ? n : m) && FITS(ldb, m) && (right ^ op) == upper && !unit && *alpha == 1);
    EACH(j, right ? m : n) EACH(i, right ? n : m) {
        EACH(l, i) AT(b, right, i, j) -= AT(a, upper, i, l) * AT(b, right, l, j);
        AT(b, right, i, j) /= AT(a, upper, i, i);
    }
    return 0;
}

int NAME(cusolverDn, potrf_bufferSize)(Handle *h, int upper, int n, T *a, int lda, int *len) {
    *len = WORKSPACE;
    return 0;
}

// As cuSOLVER may, it lets a NaN through.
int NAME(cusolverDn, potrf)(Handle *h, int upper, int n, T *a, int lda, T *work, int len, int *status) {
    START(FITS(lda, n) && len == WORKSPACE);
    EACH(i, len) work[i] = 0;
    EACH(i, n) EACH(j, i + 1) {
        T rest = AT(a, upper, i, j);
        EACH(l, j) rest -= AT(a, upper, i, l) * AT(a, upper, j, l);
        if (i == j && rest <= 0) return *status = i + 1, 0;
        AT(a, upper, i, j) = i == j ? sqrt(rest) : rest / AT(a, upper, j, j);
    }
    return *status = 0;
}
#endif
