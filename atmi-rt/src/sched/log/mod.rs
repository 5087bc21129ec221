//! The log: every task in launch order, with the ids of its predecessors.
//!
//! A launch takes one spin lock, appends an entry and publishes the tail. It touches no other
//! task and counts no references. Chunks are reused under the same lock, so its holder may read
//! the edges of any unfinished task, as the task's owner may at any time.

pub mod pages;
pub mod rivals;
pub mod slots;
pub mod throttle;

use crate::engine::Engine;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use crate::sync::prefetch_write;
use crate::task::outcome::ledger::Share;
use crossbeam_utils::CachePadded;
use pages::{MOST_PAGES, Page, Pages, WRITE_AHEAD};
use rivals::Rivals;
use slots::{CHUNK, Id, Slots, Taken, index};
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::Weak;

/// The first id. Zero is thus below every watermark.
pub const FIRST: Id = CHUNK;

/// So many edges are copied whatever their number, which spares a branch that is hard to predict.
pub const FEW_EDGES: usize = 8;

/// An entry is this, then the edges, then the body.
#[repr(C, align(8))]
struct Head {
    edges: u32,
    note: u32,
}

/// A task's bytes in the log.
#[derive(Clone, Copy)]
pub struct Entry(*mut Head);

impl Entry {
    #[inline(always)]
    pub fn of(task: Taken<'_>) -> Entry {
        Entry::at(task.entry())
    }

    #[inline(always)]
    pub fn at(address: *mut u8) -> Entry {
        Entry(address.cast())
    }

    /// # Safety
    ///
    /// For this and the other methods, the chunk is not reused meanwhile.
    #[inline(always)]
    pub unsafe fn edges<'a>(self) -> &'a [Id] {
        // SAFETY: `append` wrote that many ids after the head, and nobody changes them.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast(), (*self.0).edges as usize) }
    }

    /// The note and the body that the launcher gave.
    ///
    /// # Safety
    ///
    /// See [`edges`](Self::edges).
    #[inline(always)]
    pub unsafe fn body(self) -> (u32, *mut u8) {
        // SAFETY: the body follows the edges, within the same block.
        unsafe { ((*self.0).note, self.0.add(1).cast::<Id>().add((*self.0).edges as usize).cast()) }
    }
}

/// A `wait_all` in progress.
pub struct Join {
    pub token: usize,
    /// The tail when it began.
    pub origin: Id,
    /// Past the last task that it waits for. Descendants of the earlier tasks raise it.
    pub end: Id,
}

/// What the launch lock guards.
pub struct Writer {
    /// The id of the next task.
    pub next: Id,
    /// The predecessors of the next task.
    pub edges: Vec<Id>,
    pub pages: Pages,
    pub joins: Vec<Join>,
    /// Held tasks that their launchers have left for others to admit.
    postponed: Vec<Id>,
    pub shelf: crate::order::Shelf,
}

pub struct Log {
    lock: CachePadded<(AtomicBool, UnsafeCell<Writer>)>,
    rivals: Rivals,
    /// Every id below is published.
    pub tail: CachePadded<AtomicU64>,
    /// The watermark: every id below is done.
    pub low: CachePadded<AtomicU64>,
    /// Whether the writer lists any postponed task. It changes only under the lock.
    has_postponed: CachePadded<AtomicBool>,
    pub slots: Slots,
}

// SAFETY: the writer is reached only under the lock, and bodies only by their owners.
unsafe impl Send for Log {}
// SAFETY: as above.
unsafe impl Sync for Log {}

impl Log {
    pub fn new(engine: Weak<Engine>) -> Self {
        let slots = Slots::new();
        let pages = Pages::new(engine, &slots);
        let writer = Writer {
            next: FIRST,
            edges: Vec::with_capacity(FEW_EDGES),
            pages,
            joins: Vec::new(),
            postponed: Vec::new(),
            shelf: Default::default(),
        };
        Log {
            lock: CachePadded::new((AtomicBool::new(false), writer.into())),
            rivals: Rivals::default(),
            tail: AtomicU64::new(FIRST).into(),
            low: AtomicU64::new(FIRST).into(),
            has_postponed: AtomicBool::new(false).into(),
            slots,
        }
    }

    /// The swap is a launch's only atomic read-modify-write.
    #[inline(always)]
    pub fn lock(&self) -> Locked<'_> {
        if self.lock.0.swap(true, Acquire) {
            self.contend();
        }
        Locked(self)
    }

    #[cold]
    fn contend(&self) {
        #[cfg(loom)]
        let _turn = crate::sync::stand_ins::turn_to_spin();
        let rival = self.rivals.join();
        while self.lock.0.load(Relaxed) || self.lock.0.swap(true, Acquire) {
            rival.pause();
        }
    }

    /// True if a task below a tail that this thread has read is still postponed.
    #[inline(always)]
    pub fn has_postponed(&self) -> bool {
        self.has_postponed.load(Relaxed)
    }

    /// The postponed tasks, which the caller now owns.
    pub fn take_postponed(&self) -> Vec<Taken<'_>> {
        let mut locked = self.lock();
        self.has_postponed.store(false, Relaxed);
        // A copy, so that launchers need not allocate.
        let ids = locked.postponed.clone();
        locked.postponed.clear();
        drop(locked);
        // SAFETY: the list owned them.
        ids.into_iter().map(|id| unsafe { self.slots.owned(id) }).collect()
    }

    /// The latest unfinished predecessor. Ids below `floor` are known to be done.
    #[inline]
    pub fn blocker(&self, task: Taken<'_>, floor: Id) -> Option<Id> {
        // SAFETY: the caller owns the task, so it is unfinished.
        let edges = unsafe { Entry::of(task).edges() };
        edges.iter().copied().filter(|&edge| edge >= floor && !self.slots.is_done(edge)).max()
    }

    /// Hangs a task on one unfinished predecessor, or gives false if it is ready.
    pub fn defer(&self, task: Taken<'_>, floor: Id) -> bool {
        while let Some(blocker) = self.blocker(task, floor) {
            if self.slots.hang(task, blocker) {
                return true;
            }
        }
        false
    }

    /// Raises the watermark over finished tasks, from `floor` as far as `end`, and returns it.
    pub fn advance(&self, floor: Id, end: Id) -> Id {
        let low = self.low.load(Acquire);
        let reached = self.slots.first_unfinished(floor.max(low), end);
        if reached > low {
            crate::sync::raise(&self.low, reached, AcqRel);
        }
        reached
    }
}

/// The held launch lock. No user code runs under it.
pub struct Locked<'a>(&'a Log);

impl<'a> Locked<'a> {
    pub fn slots(&self) -> &'a Slots {
        &self.0.slots
    }

    /// Publishes a task that follows `self.edges`. `fill` writes its body of `bytes`, a multiple
    /// of 8. A `held` task belongs to the caller, and workers pass over it.
    #[inline(always)]
    pub fn append(
        &mut self,
        held: bool,
        note: u32,
        bytes: usize,
        fill: impl FnOnce(*mut u8),
    ) -> (Id, Share) {
        let (log, writer) = (self.0, &mut **self);
        let (id, edges) = (writer.next, writer.edges.len());
        let at = writer.pages.reserve(size_of::<Head>() + size_of::<Id>() * edges + bytes);
        let Page { chunk, ledger, .. } = writer.pages.current();
        let entry = &chunk.entries[index(id)];
        // Own the lines early, or the next lock waits for these stores to miss.
        for line in 0..(bytes + bytes / 2).div_ceil(64).min(10) + 1 {
            prefetch_write(at.wrapping_add(WRITE_AHEAD + 64 * line));
        }
        prefetch_write(std::ptr::from_ref(entry).wrapping_add(24));
        // SAFETY: `reserve` gave room for the head, the edges and the body, aligned to 8, with
        // slack for `FEW_EDGES`. The vector has at least that capacity.
        unsafe {
            at.cast::<Head>().write(Head { edges: edges as u32, note });
            let first = at.cast::<Head>().add(1).cast::<Id>();
            let few = if bytes <= 64 { FEW_EDGES / 4 } else { FEW_EDGES };
            // A word at a time: a wider load would wait for the stores that have just made them.
            for at in 0..few {
                let edge = writer.edges.as_ptr().add(at).cast::<std::mem::MaybeUninit<Id>>();
                first.add(at).cast::<std::mem::MaybeUninit<Id>>().write(edge.read_volatile());
            }
            if edges > few {
                first.copy_from_nonoverlapping(writer.edges.as_ptr(), edges);
            }
            writer.edges.clear();
            fill(first.add(edges).cast());
        }
        entry.store(at, Relaxed);
        if held {
            chunk.take_unpublished(id);
        }
        // SAFETY: a page pays for one share for each of its ids.
        let share = unsafe { ledger.prepaid() };
        writer.next = id + 1;
        log.tail.store(id + 1, Release);
        if index(id + 1) == 0 {
            writer.next = writer.pages.turn(log);
        }
        (id, share)
    }

    /// Gives the next task, which is held, to whoever next reads the tail. Admitting it here would
    /// cost the launcher a cache miss for each predecessor, and a turn at the queue's lock.
    pub fn postpone_next(&mut self) {
        if self.postponed.is_empty() {
            self.0.has_postponed.store(true, Relaxed);
        }
        let id = self.next;
        self.postponed.push(id);
    }

    /// Whether launches must be refused.
    #[inline(always)]
    pub fn is_full(&mut self) -> bool {
        let (log, pages) = (self.0, &mut self.pages);
        // Pages are otherwise reused only by launches, so a full log would stay full.
        pages.count() >= MOST_PAGES && {
            pages.sweep(log);
            pages.count() >= MOST_PAGES
        }
    }

    /// The unfinished predecessors of any task.
    pub fn blockers(&self, id: Id) -> impl Iterator<Item = Id> {
        let slots = self.slots();
        // SAFETY: the task was unfinished under this lock, so its chunk has not been reused.
        let edges = slots.entry(id).map(|entry| unsafe { Entry::at(entry).edges() });
        edges.into_iter().flatten().copied().filter(|&edge| !slots.is_done(edge))
    }

    /// The unfinished tasks below `end`, the oldest first.
    pub fn unfinished(&self, end: Id) -> impl DoubleEndedIterator<Item = Id> {
        let (slots, low, end) = (self.slots(), self.0.low.load(Acquire), end.min(self.next));
        let ids = self.pages.ids().flat_map(move |ids| ids.start.max(low)..ids.end.min(end));
        ids.filter(|&id| !slots.is_done(id))
    }
}

impl Deref for Locked<'_> {
    type Target = Writer;
    #[inline(always)]
    fn deref(&self) -> &Writer {
        // SAFETY: the lock is held.
        unsafe { &*self.0.lock.1.get() }
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Writer {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.lock.1.get() }
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // Loom does not order a plain store after a waiter's failed swap, which then spins for ever.
        if cfg!(loom) {
            self.0.lock.0.swap(false, Release);
        } else {
            self.0.lock.0.store(false, Release);
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let writer = self.lock.1.get_mut();
        for _ in index(writer.next) as u64..CHUNK {
            // SAFETY: these ids were paid for and never launched.
            drop(unsafe { writer.pages.current().ledger.prepaid() });
        }
    }
}
