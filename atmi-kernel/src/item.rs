//! One work-item of a grid.

use core::array::from_fn;

use crate::Grid;

/// Where a work-item is in its grid. A kernel that takes one runs for each work-item.
///
/// Each id and size has three axes, x first. An axis that the grid does not use has id 0 and
/// size 1. Along every axis, `global_id = offset + group_id * group_size + local_id`.
///
/// A body that runs for each row gets the first item of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    grid: Grid,
    // These four say the same in different ways. A loop steps each without dividing, and the
    // optimiser drops those that the body does not read.
    index: usize,
    position: [usize; 3],
    local: [usize; 3],
    group: [usize; 3],
}

impl Item {
    /// The item of `grid` with this [`index`](Self::index), for calling a kernel as a function.
    ///
    /// # Panics
    /// If the grid has no such item.
    #[inline]
    pub fn new(grid: &Grid, index: usize) -> Self {
        assert!(index < grid.items(), "the grid has no such item");
        let [width, height, _] = grid.size;
        let position = [index % width, index / width % height, index / width / height];
        Item {
            grid: *grid,
            index,
            position,
            local: from_fn(|axis| position[axis] % grid.group[axis]),
            group: from_fn(|axis| position[axis] / grid.group[axis]),
        }
    }

    /// An item whose ids the hardware has given.
    #[cfg(atmi_gpu)]
    #[inline(always)]
    pub(crate) fn placed(
        grid: &Grid,
        index: usize,
        position: [usize; 3],
        local: [usize; 3],
        group: [usize; 3],
    ) -> Self {
        Item { grid: *grid, index, position, local, group }
    }

    /// The item with these ids, which the grid has.
    #[inline(always)]
    pub(crate) fn in_group(grid: &Grid, group: [usize; 3], local: [usize; 3]) -> Self {
        let along = |axis: usize| group[axis] * grid.group[axis] + local[axis];
        let position @ [x, y, z] = [along(0), along(1), along(2)];
        let index = (z * grid.size[1] + y) * grid.size[0] + x;
        Item { grid: *grid, index, position, local, group }
    }

    /// Its number among all items, from 0 whatever the offset, with x varying fastest. That is the
    /// index of its element in an `#[each]` buffer.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its position in the grid, plus the grid's offset.
    #[inline(always)]
    pub fn global_id(&self) -> [usize; 3] {
        let ([x, y, z], [dx, dy, dz]) = (self.position, self.grid.offset);
        [x + dx, y + dy, z + dz]
    }

    /// Its position in its work-group: CUDA's `threadIdx`.
    #[inline(always)]
    pub fn local_id(&self) -> [usize; 3] {
        self.local
    }

    /// Its work-group's position among the groups: CUDA's `blockIdx`.
    #[inline(always)]
    pub fn group_id(&self) -> [usize; 3] {
        self.group
    }

    /// The work-items of the grid.
    #[inline(always)]
    pub fn global_size(&self) -> [usize; 3] {
        self.grid.size
    }

    /// The work-items of a full work-group, also in a partial one: CUDA's `blockDim`.
    #[inline(always)]
    pub fn group_size(&self) -> [usize; 3] {
        self.grid.group
    }

    /// The work-groups of the grid, partial ones included: CUDA's `gridDim`.
    #[inline(always)]
    pub fn group_count(&self) -> [usize; 3] {
        self.grid.groups()
    }

    /// The global id of the grid's first item.
    #[inline(always)]
    pub fn offset(&self) -> [usize; 3] {
        self.grid.offset
    }

    /// How many axes the grid uses.
    #[inline(always)]
    pub fn dimensions(&self) -> usize {
        self.grid.dimensions.into()
    }

    /// Where its element is, if those of neighbours along each axis are `steps` apart.
    #[inline(always)]
    pub(crate) fn place_among(&self, steps: [usize; 3]) -> usize {
        let [x, y, z] = self.position;
        x * steps[0] + y * steps[1] + z * steps[2]
    }

    /// The items from this one to the end of its row.
    #[inline(always)]
    pub(crate) fn left_in_row(&self) -> usize {
        self.grid.size[0] - self.position[0]
    }

    /// Moves one along x, possibly to just past the end of the row.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        self.index += 1;
        self.step(0);
    }

    /// Moves to the first item of the next row.
    #[inline(always)]
    pub(crate) fn start_next_row(&mut self) {
        self.index += self.left_in_row();
        self.rewind(0);
        self.step(1);
        if self.position[1] == self.grid.size[1] {
            self.rewind(1);
            self.step(2);
        }
    }

    #[inline(always)]
    fn step(&mut self, axis: usize) {
        self.position[axis] += 1;
        let group_ends = self.local[axis] + 1 == self.grid.group[axis];
        self.local[axis] = if group_ends { 0 } else { self.local[axis] + 1 };
        self.group[axis] += usize::from(group_ends);
    }

    #[inline(always)]
    fn rewind(&mut self, axis: usize) {
        (self.position[axis], self.local[axis], self.group[axis]) = (0, 0, 0);
    }
}
