//! A task's buffers, as a host function sees them.

use super::strided::{DeviceStrided, DeviceStridedMut};
use crate::task::record::Operand;
use atmi_device::Address;
use atmi_kernel::{Geometry, Shape};
use smallvec::SmallVec;
use std::marker::PhantomData;

/// Elements in a GPU's memory, which the queued work may read. The host cannot follow the pointer.
pub struct DeviceSlice<'a, T> {
    address: Address,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

/// Elements in a GPU's memory, which the queued work may read and write.
pub struct DeviceSliceMut<'a, T>(DeviceSlice<'a, T>, PhantomData<&'a mut [T]>);

impl<T> DeviceSlice<'_, T> {
    /// The device pointer to the first element. Cast it to `u64` for a `CUdeviceptr`.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::with_exposed_provenance(self.address as usize)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none. The pointer is then not null, but leads nowhere.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T> Clone for DeviceSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceSlice<'_, T> {}

impl<T> DeviceSliceMut<'_, T> {
    pub(crate) fn new(address: Address, len: usize) -> Self {
        DeviceSliceMut(DeviceSlice { address, len, elements: PhantomData }, PhantomData)
    }

    /// The device pointer to the first element, for writing.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }
}

impl<'a, T> std::ops::Deref for DeviceSliceMut<'a, T> {
    type Target = DeviceSlice<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Where each buffer of a task is on its GPU, and its length and its geometry there.
pub struct Views(SmallVec<[(Address, usize, Option<Geometry>); 4]>);

impl Views {
    /// `geometries` is by buffer, and may end after the last matrix or volume.
    pub(crate) fn new(
        operands: &[Operand],
        addresses: &[Address],
        geometries: &[Geometry],
    ) -> Self {
        let view = |at: usize| (addresses[at], operands[at].len(), geometries.get(at).copied());
        Views((0..operands.len()).map(view).collect())
    }

    /// The geometry of buffer argument number `buffer`, a matrix or a volume.
    pub fn geometry<const N: usize>(&self, buffer: usize) -> Geometry<N> {
        self.0[buffer].2.expect("the buffer is strided").resized()
    }

    /// That matrix or volume, which holds `T`s.
    pub fn strided<T, const N: usize>(&self, buffer: usize) -> DeviceStrided<'_, T, N> {
        self.strided_mut(buffer).0
    }

    /// The same, for one that the task writes.
    pub fn strided_mut<T, const N: usize>(&self, buffer: usize) -> DeviceStridedMut<'_, T, N> {
        DeviceStridedMut::new(self.0[buffer].0, Shape(self.geometry(buffer)))
    }

    /// Buffer argument number `buffer`, which holds `T`s.
    pub fn slice<T>(&self, buffer: usize) -> DeviceSlice<'_, T> {
        self.slice_mut(buffer).0
    }

    /// The same, for one that the task writes.
    pub fn slice_mut<T>(&self, buffer: usize) -> DeviceSliceMut<'_, T> {
        let (address, len, _) = self.0[buffer];
        DeviceSliceMut::new(address, len)
    }
}
