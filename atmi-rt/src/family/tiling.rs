//! A grid that has one work-group for each block of a problem.

use crate::task::kernel::call::{Binding, Call};
use crate::task::launch::Launch;
use atmi_kernel::Dims;

/// Cuts a problem of up to three axes into blocks, with a work-group for each.
/// [`Launch::tiled`] makes that the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    blocks: [usize; 3],
    group: [usize; 3],
    dimensions: u8,
}

impl Tiling {
    /// The last block along each axis may be partial. A block of zero counts as one of 1.
    pub fn new(problem: impl Into<Dims>, block: impl Into<Dims>, group: impl Into<Dims>) -> Self {
        let (problem, block, group) = (problem.into(), block.into().padded(1), group.into());
        let extents = problem.padded(1);
        Tiling {
            blocks: std::array::from_fn(|axis| extents[axis].div_ceil(block[axis].max(1))),
            group: group.padded(1),
            dimensions: problem.count().max(group.count()),
        }
    }

    /// Lays that axis of the problem along the grid's x, so that it varies fastest from one group
    /// to the next. The other axes follow in order. The group's own shape stays as it is.
    ///
    /// # Panics
    ///
    /// If the axis is not 0, 1 or 2.
    #[must_use]
    pub fn fastest(mut self, axis: usize) -> Self {
        self.blocks[..=axis].rotate_right(1);
        self.dimensions = self.dimensions.max(axis as u8 + 1);
        self
    }

    /// The work-groups along x, y and z.
    pub fn groups(&self) -> [usize; 3] {
        self.blocks
    }

    fn dims(&self, [x, y, z]: [usize; 3]) -> Dims {
        match self.dimensions {
            1 => x.into(),
            2 => [x, y].into(),
            _ => [x, y, z].into(),
        }
    }
}

impl<'a, C: Call, B: AsRef<[Binding<'a>]>> Launch<'a, C, B> {
    /// Sets the grid and the group.
    pub fn tiled(self, tiling: Tiling) -> Self {
        let Tiling { blocks, group, .. } = tiling;
        let items = std::array::from_fn(|axis| blocks[axis].saturating_mul(group[axis]));
        self.grid(tiling.dims(items)).group(tiling.dims(group))
    }
}
