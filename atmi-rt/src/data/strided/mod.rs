//! Matrices and volumes: strided views of a buffer.

#[cfg(feature = "ndarray")]
mod array;
mod guard;
mod tasks;
mod tiles;

pub use guard::{StridedReadGuard, StridedWriteGuard};
pub use tiles::{Tiled, Tiles};

use super::buffer::{RawView, View};
use crate::error::{Error, Result};
use crate::task::kernel::call::{Binding, Each, Env, Mode};
use atmi_kernel::{Geometry, Order, RawStrided, Shape};
use std::marker::PhantomData;
use std::ops::{Deref, RangeBounds};

/// A 2-D view of a [`Buffer`](crate::Buffer), which a kernel takes as a `MatrixRef` or `MatrixMut`.
pub type Matrix<T> = Strided<'static, T, 2>;
/// A 3-D view of a [`Buffer`](crate::Buffer), which a kernel takes as a `VolumeRef` or `VolumeMut`.
pub type Volume<T> = Strided<'static, T, 3>;

/// A [`Matrix`] or a [`Volume`], or one that is borrowed for a [`Scope`](crate::Scope).
///
/// It shares its buffer's memory, as its clones and parts do. Tasks on views that have no element
/// in common are independent, whatever their shapes. A range that is out of bounds panics, as it
/// does for a slice.
pub struct Strided<'scope, T, const N: usize> {
    pub(crate) raw: RawView,
    shape: Shape<N>,
    like: PhantomData<View<'scope, T>>,
}

impl<'scope, T> View<'scope, T> {
    /// The same memory as a matrix, which must have as many elements.
    pub fn matrix(
        &self,
        rows: usize,
        columns: usize,
        order: Order,
    ) -> Result<Strided<'scope, T, 2>> {
        self.packed([rows, columns], order)
    }

    /// The same memory as a volume, which must have as many elements.
    pub fn volume(
        &self,
        planes: usize,
        rows: usize,
        columns: usize,
        order: Order,
    ) -> Result<Strided<'scope, T, 3>> {
        self.packed([planes, rows, columns], order)
    }

    fn packed<const N: usize>(
        &self,
        extents: [usize; N],
        order: Order,
    ) -> Result<Strided<'scope, T, N>> {
        let geometry = Geometry::packed(extents, order).filter(|it| it.len() == self.len());
        geometry.map(|geometry| Strided::new(&self.raw, (0, geometry))).ok_or_else(|| {
            Error::invalid(format!(
                "a buffer of {} elements cannot have the extents {extents:?}; slice it first",
                self.len()
            ))
        })
    }

    /// A matrix or a volume that starts at the first element and has these strides, such as one
    /// with padded lines.
    ///
    /// It fails unless the buffer is long enough, and each axis steps over all that the axes with
    /// smaller strides reach.
    pub fn strided<const N: usize>(
        &self,
        extents: [usize; N],
        strides: [usize; N],
    ) -> Result<Strided<'scope, T, N>> {
        let geometry = Geometry { extents, strides };
        let problem = match (geometry.fits(usize::MAX), geometry.fits(self.len())) {
            (_, true) => return Ok(Strided::new(&self.raw, (0, geometry))),
            (true, _) => format!("needs {} elements, and has {}", geometry.span(), self.len()),
            _ => "has lines that overlap or interleave, or is too large to count".into(),
        };
        Err(Error::invalid(format!("a view of {:?} {problem}", Shape(geometry))))
    }
}

impl<'scope, T, const N: usize> Strided<'scope, T, N> {
    /// The elements of `whole` that lie so from its element at `offset`.
    pub(crate) fn new(whole: &RawView, (offset, geometry): (usize, Geometry<N>)) -> Self {
        const { assert!(N == 2 || N == 3, "a strided view has two or three axes") };
        let raw = whole.strided(offset, geometry.resized());
        Strided { raw, shape: Shape(geometry), like: PhantomData }
    }

    /// With its axes in reverse, so that a matrix in row order is one in column order.
    pub fn transposed(&self) -> Self {
        Self::new(&self.raw, (0, self.0.transposed()))
    }

    /// Along each axis, every `steps[axis]`th index from the first.
    ///
    /// # Panics
    ///
    /// If a step is zero.
    #[track_caller]
    pub fn step_by(&self, steps: [usize; N]) -> Self {
        Self::new(&self.raw, (0, self.0.stepped(steps)))
    }

    /// Its elements as a flat buffer, in the order of memory. It fails if there are gaps.
    pub fn into_buffer(self) -> Result<View<'scope, T>> {
        if self.0.span() != self.len() {
            return Err(Error::invalid(format!(
                "a view of {:?} has gaps, so it is no flat buffer; copy it to one that has none",
                self.shape
            )));
        }
        Ok(View::of(self.raw.flat()))
    }
}

impl<T> Strided<'_, T, 2> {
    /// A part of it.
    #[track_caller]
    pub fn view(&self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        Self::new(&self.raw, self.0.view(rows, columns))
    }
}

impl<'scope, T> Strided<'scope, T, 3> {
    /// A part of it.
    #[track_caller]
    pub fn view(
        &self,
        planes: impl RangeBounds<usize>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Self {
        Self::new(&self.raw, self.0.view(planes, rows, columns))
    }

    /// The matrix of the elements that have `index` along `axis`.
    #[track_caller]
    pub fn plane(&self, axis: usize, index: usize) -> Strided<'scope, T, 2> {
        Strided::new(&self.raw, self.0.plane(axis, index))
    }
}

impl<T, const N: usize> Deref for Strided<'_, T, N> {
    type Target = Shape<N>;

    #[inline(always)]
    fn deref(&self) -> &Shape<N> {
        &self.shape
    }
}

impl<T, const N: usize> Clone for Strided<'_, T, N> {
    fn clone(&self) -> Self {
        Strided { raw: self.raw.clone(), ..*self }
    }
}

impl<T, const N: usize> std::fmt::Debug for Strided<'_, T, N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, start) = (if N == 2 { "Matrix" } else { "Volume" }, self.raw.range().start);
        write!(f, "{kind}<{}>{:?} from {start}", std::any::type_name::<T>(), self.shape)
    }
}

impl<'a> Binding<'a> {
    /// Pairs a matrix or a volume with its parameter's access.
    #[inline(always)]
    pub fn strided<T, const N: usize>(view: &'a Strided<'_, T, N>, mode: Mode, each: Each) -> Self {
        Binding { view: &view.raw, mode, each }
    }
}

impl Env<'_> {
    /// The memory of buffer argument number `buffer`, which is a matrix or a volume.
    #[inline(always)]
    pub fn strided<T, const N: usize>(&self, buffer: usize) -> RawStrided<T, N> {
        let operand = &self.operands[buffer];
        RawStrided::new(operand.first(), operand.geometry().expect("it is strided").resized())
    }
}
