//! The arithmetic of strided views, the same for handles on the host and for views in a body.

use core::array::from_fn;
use core::ops::{Bound, Range, RangeBounds};

/// How the elements of a matrix or a volume follow each other in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last index varies fastest, as in C: the elements of a row are adjacent.
    RowMajor,
    /// The first index varies fastest, as in BLAS: the elements of a column are adjacent.
    ColumnMajor,
}

impl Order {
    /// The axes, from the one that varies fastest.
    #[inline(always)]
    pub(super) fn axes<const N: usize>(self) -> [usize; N] {
        from_fn(|rank| if self == Order::RowMajor { N - 1 - rank } else { rank })
    }
}

/// The extents of a view, and the elements from one index to the next along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Geometry<const N: usize = 3> {
    pub extents: [usize; N],
    pub strides: [usize; N],
}

impl<const N: usize> Default for Geometry<N> {
    /// Of no elements.
    fn default() -> Self {
        Geometry { extents: [0; N], strides: [1; N] }
    }
}

impl<const N: usize> Geometry<N> {
    /// With no gaps, unless it has too many elements to count.
    pub fn packed(extents: [usize; N], order: Order) -> Option<Self> {
        let (mut strides, mut stride) = ([0; N], 1usize);
        for axis in order.axes::<N>() {
            strides[axis] = stride;
            stride = stride.checked_mul(extents[axis].max(1))?;
        }
        Some(Geometry { extents, strides })
    }

    /// The same extents with no gaps, and the elements in the same sequence.
    pub fn compact(&self) -> Self {
        let (mut strides, mut stride) = ([0; N], 1);
        for axis in self.axes_by_stride() {
            strides[axis] = stride;
            stride *= self.extents[axis].max(1);
        }
        Geometry { strides, ..*self }
    }

    /// The axes, from the one that varies fastest.
    pub fn axes_by_stride(&self) -> [usize; N] {
        let mut axes = from_fn(|axis| axis);
        axes.sort_unstable_by_key(|&axis| (self.strides[axis], self.extents[axis]));
        axes
    }

    /// With axes of one element added at the end, or with such axes dropped.
    #[inline(always)]
    pub fn resized<const M: usize>(&self) -> Geometry<M> {
        Geometry {
            extents: from_fn(|axis| if axis < N { self.extents[axis] } else { 1 }),
            strides: from_fn(|axis| if axis < N { self.strides[axis] } else { 1 }),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.extents.iter().product()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The elements from its first to its last, gaps included.
    #[inline]
    pub fn span(&self) -> usize {
        if self.is_empty() { 0 } else { self.offset(self.extents.map(|extent| extent - 1)) + 1 }
    }

    /// Whether it has at most `room` elements from first to last, and each axis steps over all
    /// that the faster ones reach. No two indices then name one element.
    pub fn fits(&self, room: usize) -> bool {
        let countable = Self::packed(self.extents, Order::RowMajor).is_some();
        let mut long = self.axes_by_stride().into_iter().filter(|&axis| self.extents[axis] > 1);
        let span = long.try_fold(1usize, |span, axis| {
            let stride = Some(self.strides[axis]).filter(|&stride| stride >= span)?;
            stride.checked_mul(self.extents[axis] - 1)?.checked_add(span)
        });
        countable && (self.is_empty() || span.is_some_and(|span| span <= room))
    }

    #[inline(always)]
    pub fn has(&self, index: [usize; N]) -> bool {
        (0..N).fold(true, |has, axis| has & (index[axis] < self.extents[axis]))
    }

    /// It means nothing unless there is such an element.
    #[inline(always)]
    pub fn offset(&self, index: [usize; N]) -> usize {
        let along = |axis: usize| index[axis].wrapping_mul(self.strides[axis]);
        (0..N).fold(0, |offset, axis| along(axis).wrapping_add(offset))
    }

    /// Whether the lines of `order` are slices.
    #[inline(always)]
    pub fn is_in(&self, order: Order) -> bool {
        let fastest = order.axes::<N>()[0];
        self.strides[fastest] == 1 || self.extents[fastest] <= 1 || self.is_empty()
    }

    /// Whether it is in `order` with no gaps.
    pub fn is_packed(&self, order: Order) -> bool {
        let agrees = |packed: Self| {
            (0..N).all(|axis| self.extents[axis] == 1 || self.strides[axis] == packed.strides[axis])
        };
        self.is_empty() || Self::packed(self.extents, order).is_some_and(agrees)
    }

    /// The order in which it is. If it is in both, the one with the longer lines.
    #[inline]
    pub fn order(&self) -> Option<Order> {
        match (self.is_in(Order::RowMajor), self.is_in(Order::ColumnMajor)) {
            (true, true) if self.extents[N - 1] > self.extents[0] => Some(Order::RowMajor),
            (_, true) => Some(Order::ColumnMajor),
            (true, false) => Some(Order::RowMajor),
            (false, false) => None,
        }
    }

    /// The offset and the geometry of a box of it.
    #[inline]
    #[track_caller]
    pub fn part(&self, ranges: [Range<usize>; N]) -> (usize, Self) {
        let is_inside = |axis: usize| {
            ranges[axis].start <= ranges[axis].end && ranges[axis].end <= self.extents[axis]
        };
        assert!((0..N).all(is_inside), "a range is out of the bounds of the view");
        let part = Geometry { extents: from_fn(|axis| ranges[axis].len()), ..*self };
        (if part.is_empty() { 0 } else { self.offset(from_fn(|axis| ranges[axis].start)) }, part)
    }

    /// The indices along `axis` that `bounds` names. [`part`](Self::part) checks them.
    #[inline]
    #[track_caller]
    fn range(&self, axis: usize, bounds: impl RangeBounds<usize>) -> Range<usize> {
        let after = |index: &usize| index.checked_add(1).expect("a range overflows");
        let start = match bounds.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => after(before),
            Bound::Unbounded => 0,
        };
        match bounds.end_bound() {
            Bound::Included(last) => start..after(last),
            Bound::Excluded(&end) => start..end,
            Bound::Unbounded => start..self.extents[axis],
        }
    }

    /// Every `steps[axis]`th index, from the first.
    #[inline]
    #[track_caller]
    pub fn stepped(&self, steps: [usize; N]) -> Self {
        assert!(!steps.contains(&0), "a step is zero");
        let extents = from_fn(|axis| self.extents[axis].div_ceil(steps[axis]));
        let step = |axis: usize| if extents[axis] > 1 { steps[axis] } else { 1 };
        Geometry { extents, strides: from_fn(|axis| self.strides[axis].wrapping_mul(step(axis))) }
    }

    /// With its axes in reverse.
    #[inline(always)]
    pub fn transposed(&self) -> Self {
        let reversed = |values: [usize; N]| from_fn(|axis| values[N - 1 - axis]);
        Geometry { extents: reversed(self.extents), strides: reversed(self.strides) }
    }
}

impl Geometry<2> {
    #[inline]
    #[track_caller]
    pub fn view(
        &self,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> (usize, Self) {
        self.part([self.range(0, rows), self.range(1, columns)])
    }

    /// The leading dimension, as BLAS takes it, of a matrix that is in `order`.
    #[inline(always)]
    pub fn leading(&self, order: Order) -> usize {
        let [along, across] = order.axes();
        let has_lines = self.extents[across] > 1 && self.extents[along] > 0;
        if has_lines { self.strides[across] } else { self.extents[along].max(1) }
    }
}

impl Geometry<3> {
    #[inline]
    #[track_caller]
    pub fn view(
        &self,
        planes: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> (usize, Self) {
        self.part([self.range(0, planes), self.range(1, rows), self.range(2, columns)])
    }

    /// The offset and the geometry of the elements that have `index` along `axis`.
    #[inline]
    #[track_caller]
    pub fn plane(&self, axis: usize, index: usize) -> (usize, Geometry<2>) {
        assert!(axis < 3 && index < self.extents[axis], "the volume has no such plane");
        let others = |values: [usize; 3]| from_fn(|at| values[at + usize::from(at >= axis)]);
        let plane = Geometry { extents: others(self.extents), strides: others(self.strides) };
        (if plane.is_empty() { 0 } else { index * self.strides[axis] }, plane)
    }
}
