//! Which steps of a script have started, so that another thread can launch the rest.
//!
//! Each run of consecutive *positions* has a cursor. Before a step, its thread moves the cursor,
//! fences, and looks whether the script has been halted. Whoever halts it does the same the other
//! way round. So a step starts only if that thread finds it under way.

use crate::sync::lopsided;
use crossbeam_utils::CachePadded;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// The positions from `from` up to half of `at` are done. If `at` is odd, the next is under way.
#[derive(Default)]
struct Cursor {
    from: AtomicU64,
    at: AtomicU64,
}

/// Many replays use it in turn, until one is halted.
pub struct Trail {
    cursors: Box<[CachePadded<Cursor>]>,
    is_halted: AtomicBool,
    /// What earlier replays have left in the cursors lies below it.
    base: AtomicU64,
}

/// A cursor in use.
pub struct Walk<'a> {
    at: &'a AtomicU64,
    is_halted: &'a AtomicBool,
    base: u64,
}

impl Trail {
    pub fn new(cursors: usize) -> Trail {
        let cursors = (0..cursors).map(|_| Default::default()).collect();
        Trail { cursors, is_halted: false.into(), base: 0.into() }
    }

    pub fn cursors(&self) -> usize {
        self.cursors.len()
    }

    /// Forgets a replay that had that many positions.
    pub fn clear(&self, positions: usize) {
        self.base.store(self.base.load(Relaxed) + positions as u64, Relaxed);
    }

    /// Starts a cursor again, no lower than it was. A lower cursor must cover what it has passed.
    #[inline(always)]
    pub fn walk(&self, cursor: usize, from: usize) -> Walk<'_> {
        let (cursor, base) = (&self.cursors[cursor], self.base.load(Relaxed));
        cursor.from.store(base + from as u64, Release);
        Walk { at: &cursor.at, is_halted: &self.is_halted, base }
    }

    /// Says with that cursor that these positions are done.
    pub fn cover(&self, cursor: usize, positions: Range<usize>) {
        self.walk(cursor, positions.start).end(positions.end);
    }

    /// It changes whenever a step starts or ends.
    pub fn progress(&self) -> u64 {
        self.cursors.iter().fold(0, |sum, cursor| sum.wrapping_add(cursor.at.load(Relaxed)))
    }

    pub fn halt(&self) {
        self.is_halted.store(true, Relaxed);
        lopsided::heavy();
    }

    pub fn is_halted(&self) -> bool {
        self.is_halted.load(Relaxed)
    }

    /// For each cursor, what is done and what is under way. The script has ended or is halted.
    pub fn started(&self) -> impl Iterator<Item = (Range<usize>, Option<usize>)> {
        let position = |raw: u64| raw.saturating_sub(self.base.load(Relaxed)) as usize;
        self.cursors.iter().rev().map(move |cursor| {
            let at = cursor.at.load(Acquire);
            let (from, end) = (position(cursor.from.load(Acquire)), position(at / 2));
            (from..end, (at % 2 == 1).then_some(end))
        })
    }
}

impl Walk<'_> {
    /// Says that the positions before this one are done. False if it must not start.
    #[inline(always)]
    pub fn begin(&self, position: usize) -> bool {
        self.mark(2 * (self.base + position as u64) + 1)
    }

    /// Says that the positions before `end` are done. False if the script is halted.
    #[inline(always)]
    pub fn end(&self, end: usize) -> bool {
        self.mark(2 * (self.base + end as u64))
    }

    #[inline(always)]
    fn mark(&self, at: u64) -> bool {
        self.at.store(at, Release);
        lopsided::light();
        !self.is_halted.load(Relaxed)
    }
}
