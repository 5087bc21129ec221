//! A task's matrices and volumes, as a host function sees them.

use atmi_device::Address;
use atmi_kernel::Shape;
use std::marker::PhantomData;

/// A matrix or a volume in a GPU's memory, which the queued work may read.
///
/// It dereferences to its [`Shape`]. The strides are those of the GPU's copy, which may be more
/// compact than the host's.
pub struct DeviceStrided<'a, T, const N: usize> {
    address: Address,
    shape: Shape<N>,
    elements: PhantomData<&'a [T]>,
}

/// The same, for work that may also write it.
pub struct DeviceStridedMut<'a, T, const N: usize>(
    pub(super) DeviceStrided<'a, T, N>,
    PhantomData<&'a mut [T]>,
);

/// What a host function is given for a `MatrixRef<T>`.
pub type DeviceMatrix<'a, T> = DeviceStrided<'a, T, 2>;

/// What a host function is given for a `MatrixMut<T>`.
pub type DeviceMatrixMut<'a, T> = DeviceStridedMut<'a, T, 2>;

impl<T, const N: usize> DeviceStrided<'_, T, N> {
    /// The device pointer to the first element.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::with_exposed_provenance(self.address as usize)
    }
}

impl<T, const N: usize> Clone for DeviceStrided<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for DeviceStrided<'_, T, N> {}

impl<T, const N: usize> std::ops::Deref for DeviceStrided<'_, T, N> {
    type Target = Shape<N>;

    fn deref(&self) -> &Shape<N> {
        &self.shape
    }
}

impl<T, const N: usize> DeviceStridedMut<'_, T, N> {
    pub(super) fn new(address: Address, shape: Shape<N>) -> Self {
        DeviceStridedMut(DeviceStrided { address, shape, elements: PhantomData }, PhantomData)
    }

    /// The device pointer to the first element, for writing.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }
}

impl<'a, T, const N: usize> std::ops::Deref for DeviceStridedMut<'a, T, N> {
    type Target = DeviceStrided<'a, T, N>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
