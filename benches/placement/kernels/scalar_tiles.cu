// The kernels of src/many_gpus.rs. Only their CPU bodies sleep.
extern "C" __global__ void potrf(unsigned, double* a) { *a = sqrt(*a); }
extern "C" __global__ void trsm(unsigned, const double* l, double* a) { *a /= *l; }
extern "C" __global__ void syrk(unsigned, const double* a, double* c) { *c -= *a * *a; }
extern "C" __global__ void gemm(unsigned, const double* a, const double* b, double* c) {
  *c -= *a * *b;
}
