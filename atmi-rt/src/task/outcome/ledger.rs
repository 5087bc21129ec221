//! What remains of tasks after they are done: the failures, times and small results of one page of
//! the log.
//!
//! Every handle owns a share of its page's ledger, yet a launch whose handle is dropped at once
//! changes no counter. A page pays for all its shares when it is opened, and each thread collects
//! the shares that it drops until it meets another ledger. A clone takes one of those, if it can.

use super::event::TaskTimes;
use crate::engine::Engine;
use crate::error::Error;
use crate::sched::log::slots::{CHUNK, Id, Taken, index};
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use crate::sync::per_thread;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};
use std::sync::{OnceLock, Weak};

#[derive(Clone, Default)]
pub struct Note {
    pub failure: Option<Error>,
    pub times: Option<TaskTimes>,
}

/// The bytes of a small result.
pub type Word = MaybeUninit<u64>;

#[repr(C)]
pub struct Ledger {
    shares: AtomicUsize,
    /// A launcher changes the count for each explicit edge, whose worker then reads `noted`.
    apart: [u64; 8],
    pub engine: Weak<Engine>,
    noted: AtomicBool,
    results: OnceLock<Box<[OnceLock<Word>]>>,
    notes: Mutex<FxHashMap<Id, Note>>,
    /// Two bits for each task: it runs on this rank of a cluster and no other, and has a result.
    routed: [std::sync::atomic::AtomicU64; CHUNK.div_ceil(32) as usize],
}

impl Ledger {
    /// Comes before the task is marked as done.
    pub fn write(&self, id: Id, change: impl FnOnce(&mut Note)) {
        change(self.notes.lock().entry(id).or_default());
        self.noted.store(true, Release);
    }

    pub fn read(&self, id: Id) -> Note {
        let note = self.has_notes().then(|| self.notes.lock().get(&id).cloned());
        note.flatten().unwrap_or_default()
    }

    #[inline]
    pub fn result(&self, id: Id) -> Option<Word> {
        self.results.get()?[index(id)].get().copied()
    }

    pub fn mark_routed(&self, id: Id, has_result: bool) {
        let bits = 1 | u64::from(has_result) << 1;
        self.routed[index(id) / 32].fetch_or(bits << (id % 32 * 2), Relaxed);
    }

    /// Whether it has a result, if it was marked.
    pub fn routed(&self, id: Id) -> Option<bool> {
        let bits = self.routed[index(id) / 32].load(Relaxed) >> (id % 32 * 2);
        (bits & 1 != 0).then_some(bits & 2 != 0)
    }

    #[inline]
    pub fn has_notes(&self) -> bool {
        self.noted.load(Acquire)
    }
}

impl Taken<'_> {
    /// For those who wait for it.
    pub fn note_failure(self, error: Error) {
        // SAFETY: an unfinished task's page holds its ledger.
        unsafe { &*self.ledger() }.write(self.id, |note| note.failure = Some(error));
    }

    pub fn keep_result(self, word: Word) {
        // SAFETY: an unfinished task's page holds its ledger.
        let results = &unsafe { &*self.ledger() }.results;
        let results = results.get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        results[index(self.id)].get_or_init(|| word);
    }
}

/// A counted reference to a ledger.
pub struct Share(NonNull<Ledger>);

// SAFETY: it acts as an `Arc<Ledger>`, and a ledger is `Send` and `Sync`.
unsafe impl Send for Share {}
// SAFETY: as above.
unsafe impl Sync for Share {}

/// Dropped shares of one ledger that are still counted.
struct Dropped(Cell<(*mut Ledger, usize)>);

per_thread!(static DROPPED: Dropped = const { Dropped(Cell::new((null_mut(), 0))) });

impl Dropped {
    /// Starts to collect the shares of another ledger, unless errors would linger with it.
    ///
    /// # Safety
    ///
    /// The caller gives up one share.
    #[cold]
    unsafe fn turn_to(&self, ledger: NonNull<Ledger>) {
        // SAFETY: that share keeps it alive until then.
        unsafe {
            match ledger.as_ref().has_notes() {
                true => release(ledger, 1),
                false => self.replace(ledger.as_ptr(), 1),
            }
        }
    }

    fn replace(&self, ledger: *mut Ledger, count: usize) {
        let (old, count) = self.0.replace((ledger, count));
        // SAFETY: the cell owned that many shares.
        NonNull::new(old).inspect(|&old| unsafe { release(old, count) });
    }
}

impl Drop for Dropped {
    fn drop(&mut self) {
        self.replace(null_mut(), 0);
    }
}

/// Gives up the shares that this thread has collected.
pub fn release_collected() {
    _ = DROPPED.try_with(|dropped| dropped.replace(null_mut(), 0));
}

/// # Safety
///
/// The caller gives up `count` shares.
#[cold]
unsafe fn release(ledger: NonNull<Ledger>, count: usize) {
    // SAFETY: the shares kept it alive, and after the last of them nobody else can reach it.
    unsafe {
        if ledger.as_ref().shares.fetch_sub(count, Release) == count {
            // Not a fence, which the thread sanitizer cannot follow.
            ledger.as_ref().shares.load(Acquire);
            drop(Box::from_raw(ledger.as_ptr()));
        }
    }
}

impl Share {
    /// A new ledger, with `prepaid` shares besides this one.
    pub fn new(engine: Weak<Engine>, prepaid: usize) -> Share {
        let (shares, noted, notes) = ((prepaid + 1).into(), false.into(), Default::default());
        let (routed, results) = Default::default();
        let ledger = Ledger { shares, apart: [0; 8], engine, noted, results, notes, routed };
        Share(Box::leak(Box::new(ledger)).into())
    }

    /// # Safety
    ///
    /// It is called no more often than was paid for.
    #[inline(always)]
    pub unsafe fn prepaid(&self) -> Share {
        Share(self.0)
    }

    /// # Safety
    ///
    /// `ledger` came from [`as_ptr`](Self::as_ptr) and is alive.
    pub unsafe fn of(ledger: *const Ledger) -> Share {
        // SAFETY: the caller's promise.
        unsafe {
            (*ledger).shares.fetch_add(1, Relaxed);
            Share(NonNull::new_unchecked(ledger.cast_mut()))
        }
    }

    pub fn as_ptr(&self) -> *const Ledger {
        self.0.as_ptr()
    }

    /// Drops it without touching the shares that this thread has collected.
    pub fn release_now(self) {
        // SAFETY: this gives up the one share.
        unsafe { release(std::mem::ManuallyDrop::new(self).0, 1) }
    }
}

impl Clone for Share {
    fn clone(&self) -> Self {
        // One stays behind, to keep alive the ledger that the cell points to.
        let reused = DROPPED.try_with(|dropped| match dropped.0.get() {
            (ledger, count @ 2..) if ledger == self.0.as_ptr() => {
                dropped.0.set((ledger, count - 1));
                true
            }
            _ => false,
        });
        // SAFETY: this share keeps it alive.
        if reused.unwrap_or(false) { Share(self.0) } else { unsafe { Share::of(self.as_ptr()) } }
    }
}

impl std::ops::Deref for Share {
    type Target = Ledger;
    #[inline(always)]
    fn deref(&self) -> &Ledger {
        // SAFETY: this share keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Share {
    #[inline(always)]
    fn drop(&mut self) {
        let collected = DROPPED.try_with(|dropped| match dropped.0.get() {
            (ledger, count) if ledger == self.0.as_ptr() => dropped.0.set((ledger, count + 1)),
            // SAFETY: this gives up the one share.
            _ => unsafe { dropped.turn_to(self.0) },
        });
        if let Err(_thread_is_ending) = collected {
            // SAFETY: this gives up the one share.
            unsafe { release(self.0, 1) }
        }
    }
}
