//! Ready work that belongs to no lane.

use crate::sched::fork::JobRef;
use crate::sched::log::slots::Id;
use crossbeam_deque::{Injector, Steal};
use crossbeam_utils::CachePadded;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::*};

#[derive(Default)]
pub struct Queues {
    /// Released by a thread that has no lane.
    plain: Injector<Id>,
    /// Stolen by a thread that then could not run them.
    pub jobs: Injector<JobRef>,
    ranked: parking_lot::Mutex<BinaryHeap<(i32, Reverse<Id>)>>,
    /// The size of `ranked`, and its highest priority or zero.
    summary: CachePadded<(AtomicUsize, AtomicI32)>,
}

impl Queues {
    pub fn len(&self) -> usize {
        self.plain.len() + self.jobs.len() + self.summary.0.load(SeqCst)
    }

    pub fn push(&self, id: Id, priority: i32) {
        match priority {
            0 => self.plain.push(id),
            _ => self.push_ranked(&[(id, priority)]),
        }
    }

    /// Queues tasks whose priorities are not the default.
    pub fn push_ranked(&self, tasks: &[(Id, i32)]) {
        let mut ranked = self.lock_ranked();
        ranked.extend(tasks.iter().map(|&(id, priority)| (priority, Reverse(id))));
        self.summarise(&ranked);
    }

    /// It is held for too short a time to sleep on.
    fn lock_ranked(&self) -> parking_lot::MutexGuard<'_, BinaryHeap<(i32, Reverse<Id>)>> {
        let backoff = crossbeam_utils::Backoff::new();
        loop {
            match self.ranked.try_lock() {
                Some(ranked) => return ranked,
                None => crate::sync::snooze(&backoff),
            }
        }
    }

    fn summarise(&self, ranked: &BinaryHeap<(i32, Reverse<Id>)>) {
        self.summary.0.store(ranked.len(), Release);
        self.summary.1.store(ranked.peek().map_or(0, |top| top.0), Relaxed);
    }

    /// The priority that a task needs to start ahead of those that wait here.
    #[inline(always)]
    pub fn bar(&self) -> i32 {
        self.summary.1.load(Relaxed).max(0)
    }

    /// Whether a task with a priority above the default is waiting.
    #[inline(always)]
    pub fn has_urgent(&self) -> bool {
        self.bar() > 0
    }

    /// Whether a task with any priority but the default is waiting.
    #[inline(always)]
    pub fn has_ranked(&self) -> bool {
        self.summary.0.load(Relaxed) > 0
    }

    /// The task with the highest priority, if that is at least `least`.
    pub fn pop_ranked(&self, least: i32) -> Option<Id> {
        // All idle workers come at once. Those that would lose must not sleep on the lock.
        let backoff = crossbeam_utils::Backoff::new();
        while self.has_ranked() && self.summary.1.load(Relaxed) >= least {
            let Some(mut ranked) = self.ranked.try_lock() else {
                crate::sync::snooze(&backoff);
                continue;
            };
            let top = ranked.peek().is_some_and(|top| top.0 >= least).then(|| ranked.pop());
            self.summarise(&ranked);
            return top.flatten().map(|(_, Reverse(id))| id);
        }
        None
    }

    pub fn pop_plain(&self) -> Option<Id> {
        pop(&self.plain)
    }
}

pub fn pop<T>(queue: &Injector<T>) -> Option<T> {
    if queue.is_empty() {
        return None;
    }
    std::iter::repeat_with(|| queue.steal())
        .find(|steal| !steal.is_retry())
        .and_then(Steal::success)
}
