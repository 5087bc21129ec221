// C = alpha A B + beta C, best for a C in column order. It follows common.cuh.
//
// A block makes BM x BN elements of C and a thread TM x TN of them, in registers. While the block
// multiplies one slab of BK steps from shared memory, the next is on its way from global memory.

// Which elements of an operand are neighbours in memory: those along its outer dimension (m or n),
// or those along k. With `either`, an argument says.
enum { along_k = 0, along_outer = 1, either = 2 };

// Brings the slabs of one operand to shared memory, where the outer dimension is contiguous.
template <class T, int OUTER, int BK, int THREADS, int LAYOUT> struct Loader {
    static constexpr int V = Vector<T>::size, VECTORS = OUTER * BK / V;
    static constexpr int COUNT = (VECTORS + THREADS - 1) / THREADS;
    // The padding spreads the stores of a transposition over the banks.
    typedef Vector<T> Slab[BK][OUTER / V + (LAYOUT != along_outer)];
    static_assert(THREADS % (OUTER / V) == 0 && THREADS % (BK / V) == 0, "a pass is whole lines");
    static_assert(COUNT == 1 || VECTORS % THREADS == 0, "a slab is whole passes");

    const T *next;
    u64 stride;
    // Of the outer dimension, from this thread's first element.
    int outer_left;
    // Each vector is aligned, and lies wholly within the outer dimension or wholly beyond it.
    bool flag, are_vectors;
    Vector<T> held[COUNT] = {};

    __device__ __forceinline__ Loader(const T *matrix, u64 outer_stride, u64 k_stride, bool flag, int first,
                                      int size, int step) : flag(flag) {
        stride = is_outer() ? k_stride : outer_stride;
        outer_left = size - first - (is_outer() ? unit() : line());
        are_vectors = is_aligned(matrix, stride) && (!is_outer() || size - first >= OUTER || size % V == 0);
        next = matrix + ((is_outer() ? step : first) + (u64)line()) * stride + (is_outer() ? first : step) + unit();
    }

    __device__ __forceinline__ bool is_outer() const { return LAYOUT == either ? flag : LAYOUT; }
    __device__ __forceinline__ bool is_idle() const { return VECTORS < THREADS && threadIdx.x >= VECTORS; }
    // This thread's place in a slab as it lies in global memory, and the lines between its loads.
    __device__ __forceinline__ int line() const {
        return is_outer() ? threadIdx.x / (OUTER / V) : threadIdx.x / (BK / V);
    }
    __device__ __forceinline__ int unit() const {
        return V * (is_outer() ? threadIdx.x % (OUTER / V) : threadIdx.x % (BK / V));
    }
    __device__ __forceinline__ int pass() const { return is_outer() ? THREADS / (OUTER / V) : THREADS / (BK / V); }

    __device__ __forceinline__ void load(int steps_left) {
        if (is_idle()) return;
        if (are_vectors && steps_left >= BK) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (outer_left > (is_outer() ? 0 : i * pass()))
                    held[i] = *(const Vector<T> *)(next + i * pass() * stride);
        } else {
            int lines = is_outer() ? steps_left - line() : outer_left;
            int units = is_outer() ? outer_left : steps_left - unit();
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                held[i] = load_some(next + i * pass() * stride, i * pass() < lines ? units : 0);
        }
        next += is_outer() ? BK * stride : BK;
    }

    __device__ __forceinline__ void store(Slab &slab) const {
        if (is_idle()) return;
        if (is_outer()) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) slab[line() + i * pass()][unit() / V] = held[i];
        } else {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
#pragma unroll
                for (int j = 0; j < V; j++) ((T *)slab[unit() + j])[line() + i * pass()] = held[i].at[j];
        }
    }
};

// Adds the outer product of a column of A and a row of B.
template <class T, int VM, int VN, int COUNT>
__device__ __forceinline__ void multiply(Vector<T> (&sums)[COUNT], const Vector<T> (&a)[VM], const Vector<T> (&b)[VN]) {
    constexpr int V = Vector<T>::size;
#pragma unroll
    for (int j = 0; j < VN * V; j++)
#pragma unroll
        for (int i = 0; i < VM * V; i++) sums[j * VM + i / V].at[i % V] += a[i / V].at[i % V] * b[j / V].at[j % V];
}

// Replaces this block's sums by those of all the blocks that share its tile. False if another
// block does that. The order is fixed, so the result does not depend on which comes last.
template <class T, int COUNT, int THREADS>
__device__ __forceinline__ bool combine(Vector<T> (&sums)[COUNT], Meeting meeting) {
    Vector<T> *parts = meeting.sums<Vector<T>>(COUNT * THREADS) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < COUNT; i++) parts[((u64)blockIdx.z * COUNT + i) * THREADS] = sums[i], sums[i] = {};
    if (!meeting.arrive(threadIdx.x == 0)) return false;
    constexpr int IN_FLIGHT = COUNT <= 4 ? 4 : 1;
#pragma unroll IN_FLIGHT
    for (unsigned z = 0; z < gridDim.z; z++, parts += COUNT * THREADS)
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            Vector<T> part = parts[i * THREADS];
#pragma unroll
            for (int j = 0; j < Vector<T>::size; j++) sums[i].at[j] += part.at[j];
        }
    return true;
}

// Updates those of a thread's elements that lie before `rows` and `columns`, counted from its first.
template <class T, int VM, int TN, int DOWN, int ACROSS, bool AS_VECTORS>
__device__ __forceinline__ void update(T *c, u64 down, u64 across, int rows, int columns, T alpha,
                                       const Vector<T> (&sums)[TN * VM], T beta) {
    constexpr int V = Vector<T>::size;
#pragma unroll
    for (int j = 0; j < TN; j++) {
        int column = j / V * ACROSS * V + j % V;
        if (column >= columns) return;
#pragma unroll
        for (int i = 0; i < VM; i++) {
            T *to = c + column * across + i * DOWN * V * down;
            int left = rows - i * DOWN * V;
            Vector<T> value = {};
            if (beta != 0) value = AS_VECTORS ? *(Vector<T> *)to : load_some(to, left, down);
#pragma unroll
            for (int v = 0; v < V; v++) {
                value.at[v] = alpha * sums[j * VM + i].at[v] + beta * value.at[v];
                if (!AS_VECTORS && v < left) to[v * down] = value.at[v];
            }
            if (AS_VECTORS) *(Vector<T> *)to = value;
        }
    }
}

// RESIDENT blocks must fit one multiprocessor, which bounds the registers of a thread.
template <class T, int BM, int BN, int BK, int TM, int TN, int RESIDENT, int A_LAYOUT, int B_LAYOUT>
__global__ void __launch_bounds__(BM / TM * (BN / TN), RESIDENT)
gemm(PRODUCT_PARAMETERS(T)) {
    constexpr int V = Vector<T>::size, DOWN = BM / TM, ACROSS = BN / TN, THREADS = DOWN * ACROSS;
    constexpr int VM = TM / V, VN = TN / V;
    typedef Loader<T, BM, BK, THREADS, A_LAYOUT> ALoader;
    typedef Loader<T, BN, BK, THREADS, B_LAYOUT> BLoader;
    __shared__ typename ALoader::Slab a_slabs[2];
    __shared__ typename BLoader::Slab b_slabs[2];

    int first_row = BM * (flags & columns_fastest ? blockIdx.y : blockIdx.x);
    int first_column = BN * (flags & columns_fastest ? blockIdx.x : blockIdx.y);
    // As in BLAS, A and B do not count if there is nothing to add.
    if (alpha == 0 || k == 0) alpha = 0, k = 0;
    Share share(k, BK);
    ALoader a_loader(a, a_down, a_across, flags & a_along_outer, first_row, m, share.begin);
    BLoader b_loader(b, b_across, b_down, flags & b_along_outer, first_column, n, share.begin);

    // A warp covers 8 x 4 threads in a zigzag, which takes the fewest reads of shared memory. A
    // thread's vectors lie DOWN or ACROSS apart, so that neighbours read neighbouring banks.
    constexpr int LANES = DOWN < 8 ? DOWN : 8;
    static_assert(LANES >= 4 && DOWN % LANES == 0 && ACROSS % (32 / LANES) == 0, "the warps tile the block");
    int pair = threadIdx.x / 2, warp = threadIdx.x / 32;
    int down = warp % (DOWN / LANES) * LANES + pair % LANES;
    int across = warp / (DOWN / LANES) * (32 / LANES) + pair % 16 / LANES * 2 + threadIdx.x % 2;

    // The operands of two steps. Each step's are read while the one before is multiplied, so the
    // last step of a slab is multiplied only once the next slab has been stored.
    Vector<T> sums[TN * VM] = {}, a_parts[2][VM] = {}, b_parts[2][VN] = {};
    a_loader.load(share.length), b_loader.load(share.length);
#pragma unroll 1
    for (int left = share.length - BK, slab = 0; left > -BK; left -= BK, slab ^= 1) {
        a_loader.store(a_slabs[slab]), b_loader.store(b_slabs[slab]);
        __syncthreads();
        a_loader.load(left), b_loader.load(left);
#pragma unroll
        for (int step = 0; step < BK; step++) {
#pragma unroll
            for (int i = 0; i < VM; i++) a_parts[step % 2][i] = a_slabs[slab][step][i * DOWN + down];
#pragma unroll
            for (int j = 0; j < VN; j++) b_parts[step % 2][j] = b_slabs[slab][step][j * ACROSS + across];
            multiply(sums, a_parts[1 - step % 2], b_parts[1 - step % 2]);
        }
    }
    multiply(sums, a_parts[1], b_parts[1]);
    if (gridDim.z > 1 && !combine<T, TN * VM, THREADS>(sums, {scratch, tag})) return;

    int rows = m - first_row - down * V, columns = n - first_column - across * V;
    bool are_vectors = c_down == 1 && is_aligned(c, c_across) && rows >= ((VM - 1) * DOWN + 1) * V;
    c += (first_column + (u64)across * V) * c_across + (first_row + (u64)down * V) * c_down;
    if (are_vectors) update<T, VM, TN, DOWN, ACROSS, true>(c, 1, c_across, rows, columns, alpha, sums, beta);
    else update<T, VM, TN, DOWN, ACROSS, false>(c, c_down, c_across, rows, columns, alpha, sums, beta);
}
