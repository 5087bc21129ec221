//! A strided view with no lifetime and no access, from which the others are made.

use core::array::from_fn;
use core::ptr::slice_from_raw_parts_mut;

use super::{Geometry, Order, Shape};
use crate::Item;

/// What `*mut [T]` is to a slice. All that its methods give lies inside it.
pub struct RawStrided<T, const N: usize> {
    /// The element whose indices are all 0.
    pub first: *mut T,
    /// Its extents and strides.
    pub shape: Shape<N>,
}

// SAFETY: it gives other threads only pointers, to elements that they may use.
unsafe impl<T: Send + Sync, const N: usize> Sync for RawStrided<T, N> {}

impl<T, const N: usize> Copy for RawStrided<T, N> {}

impl<T, const N: usize> Clone for RawStrided<T, N> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> RawStrided<T, N> {
    /// The elements of `geometry` from `first`.
    #[inline(always)]
    pub fn new(first: *mut T, geometry: Geometry<N>) -> Self {
        const { assert!(N == 2 || N == 3, "a strided view has two or three axes") };
        RawStrided { first, shape: Shape(geometry) }
    }

    /// The same from `[extents, strides]`, as an entry point on a GPU is given them.
    #[inline(always)]
    pub fn decoded(first: *mut T, [extents, strides]: [[usize; N]; 2]) -> Self {
        Self::new(first, Geometry { extents, strides })
    }

    #[track_caller]
    pub(super) fn packed(elements: *mut [T], extents: [usize; N], order: Order) -> Self {
        let geometry = Geometry::packed(extents, order).filter(|it| it.len() == elements.len());
        Self::new(elements.cast(), geometry.expect("the extents do not match the slice's length"))
    }

    /// Tells the optimiser that it is in `order`, which it must be.
    #[inline(always)]
    pub fn known_in(mut self, order: Order) -> Self {
        self.shape.0.strides[order.axes::<N>()[0]] = 1;
        self
    }

    /// The element of a work-item, in a grid whose x runs along the lines of `order`.
    #[inline(always)]
    pub fn element_of(self, item: &Item, order: Order) -> *mut T {
        self.first.wrapping_add(item.place_among(self.steps(order)))
    }

    /// Its strides along the axes of such a grid.
    #[inline(always)]
    pub(crate) fn steps(self, order: Order) -> [usize; 3] {
        let (axes, strides) = (order.axes::<N>(), self.shape.strides());
        from_fn(|along| if along < N { strides[axes[along]] } else { 0 })
    }

    /// The line that starts at that element.
    #[inline(always)]
    pub fn line_of(self, item: &Item, order: Order) -> *mut [T] {
        slice_from_raw_parts_mut(self.element_of(item, order), item.global_size()[0])
    }

    #[inline(always)]
    pub(super) fn part<const M: usize>(self, part: (usize, Geometry<M>)) -> RawStrided<T, M> {
        RawStrided::new(self.first.wrapping_add(part.0), part.1)
    }

    #[inline(always)]
    pub(super) fn get(self, index: [usize; N]) -> Option<*mut T> {
        self.shape.0.has(index).then(|| self.first.wrapping_add(self.shape.0.offset(index)))
    }

    /// The element at `index`. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: [usize; N]) -> *mut T {
        assert!(self.shape.0.has(index), "an index is out of the bounds of the view");
        self.first.wrapping_add(self.shape.0.offset(index))
    }

    /// The first index of each line of `order`.
    #[inline]
    pub(super) fn line_starts(self, order: Order) -> impl ExactSizeIterator<Item = [usize; N]> {
        let (axes, extents) = (order.axes::<N>(), self.shape.extents());
        let count = if self.shape.is_empty() { 0 } else { self.shape.len() / extents[axes[0]] };
        (0..count).map(move |mut line| {
            let mut index = [0; N];
            for &axis in &axes[1..N - 1] {
                (index[axis], line) = (line % extents[axis], line / extents[axis]);
            }
            index[axes[N - 1]] = line;
            index
        })
    }

    /// Each index, in `order`.
    #[inline]
    pub(super) fn indices(self, order: Order) -> impl Iterator<Item = [usize; N]> {
        let along = order.axes::<N>()[0];
        self.line_starts(order).flat_map(move |mut index| {
            (0..self.shape.extents()[along]).map(move |at| {
                index[along] = at;
                index
            })
        })
    }

    /// The order whose lines have the smaller steps.
    pub(super) fn nearest_order(self) -> Order {
        let strides = self.shape.strides();
        let nearer = if strides[0] < strides[N - 1] { Order::ColumnMajor } else { Order::RowMajor };
        self.shape.order().unwrap_or(nearer)
    }

    /// The line of `order` that starts at `index`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn line(self, index: [usize; N], order: Order) -> *mut [T] {
        assert!(self.shape.is_in(order), "the view's lines in that order are not slices");
        let (along, extents) = (order.axes::<N>()[0], self.shape.extents());
        let exists = (0..N).all(|axis| axis == along || index[axis] < extents[axis]);
        assert!(exists, "the view has no such line");
        slice_from_raw_parts_mut(self.get(index).unwrap_or(self.first), extents[along])
    }

    #[inline]
    #[track_caller]
    pub(super) fn lines(self, order: Order) -> impl ExactSizeIterator<Item = *mut [T]> {
        assert!(self.shape.is_in(order), "the view's lines in that order are not slices");
        self.line_starts(order).map(move |index| self.line(index, order))
    }
}
