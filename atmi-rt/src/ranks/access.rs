//! Tagged buffers, and how a step uses them.

use super::Host;
use crate::data::buffer::{Buffer, RawView, View};
use crate::data::storage::Origin;
use crate::data::strided::Strided;
use crate::sched::wait::holds::Hold;
use crate::task::kernel::call::Mode;
use bytemuck::Pod;
use parking_lot::Mutex;
use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What a distributed storage has.
pub struct Mark {
    tag: Box<dyn Any + Send + Sync>,
    /// Spares each launch a virtual call for each buffer.
    tag_type: TypeId,
    weak: WeakBuffer,
}

impl Mark {
    #[inline(always)]
    pub fn tag<T: Any>(&self) -> Option<&T> {
        let tag = std::ptr::from_ref(&*self.tag).cast();
        // SAFETY: it has that type.
        (self.tag_type == TypeId::of::<T>()).then(|| unsafe { &*tag })
    }

    /// Comes before a storage that has no handle left is freed.
    pub fn sever(&self) {
        self.weak.0.lock().take();
    }
}

/// A handle to all of a buffer that does not keep it.
#[derive(Clone, Default)]
pub struct WeakBuffer(Arc<Mutex<Option<ManuallyDrop<RawView>>>>);

impl WeakBuffer {
    pub fn is_alive(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn upgrade(&self) -> Option<AnyBuffer> {
        // The storage stays until it has been severed, under this lock.
        let uncounted = self.0.lock();
        let view: &RawView = uncounted.as_ref()?;
        let more = |handles: usize| (handles > 0).then_some(handles + 1);
        view.storage().handles.fetch_update(Relaxed, Relaxed, more).ok()?;
        // SAFETY: the copy has just been counted, and a flat view owns nothing else.
        Some(AnyBuffer(unsafe { std::ptr::read(view) }))
    }
}

/// A buffer of any type.
pub struct AnyBuffer(RawView);

impl AnyBuffer {
    pub fn access(&self) -> Access<'_> {
        Access { view: &self.0, mode: Mode::Read }
    }

    /// Whether the program holds a guard of any part of it.
    pub fn is_guarded(&self) -> bool {
        let (storage, pool) = (self.0.storage(), &self.0.storage().engine.pool);
        let users = storage.users(&pool.log.lock());
        users.into_iter().any(|id| matches!(pool.holds.get(id), Some(Hold::Guard { .. })))
    }
}

/// A buffer argument. Its ranges count from the start of the whole buffer.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(super) view: &'a RawView,
    pub(super) mode: Mode,
}

impl<'a, T> From<&'a View<'_, T>> for Access<'a> {
    fn from(view: &'a View<'_, T>) -> Self {
        Access { view: &view.raw, mode: Mode::Read }
    }
}

impl<'a, T, const N: usize> From<&'a Strided<'_, T, N>> for Access<'a> {
    fn from(view: &'a Strided<'_, T, N>) -> Self {
        Access { view: &view.raw, mode: Mode::Read }
    }
}

impl<'a> Access<'a> {
    #[inline]
    pub fn tag<T: Any>(self) -> Option<&'a T> {
        self.view.storage().mark.as_ref()?.tag()
    }

    #[inline]
    pub fn mode(self) -> Mode {
        self.mode
    }

    /// Whether it can change `Pod` elements.
    #[inline]
    pub fn changes(self) -> bool {
        self.mode.is_exclusive()
    }

    #[inline]
    pub fn first(self) -> Option<usize> {
        self.view.range().next()
    }

    /// Its elements, if it has some and no gaps.
    #[inline(always)]
    pub fn adjacent(self) -> Option<Range<usize>> {
        let range = self.view.range();
        (self.view.len() == range.end - range.start && !range.is_empty()).then_some(range)
    }

    /// Calls `visit` with each run of adjacent elements.
    #[inline]
    pub fn for_each_run(self, mut visit: impl FnMut(Range<usize>)) {
        match self.adjacent() {
            Some(run) => visit(run),
            None => self.view.footprint().runs().for_each(visit),
        }
    }

    pub fn downgrade(self) -> WeakBuffer {
        self.view.storage().mark.as_ref().map(|mark| mark.weak.clone()).unwrap_or_default()
    }
}

impl Host {
    /// Makes a distributed buffer.
    ///
    /// # Safety
    ///
    /// The memory is initialised, is valid until `tag` is dropped, and has no other user.
    pub unsafe fn adopt<T: Pod + Send + Sync>(
        &self,
        memory: *mut [T],
        tag: impl Any + Send + Sync,
    ) -> Buffer<T> {
        // SAFETY: the caller's promise, and the storage drops its mark last.
        let mut view = unsafe { View::new(&self.0.arc(), memory, Origin::Program, false) };
        // SAFETY: the copy is never dropped, and is counted before it is used.
        let uncounted = ManuallyDrop::new(unsafe { std::ptr::read(&view.raw) });
        let weak = WeakBuffer(Arc::new(Some(uncounted).into()));
        let mut storage = view.raw.unique().expect("it is new");
        // SAFETY: nothing else can reach it yet.
        unsafe { storage.as_mut() }.mark =
            Some(Mark { tag_type: tag.type_id(), tag: Box::new(tag), weak });
        view
    }
}
