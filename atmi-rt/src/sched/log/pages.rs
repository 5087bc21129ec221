//! The memory of the log. Each page is reused by itself, so a task that never ends holds one.

use super::Log;
use super::slots::{CHUNK, Chunk, Id, Slots, TABLE};
use crate::engine::Engine;
use crate::sync::atomic::Ordering::*;
use crate::task::outcome::ledger::Share;
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Weak;

const BLOCK_WORDS: usize = 4096;
/// Blocks kept for reuse: enough for the most tasks that a launcher is usually ahead.
const SPARE_BLOCKS: usize = 512;
/// How far ahead, in bytes, a launcher asks for the lines that it will write.
pub const WRITE_AHEAD: usize = 1024;
const SLACK: usize = super::FEW_EDGES * size_of::<Id>();
const FEW_PAGES: usize = if cfg!(loom) { 1 } else { 32 };
/// Unfinished tasks at which a launcher is slowed.
pub const CROWD: usize = 1 << 16;
/// Pages in use at which a launch is refused.
pub const MOST_PAGES: usize = TABLE as usize / 2;

type Block = Vec<MaybeUninit<u64>>;

/// A chunk in use, with the bytes of its entries.
pub struct Page {
    /// Freed when the [`Pages`] are dropped.
    pub chunk: &'static Chunk,
    pub ledger: Share,
    first: Id,
    /// Every id of the page below this is done.
    swept: Id,
    blocks: Vec<Block>,
}

pub struct Pages {
    at: *mut u8,
    end: *mut u8,
    /// Every id below was done when the current page was opened.
    pub low: Id,
    /// So many pages are in use that launchers should check whether they are too far ahead.
    pub crowded: bool,
    /// Pages in use at which `crowded` is set.
    pub crowd_at: usize,
    current: Page,
    /// Full pages with unfinished tasks, the oldest first.
    full: VecDeque<Page>,
    sweep_at: usize,
    /// Each with the number that it last had.
    spare_chunks: Vec<(&'static Chunk, u64)>,
    spare_blocks: Vec<Block>,
    /// The allocations of all chunks.
    owned: Vec<*mut Chunk>,
    /// Ledgers that may hold errors of the user's, which must not be dropped under the lock.
    pub trash: Vec<Share>,
    engine: Weak<Engine>,
}

impl Pages {
    pub fn new(engine: Weak<Engine>, slots: &Slots) -> Self {
        let mut owned = Vec::new();
        let current = Page::open(Self::allocate(&mut owned), 1, &engine, slots);
        Pages {
            at: std::ptr::null_mut(),
            end: std::ptr::null_mut(),
            low: current.first,
            crowded: false,
            crowd_at: CROWD / CHUNK as usize,
            current,
            full: VecDeque::new(),
            sweep_at: FEW_PAGES,
            spare_chunks: Vec::new(),
            spare_blocks: Vec::new(),
            owned,
            trash: Vec::new(),
            engine,
        }
    }

    fn allocate(owned: &mut Vec<*mut Chunk>) -> (&'static Chunk, u64) {
        let chunk = Box::into_raw(Chunk::new());
        owned.push(chunk);
        // SAFETY: it is freed with the pages, when nothing can reach the log any more.
        (unsafe { &*chunk }, 0)
    }

    #[inline(always)]
    pub fn current(&self) -> &Page {
        &self.current
    }

    /// Full pages in use.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.full.len()
    }

    /// The ids of each page that may be unfinished.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Range<Id>> {
        self.full.iter().chain([&self.current]).map(|page| page.swept..page.first + CHUNK)
    }

    /// Room for `bytes`, a multiple of 8, until the current page is reused. The `SLACK` after it
    /// may be scribbled on until the next call.
    #[inline(always)]
    pub fn reserve(&mut self, bytes: usize) -> *mut u8 {
        if self.end.addr() - self.at.addr() < bytes + SLACK {
            self.add_block(bytes + SLACK);
        }
        let at = self.at;
        self.at = at.wrapping_add(bytes);
        at
    }

    #[cold]
    fn add_block(&mut self, bytes: usize) {
        let mut block = self.spare_blocks.pop().unwrap_or_default();
        block.reserve_exact(BLOCK_WORDS.max(bytes / 8));
        self.at = block.as_mut_ptr().cast();
        self.end = self.at.wrapping_add(8 * block.capacity());
        (0..WRITE_AHEAD)
            .step_by(64)
            .for_each(|line| crate::sync::prefetch_write(self.at.wrapping_add(line)));
        self.current.blocks.push(block);
    }

    /// Opens the next page, and returns its first id.
    #[cold]
    pub fn turn(&mut self, log: &Log) -> Id {
        self.low = log.low.load(Acquire);
        while let Some(page) = self.full.pop_front_if(|page| page.first + CHUNK <= self.low) {
            self.recycle(page);
        }
        self.sweep_at = self.sweep_at.min(FEW_PAGES + 2 * self.full.len());
        if self.full.len() >= self.sweep_at {
            self.sweep(log);
        }
        let chunk = self.spare_chunks.pop().unwrap_or_else(|| Self::allocate(&mut self.owned));
        let next = Page::open(chunk, self.current.first / CHUNK + 1, &self.engine, &log.slots);
        self.full.push_back(std::mem::replace(&mut self.current, next));
        self.end = self.at;
        if self.full.len() < FEW_PAGES {
            self.crowd_at = CROWD / CHUNK as usize;
        }
        self.crowded |= self.full.len() >= self.crowd_at || !self.trash.is_empty();
        self.current.first
    }

    /// Finds the finished pages that the watermark has not reached.
    #[cold]
    pub fn sweep(&mut self, log: &Log) {
        for _ in 0..self.full.len() {
            let mut page = self.full.pop_front().expect("it has that many");
            let end = page.first + CHUNK;
            page.swept = log.slots.first_unfinished(page.swept, end);
            if page.swept == end { self.recycle(page) } else { self.full.push_back(page) }
        }
        self.sweep_at = FEW_PAGES + 2 * self.full.len();
        crate::sync::raise(&log.low, self.full.front().unwrap_or(&self.current).swept, AcqRel);
    }

    fn recycle(&mut self, page: Page) {
        page.chunk.retire();
        self.spare_chunks.push((page.chunk, page.first / CHUNK));
        let room = SPARE_BLOCKS.saturating_sub(self.spare_blocks.len());
        let usual = page.blocks.into_iter().filter(|block| block.capacity() <= BLOCK_WORDS);
        self.spare_blocks.extend(usual.take(room));
        if page.ledger.has_notes() {
            self.trash.push(page.ledger);
        } else {
            page.ledger.release_now();
        }
    }
}

impl Page {
    fn open(
        (chunk, previous): (&'static Chunk, u64),
        from: u64,
        engine: &Weak<Engine>,
        slots: &Slots,
    ) -> Page {
        let ledger = Share::new(engine.clone(), CHUNK as usize);
        chunk.ledger.store(ledger.as_ptr().cast_mut(), Relaxed);
        // SAFETY: chunks live as long as the log, and the launch lock is held.
        let first = unsafe { slots.install(chunk, previous, from) } * CHUNK;
        Page { chunk, ledger, first, swept: first, blocks: Vec::new() }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: each came from `Box::into_raw`, and the log is going away.
        self.owned.drain(..).for_each(|chunk| drop(unsafe { Box::from_raw(chunk) }));
    }
}
