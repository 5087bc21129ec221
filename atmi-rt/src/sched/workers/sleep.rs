//! Who is awake, and why no wake-up is lost.
//!
//! While there is a backlog and anybody sleeps, one awake thread that runs no body is the
//! *watcher*, or is being woken to become it.
//!
//! - Whoever adds to the backlog does so, fences, and then asks [`Sleep::is_wanted`].
//! - A thread that is about to run a body stops watching, and asks the same.
//! - A sleeper signs the list, stops watching, fences, and then looks at the backlog.
//!
//! With a fence on each side, one of the two sees the other. A launcher has no fence: it asks
//! under the launch lock, and the sleeper takes that lock as part of its own.

use crate::sync::atomic::{AtomicUsize, Ordering::*};
use crate::sync::thread::{self, Thread};
use crate::sync::{Mutex, lock};
use crossbeam_utils::CachePadded;

/// No lane has the role.
pub const NOBODY: usize = usize::MAX;
/// In place of a driver: every worker claims and steals.
pub const EVERYBODY: usize = usize::MAX - 1;

/// The most sleepers that one thread wakes in a row. Each call takes it 2 µs, and the sleeper 60.
const FAN: u64 = 16;

/// A job that one lane has at a time.
pub struct Role(AtomicUsize);

impl Role {
    #[inline(always)]
    pub fn holder(&self) -> usize {
        self.0.load(SeqCst)
    }

    #[inline(always)]
    pub fn pass(&self, from: usize, to: usize) -> bool {
        self.holder() == from && self.0.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }
}

pub struct Sleep {
    /// The lane that runs all tasks while they are tiny. This is only advice.
    pub driver: Role,
    pub watcher: Role,
    asleep: AtomicUsize,
    sleepers: CachePadded<Mutex<Vec<(usize, Thread)>>>,
}

impl Sleep {
    pub fn new() -> Self {
        Sleep {
            driver: Role(AtomicUsize::new(NOBODY)),
            watcher: Role(AtomicUsize::new(NOBODY)),
            asleep: AtomicUsize::new(0),
            sleepers: Mutex::new(Vec::new()).into(),
        }
    }

    #[inline(always)]
    pub fn asleep(&self) -> usize {
        self.asleep.load(SeqCst)
    }

    /// Whether new work calls for a sleeper.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.asleep() > 0 && (self.watcher.holder() == NOBODY || self.driver.holder() == EVERYBODY)
    }

    #[inline(always)]
    pub fn notify(&self) {
        if self.is_wanted() {
            self.wake(None);
        }
    }

    /// Wakes the given lane, or the latest sleeper. It becomes the watcher if there is none.
    #[cold]
    pub fn wake(&self, lane: Option<usize>) {
        let mut sleepers = lock(&self.sleepers);
        if let Some(at) = sleepers.iter().rposition(|s| lane.is_none_or(|lane| lane == s.0)) {
            let (lane, thread) = sleepers.remove(at);
            self.asleep.store(sleepers.len(), SeqCst);
            self.watcher.pass(NOBODY, lane);
            drop(sleepers);
            thread.unpark();
        }
    }

    /// For work that all can share. That is quicker than if each woke the next.
    #[cold]
    pub fn wake_some(&self, count: u64) {
        (0..count.min(FAN)).take_while(|_| self.asleep() > 0).for_each(|_| self.wake(None));
    }

    /// Call it after setting what the sleepers' `stay_up` reads.
    pub fn wake_all(&self) {
        while !lock(&self.sleepers).is_empty() {
            self.wake(None);
        }
    }

    /// Comes before running bodies, any of which may block.
    #[inline]
    pub fn engage(&self, lane: usize) {
        if self.watcher.pass(lane, NOBODY) {
            crate::sync::atomic::fence(SeqCst);
        }
        self.notify();
    }

    /// Gives up both roles. True if there is a backlog that nobody watches. `backlog` fences.
    fn resign(&self, lane: usize, backlog: impl FnOnce() -> bool) -> bool {
        self.driver.pass(lane, NOBODY);
        self.watcher.pass(lane, NOBODY);
        backlog() && self.watcher.holder() == NOBODY
    }

    /// Comes after a thread's last look for work.
    pub fn leave(&self, lane: usize, backlog: impl FnOnce() -> bool) {
        if self.resign(lane, backlog) {
            self.notify();
        }
    }

    /// Sleeps until woken, unless there is an unwatched backlog or `stay_up` holds.
    pub fn sleep(&self, lane: usize, backlog: impl FnOnce() -> bool, stay_up: impl Fn() -> bool) {
        let mut sleepers = lock(&self.sleepers);
        // Nobody can name this lane the watcher once it has given that up, without waking it.
        self.watcher.pass(lane, NOBODY);
        sleepers.push((lane, thread::current()));
        self.asleep.store(sleepers.len(), SeqCst);
        drop(sleepers);
        self.driver.pass(lane, NOBODY);
        if backlog() && self.watcher.holder() == NOBODY || stay_up() {
            self.wake(Some(lane));
        }
        while lock(&self.sleepers).iter().any(|sleeper| sleeper.0 == lane) {
            thread::park();
        }
    }
}
