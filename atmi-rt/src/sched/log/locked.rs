//! What the holder of the launch lock can do.

use super::pages::{MOST_PAGES, Page, WRITE_AHEAD};
use super::slots::{Id, Slots, index};
use super::{Entry, FEW_EDGES, Head, Locked, Writer};
use crate::sync::atomic::Ordering::*;
use crate::sync::prefetch_write;
use crate::task::outcome::ledger::Share;
use std::ops::{Deref, DerefMut};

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
