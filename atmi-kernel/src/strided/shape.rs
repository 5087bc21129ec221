//! What every kind of strided view can say of itself.

use super::{Geometry, Order};

/// The extents and strides of a matrix or a volume. Every view of one dereferences to this.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape<const N: usize>(#[doc(hidden)] pub Geometry<N>);

impl<const N: usize> Shape<N> {
    /// How many indices each axis has: `[rows, columns]`, or `[planes, rows, columns]`.
    #[inline(always)]
    pub fn extents(&self) -> [usize; N] {
        self.0.extents
    }

    /// For each axis, the elements in memory from one index to the next.
    #[inline(always)]
    pub fn strides(&self) -> [usize; N] {
        self.0.strides
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether its lines in that order are slices. A single row or column may be in both orders.
    #[inline(always)]
    pub fn is_in(&self, order: Order) -> bool {
        self.0.is_in(order)
    }

    /// The order that it [is in](Self::is_in). A view that steps along its lines has none.
    #[inline(always)]
    pub fn order(&self) -> Option<Order> {
        self.0.order()
    }
}

impl Shape<2> {
    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.0.extents[0]
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.0.extents[1]
    }

    /// The elements from one line to the next, if it is in that order. BLAS calls this the leading
    /// dimension.
    #[inline(always)]
    pub fn stride(&self, order: Order) -> Option<usize> {
        self.is_in(order).then(|| self.0.leading(order))
    }
}

impl<const N: usize> core::fmt::Debug for Shape<N> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?} with strides {:?}", self.0.extents, self.0.strides)
    }
}
