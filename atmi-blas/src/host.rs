//! Products on the CPU, spread over the runtime's workers.

use crate::Real;
use atmi::{MatrixMut, MatrixRef};
use atmi_blas_cpu::{MatMut, MatRef};
use std::ops::Range;
use std::sync::Mutex;

/// The least work of a part, in multiplications. It takes some 10 µs.
const LEAST_WORK: usize = 1 << 18;
/// With this much for each core, one that starts late would hold up the rest, so parts are smaller.
/// With more, each part's own packing is the greater loss.
const MIDDLING_WORK: Range<usize> = 1 << 25..1 << 28;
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
    let (whole, cores) = (Part::new(a, b, c), (work / LEAST_WORK).clamp(1, atmi::join_width()));
    if cores == 1 {
        return whole.multiply(alpha, beta);
    }
    let shares = match work / cores {
        each if MIDDLING_WORK.contains(&each) => 4,
        each if each < MIDDLING_WORK.start => 1,
        _ => 2,
    };
    let mut parts = Vec::with_capacity(cores * shares);
    whole.cut(cores * shares, &mut parts);
    let (cores, parts) = (cores.min(parts.len()), Mutex::new(parts));
    let next = || parts.lock().expect("nothing panics under this lock").pop();
    on_each(cores, &|| std::iter::from_fn(next).for_each(|part| part.multiply(alpha, beta)));
}

fn on_each(cores: usize, work: &(dyn Fn() + Sync)) {
    match cores {
        ..=1 => work(),
        _ => _ = atmi::join(|| on_each(cores / 2, work), || on_each(cores - cores / 2, work)),
    }
}

/// The operands of a product that one core makes.
pub struct Part<'a, T> {
    a: MatRef<'a, T>,
    b: MatRef<'a, T>,
    c: MatMut<'a, T>,
}

impl<'a, T: Real> Part<'a, T> {
    /// Transposes all three if `c` is in row order, since the kernels are quicker in column order.
    pub fn new(a: MatRef<'a, T>, b: MatRef<'a, T>, c: MatMut<'a, T>) -> Self {
        match c.row_stride() <= c.col_stride() {
            true => Part { a, b, c },
            false => Part { a: b.transpose(), b: a.transpose(), c: c.transpose_mut() },
        }
    }

    pub fn multiply(self, alpha: T, beta: T) {
        T::gemm(alpha, self.a, self.b, beta, self.c);
    }

    /// Cuts the longer side of `c` again and again, so that the parts share little of `a` and `b`.
    fn cut(self, count: usize, parts: &mut Vec<Self>) {
        let Part { a, b, c } = self;
        let by_rows = c.nrows() > c.ncols();
        let (length, unit) =
            if by_rows { (c.nrows(), LINE / size_of::<T>()) } else { (c.ncols(), COLUMNS) };
        let at = (length * (count / 2) / count + unit / 2) / unit * unit;
        if at == 0 || at >= length {
            return parts.push(Part { a, b, c });
        }
        let ((a0, a1), (b0, b1), (c0, c1)) = match by_rows {
            true => (a.split_at_row(at), (b, b), c.split_at_row_mut(at)),
            false => ((a, a), b.split_at_col(at), c.split_at_col_mut(at)),
        };
        Part { a: a0, b: b0, c: c0 }.cut(count / 2, parts);
        Part { a: a1, b: b1, c: c1 }.cut(count - count / 2, parts);
    }
}
