//! Products on processors with AVX-512, cut into blocks that stay in the caches.
//!
//! faer neither packs `b` nor prefetches. On a Xeon that costs it a quarter of the speed for large
//! matrices, and over half for skinny or transposed ones.

mod panels;
mod registers;
mod vector;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use panels::{Line, Panels};
use registers::{COLUMNS, VECTORS};
use std::cell::Cell;
use vector::Lane;

/// Bytes of a block of `a` and of `b`. Both stay in the second cache.
const A_BYTES: usize = 480 << 10;
const B_BYTES: usize = 1 << 20;
/// The columns of a block of `a`. A panel of `b` then stays in the first cache.
const DEPTH: usize = 256;
/// With up to so many columns of `c`, fetching `a` is most of the work. Its blocks are then no
/// deeper than this, and so have long columns, which the processor prefetches.
const FEW: usize = 64;
/// A block that spans no more bytes is as quick in place, unless it serves `MANY` columns.
const COMPACT: usize = 512 << 10;
const MANY: usize = 512;
/// faer's kernels are assembly, so without optimisation they are far quicker for more than this.
const UNOPTIMISED_WORK: usize = 1 << 20;

thread_local!(static ROOM: Cell<[Vec<Line>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) });

/// Whether to use [`gemm`]. faer has routines of its own for vectors.
pub fn applies<T>(a: MatRef<T>, c: MatRef<T>) -> bool {
    let has_work = c.nrows() > 1 && c.ncols() > 1 && a.ncols() > 0;
    let work = (c.nrows() * c.ncols()).saturating_mul(a.ncols());
    let is_slow = cfg!(all(debug_assertions, not(test))) && work > UNOPTIMISED_WORK;
    has_work && !is_slow && c.row_stride() == 1 && is_x86_feature_detected!("avx512f")
}

/// `c = alpha a b + beta c`, where `c` is not read if `beta` is zero. It panics unless it [`applies`].
pub fn gemm<T: Lane>(alpha: T, a: MatRef<T>, b: MatRef<T>, beta: T, c: MatMut<T>) {
    assert!(applies(a, c.as_ref()));
    assert_eq!((a.nrows(), a.ncols(), b.ncols()), (c.nrows(), b.nrows(), c.ncols()));
    // It is gone while the thread ends.
    let mut room = ROOM.try_with(Cell::take).unwrap_or_default();
    // SAFETY: the assertions.
    unsafe {
        match T::LANES {
            8 => in_blocks::<T, { VECTORS * 8 }>(alpha, a, b, beta, c, &mut room),
            _ => in_blocks::<T, { VECTORS * 16 }>(alpha, a, b, beta, c, &mut room),
        }
    }
    _ = ROOM.try_with(|kept| kept.set(room));
}

/// Equal parts of `len`, of about `most` at most and a multiple of `unit`.
fn part(len: usize, most: usize, unit: usize) -> usize {
    if len <= most { len } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(unit) }
}

/// # Safety
///
/// It [`applies`], the shapes agree, and `ROWS` elements fill [`VECTORS`] vectors.
#[target_feature(enable = "avx512f")]
unsafe fn in_blocks<T: Lane, const ROWS: usize>(
    alpha: T,
    a: MatRef<T>,
    b: MatRef<T>,
    beta: T,
    mut c: MatMut<T>,
    [a_room, b_room]: &mut [Vec<Line>; 2],
) {
    let ((m, n), k, size) = (c.shape(), a.ncols(), size_of::<T>());
    let is_compact = |stride: isize, lines: usize| stride.unsigned_abs() <= COMPACT / size / lines;
    let has_columns = a.row_stride() == 1;
    let packs_a = !has_columns || n >= MANY || !is_compact(a.col_stride(), k.min(DEPTH));
    let depth = part(k, if packs_a && has_columns && n <= FEW { FEW } else { DEPTH }, 1);
    let height = part(m, A_BYTES / size / depth, ROWS);
    let width = part(n, B_BYTES / size / depth, COLUMNS);
    let packs_b = b.row_stride() != 1 && !is_compact(b.row_stride(), depth);

    for left in (0..n).step_by(width) {
        for front in (0..k).step_by(depth) {
            let (width, depth) = (width.min(n - left), depth.min(k - front));
            let beta = if front == 0 { beta } else { T::from(1.0) };
            let b = b.submatrix(front, left, depth, width).transpose();
            let b = Panels::<T, COLUMNS>::new(b, packs_b.then_some(&mut *b_room));
            for top in (0..m).step_by(height) {
                let a = a.submatrix(top, front, height.min(m - top), depth);
                let a = Panels::<T, ROWS>::new(a, packs_a.then_some(&mut *a_room));
                for (j, b) in b.iter() {
                    for (i, a) in a.iter() {
                        let c = c.rb_mut().submatrix_mut(top + i, left + j, a.nrows(), b.nrows());
                        // SAFETY: they are panels. `a` is packed unless its columns are adjacent.
                        unsafe { registers::multiply(alpha, a, b.transpose(), beta, c) };
                    }
                }
            }
        }
    }
}
