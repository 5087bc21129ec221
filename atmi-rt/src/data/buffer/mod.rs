//! Buffers, and views of their parts.

pub mod create;
pub mod guard;
pub mod immutable;
mod raw;
pub mod scope;
pub mod tasks;

pub use raw::RawView;

use super::storage::Origin;
use crate::engine::Engine;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

/// An array that tasks read and write, wherever they run.
///
/// Clones and slices share the memory, which is freed after the last of them and its last task.
/// Dropping one never blocks.
pub type Buffer<T> = View<'static, T>;

/// A [`Buffer`], or memory that is borrowed for a [`Scope`](crate::Scope).
pub struct View<'scope, T> {
    pub(crate) raw: RawView,
    scope: PhantomData<&'scope ()>,
    element: PhantomData<fn(T) -> T>,
}

impl<'scope, T> View<'scope, T> {
    /// # Safety
    ///
    /// The memory is initialised and valid for `'scope`, and `origin` says how to free it. Until
    /// then nothing else writes it or, unless it is `read_only`, reads it.
    pub(crate) unsafe fn new(
        engine: &Arc<Engine>,
        memory: *mut [T],
        origin: Origin,
        read_only: bool,
    ) -> Self
    where
        T: Send + Sync + 'static,
    {
        // SAFETY: the caller's promise.
        View::of(unsafe { RawView::new(engine, memory, origin, read_only) })
    }

    /// `raw` is flat, holds `T`s and is valid for `'scope`.
    pub(crate) fn of(raw: RawView) -> Self {
        View { raw, scope: PhantomData, element: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> &RawView {
        &self.raw
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.raw.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.raw.len == 0
    }

    /// A buffer over a part of the same memory. Tasks on parts that do not overlap are
    /// independent.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as indexing a slice does.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        use std::ops::Bound::{Excluded, Included};
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = vec![(); self.len()][bounds].len();
        let skipped = match bounds.0 {
            Included(start) => start,
            Excluded(before) => before + 1,
            _ => 0,
        };
        View::of(self.raw.part(skipped, len))
    }

    /// Its parts of `len` elements each, the last of them perhaps shorter.
    ///
    /// # Panics
    ///
    /// If `len` is zero.
    pub fn chunks(&self, len: usize) -> impl ExactSizeIterator<Item = Self> {
        let part = move |start: usize| self.slice(start..self.len().min(start.saturating_add(len)));
        (0..self.len()).step_by(len).map(part)
    }
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        View::of(self.raw.clone())
    }
}

impl<T> std::fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer<{}>[{:?}]", std::any::type_name::<T>(), self.raw.range())
    }
}
