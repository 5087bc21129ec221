//! Products on the CPU, spread over the runtime's workers.

use crate::Real;
use atmi::{MatrixMut, MatrixRef};
use atmi_blas_cpu::{MatMut, MatRef};

/// The least work of a part, in multiplications. It takes some 10 µs.
const LEAST_WORK: usize = 1 << 18;
/// With this much for each, a core gets up to `SHARES` parts, so that a slow one can get fewer.
const AMPLE_WORK: usize = 1 << 25;
const SHARES: usize = 4;
/// Multiplications that take as long as fetching one element.
const FETCH: usize = 8;
/// Bytes. A cut between rows falls on a cache line, and on the end of a vector.
const LINE: usize = 64;
/// The columns that a kernel makes at once.
const COLUMNS: usize = 8;

pub fn view<T: Real>(matrix: MatrixRef<'_, T>) -> MatRef<'_, T> {
    let [down, across] = matrix.strides().map(usize::cast_signed);
    // SAFETY: it names the same elements, for as long.
    unsafe {
        MatRef::from_raw_parts(matrix.as_ptr(), matrix.rows(), matrix.columns(), down, across)
    }
}

pub fn view_mut<T: Real>(mut matrix: MatrixMut<'_, T>) -> MatMut<'_, T> {
    let [down, across] = matrix.strides().map(usize::cast_signed);
    let (rows, columns) = (matrix.rows(), matrix.columns());
    // SAFETY: it takes over the same elements, for as long, and no two indices name one of them.
    unsafe { MatMut::from_raw_parts_mut(matrix.as_mut_ptr(), rows, columns, down, across) }
}

/// `c = alpha a b + beta c`. What a factor of zero multiplies is not read.
pub fn gemm<T: Real>(
    alpha: T,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    beta: T,
    c: MatrixMut<'_, T>,
) {
    let (a, b, c) = (view(a), view(b), view_mut(c));
    let (m, n, k) = (c.nrows(), c.ncols(), a.ncols());
    assert_eq!((a.nrows(), b.nrows(), b.ncols()), (m, k, n));
    let work = (m * n).saturating_mul(k).saturating_add(FETCH * (m * k + k * n + m * n));
    let parts = match (work / LEAST_WORK).clamp(1, atmi::join_width()) {
        1 => 1,
        cores => cores * (work / cores / AMPLE_WORK).clamp(1, SHARES),
    };
    in_parts(parts, alpha, a, b, beta, c);
}

/// The same, in up to so many parts.
pub fn in_parts<T: Real>(
    parts: usize,
    alpha: T,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    beta: T,
    c: MatMut<'_, T>,
) {
    // The kernels are quickest for a result in column order.
    if c.row_stride() <= c.col_stride() {
        spread(parts, alpha, a, b, beta, c);
    } else {
        spread(parts, alpha, b.transpose(), a.transpose(), beta, c.transpose_mut());
    }
}

/// Cuts the longer side of `c` again and again, so that the parts share little of `a` and `b`.
fn spread<T: Real>(
    parts: usize,
    alpha: T,
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
    beta: T,
    c: MatMut<'_, T>,
) {
    let by_rows = c.nrows() > c.ncols();
    let (length, unit) =
        if by_rows { (c.nrows(), LINE / size_of::<T>()) } else { (c.ncols(), COLUMNS) };
    let cut = (length * (parts / 2) / parts + unit / 2) / unit * unit;
    if cut == 0 || cut >= length {
        return T::gemm(alpha, a, b, beta, c);
    }
    let ((a0, a1), (b0, b1), (c0, c1)) = match by_rows {
        true => (a.split_at_row(cut), (b, b), c.split_at_row_mut(cut)),
        false => ((a, a), b.split_at_col(cut), c.split_at_col_mut(cut)),
    };
    atmi::join(
        || spread(parts / 2, alpha, a0, b0, beta, c0),
        || spread(parts - parts / 2, alpha, a1, b1, beta, c1),
    );
}
