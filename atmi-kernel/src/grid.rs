//! The shape of a launch.

use core::ops::Range;

/// Extents or offsets in one to three dimensions, made from a `usize` or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    values: [usize; 3],
    count: u8,
}

impl Dims {
    /// How many dimensions were given.
    #[doc(hidden)]
    pub const fn count(&self) -> u8 {
        self.count
    }

    /// All three dimensions, with `unused` for those that were not given.
    #[doc(hidden)]
    #[inline]
    pub fn padded(&self, unused: usize) -> [usize; 3] {
        core::array::from_fn(
            |axis| if axis < self.count.into() { self.values[axis] } else { unused },
        )
    }
}

impl From<usize> for Dims {
    #[inline]
    fn from(x: usize) -> Self {
        [x].into()
    }
}

impl<const N: usize> From<[usize; N]> for Dims {
    #[inline]
    fn from(given: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has one to three dimensions") };
        let mut values = [0; 3];
        values[..N].copy_from_slice(&given);
        Dims { values, count: N as u8 }
    }
}

/// The work-items of one launch. The x axis comes first and varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Work-items along each axis. It need not be a multiple of `group`.
    pub size: [usize; 3],
    /// The global id of the first work-item.
    pub offset: [usize; 3],
    /// Work-items of one work-group along each axis, none of them zero.
    pub group: [usize; 3],
    /// How many axes are in use. The others have size 1, group 1 and offset 0.
    pub dimensions: u8,
}

impl Grid {
    /// One work-item.
    pub const SINGLE: Grid = Grid { size: [1; 3], offset: [0; 3], group: [1; 3], dimensions: 1 };

    /// The number of work-items.
    #[inline]
    pub const fn items(&self) -> usize {
        self.size[0] * self.size[1] * self.size[2]
    }

    /// Work-groups along each axis, partial ones included.
    #[inline]
    pub fn groups(&self) -> [usize; 3] {
        core::array::from_fn(|axis| self.size[axis].div_ceil(self.group[axis]))
    }

    /// The number of work-groups.
    #[inline]
    pub fn total_groups(&self) -> usize {
        self.groups().iter().product()
    }

    /// The work-items of a full group.
    #[inline(always)]
    pub const fn group_items(&self) -> usize {
        self.group[0].saturating_mul(self.group[1]).saturating_mul(self.group[2])
    }
}

/// Where unit `at` is in a part of `len` elements, with `stride` to each unit but perhaps the last.
#[inline(always)]
pub fn chunk(at: usize, stride: usize, len: usize) -> Range<usize> {
    let start = at * stride;
    start..start + stride.min(len - start)
}
