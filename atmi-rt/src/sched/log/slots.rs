//! The state of every task, one word each, found by its id.
//!
//! 1. A task is *open*, *taken* or *done*. Queues and claims hold only hints: whoever turns a
//!    task from open to taken owns it, and a hint that comes late finds nothing to take.
//! 2. Only the owner touches the task's body. It finishes the task, opens it again, or hangs it
//!    on one unfinished predecessor, whose finisher then owns it.
//! 3. A task is finished only after its predecessors, even if it failed, so an edge that others
//!    imply can be left out.
//! 4. A chunk is reused once all its tasks are done, and is never freed. Its words are not
//!    reset: one that bears an older chunk's tag reads as open. Reading the word *before* the
//!    chunk's number shows whether the word was still this task's.

use crate::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
use crate::sync::{prefetch_read, prefetch_write};
use std::ops::Range;
use std::ptr::null_mut;

/// A task's place in launch order. Edges only lead to lower ids. Zero is no task.
pub type Id = u64;

/// Tasks in a chunk.
pub const CHUNK: u64 = if cfg!(loom) { 2 } else { 256 };
/// Chunks that can be in use at once.
pub const TABLE: u64 = if cfg!(loom) { 4 } else { 1 << 17 };

/// The first task that hangs on this one: its position in the table, plus one.
const LINK: u64 = (1 << 26) - 1;
const AWAITED: u64 = 1 << 26;
const TAKEN: u64 = 1 << 27;
const CANCELLED: u64 = 1 << 28;
const DONE: u64 = 1 << 29;
const TAG_SHIFT: u32 = 30;

/// Launchers write `entries` and workers write `states`, so they lie on different cache lines.
#[repr(C, align(128))]
pub struct Chunk {
    pub entries: [AtomicPtr<u8>; CHUNK as usize],
    states: [AtomicU64; CHUNK as usize],
    /// The next task that hangs on the same predecessor.
    links: [AtomicU32; CHUNK as usize],
    /// Its ids over `CHUNK`, or zero while it is spare.
    number: AtomicU64,
    pub ledger: AtomicPtr<crate::task::outcome::ledger::Ledger>,
}

impl Chunk {
    pub fn new() -> Box<Chunk> {
        use std::array::from_fn;
        Box::new(Chunk {
            entries: from_fn(|_| AtomicPtr::new(null_mut())),
            states: from_fn(|_| AtomicU64::new(0)),
            links: from_fn(|_| AtomicU32::new(0)),
            number: AtomicU64::new(0),
            ledger: AtomicPtr::new(null_mut()),
        })
    }

    /// A cache line has the words of four neighbours, and of four tasks half a chunk away. With
    /// eight neighbours, more workers would write it at once.
    #[inline(always)]
    fn word(&self, id: Id) -> &AtomicU64 {
        let at = index(id);
        &self.states[at % 128 / 4 * 8 + at / 128 * 4 + at % 4]
    }

    /// Makes a task that is not yet published belong to its launcher.
    pub fn take_unpublished(&self, id: Id) {
        self.word(id).store(tag(id) | TAKEN, Release);
    }

    /// Marks it as spare. All its tasks are done.
    pub fn retire(&self) {
        self.number.store(0, Release);
    }
}

#[inline(always)]
pub fn index(id: Id) -> usize {
    (id % CHUNK) as usize
}

#[inline(always)]
fn tag(id: Id) -> u64 {
    (id / CHUNK) << TAG_SHIFT
}

/// The right to run a task.
#[derive(Clone, Copy)]
pub struct Taken<'a> {
    pub id: Id,
    chunk: &'a Chunk,
}

/// Who waited for a task that has just been finished.
#[derive(Clone, Copy)]
pub struct Finished(u64);

impl Finished {
    #[inline(always)]
    pub fn is_unnoticed(self) -> bool {
        self.0 & (LINK | AWAITED) == 0
    }

    pub fn is_awaited(self) -> bool {
        self.0 & AWAITED != 0
    }
}

impl Taken<'_> {
    #[inline(always)]
    pub fn entry(self) -> *mut u8 {
        self.chunk.entries[index(self.id)].load(Relaxed)
    }

    /// The entry of a later published task, or of the last in this one's chunk.
    #[inline(always)]
    pub fn entry_near(self, later: Id) -> *mut u8 {
        self.chunk.entries[index(later.min(self.id | (CHUNK - 1)))].load(Relaxed)
    }

    pub fn ledger(self) -> *const crate::task::outcome::ledger::Ledger {
        self.chunk.ledger.load(Relaxed)
    }

    /// It may be cancelled while its owner waits for its predecessors, so ask after that.
    #[inline(always)]
    pub fn is_cancelled(self) -> bool {
        self.chunk.word(self.id).load(Relaxed) & CANCELLED != 0
    }

    /// Lets anybody take it.
    pub fn reopen(self) {
        self.chunk.word(self.id).fetch_and(!TAKEN, AcqRel);
    }

    #[inline(always)]
    pub fn finish(self) -> Finished {
        Finished(self.chunk.word(self.id).swap(tag(self.id) | DONE, AcqRel))
    }
}

/// Every method takes published ids only.
pub struct Slots {
    table: Box<[AtomicPtr<Chunk>; TABLE as usize]>,
}

impl Slots {
    pub fn new() -> Self {
        #[cfg(loom)]
        let table = Box::new(std::array::from_fn(|_| AtomicPtr::new(null_mut())));
        #[cfg(not(loom))]
        // SAFETY: a null pointer is all zeros. Pages that are never used are never touched.
        let table = unsafe { Box::new_zeroed().assume_init() };
        Slots { table }
    }

    /// Gives a spare chunk the first free number from `from`, and returns that. It last had
    /// `previous`. Numbers whose place an old chunk still holds are skipped, and their ids read
    /// as done.
    ///
    /// # Safety
    ///
    /// The chunk outlives `self`. Only one thread calls this at a time.
    pub unsafe fn install(&self, chunk: &Chunk, previous: u64, from: u64) -> u64 {
        let free = |number: &u64| {
            let held = self.chunk(number * CHUNK).map_or(0, |old| old.number.load(Relaxed));
            let occupied = held != 0 && held % TABLE == number % TABLE;
            !occupied && tag(number * CHUNK) != tag(previous * CHUNK)
        };
        let Some(number) = (from..=from + TABLE).find(free) else {
            // Launches are refused when the table is half full, so only frees can get here.
            std::process::abort();
        };
        chunk.number.store(number, Release);
        self.table[(number % TABLE) as usize].store(std::ptr::from_ref(chunk).cast_mut(), Release);
        number
    }

    #[inline(always)]
    fn chunk(&self, id: Id) -> Option<&Chunk> {
        // SAFETY: installed chunks outlive the table.
        unsafe { self.table[(id / CHUNK % TABLE) as usize].load(Acquire).as_ref() }
    }

    /// The stored word of an unfinished task, and what it means (rule 4).
    #[inline(always)]
    fn read(&self, id: Id) -> Option<(&Chunk, u64, u64)> {
        let chunk = self.chunk(id)?;
        let stored = chunk.word(id).load(Acquire);
        let state = if (stored ^ tag(id)) >> TAG_SHIFT == 0 { stored } else { tag(id) };
        (state & DONE == 0 && chunk.number.load(Acquire) == id / CHUNK)
            .then_some((chunk, stored, state))
    }

    /// Changes the word of an unfinished task, and gives its old meaning.
    #[inline(always)]
    fn change(&self, id: Id, new: impl Fn(u64) -> Option<u64>) -> Option<(&Chunk, u64)> {
        loop {
            let (chunk, stored, state) = self.read(id)?;
            let word = chunk.word(id);
            if word.compare_exchange(stored, new(state)?, AcqRel, Relaxed).is_ok() {
                return Some((chunk, state));
            }
        }
    }

    #[inline(always)]
    pub fn is_done(&self, id: Id) -> bool {
        self.read(id).is_none()
    }

    pub fn is_taken(&self, id: Id) -> bool {
        self.read(id).is_some_and(|(_, _, state)| state & TAKEN != 0)
    }

    /// Whether it is unfinished and cancelled.
    pub fn is_cancelled(&self, id: Id) -> bool {
        self.read(id).is_some_and(|(_, _, state)| state & CANCELLED != 0)
    }

    /// The entry of an unfinished task, which stays valid only while the chunk is not reused.
    #[inline(always)]
    pub fn entry(&self, id: Id) -> Option<*mut u8> {
        self.read(id).map(|(chunk, _, _)| chunk.entries[index(id)].load(Relaxed))
    }

    /// Comes before `take` where other cores write the word, whose line would move twice.
    #[inline(always)]
    pub fn ask_for_word(&self, id: Id) {
        self.chunk(id).inspect(|chunk| prefetch_write(chunk.word(id)));
    }

    /// Asks for the entries of a claim's first tasks, which then arrive while those are taken.
    #[inline(always)]
    pub fn ask_for_entries(&self, ids: Range<Id>) {
        let Some(chunk) = self.chunk(ids.start) else { return };
        for id in ids.take(2) {
            let entry = chunk.entries[index(id)].load(Relaxed);
            for line in [0, 64, 128] {
                prefetch_read(entry.wrapping_add(line));
            }
        }
    }

    #[inline(always)]
    pub fn take(&self, id: Id) -> Option<Taken<'_>> {
        let (chunk, _) = self.change(id, |state| (state & TAKEN == 0).then_some(state | TAKEN))?;
        Some(Taken { id, chunk })
    }

    /// # Safety
    ///
    /// The caller owns the task.
    pub unsafe fn owned(&self, id: Id) -> Taken<'_> {
        let (chunk, ..) = self.read(id).expect("an owned task is unfinished");
        Taken { id, chunk }
    }

    pub fn cancel(&self, id: Id) {
        self.change(id, |state| Some(state | CANCELLED));
    }

    /// Asks the finisher of `id` to look for wakers. False if it is done already.
    pub fn mark_awaited(&self, id: Id) -> bool {
        self.change(id, |state| Some(state | AWAITED)).is_some()
    }

    /// Gives `task` to the finisher of `predecessor`. False if that is done already.
    pub fn hang(&self, task: Taken<'_>, predecessor: Id) -> bool {
        let link = |state| {
            task.chunk.links[index(task.id)].store((state & LINK) as u32, Relaxed);
            Some(state & !LINK | (task.id % (CHUNK * TABLE) + 1))
        };
        self.change(predecessor, link).is_some()
    }

    /// The tasks that hung on a finished one, which the caller now owns.
    pub fn released(&self, finished: Finished) -> impl Iterator<Item = Taken<'_>> {
        let mut link = finished.0 & LINK;
        std::iter::from_fn(move || {
            let position = link.checked_sub(1)?;
            let chunk = self.chunk(position).expect("a hanging task keeps its chunk");
            link = chunk.links[index(position)].load(Relaxed).into();
            // SAFETY: rule 2.
            Some(unsafe { self.owned(chunk.number.load(Relaxed) * CHUNK + position % CHUNK) })
        })
    }

    /// The first unfinished id from `from`, or `end`.
    pub fn first_unfinished(&self, mut from: Id, end: Id) -> Id {
        while from < end && self.is_done(from) {
            let live = self.chunk(from).is_some_and(|c| c.number.load(Acquire) == from / CHUNK);
            from = if live { from + 1 } else { (from + 1).next_multiple_of(CHUNK).min(end) };
        }
        from
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn each_task_of_a_chunk_has_a_word_of_its_own() {
        let chunk = Chunk::new();
        let words: HashSet<_> = (0..CHUNK).map(|id| chunk.word(id).as_ptr()).collect();
        assert_eq!(words.len() as u64, CHUNK);
    }
}
