//! `ndarray`'s arrays in and out, with no copy.

use super::{Strided, StridedReadGuard, StridedWriteGuard};
use crate::data::buffer::Buffer;
use crate::data::buffer::scope::Scope;
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use atmi_kernel::{Geometry, StridedMut, StridedRef};
use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension};

fn unsuitable(strides: &[isize]) -> Error {
    Error::invalid(format!(
        "an array with the strides {strides:?} is reversed or broadcast; \
         call `as_standard_layout` on it first"
    ))
}

impl Runtime {
    /// Makes a [`Matrix`](super::Matrix) or a [`Volume`](super::Volume) of an array's memory, with
    /// no copy. It fails if a stride is negative.
    pub fn array<T: Send + Sync + 'static, const N: usize>(
        &self,
        array: Array<T, Dim<[usize; N]>>,
    ) -> Result<Strided<'static, T, N>>
    where
        Dim<[usize; N]>: Dimension,
    {
        let geometry = Geometry::of_array(array.shape(), array.strides());
        let geometry = geometry.ok_or_else(|| unsuitable(array.strides()))?;
        let (elements, first) = array.into_raw_vec_and_offset();
        self.buffer(elements)
            .slice(first.unwrap_or(0)..)
            .strided(geometry.extents, geometry.strides)
    }
}

impl<T, const N: usize> Strided<'static, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// As [`Buffer::into_vec`], for an array with the same extents and strides. It needs the only
    /// view of the memory.
    pub fn into_array(self) -> Result<Array<T, Dim<[usize; N]>>> {
        let (shape, span) = (self.0.for_array(), Buffer::<T>::of(self.raw.flat()));
        drop(self);
        Ok(Array::from_shape_vec(shape, span.into_vec()?).expect("the view fits its span"))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// A matrix or a volume over an array view that tasks only read. It fails if the view has a
    /// negative stride or is broadcast.
    pub fn borrow_array<T: Send + Sync + 'static, const N: usize>(
        &'scope self,
        array: ArrayView<'scope, T, Dim<[usize; N]>>,
    ) -> Result<Strided<'scope, T, N>>
    where
        Dim<[usize; N]>: Dimension,
    {
        let view = StridedRef::from_array(array).ok_or_else(|| unsuitable(array.strides()))?;
        Ok(self.borrow_strided(view))
    }

    /// The same for writing. When the scope ends, the array holds what the tasks wrote.
    pub fn borrow_array_mut<T: Send + Sync + 'static, const N: usize>(
        &'scope self,
        array: ArrayViewMut<'scope, T, Dim<[usize; N]>>,
    ) -> Result<Strided<'scope, T, N>>
    where
        Dim<[usize; N]>: Dimension,
    {
        let strides: [isize; N] = std::array::from_fn(|axis| array.strides()[axis]);
        let view = StridedMut::from_array(array).ok_or_else(|| unsuitable(&strides))?;
        Ok(self.borrow_strided_mut(view))
    }
}

impl<T, const N: usize> StridedReadGuard<'_, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The elements as an array view.
    pub fn as_array(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        self.as_view().as_array()
    }
}

impl<T, const N: usize> StridedWriteGuard<'_, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The elements as an array view.
    pub fn as_array_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        self.as_view_mut().into_array()
    }
}
