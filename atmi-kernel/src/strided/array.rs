//! Strided views as `ndarray`'s, and back.

use core::array::from_fn;

use ndarray::{ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder, StrideShape};

use super::{Geometry, RawStrided, StridedMut, StridedRef};

impl<const N: usize> Geometry<N>
where
    Dim<[usize; N]>: Dimension,
{
    /// That of an array, unless a stride is negative or two indices name one element.
    pub fn of_array(extents: &[usize], strides: &[isize]) -> Option<Self> {
        let extents: [usize; N] = from_fn(|axis| extents[axis]);
        let is_followed = |axis: usize| extents[axis] > 1 && !extents.contains(&0);
        let strides: [isize; N] = from_fn(|axis| if is_followed(axis) { strides[axis] } else { 1 });
        let geometry = Geometry { extents, strides: strides.map(isize::unsigned_abs) };
        (strides.iter().all(|&stride| stride > 0) && geometry.fits(usize::MAX)).then_some(geometry)
    }

    /// The same for `ndarray`, which limits even the strides that are never followed.
    pub fn for_array(&self) -> StrideShape<Dim<[usize; N]>> {
        let countable = Self::packed(self.extents, super::Order::RowMajor).map(|it| it.strides[0]);
        let count = countable.map_or(usize::MAX, |line| line * self.extents[0].max(1));
        assert!(isize::try_from(count.max(self.span())).is_ok(), "the view is too large an array");
        let (mut extents, mut strides) = (Dim::<[usize; N]>::zeros(N), Dim::<[usize; N]>::zeros(N));
        for axis in 0..N {
            extents[axis] = self.extents[axis];
            strides[axis] = self.strides[axis].min(self.span());
        }
        extents.strides(strides)
    }
}

impl<'a, T, const N: usize> StridedRef<'a, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The same elements as an array view, unless that has a negative stride or is broadcast.
    #[doc(hidden)]
    pub fn from_array(array: ArrayView<'a, T, Dim<[usize; N]>>) -> Option<Self> {
        let geometry = Geometry::of_array(array.shape(), array.strides())?;
        // SAFETY: they are the elements that the array borrows.
        Some(unsafe { Self::from_raw(RawStrided::new(array.as_ptr().cast_mut(), geometry)) })
    }

    /// The same elements as an array view.
    pub fn as_array(self) -> ArrayView<'a, T, Dim<[usize; N]>> {
        // SAFETY: they are borrowed for `'a`, and the shape is within an array's limits.
        unsafe { ArrayView::from_shape_ptr(self.0.for_array(), self.as_ptr()) }
    }
}

impl<'a, T, const N: usize> StridedMut<'a, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The same elements as an array view, unless that has a negative stride.
    #[doc(hidden)]
    pub fn from_array(mut array: ArrayViewMut<'a, T, Dim<[usize; N]>>) -> Option<Self> {
        let geometry = Geometry::of_array(array.shape(), array.strides())?;
        // SAFETY: they are the elements that the array borrows, and it is consumed.
        Some(unsafe { Self::from_raw(RawStrided::new(array.as_mut_ptr(), geometry)) })
    }

    /// The same elements as an array view.
    pub fn into_array(mut self) -> ArrayViewMut<'a, T, Dim<[usize; N]>> {
        // SAFETY: they are borrowed for `'a`, no two indices name one, and the shape is within an
        // array's limits.
        unsafe { ArrayViewMut::from_shape_ptr(self.0.for_array(), self.as_mut_ptr()) }
    }
}
