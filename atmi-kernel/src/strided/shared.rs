//! A matrix or a volume that a body reads.

use core::marker::PhantomData;
use core::ops::RangeBounds;

use super::{Order, RawStrided, Shape};

/// A kernel parameter that reads a matrix. Index it as `a[(row, column)]`.
pub type MatrixRef<'a, T> = StridedRef<'a, T, 2>;
/// A kernel parameter that reads a volume. Index it as `v[(plane, row, column)]`.
pub type VolumeRef<'a, T> = StridedRef<'a, T, 3>;

/// A [`MatrixRef`] or a [`VolumeRef`]: what `&[T]` is to a flat buffer.
///
/// Indices and ranges that are out of bounds panic, as those of a slice do.
pub struct StridedRef<'a, T, const N: usize> {
    raw: RawStrided<T, N>,
    elements: PhantomData<&'a [T]>,
}

// SAFETY: it acts as a `&[T]`.
unsafe impl<T: Sync, const N: usize> Send for StridedRef<'_, T, N> {}
// SAFETY: as above.
unsafe impl<T: Sync, const N: usize> Sync for StridedRef<'_, T, N> {}

impl<T, const N: usize> Copy for StridedRef<'_, T, N> {}

impl<T, const N: usize> Clone for StridedRef<'_, T, N> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T, const N: usize> StridedRef<'a, T, N> {
    /// A view of a slice, for calling a kernel as a function.
    ///
    /// # Panics
    /// Unless the slice has exactly that many elements.
    #[track_caller]
    pub fn new(elements: &'a [T], extents: [usize; N], order: Order) -> Self {
        let raw = RawStrided::packed(core::ptr::from_ref(elements).cast_mut(), extents, order);
        // SAFETY: it has the slice's elements.
        unsafe { Self::from_raw(raw) }
    }

    /// # Safety
    /// The elements are valid for `'a`, and nobody writes them. The geometry fits them.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw(raw: RawStrided<T, N>) -> Self {
        StridedRef { raw, elements: PhantomData }
    }

    #[inline(always)]
    fn with<const M: usize>(self, part: RawStrided<T, M>) -> StridedRef<'a, T, M> {
        StridedRef { raw: part, elements: PhantomData }
    }

    /// The first element. With the [`Shape`], it is what BLAS or faer takes. Memory between the
    /// elements belongs to others.
    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.raw.first
    }

    /// The element at `index`, if there is one.
    #[inline(always)]
    pub fn get(self, index: impl Into<[usize; N]>) -> Option<&'a T> {
        // SAFETY: it is one of the elements.
        self.raw.get(index.into()).map(|element| unsafe { &*element })
    }

    /// Its rows or its columns, as slices. An empty view has none.
    ///
    /// # Panics
    /// Unless it [is in](Shape::is_in) that order.
    #[inline]
    #[track_caller]
    pub fn lines(self, order: Order) -> impl ExactSizeIterator<Item = &'a [T]> {
        // SAFETY: a line has only its elements.
        self.raw.lines(order).map(|line| unsafe { &*line })
    }

    /// Its elements in that order, whichever it is in.
    #[inline]
    pub fn iter(self, order: Order) -> impl Iterator<Item = &'a T> {
        self.raw.indices(order).filter_map(move |index| self.get(index))
    }

    /// With its axes in reverse.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        self.with(self.raw.part((0, self.0.transposed())))
    }
}

impl<'a, T> MatrixRef<'a, T> {
    /// A part of it.
    #[inline]
    #[track_caller]
    pub fn view(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        self.with(self.raw.part(self.0.view(rows, columns)))
    }

    /// A row of a matrix that is in row order.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, row: usize) -> &'a [T] {
        // SAFETY: a line has only its elements.
        unsafe { &*self.raw.line([row, 0], Order::RowMajor) }
    }

    /// A column of a matrix that is in column order.
    #[inline(always)]
    #[track_caller]
    pub fn column(self, column: usize) -> &'a [T] {
        self.transposed().row(column)
    }
}

impl<'a, T> VolumeRef<'a, T> {
    /// A part of it.
    #[inline]
    #[track_caller]
    pub fn view(
        self,
        planes: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Self {
        self.with(self.raw.part(self.0.view(planes, rows, columns)))
    }

    /// The matrix of the elements that have `index` along `axis`.
    #[inline]
    #[track_caller]
    pub fn plane(self, axis: usize, index: usize) -> MatrixRef<'a, T> {
        self.with(self.raw.part(self.0.plane(axis, index)))
    }
}

super::impl_shape_and_index!(StridedRef);

impl<T: core::fmt::Debug, const N: usize> core::fmt::Debug for StridedRef<'_, T, N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?} ", self.extents())?;
        f.debug_list().entries(self.iter(Order::RowMajor)).finish()
    }
}
