//! A product whose result fits in the registers.

use super::vector::Lane;
use faer::{MatMut, MatRef};
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

/// The most vectors in a column of the result, and the most columns. They take 24 of 32 registers.
pub const VECTORS: usize = 3;
pub const COLUMNS: usize = 8;
/// Columns of `a` that are asked for before they are needed.
const AHEAD: isize = 8;

/// `c = alpha a b + beta c`, where `c` is not read if `beta` is zero.
///
/// # Safety
///
/// The shapes agree. `c` is not empty, and is within the limits above. In `a` and in `c`, the
/// elements of a column are adjacent.
#[target_feature(enable = "avx512f")]
#[inline]
pub unsafe fn multiply<T: Lane>(alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T, c: MatMut<T>) {
    // SAFETY: the caller's promise, and each is given the rows that it is for.
    unsafe {
        match c.nrows().div_ceil(T::LANES) {
            1 => with::<T, 1, false>(alpha, a, b, beta, c),
            2 => with::<T, 2, false>(alpha, a, b, beta, c),
            _ if c.nrows() < VECTORS * T::LANES => with::<T, VECTORS, false>(alpha, a, b, beta, c),
            _ => with::<T, VECTORS, true>(alpha, a, b, beta, c),
        }
    }
}

/// # Safety
///
/// As for [`multiply`]. A column of `c` takes `N` vectors, of which the last may be `FULL`.
#[target_feature(enable = "avx512f")]
#[inline(never)]
#[expect(clippy::needless_range_loop, reason = "these loops must unroll, even in plain builds")]
unsafe fn with<T: Lane, const N: usize, const FULL: bool>(
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
    c: MatMut<T>,
) {
    let (rows, columns) = c.shape();
    let lanes = |v: usize| if FULL || v + 1 < N { T::LANES } else { rows - v * T::LANES };
    let prefetch = |at: *const T| _mm_prefetch::<_MM_HINT_T0>(at.cast());
    for j in 0..columns {
        (0..=N).for_each(|v| prefetch(c.ptr_at((v * T::LANES).min(rows - 1), j)));
    }
    // Surplus sums repeat the last column, and are dropped.
    let offsets: [_; COLUMNS] =
        std::array::from_fn(|j| j.min(columns - 1) as isize * b.col_stride());
    let (mut a_column, mut b_row) = (a.as_ptr(), b.as_ptr());

    // SAFETY: each access is to `lanes` elements inside a column of `a` or `c`, or to one of `b`.
    unsafe {
        let zero = T::from(0.0).splat();
        let mut sums = [[zero; N]; COLUMNS];
        for _ in 0..a.ncols() {
            let mut left = [zero; N];
            for v in 0..N {
                left[v] = T::load(a_column.add(v * T::LANES), lanes(v));
                prefetch(a_column.add(v * T::LANES).wrapping_offset(AHEAD * a.col_stride()));
            }
            for j in 0..COLUMNS {
                let right = b_row.offset(offsets[j]).read().splat();
                for v in 0..N {
                    sums[j][v] = T::mul_add(left[v], right, sums[j][v]);
                }
            }
            a_column = a_column.wrapping_offset(a.col_stride());
            b_row = b_row.wrapping_offset(b.row_stride());
        }

        for j in 0..COLUMNS {
            for v in 0..if j < columns { N } else { 0 } {
                let at = c.ptr_at_mut(0, j).add(v * T::LANES);
                let old = match beta == T::from(0.0) {
                    true => zero,
                    false => T::mul_add(T::load(at, lanes(v)), beta.splat(), zero),
                };
                T::store(at, lanes(v), T::mul_add(sums[j][v], alpha.splat(), old));
            }
        }
    }
}
