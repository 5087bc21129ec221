// The foreign kernels of splitting.rs.

__device__ static void add(int rounds, unsigned more, const unsigned* x, unsigned* y, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long hash = x[i];
  while (rounds--) hash = (hash ^ hash >> 29) * 0x9e3779b9;
  y[256 * i] += x[i] + more + (hash == ~0ull);
}

extern "C" __global__ void slow(const unsigned* x, void* y, unsigned n) {
  add(1 << 19, 0, x, (unsigned*)y, n);
}

extern "C" __global__ void slower(const unsigned* x, void* y, unsigned n) {
  add(1 << 21, 0, x, (unsigned*)y, n);
}

extern "C" __global__ void slow_with_length(const unsigned* x, void* y, unsigned n) {
  add(1 << 19, n, x, (unsigned*)y, n);
}
