//! A block of a matrix as panels of a few rows: in place, or packed so that each is contiguous.

use faer::MatRef;
use std::mem::MaybeUninit;

/// Rows or columns that are copied side by side, so that a cache line is used up while it is near.
const TOGETHER: usize = 8;

/// Aligned room for packed panels.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(#[expect(dead_code, reason = "it is only room")] MaybeUninit<[u8; 64]>);

/// Each panel has `HEIGHT` rows, apart from the last.
pub struct Panels<'a, T, const HEIGHT: usize> {
    block: MatRef<'a, T>,
    /// Panel after panel, each in column order with a stride of `HEIGHT`.
    packed: Option<*const T>,
}

impl<'a, T: Copy, const HEIGHT: usize> Panels<'a, T, HEIGHT> {
    /// Packs them if it is given `room`.
    #[target_feature(enable = "avx512f")]
    pub fn new(block: MatRef<'a, T>, room: Option<&'a mut Vec<Line>>) -> Self {
        let packed = room.map(|room| {
            let len = block.nrows().next_multiple_of(HEIGHT) * block.ncols();
            room.reserve((len * size_of::<T>()).div_ceil(size_of::<Line>()));
            let to = room.as_mut_ptr().cast::<T>();
            // SAFETY: it has that much room.
            unsafe { Self::pack(block, to) };
            to.cast_const()
        });
        Panels { block, packed }
    }

    /// # Safety
    ///
    /// `to` has room for whole panels.
    #[target_feature(enable = "avx512f")]
    unsafe fn pack(block: MatRef<T>, to: *mut T) {
        const { assert!(HEIGHT.is_multiple_of(TOGETHER)) };
        let (rows, columns) = block.shape();
        // SAFETY: the rows are inside the block and one panel, and are adjacent if `len` is over 1.
        let copy = |top: usize, row: usize, column: usize, len: usize| unsafe {
            let to = to.add(top * columns + column * HEIGHT + row);
            block.ptr_inbounds_at(top + row, column).copy_to_nonoverlapping(to, len);
        };
        let full = rows / HEIGHT * HEIGHT;
        if block.row_stride() == 1 {
            for left in (0..columns).step_by(TOGETHER) {
                for top in (0..full).step_by(HEIGHT) {
                    (left..columns.min(left + TOGETHER)).for_each(|j| copy(top, 0, j, HEIGHT));
                }
            }
        } else {
            for first in (0..full).step_by(TOGETHER) {
                let (top, row) = (first - first % HEIGHT, first % HEIGHT);
                (0..columns).for_each(|j| (0..TOGETHER).for_each(|i| copy(top, row + i, j, 1)));
            }
        }
        (0..columns).for_each(|j| (0..rows - full).for_each(|i| copy(full, i, j, 1)));
    }

    /// Each panel, after its first row.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, MatRef<'_, T>)> {
        let (rows, columns) = self.block.shape();
        (0..rows).step_by(HEIGHT).map(move |top| {
            let height = HEIGHT.min(rows - top);
            let panel = self.packed.map_or(self.block.subrows(top, height), |packed| {
                let (first, stride) = (packed.wrapping_add(top * columns), HEIGHT as isize);
                // SAFETY: `pack` wrote these elements, and the room is still borrowed.
                unsafe { MatRef::from_raw_parts(first, height, columns, 1, stride) }
            });
            (top, panel)
        })
    }
}
