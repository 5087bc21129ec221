//! A view without its element type, as the runtime sees it.

use crate::data::footprint::Footprint;
use crate::data::storage::{Origin, Storage};
use crate::engine::Engine;
use crate::order::{Access, Regions};
use crate::sched::Id;
use crate::task::kernel::call::Mode;
use crate::task::record::Operand;
use atmi_kernel::Geometry;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::*};

/// A counted handle to some elements of a storage, of any type.
pub struct RawView {
    storage: NonNull<Storage>,
    /// These two are copied from the storage, so that a launch need not touch that.
    regions: NonNull<Regions>,
    engine: *const Engine,
    address: *mut u8,
    start: usize,
    /// From its first element to its last, gaps included.
    pub(super) len: usize,
    /// If it is a matrix or a volume.
    strides: Option<Arc<Strides>>,
    /// Where the storage's regions last found `start`.
    hint: AtomicU32,
    read_only: bool,
    /// It is flat and has all the elements, and there are some.
    whole: bool,
}

/// A launch on a whole buffer does not look as far as the footprint.
#[derive(PartialEq)]
#[repr(C)]
struct Strides {
    whole: bool,
    geometry: Geometry,
    footprint: Footprint,
}

// SAFETY: it acts as an `Arc<Storage>`.
unsafe impl Send for RawView {}
// SAFETY: as above.
unsafe impl Sync for RawView {}

impl RawView {
    /// All of a new storage.
    ///
    /// # Safety
    ///
    /// As for [`View::new`](super::View::new).
    pub(super) unsafe fn new<T>(
        engine: &Arc<Engine>,
        memory: *mut [T],
        origin: Origin,
        read_only: bool,
    ) -> Self {
        let (storage, hint) = (Storage::new(engine, memory, origin), 0.into());
        RawView {
            storage,
            // SAFETY: it is new.
            regions: unsafe { storage.as_ref() }.regions,
            engine: Arc::as_ptr(engine),
            whole: !memory.is_empty(),
            address: memory.cast(),
            start: 0,
            len: memory.len(),
            strides: None,
            hint,
            read_only,
        }
    }

    #[inline(always)]
    pub fn storage(&self) -> &Storage {
        // SAFETY: this handle keeps it alive.
        unsafe { self.storage.as_ref() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.geometry().map_or(self.len, Geometry::len)
    }

    #[inline(always)]
    pub fn geometry(&self) -> Option<&Geometry> {
        self.strides.as_ref().map(|strides| &strides.geometry)
    }

    pub fn footprint(&self) -> Footprint {
        self.strides.as_ref().map_or_else(|| self.range().into(), |strides| strides.footprint)
    }

    /// From its first element to its last, gaps included.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    pub fn size(&self) -> usize {
        self.len() * self.storage().element.size()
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
        self.reaches(other) && self.shares_elements(other)
    }

    #[inline(never)]
    fn shares_elements(&self, other: &RawView) -> bool {
        self.footprint().overlaps(&other.footprint())
    }

    /// Whether the two overlap if their gaps count.
    #[inline(always)]
    pub fn reaches(&self, other: &RawView) -> bool {
        self.storage == other.storage
            && self.start.max(other.start) < self.range().end.min(other.range().end)
    }

    /// That of a matrix or a volume points into this view, or into any clone of it.
    #[inline(always)]
    pub fn operand(&self, mode: Mode) -> Operand {
        let flat = self.flat_operand(mode);
        // SAFETY: as for its storage, whoever keeps an operand keeps what it points to.
        self.geometry().map_or(flat, |geometry| unsafe { flat.with_geometry(geometry) })
    }

    /// The same, for a view that is known to be flat.
    #[inline(always)]
    pub fn flat_operand(&self, mode: Mode) -> Operand {
        Operand::new(self.storage.as_ptr(), mode, self.address, self.len)
    }

    /// Its storage's regions, if it is all of that. They stay where they are while it lives.
    pub fn whole_regions(&self) -> Option<NonNull<Regions>> {
        self.whole.then_some(self.regions)
    }

    /// Notes an access. True if the view is strided, or the buffer may have copies on a GPU.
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
        let Some(Strides { whole, footprint, .. }) = self.strides.as_deref() else {
            return regions.add(self.range(), self.storage().len, &self.hint, &mut access);
        };
        if !(*whole && regions.add_whole(&mut access)) {
            regions.add_strided(footprint, self.storage().len, &self.hint, &mut access);
        }
        true
    }

    /// Whether the buffer may have copies on a GPU. This does not touch the storage.
    ///
    /// # Safety
    ///
    /// The launch lock of its runtime is held.
    #[inline(always)]
    pub unsafe fn roams(&self) -> bool {
        // SAFETY: the caller's promise, and this handle keeps the regions on their shelf.
        unsafe { self.regions.as_ref() }.roams()
    }

    /// A flat view of `len` elements, after the first `skipped` of its range.
    pub(super) fn part(&self, skipped: usize, len: usize) -> RawView {
        self.within_storage(self.start + skipped..self.start + skipped + len)
    }

    /// A flat view of any elements of its storage.
    pub fn within_storage(&self, Range { start, end }: Range<usize>) -> RawView {
        let (storage, len) = (self.storage(), end - start);
        assert!(end <= storage.len);
        storage.handles.fetch_add(1, Relaxed);
        let (address, whole) = (storage.address_of(start), len > 0 && len == storage.len);
        RawView { address, start, len, whole, strides: None, hint: 0.into(), ..*self }
    }

    /// Uses the other's strides if they are equal, which spares each launch a cache miss.
    pub fn share_strides(&mut self, other: &RawView) {
        if self.strides == other.strides {
            self.strides.clone_from(&other.strides);
        }
    }

    /// A flat view of its range.
    pub fn flat(&self) -> RawView {
        self.part(0, self.len)
    }

    /// Those of its elements that lie so from the one at `offset`.
    pub fn strided(&self, offset: usize, geometry: Geometry) -> RawView {
        let mut part = self.part(offset, geometry.span());
        let footprint = Footprint::new(part.start, &geometry);
        let whole = std::mem::take(&mut part.whole) && footprint.is_contiguous();
        part.strides = Some(Arc::new(Strides { whole, geometry, footprint }));
        part
    }

    pub fn slice<T>(&self) -> *mut [T] {
        self.flat_operand(Mode::Read).slice()
    }

    /// The storage, if this is its only handle.
    pub fn unique(&mut self) -> Option<NonNull<Storage>> {
        (self.storage().handles.load(Acquire) == 1).then_some(self.storage)
    }
}

impl Clone for RawView {
    fn clone(&self) -> Self {
        self.storage().handles.fetch_add(1, Relaxed);
        RawView { hint: self.hint.load(Relaxed).into(), strides: self.strides.clone(), ..*self }
    }
}

impl Drop for RawView {
    fn drop(&mut self) {
        if self.storage().handles.fetch_sub(1, Release) == 1 {
            // Not a fence, which the thread sanitizer cannot follow.
            self.storage().handles.load(Acquire);
            // SAFETY: that was the last handle.
            unsafe { Storage::free(self.storage) }
        }
    }
}
