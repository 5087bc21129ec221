//! Buffers, and views of their parts.

use super::storage::{Origin, Storage};
use crate::engine::Engine;
use crate::order::{Access, Regions};
use crate::sched::Id;
use crate::task::call::Mode;
use crate::task::record::Operand;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::*, fence};

/// A counted handle to some elements of a storage, of any type.
pub struct RawView {
    storage: NonNull<Storage>,
    /// These two are copied from the storage, so that a launch need not touch that.
    regions: NonNull<Regions>,
    engine: *const Engine,
    address: *mut u8,
    start: usize,
    len: usize,
    /// Where the storage's regions last found `start`.
    hint: AtomicU32,
    read_only: bool,
    /// It has all the elements, and there are some.
    whole: bool,
}

// SAFETY: it acts as an `Arc<Storage>`.
unsafe impl Send for RawView {}
// SAFETY: as above.
unsafe impl Sync for RawView {}

impl RawView {
    #[inline(always)]
    pub fn storage(&self) -> &Storage {
        // SAFETY: this handle keeps it alive.
        unsafe { self.storage.as_ref() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    pub fn size(&self) -> usize {
        self.len * self.storage().element.size()
    }

    #[inline(always)]
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    #[inline(always)]
    pub fn belongs_to(&self, engine: &Engine) -> bool {
        std::ptr::eq(self.engine, engine)
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &RawView) -> bool {
        self.storage == other.storage
            && self.start.max(other.start) < self.range().end.min(other.range().end)
    }

    #[inline(always)]
    pub fn operand(&self, mode: Mode) -> Operand {
        Operand::new(self.storage.as_ptr(), mode, self.address, self.len)
    }

    /// Notes an access. True if the buffer may have copies on a GPU.
    ///
    /// # Safety
    ///
    /// The launch lock of its runtime is held.
    #[inline(always)]
    pub unsafe fn order(&self, access: &mut Access<'_, impl Fn(Id) -> bool + Copy>) -> bool {
        // SAFETY: the caller's promise, and this handle keeps the regions on their shelf.
        self.order_within(unsafe { &mut *self.regions.as_ptr() }, access)
    }

    /// The same, in any regions that stand for its storage.
    #[inline(always)]
    pub fn order_within(
        &self,
        regions: &mut Regions,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) -> bool {
        !(self.whole && regions.add_whole(access)) && self.order_part(regions, access.by_value())
    }

    #[inline(never)]
    fn order_part(
        &self,
        regions: &mut Regions,
        mut access: Access<'_, impl Fn(Id) -> bool + Copy>,
    ) -> bool {
        regions.add(self.range(), self.storage().len, &self.hint, &mut access)
    }

    pub fn slice<T>(&self) -> *mut [T] {
        self.operand(Mode::Read).slice()
    }

    /// The storage, if this is its only handle.
    pub fn unique(&mut self) -> Option<NonNull<Storage>> {
        (self.storage().handles.load(Acquire) == 1).then_some(self.storage)
    }
}

impl Clone for RawView {
    fn clone(&self) -> Self {
        self.storage().handles.fetch_add(1, Relaxed);
        RawView { hint: self.hint.load(Relaxed).into(), ..*self }
    }
}

impl Drop for RawView {
    fn drop(&mut self) {
        if self.storage().handles.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            // SAFETY: that was the last handle.
            unsafe { Storage::free(self.storage) }
        }
    }
}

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
        let (storage, hint) = (Storage::new(engine, memory, origin), 0.into());
        let raw = RawView {
            storage,
            // SAFETY: it is new.
            regions: unsafe { storage.as_ref() }.regions,
            engine: Arc::as_ptr(engine),
            whole: !memory.is_empty(),
            address: memory.cast(),
            start: 0,
            len: memory.len(),
            hint,
            read_only,
        };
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
        let mut raw = self.raw.clone();
        (raw.start, raw.len) = (raw.start + skipped, len);
        raw.whole &= len == self.len();
        raw.address = raw.storage().address_of(raw.start);
        View { raw, scope: PhantomData, element: PhantomData }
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
        View { raw: self.raw.clone(), scope: PhantomData, element: PhantomData }
    }
}

impl<T> std::fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer<{}>[{:?}]", std::any::type_name::<T>(), self.raw.range())
    }
}
