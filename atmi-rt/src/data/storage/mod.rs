//! The memory behind a buffer and all its views.

pub mod ballast;
mod causes;
mod poison;

use super::footprint::Footprint;
use super::replicas::Replicas;
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::placement::usage::Usage;
use crate::order::Regions;
use crate::sched::Id;
use crate::sched::log::Locked;
use crate::sched::wait::frame::Frame;
use crate::task::kernel::builtin::{chore, when_done};
use crate::task::kernel::call::Mode;
use parking_lot::Mutex;
use poison::Poison;
use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

/// Who owns the host memory.
#[derive(Clone, Copy)]
pub enum Origin {
    /// A `Vec`, with its capacity, the function that drops it, and whether it began as zeros.
    Vec { capacity: usize, free: unsafe fn(*mut u8, usize, usize), zeroed: bool },
    /// The back end of that GPU.
    Pinned(usize),
    /// The program, which has lent it to a scope or taken it back.
    Program,
}

pub struct Storage {
    /// On the engine's shelf, and guarded by the launch lock.
    pub regions: NonNull<Regions>,
    /// Set, under the launch lock, by the first task that may run on a GPU.
    replicas: OnceLock<Arc<Replicas>>,
    pub len: usize,
    pub engine: Arc<Engine>,
    /// Views and guards. Tasks are not counted: the free follows them.
    pub handles: AtomicUsize,
    pub base: *mut u8,
    pub element: Layout,
    pub origin: Origin,
    pub usage: Usage,
    poison: OnceLock<Box<Mutex<Poison>>>,
    pub packs: OnceLock<Box<crate::family::pack::Packs>>,
    /// If it is distributed over ranks. This keeps its memory.
    pub mark: Option<crate::ranks::Mark>,
}

// SAFETY: elements are `Send` and `Sync`, and `regions` is reached only under the launch lock.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    /// With one handle.
    pub fn new<T>(engine: &Arc<Engine>, memory: *mut [T], origin: Origin) -> NonNull<Storage> {
        let storage = Storage {
            regions: engine.pool.log.lock().shelf.take(),
            replicas: OnceLock::new(),
            len: memory.len(),
            engine: engine.clone(),
            handles: 1.into(),
            base: memory.cast(),
            element: Layout::new::<T>(),
            origin,
            usage: Usage::default(),
            poison: OnceLock::new(),
            packs: OnceLock::new(),
            mark: None,
        };
        Box::leak(Box::new(storage)).into()
    }

    /// Elements without a size get addresses a byte apart, which are never followed.
    fn stride(&self) -> usize {
        self.element.size().max(1)
    }

    pub fn address_of(&self, index: usize) -> *mut u8 {
        self.base.wrapping_add(index * self.stride())
    }

    pub fn index_of(&self, address: *mut u8) -> usize {
        let offset = address.addr().wrapping_sub(self.base.addr());
        if offset == 0 { 0 } else { offset / self.stride() }
    }

    pub fn bytes(&self, elements: Range<usize>) -> Range<usize> {
        elements.start * self.element.size()..elements.end * self.element.size()
    }

    /// # Safety
    ///
    /// The launch lock of its runtime is held until the reference is dropped.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn regions(&self) -> &mut Regions {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.regions.as_ptr() }
    }

    pub fn is_roaming(&self) -> bool {
        self.replicas.get().is_some()
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned(_))
    }

    pub fn replicas(&self) -> Option<&Arc<Replicas>> {
        self.replicas.get()
    }

    /// Lets it have copies on GPUs. Every later task looks where the data is.
    ///
    /// # Safety
    ///
    /// The launch lock of its runtime is held.
    pub unsafe fn roam(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.roam_for(Id::MAX) }
    }

    /// The same, but only until the task `roamer` is done and [`stay_home`](Self::stay_home).
    ///
    /// # Safety
    ///
    /// As for [`roam`](Self::roam).
    #[inline]
    pub unsafe fn roam_for(&self, roamer: Id) {
        // SAFETY: the caller's promise.
        let regions = unsafe { self.regions() };
        self.replicas.get_or_init(|| {
            let began_as_zeros = matches!(self.origin, Origin::Vec { zeroed: true, .. });
            let zeros = began_as_zeros && regions.is_untouched();
            Arc::new(Replicas::new(self.base, self.bytes(0..self.len).end, zeros))
        });
        regions.roam(self.len, roamer);
    }

    /// Spares later tasks the look where the data is, if it is all on the host and no task that is
    /// unfinished may take it elsewhere. What GPUs hold of it goes stale, so a large buffer, for
    /// which the look is nothing, stays as it is.
    pub fn stay_home(&self, locked: &Locked<'_>) {
        const LARGE: usize = 4 << 20;
        if let Some(replicas) = self.replicas().filter(|_| self.bytes(0..self.len).end < LARGE) {
            // SAFETY: the caller passes its runtime's lock.
            unsafe { self.regions() }
                .stop_roaming(locked.pages.low, || replicas.lock().rest(&self.engine));
        }
    }

    /// Readies elements for a use on the host whose predecessors are done.
    pub fn bring_home(&self, elements: impl Into<Footprint>, mode: Mode) -> Result<()> {
        self.replicas().map_or(Ok(()), |replicas| {
            let task = Frame::innermost(|frame| {
                Frame::within(frame, &self.engine.pool).next().map(|it| it.id)
            });
            replicas.bring_home(
                &self.engine,
                &elements.into().scaled(self.element.size()),
                mode,
                task.unwrap_or(0),
            )
        })
    }

    /// Tells placement of a use of so many elements that could only be the host's.
    #[inline]
    pub fn note_host_use(&self, elements: usize, mode: Mode) {
        self.usage.note_host(&self.engine.notices, elements * self.element.size(), mode);
    }

    /// Its unfinished users, or tasks that follow them all.
    pub fn users(&self, locked: &Locked<'_>) -> Vec<crate::sched::Id> {
        // SAFETY: the caller passes its runtime's lock.
        unsafe { self.regions() }.last_users().filter(|&id| !locked.slots().is_done(id)).collect()
    }

    /// Frees it now if that is quick, and otherwise in a task after its last use.
    ///
    /// # Safety
    ///
    /// It came from [`new`](Self::new), and has no handle left.
    pub unsafe fn free(storage: NonNull<Storage>) {
        struct Doomed(NonNull<Storage>);
        // SAFETY: a storage is `Send`.
        unsafe impl Send for Doomed {}
        impl Doomed {
            fn free(self) {
                // SAFETY: it has no handle, and every task that used it is done.
                drop(unsafe { Box::from_raw(self.0.as_ptr()) });
            }

            fn free_ballast(self, bytes: usize) {
                // SAFETY: it is not freed yet.
                unsafe { self.0.as_ref() }.engine.ballast.shed(bytes);
                self.free();
            }
        }

        // SAFETY: the caller's promise.
        let (this, doomed) = (unsafe { storage.as_ref() }, Doomed(storage));
        this.mark.as_ref().inspect(|mark| mark.sever());
        let engine = this.engine.clone();
        let mut locked = engine.pool.log.lock();
        let users = this.users(&locked);
        // `wait_all` leaves out a deferred task, but would wait for a free that follows it.
        if let Some(&deferred) = users.iter().find(|&&id| engine.pool.holds.contains(id)) {
            drop(locked);
            let doomed = Mutex::new(Some(doomed));
            when_done(&engine, deferred, move |_| {
                // SAFETY: it still has no handle, and is taken once.
                doomed.lock().take().inspect(|doomed| unsafe { Storage::free(doomed.0) });
            });
            return;
        }
        // SAFETY: only launches and handles reach the regions, and it has no handle left.
        unsafe { locked.shelf.put_back(this.regions) };
        // A driver's free may wait for the GPU.
        let slow =
            this.is_pinned() || this.replicas().is_some_and(|replicas| replicas.is_tracked());
        if users.is_empty() && !slow {
            drop(locked);
            return doomed.free();
        }
        locked.edges.extend(users);
        let is_owned = !matches!(this.origin, Origin::Program);
        let bytes = if is_owned { this.bytes(0..this.len).end } else { 0 };
        locked.pages.crowded |= engine.ballast.add(bytes);
        chore(&engine, locked, move || {
            doomed.free_ballast(bytes);
            Ok(())
        });
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.replicas().inspect(|replicas| replicas.release(&self.engine));
        if self.poison.get().is_some() {
            self.change_poison(|poison| *poison = Poison::default());
        }
        // SAFETY: the memory came from there, and nothing uses it any more.
        unsafe {
            match self.origin {
                Origin::Vec { capacity, free, .. } => free(self.base, self.len, capacity),
                Origin::Pinned(gpu) => {
                    self.engine.gpus[gpu].device.free_pinned(NonNull::new_unchecked(self.base));
                }
                Origin::Program => {}
            }
        }
    }
}
