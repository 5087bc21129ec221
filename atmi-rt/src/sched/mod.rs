//! The CPU scheduler. `docs/architecture.md` has the overview.

pub mod fork;
pub mod log;
#[cfg(all(test, loom))]
mod model_checks;
pub mod spread;
pub mod wait;
pub mod workers;

pub use log::slots::Id;
pub use wait::Until;

use crate::engine::Engine;
use crate::sync::atomic::{AtomicU64, Ordering::*, fence};
use crossbeam_utils::CachePadded;
use fork::latch;
use log::{Locked, Log};
use std::sync::{Mutex, Weak};
use std::time::Instant;
use wait::{holds, wakers};
use workers::lane::{Lanes, Worker};
use workers::{mode, queues, sleep, threads};

/// How far workers have claimed the log.
struct Claims {
    head: AtomicU64,
    /// A copy of the tail, and when it was made. Each look at the real one stalls the launcher.
    limit: AtomicU64,
    polled: AtomicU64,
    /// When postponed tasks were last admitted.
    admitted: AtomicU64,
}

pub struct Pool {
    pub log: Log,
    pub wakers: wakers::Wakers,
    pub holds: holds::Holds,
    sleep: CachePadded<sleep::Sleep>,
    mode: CachePadded<mode::Mode>,
    claims: CachePadded<Claims>,
    queues: queues::Queues,
    bell: latch::Bell,
    lanes: Lanes,
    threads: threads::Threads,
    /// Lent to one waiting caller at a time.
    guest: CachePadded<Mutex<Worker>>,
    engine: Weak<Engine>,
    start: Instant,
}

impl Pool {
    pub fn new(engine: Weak<Engine>, workers: usize, pinned: Vec<usize>) -> Self {
        let lanes = Lanes::new(workers + 1);
        let first = || AtomicU64::new(log::FIRST);
        Pool {
            log: Log::new(engine.clone()),
            wakers: Default::default(),
            holds: Default::default(),
            sleep: sleep::Sleep::new().into(),
            mode: Default::default(),
            claims: Claims { head: first(), limit: first(), polled: 0.into(), admitted: 0.into() }
                .into(),
            queues: Default::default(),
            bell: Default::default(),
            guest: Mutex::new(lanes.add()).into(),
            lanes,
            threads: threads::Threads::new(workers, pinned),
            engine,
            start: Instant::now(),
        }
    }

    #[inline(always)]
    fn engine(&self) -> &Engine {
        // SAFETY: the pool is a field of that engine, and runs no task while it is being built.
        unsafe { &*self.engine.as_ptr() }
    }

    /// Nanoseconds since the pool began.
    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// Threads that run tasks at once: the workers and a waiting caller.
    pub fn width(&self) -> usize {
        self.threads.workers + 1
    }

    /// Tasks started so far.
    pub fn progress(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.run.progress.load(Relaxed)).sum()
    }

    /// About how much work nobody has started or deferred.
    pub fn backlog(&self) -> u64 {
        // In this order, a task that is passed over meanwhile does not count.
        let (tail, head) = (self.log.tail.load(SeqCst), self.claims.head.load(SeqCst));
        let in_lanes = self.lanes.iter().map(|lane| {
            let (run, stocked) = (lane.run.rest(), lane.stocked.load(SeqCst));
            let released = if stocked { lane.ready.len() } else { 0 };
            let offered = lane.board.look().map_or(0, |(offer, _)| offer.segments());
            run.end.saturating_sub(run.start) + (released + lane.jobs.len() + offered) as u64
        });
        let in_log = tail.saturating_sub(head);
        in_log + in_lanes.sum::<u64>() + self.queues.len() as u64
    }

    fn has_unclaimed(&self) -> bool {
        self.claims.head.load(Relaxed) < self.log.tail.load(Relaxed)
    }

    /// The sleeper's side of the protocol in [`sleep`].
    fn has_backlog_after_fence(&self) -> bool {
        drop(self.log.lock());
        fence(SeqCst);
        self.backlog() > 0
    }

    /// Releases the launch lock after an append, and finds the new task a worker.
    #[inline(always)]
    pub fn publish(&self, locked: Locked<'_>, id: Id, held: bool) {
        let wanted = !(held && self.pass_over(id)) && self.sleep.is_wanted();
        drop(locked);
        if wanted {
            self.sleep.wake(None);
        }
    }

    /// True if no worker need wake up only to pass over a held task. The launch lock is held. If
    /// this comes before the append, idle workers never see the task, and so go to sleep.
    #[inline(always)]
    pub fn pass_over(&self, id: Id) -> bool {
        let head = self.claims.head.load(Relaxed);
        head > id
            || head == id && self.claims.head.compare_exchange(id, id + 1, SeqCst, Relaxed).is_ok()
    }

    /// Lets workers look at the tail at once, for a launcher that is about to wait.
    fn hurry(&self) {
        self.claims.polled.store(0, Relaxed);
    }
}
