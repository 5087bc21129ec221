//! The program's own access to a matrix or a volume.

use super::Strided;
use crate::data::buffer::guard::Claim;
use crate::error::Result;
use crate::task::kernel::call::Mode;
use atmi_kernel::{RawStrided, Shape, StridedMut, StridedRef};
use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

/// The elements of a matrix or a volume, for reading. Tasks that write any of them wait until it
/// is dropped.
pub struct StridedReadGuard<'scope, T, const N: usize> {
    /// It is not `Send`, and so neither is the guard, so that a wait behind it can be recognised.
    elements: RawStrided<T, N>,
    _claim: Claim,
    scope: PhantomData<&'scope ()>,
}

/// The same for writing. Tasks that use any of the elements wait until it is dropped.
pub struct StridedWriteGuard<'scope, T, const N: usize>(StridedReadGuard<'scope, T, N>);

impl<'scope, T, const N: usize> Strided<'scope, T, N> {
    fn guard(&self, claim: Claim) -> StridedReadGuard<'scope, T, N> {
        let elements = RawStrided::new(self.raw.operand(Mode::Read).first(), self.0);
        StridedReadGuard { elements, _claim: claim, scope: PhantomData }
    }

    fn write_guard(&self, claim: Claim) -> StridedWriteGuard<'scope, T, N> {
        StridedWriteGuard(self.guard(claim))
    }

    /// As [`View::read`](crate::View::read), for these elements and no others.
    #[track_caller]
    pub fn read(&self) -> Result<StridedReadGuard<'scope, T, N>> {
        Claim::wait(&self.raw, Mode::Read).map(|claim| self.guard(claim))
    }

    /// As [`View::write`](crate::View::write).
    #[track_caller]
    pub fn write(&self) -> Result<StridedWriteGuard<'scope, T, N>> {
        Claim::wait(&self.raw, Mode::Update).map(|claim| self.write_guard(claim))
    }

    /// As [`View::overwrite`](crate::View::overwrite).
    #[track_caller]
    pub fn overwrite(&self) -> Result<StridedWriteGuard<'scope, T, N>> {
        Claim::wait(&self.raw, Mode::Overwrite).map(|claim| self.write_guard(claim))
    }

    /// Like [`read`](Self::read), without blocking the thread.
    pub async fn read_async(&self) -> Result<StridedReadGuard<'scope, T, N>> {
        Claim::wait_async(&self.raw, Mode::Read).await.map(|claim| self.guard(claim))
    }

    /// Like [`write`](Self::write), without blocking the thread.
    pub async fn write_async(&self) -> Result<StridedWriteGuard<'scope, T, N>> {
        Claim::wait_async(&self.raw, Mode::Update).await.map(|claim| self.write_guard(claim))
    }
}

impl<T, const N: usize> StridedReadGuard<'_, T, N> {
    /// The elements, as a kernel would see them.
    pub fn as_view(&self) -> StridedRef<'_, T, N> {
        // SAFETY: earlier writers are done, and later ones wait for the guard.
        unsafe { StridedRef::from_raw(self.elements) }
    }
}

impl<T, const N: usize> StridedWriteGuard<'_, T, N> {
    /// The elements, as a kernel would see them.
    pub fn as_view_mut(&mut self) -> StridedMut<'_, T, N> {
        // SAFETY: earlier users are done, and later ones wait for the guard.
        unsafe { StridedMut::from_raw(self.0.elements) }
    }
}

impl<T, const N: usize> Deref for StridedReadGuard<'_, T, N> {
    type Target = Shape<N>;
    fn deref(&self) -> &Shape<N> {
        &self.elements.shape
    }
}

impl<'scope, T, const N: usize> Deref for StridedWriteGuard<'scope, T, N> {
    type Target = StridedReadGuard<'scope, T, N>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T, I: Into<[usize; N]>, const N: usize> Index<I> for StridedReadGuard<'_, T, N> {
    type Output = T;
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: as in `as_view`.
        unsafe { &*self.elements.at(index.into()) }
    }
}

impl<T, I: Into<[usize; N]>, const N: usize> Index<I> for StridedWriteGuard<'_, T, N> {
    type Output = T;
    #[track_caller]
    fn index(&self, index: I) -> &T {
        &self.0[index]
    }
}

impl<T, I: Into<[usize; N]>, const N: usize> IndexMut<I> for StridedWriteGuard<'_, T, N> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: as in `as_view_mut`.
        unsafe { &mut *self.0.elements.at(index.into()) }
    }
}

impl<T: std::fmt::Debug, const N: usize> std::fmt::Debug for StridedReadGuard<'_, T, N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_view().fmt(f)
    }
}

impl<T: std::fmt::Debug, const N: usize> std::fmt::Debug for StridedWriteGuard<'_, T, N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
