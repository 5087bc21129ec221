//! The log: every task in launch order, with the ids of its predecessors.
//!
//! A launch takes one spin lock, appends an entry and publishes the tail. It touches no other
//! task and counts no references. Chunks are reused under the same lock, so its holder may read
//! the edges of any unfinished task, as the task's owner may at any time.

mod locked;
pub mod pages;
pub mod rivals;
pub mod slots;
pub mod throttle;

use crate::engine::Engine;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use crossbeam_utils::CachePadded;
use pages::Pages;
use rivals::Rivals;
use slots::{CHUNK, Id, Slots, Taken, index};
use std::cell::UnsafeCell;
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

impl Drop for Log {
    fn drop(&mut self) {
        let writer = self.lock.1.get_mut();
        for _ in index(writer.next) as u64..CHUNK {
            // SAFETY: these ids were paid for and never launched.
            drop(unsafe { writer.pages.current().ledger.prepaid() });
        }
    }
}
