//! A matrix or a volume that a body writes.

use core::marker::PhantomData;
use core::ops::{IndexMut, RangeBounds};

use super::{Order, RawStrided, Shape, StridedRef};

/// A kernel parameter that updates a matrix. Index it as `a[(row, column)]`.
pub type MatrixMut<'a, T> = StridedMut<'a, T, 2>;
/// A kernel parameter that updates a volume. Index it as `v[(plane, row, column)]`.
pub type VolumeMut<'a, T> = StridedMut<'a, T, 3>;

/// A [`MatrixMut`] or a [`VolumeMut`]: what `&mut [T]` is to a flat buffer.
///
/// Indices and ranges that are out of bounds panic, as those of a slice do. Methods that give a
/// part consume the view; call them on [`as_view_mut`](Self::as_view_mut) to keep it.
pub struct StridedMut<'a, T, const N: usize> {
    raw: RawStrided<T, N>,
    elements: PhantomData<&'a mut [T]>,
}

// SAFETY: it acts as a `&mut [T]`.
unsafe impl<T: Send, const N: usize> Send for StridedMut<'_, T, N> {}
// SAFETY: as above.
unsafe impl<T: Sync, const N: usize> Sync for StridedMut<'_, T, N> {}

impl<'a, T, const N: usize> StridedMut<'a, T, N> {
    /// A view of a slice, for calling a kernel as a function.
    ///
    /// # Panics
    /// Unless the slice has exactly that many elements.
    #[track_caller]
    pub fn new(elements: &'a mut [T], extents: [usize; N], order: Order) -> Self {
        // SAFETY: it has the slice's elements.
        unsafe { Self::from_raw(RawStrided::packed(elements, extents, order)) }
    }

    /// # Safety
    /// The elements are valid for `'a`, and nothing else uses them. The geometry fits them.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw(raw: RawStrided<T, N>) -> Self {
        StridedMut { raw, elements: PhantomData }
    }

    #[inline(always)]
    fn into_part<const M: usize>(self, part: (usize, super::Geometry<M>)) -> StridedMut<'a, T, M> {
        StridedMut { raw: self.raw.part(part), elements: PhantomData }
    }

    /// Borrows it for reading.
    #[inline(always)]
    pub fn as_view(&self) -> StridedRef<'_, T, N> {
        // SAFETY: nothing writes the elements while `self` is borrowed.
        unsafe { StridedRef::from_raw(self.raw) }
    }

    /// Borrows it for writing.
    #[inline(always)]
    pub fn as_view_mut(&mut self) -> StridedMut<'_, T, N> {
        StridedMut { raw: self.raw, elements: PhantomData }
    }

    /// The first element. With the [`Shape`], it is what BLAS or faer takes. Memory between the
    /// elements belongs to others.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.raw.first
    }

    /// The element at `index`, if there is one.
    #[inline(always)]
    pub fn get_mut(&mut self, index: impl Into<[usize; N]>) -> Option<&mut T> {
        // SAFETY: it is one of the elements.
        self.raw.get(index.into()).map(|element| unsafe { &mut *element })
    }

    /// Its rows or its columns, as slices. An empty view has none.
    ///
    /// # Panics
    /// Unless it [is in](Shape::is_in) that order.
    #[inline]
    #[track_caller]
    pub fn lines_mut(&mut self, order: Order) -> impl ExactSizeIterator<Item = &mut [T]> {
        // SAFETY: the lines have only its elements, and share none.
        self.raw.lines(order).map(|line| unsafe { &mut *line })
    }

    /// Its elements in that order, whichever it is in.
    #[inline]
    pub fn iter_mut(&mut self, order: Order) -> impl Iterator<Item = &mut T> {
        let raw = self.raw;
        // SAFETY: each index comes once, and no two name one element.
        raw.indices(order).filter_map(move |index| raw.get(index).map(|it| unsafe { &mut *it }))
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        let order = self.raw.nearest_order();
        if self.is_in(order) {
            self.lines_mut(order).for_each(|line| line.fill(value.clone()));
        } else {
            self.iter_mut(order).for_each(|element| element.clone_from(&value));
        }
    }

    /// Sets each element to the one that has its index in `source`.
    ///
    /// # Panics
    /// If the extents differ.
    #[track_caller]
    pub fn copy_from(&mut self, source: StridedRef<'_, T, N>)
    where
        T: Copy,
    {
        assert!(self.extents() == source.extents(), "the source has other extents");
        let order = self.raw.nearest_order();
        if self.is_empty() || self.is_in(order) && source.is_in(order) {
            let lines = self.lines_mut(order).zip(source.lines(order));
            return lines.for_each(|(to, from)| to.copy_from_slice(from));
        }
        // A strip at a time, so that each cache line of the source is fetched once.
        const STRIP: usize = 16;
        let along = order.axes::<N>()[0];
        let length = self.extents()[along];
        for start in (0..length).step_by(STRIP) {
            for mut index in self.raw.line_starts(order) {
                for at in start..length.min(start.saturating_add(STRIP)) {
                    index[along] = at;
                    self[index] = source[index];
                }
            }
        }
    }

    /// With its axes in reverse.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        let geometry = self.0.transposed();
        self.into_part((0, geometry))
    }

    /// The parts before `index` along `axis`, and from there on.
    #[inline]
    #[track_caller]
    pub fn split_at(mut self, axis: usize, index: usize) -> (Self, Self) {
        let [before, after] = [0..index, index..self.extents()[axis]].map(|range| {
            let mut ranges = self.extents().map(|extent| 0..extent);
            ranges[axis] = range;
            self.0.part(ranges)
        });
        let before = self.as_view_mut().into_part(before).raw;
        // SAFETY: the two share no element.
        (unsafe { Self::from_raw(before) }, self.into_part(after))
    }
}

impl<T> MatrixMut<'_, T> {
    /// A part of it.
    #[inline]
    #[track_caller]
    pub fn view(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        let part = self.0.view(rows, columns);
        self.into_part(part)
    }

    /// A row of a matrix that is in row order.
    #[inline(always)]
    #[track_caller]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: a line has only its elements.
        unsafe { &mut *self.raw.line([row, 0], Order::RowMajor) }
    }

    /// A column of a matrix that is in column order.
    #[inline(always)]
    #[track_caller]
    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        // SAFETY: a line has only its elements.
        unsafe { &mut *self.raw.line([0, column], Order::ColumnMajor) }
    }
}

impl<'a, T> VolumeMut<'a, T> {
    /// A part of it.
    #[inline]
    #[track_caller]
    pub fn view(
        self,
        planes: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Self {
        let part = self.0.view(planes, rows, columns);
        self.into_part(part)
    }

    /// The matrix of the elements that have `index` along `axis`.
    #[inline]
    #[track_caller]
    pub fn plane(self, axis: usize, index: usize) -> MatrixMut<'a, T> {
        let plane = self.0.plane(axis, index);
        self.into_part(plane)
    }
}

super::impl_shape_and_index!(StridedMut);

impl<T, I: Into<[usize; N]>, const N: usize> IndexMut<I> for StridedMut<'_, T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: it is one of the elements.
        unsafe { &mut *self.raw.at(index.into()) }
    }
}

impl<T: core::fmt::Debug, const N: usize> core::fmt::Debug for StridedMut<'_, T, N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.as_view().fmt(f)
    }
}
