//! What a distributed buffer has beyond a local one.
//!
//! Each rank maps the whole buffer, and the system gives it memory only for the pages that it
//! touches. A copy lies at the address of the element itself, so slices and halos need no packing.

use super::cache::{Age, Epoch};
use super::copies::Copies;
use super::layout::Owners;
use atmi::ranks::{Access, Granted};
use memmap2::{MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;
use rangemap::{RangeMap, RangeSet};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The unit in which memory is handed back: the system's page, or a multiple of it.
pub const PAGE: usize = if cfg!(target_arch = "x86_64") { 4 << 10 } else { 64 << 10 };

pub enum Memory {
    /// From this offset of a mapping, which is a multiple of [`PAGE`], to the end of a page.
    Mapped(Arc<MmapRaw>, usize),
    /// For a buffer that is smaller than a page. It is kept only to be dropped.
    Heap(#[expect(dead_code)] Box<dyn Send + Sync>),
}

/// The tag of a distributed buffer. Only the thread that launches changes it.
pub struct Spread {
    /// The same on every rank.
    pub id: u64,
    pub owners: Owners,
    pub element_bytes: usize,
    len: usize,
    memory: Memory,
    /// By peer, in order.
    copies: Mutex<Vec<(usize, Copies)>>,
    has_copies: AtomicBool,
    /// The pages that hold other ranks' elements, current or not, and their last use.
    pages: Mutex<RangeMap<usize, Epoch>>,
    /// Those among them that a guard may still cover.
    guarded: Mutex<RangeSet<usize>>,
    /// The last epoch in which there was such a use, plus one.
    listed: AtomicU64,
}

impl Spread {
    pub fn new<T>(id: u64, len: usize, owners: Owners, memory: Memory) -> Self {
        let (copies, has_copies, pages, guarded, listed) = Default::default();
        let element_bytes = size_of::<T>();
        Spread {
            id,
            owners,
            element_bytes,
            len,
            memory,
            copies,
            has_copies,
            pages,
            guarded,
            listed,
        }
    }

    #[inline]
    pub fn of(access: Access<'_>) -> Option<&Spread> {
        access.tag()
    }

    /// Calls `visit` with each run of adjacent elements that has one owner.
    #[inline(always)]
    pub fn for_each_run(&self, access: Access<'_>, mut visit: impl FnMut(Range<usize>, usize)) {
        match (&self.owners, access.adjacent()) {
            (&Owners::One(owner), Some(run)) => visit(run, owner),
            _ => self.runs(access).into_iter().for_each(|(run, owner)| visit(run, owner)),
        }
    }

    #[inline(never)]
    fn runs(&self, access: Access<'_>) -> SmallVec<[(Range<usize>, usize); 4]> {
        let mut runs = SmallVec::new();
        access.for_each_run(|run| self.owners.runs(run).for_each(|run| runs.push(run)));
        runs
    }

    #[inline]
    pub fn has_copies(&self) -> bool {
        self.has_copies.load(Relaxed)
    }

    #[inline]
    pub fn shared_with(&self, peer: usize, change: impl FnOnce(&mut Copies)) {
        let mut all = self.copies.lock();
        let at = all.binary_search_by_key(&peer, |copies| copies.0).unwrap_or_else(|at| {
            all.insert(at, (peer, Copies::new(self.len)));
            at
        });
        self.has_copies.store(true, Relaxed);
        change(&mut all[at].1);
    }

    /// Notes that a task changes these elements.
    #[inline]
    pub fn invalidate(&self, elements: &Range<usize>) {
        if self.has_copies() {
            let mut all = self.copies.lock();
            all.iter_mut().for_each(|(_, copies)| copies.remove(elements.clone()));
            self.has_copies.store(elements.len() < self.len, Relaxed);
        }
    }

    /// Notes a use of another rank's elements. True if it is the buffer's first of this epoch.
    #[inline]
    pub fn touch(&self, elements: &Range<usize>, now: Epoch) -> bool {
        let Memory::Mapped(..) = self.memory else { return false };
        let (used, mut pages) = (self.pages_of(elements), self.pages.lock());
        let known = pages.get_key_value(&used.start);
        if known.is_none_or(|(known, &epoch)| epoch != now || known.end < used.end) {
            pages.insert(used, now);
        }
        self.enlist(now)
    }

    /// True the first time in an epoch.
    #[inline]
    pub fn enlist(&self, now: Epoch) -> bool {
        self.listed.swap(now + 1, Relaxed) != now + 1
    }

    #[inline]
    fn pages_of(&self, elements: &Range<usize>) -> Range<usize> {
        let (start, end) = (elements.start * self.element_bytes, elements.end * self.element_bytes);
        start / PAGE..end.div_ceil(PAGE)
    }

    pub fn note_guard(&self, elements: &Range<usize>) {
        self.guarded.lock().insert(self.pages_of(elements));
    }

    pub fn forget_guards(&self) {
        self.guarded.lock().clear();
    }

    /// Forgets the pages whose copies have all expired, and gives the elements of others in them.
    pub fn take_expired(&self, rank: usize, age: Age) -> RangeSet<usize> {
        let (mut pages, guarded) = (self.pages.lock(), self.guarded.lock());
        let expired = pages.iter().filter(|(_, epoch)| !age.keeps(**epoch));
        let mut foreign = RangeSet::new();
        for expired in Vec::from_iter(expired.flat_map(|(pages, _)| guarded.gaps(pages))) {
            let end = (expired.end * PAGE).div_ceil(self.element_bytes).min(self.len);
            let runs = self.owners.runs(expired.start * PAGE / self.element_bytes..end);
            foreign.extend(runs.filter(|&(_, owner)| owner != rank).map(|(run, _)| run));
            pages.remove(expired);
        }
        foreign
    }

    /// Hands back the pages that hold nothing but the elements of a turn that may write them.
    pub fn free_pages(&self, turn: &Granted) {
        let Memory::Mapped(mapping, offset) = &self.memory else { return };
        let elements = turn.elements();
        let start = (elements.start * self.element_bytes).next_multiple_of(PAGE);
        let end = elements.end * self.element_bytes;
        let end =
            if elements.end == self.len { end.next_multiple_of(PAGE) } else { end / PAGE * PAGE };
        if start < end && turn.may_write() {
            // SAFETY: this writes zeros, in effect, over `Pod` elements that nobody else is using.
            // A failure only keeps the memory.
            _ = unsafe {
                mapping.unchecked_advise_range(
                    UncheckedAdvice::DontNeed,
                    offset + start,
                    end - start,
                )
            };
        }
    }
}
