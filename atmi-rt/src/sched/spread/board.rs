//! Where a lane offers the pieces of a spread task to all idle workers at once.
//!
//! The pieces form segments, and a worker goes back to the segment that it had last time, whose
//! data its cache may still hold. Every word bears the number of its offer, so a worker that comes
//! late takes nothing. The poster leaves only when each piece is done, so whoever has taken one
//! may follow the pointer to the work.

use crate::sched::log::slots::Id;
use crate::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};
use crossbeam_utils::CachePadded;

pub const MOST_SEGMENTS: usize = 255;
pub const MOST_PIECES: usize = 127;

const FIELD: u64 = 0xff;
const NUMBER_SHIFT: u32 = 17;
/// In the header: a piece may be left.
const OPEN: u64 = 1 << 16;
/// In a segment's word, above the count of pieces that are done.
const TAKEN_ONE: u64 = 1 << 8;

/// One posting: its number, its segments, and the pieces in each.
#[derive(Clone, Copy)]
pub struct Offer(u64);

impl Offer {
    pub fn segments(self) -> usize {
        (self.0 >> 8 & FIELD) as usize
    }

    /// Every segment, beginning with `first`.
    pub fn segments_from(self, first: usize) -> impl Iterator<Item = usize> {
        (first..self.segments()).chain(0..first)
    }

    pub fn pieces(self) -> usize {
        (self.0 & FIELD) as usize
    }

    /// A segment's word with nothing taken. Any lower word means the same.
    fn fresh(self) -> u64 {
        self.0 >> NUMBER_SHIFT << NUMBER_SHIFT
    }
}

#[derive(Default)]
struct Header {
    offer: AtomicU64,
    task: AtomicU64,
    work: AtomicPtr<()>,
}

pub struct Board {
    header: CachePadded<Header>,
    segments: Box<[CachePadded<AtomicU64>]>,
}

impl Board {
    pub fn new(segments: usize) -> Self {
        let segments = (0..segments.min(MOST_SEGMENTS)).map(|_| Default::default()).collect();
        Board { header: Default::default(), segments }
    }

    /// Only the lane's thread posts, and only when the last offer is done.
    pub fn post(&self, task: Id, work: *const (), segments: usize, pieces: usize) -> Offer {
        assert!(segments <= self.segments.len() && pieces <= MOST_PIECES);
        let number = Offer(self.header.offer.load(Relaxed)).fresh() + (1 << NUMBER_SHIFT);
        let offer = Offer(number | OPEN | (segments << 8 | pieces) as u64);
        self.header.task.store(task, Relaxed);
        self.header.work.store(work.cast_mut(), Relaxed);
        self.header.offer.store(offer.0, SeqCst);
        offer
    }

    /// The open offer and its task. The task is right if a piece can then be taken.
    #[inline]
    pub fn look(&self) -> Option<(Offer, Id)> {
        let offer = self.header.offer.load(SeqCst);
        (offer & OPEN != 0).then(|| (Offer(offer), self.header.task.load(Relaxed)))
    }

    /// Valid while the caller has a piece.
    pub fn work(&self) -> *const () {
        self.header.work.load(Relaxed)
    }

    /// Takes the pieces of a segment one by one, and gives `run`, which does not unwind, the index
    /// of each there.
    pub fn drain(&self, offer: Offer, segment: usize, mut run: impl FnMut(usize)) {
        while let Some(index) = self.take(offer, segment) {
            run(index);
            self.segments[segment].fetch_add(1, Release);
        }
    }

    fn take(&self, offer: Offer, segment: usize) -> Option<usize> {
        let taken = |word: u64| word.saturating_sub(offer.fresh()) / TAKEN_ONE;
        let next = |word| {
            (taken(word) < offer.pieces() as u64).then(|| word.max(offer.fresh()) + TAKEN_ONE)
        };
        self.segments[segment]
            .fetch_update(Acquire, Relaxed, next)
            .ok()
            .map(|old| taken(old) as usize)
    }

    /// Says that every piece has been taken.
    pub fn close(&self, offer: Offer) {
        if self.header.offer.load(Relaxed) == offer.0 {
            _ = self.header.offer.compare_exchange(offer.0, offer.0 & !OPEN, Relaxed, Relaxed);
        }
    }

    /// Asks for the segments' words all at once, ahead of a pass over them.
    pub fn prefetch(&self, offer: Offer) {
        self.segments[..offer.segments()].iter().for_each(|word| crate::sync::prefetch_read(word));
    }

    pub fn is_done(&self, offer: Offer) -> bool {
        let done = offer.fresh() + offer.pieces() as u64 * (TAKEN_ONE + 1);
        self.segments[..offer.segments()]
            .iter()
            .fold(true, |all, word| all & (word.load(Acquire) == done))
    }
}
