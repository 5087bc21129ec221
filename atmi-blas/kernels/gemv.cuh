// C = alpha A B + beta C, where B is one column, x. It follows common.cuh.
//
// A block has 256 threads. Those along its x read neighbouring vectors of A, and those along its y
// other lines: other columns if A is in column order, and otherwise other rows.

constexpr int GEMV_THREADS = 256;

// Calls `add(load(index))` from `begin` to `end` in steps of `step`, with four loads in flight.
template <class Load, class Add>
__device__ __forceinline__ void sweep(int begin, int end, int step, Load load, Add add) {
    int index = begin;
#pragma unroll 1
    for (; end - index > 3 * step; index += 4 * step) {
        decltype(load(0)) loaded[4];
#pragma unroll
        for (int i = 0; i < 4; i++) loaded[i] = load(index + i * step);
#pragma unroll
        for (int i = 0; i < 4; i++) add(loaded[i]);
    }
#pragma unroll 1
    for (; index < end; index += step) add(load(index));
}

template <class T>
__global__ void __launch_bounds__(GEMV_THREADS)
gemv(PRODUCT_PARAMETERS(T)) {
    bool in_column_order = flags & a_along_outer;
    const T *x = b;
    u64 a_stride = in_column_order ? a_across : a_down, x_step = b_down;
    constexpr int V = Vector<T>::size;
    struct Pair { Vector<T> a, x; };
    // Term t of the block's output o is at t * outputs + o.
    __shared__ T terms[GEMV_THREADS * V];
    int lane = threadIdx.x, line = threadIdx.y, lanes = blockDim.x, lines = blockDim.y;
    int outputs = in_column_order ? lanes * V : lines, thread = line * lanes + lane;
    int first = blockIdx.x * outputs;
    // As in BLAS, A and x do not count if there is nothing to add.
    if (alpha == 0 || k == 0) alpha = 0, k = 0;
    Share share(k, 32);
    x += share.begin * x_step;
    Vector<T> sum = {};
    auto add = [&](Pair pair) {
#pragma unroll
        for (int v = 0; v < V; v++) sum.at[v] += pair.a.at[v] * pair.x.at[v];
    };

    if (in_column_order) {
        int rows = m - first - lane * V;
        bool is_whole = rows >= V && is_aligned(a, a_stride);
        a += share.begin * a_stride + first + lane * V;
        auto beside_x = [&](Vector<T> from_a, int column) {
            Pair pair = {from_a};
#pragma unroll
            for (int v = 0; v < V; v++) pair.x.at[v] = x[column * x_step];
            return pair;
        };
        auto whole = [&](int column) { return beside_x(*(const Vector<T> *)(a + column * a_stride), column); };
        auto some = [&](int column) { return beside_x(load_some(a + column * a_stride, rows), column); };
        if (is_whole) sweep(line, share.length, lines, whole, add);
        else if (rows > 0) sweep(line, share.length, lines, some, add);
#pragma unroll
        for (int v = 0; v < V; v++) terms[thread * V + v] = sum.at[v];
    } else {
        bool is_whole = x_step == 1 && is_aligned(a, a_stride) && is_aligned(x, 0);
        int vectors = is_whole ? share.length / V : 0;
        a += (first + (u64)line) * a_stride + share.begin;
        auto whole = [&](int i) { return Pair{((const Vector<T> *)a)[i], ((const Vector<T> *)x)[i]}; };
        auto single = [&](int i) { return Pair{{a[i]}, {x[i * x_step]}}; };
        if (line < m - first) {
            sweep(lane, vectors, lanes, whole, add);
            sweep(vectors * V + lane, share.length, lanes, single, [&](Pair p) { sum.at[0] += p.a.at[0] * p.x.at[0]; });
        }
#pragma unroll
        for (int v = 1; v < V; v++) sum.at[0] += sum.at[v];
        terms[lane * lines + line] = sum.at[0];
    }

    for (int half = GEMV_THREADS * (in_column_order ? V : 1) / 2; half >= outputs; half /= 2) {
        __syncthreads();
        for (int i = thread; i < half; i += GEMV_THREADS) terms[i] += terms[i + half];
    }
    __syncthreads();

    Meeting meeting = {scratch, tag};
    T *parts = meeting.sums<T>(outputs);
    if (gridDim.z > 1) {
        for (int i = thread; i < outputs; i += GEMV_THREADS) parts[blockIdx.z * outputs + i] = terms[i];
        if (!meeting.arrive(thread == 0)) return;
    }
    for (int i = thread; i < outputs && i < m - first; i += GEMV_THREADS) {
        T total = gridDim.z > 1 ? 0 : terms[i], *to = c + (first + i) * c_down;
        auto part = [&](int z) { return parts[z * outputs + i]; };
        if (gridDim.z > 1) sweep(0, gridDim.z, 1, part, [&](T part) { total += part; });
        *to = alpha * total + (beta != 0 ? beta * *to : 0);
    }
}
