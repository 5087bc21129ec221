//! A thread's place in the pool: what others may take from it, and what is its own.

use super::sleep::EVERYBODY;
use crate::sched::Pool;
use crate::sched::fork::JobRef;
use crate::sched::log::FIRST;
use crate::sched::log::slots::Id;
use crate::sched::spread::board::Board;
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use crossbeam_deque::{Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;

/// The lane of a caller that waits.
pub const GUEST: usize = 0;
/// The most threads of a pool, spare ones included.
pub const MOST_LANES: usize = 4096;

/// The unstarted part of a claim. It is only a hint, so a torn or stale reading does no harm:
/// whoever raises `next` visits the ids that it passed.
#[derive(Default)]
pub struct Run {
    pub next: AtomicU64,
    pub end: AtomicU64,
    /// Tasks started by this lane.
    pub progress: AtomicU64,
    /// Ids of its claims that were not open, such as those of guards and promises.
    pub passed: AtomicU64,
}

impl Run {
    pub fn rest(&self) -> Range<Id> {
        self.next.load(SeqCst)..self.end.load(SeqCst)
    }
}

pub struct Lane {
    pub run: CachePadded<Run>,
    /// False only if `ready` is empty. Looking at it spares the deque's own cache lines.
    pub stocked: CachePadded<AtomicBool>,
    pub ready: Stealer<Id>,
    pub jobs: Stealer<JobRef>,
    pub board: Board,
    /// The task that last forked here.
    pub family: AtomicU64,
}

/// Lanes are added as threads start, and never removed.
pub struct Lanes {
    lanes: Box<[OnceLock<Box<Lane>>]>,
    count: AtomicUsize,
    /// Threads that run tasks at once.
    width: usize,
}

impl Lanes {
    pub fn new(width: usize) -> Self {
        Lanes { lanes: (0..MOST_LANES).map(|_| OnceLock::new()).collect(), count: 0.into(), width }
    }

    pub fn count(&self) -> usize {
        self.count.load(SeqCst)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &Lane {
        self.lanes[index].get().expect("lanes are set before they are counted")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        (0..self.count()).map(|index| self.get(index))
    }

    /// The others, each thread starting from its own neighbour.
    pub fn after(&self, index: usize) -> impl Iterator<Item = &Lane> + Clone {
        (index + 1..self.count()).chain(0..index).map(|index| self.get(index))
    }

    /// Only one thread calls this at a time.
    pub fn add(&self) -> Worker {
        let worker = Worker {
            index: self.count(),
            ready: Deque::new_fifo(),
            jobs: Deque::new_lifo(),
            floor: FIRST.into(),
            limit: Id::MAX.into(),
            cost: 0.into(),
            claim: 0.into(),
            rest: 0.into(),
            is_held_up: false.into(),
            scouts: false.into(),
            adopted: 0.into(),
            sated_until: 0.into(),
            posting: false.into(),
            is_drowsy: false.into(),
        };
        self.lanes[worker.index].get_or_init(|| {
            Box::new(Lane {
                run: Default::default(),
                stocked: Default::default(),
                ready: worker.ready.stealer(),
                jobs: worker.jobs.stealer(),
                board: Board::new(self.width),
                family: 0.into(),
            })
        });
        self.count.store(worker.index + 1, SeqCst);
        worker
    }
}

/// The private side of a lane.
pub struct Worker {
    pub index: usize,
    /// Hints of tasks that this lane released.
    pub ready: Deque<Id>,
    pub jobs: Deque<JobRef>,
    /// Every id below is done.
    pub floor: Cell<Id>,
    /// A caller in `wait_all` runs nothing from this id on.
    pub limit: Cell<Id>,
    /// The sampled nanoseconds of a body.
    pub cost: Cell<u64>,
    /// The size of the next claim, in fixed point.
    pub claim: Cell<u64>,
    /// Nonzero to look for older work before claiming. Also the time of the earliest claim.
    pub rest: Cell<u64>,
    /// It has just met a task that had to wait, so the log's next may have to as well.
    pub is_held_up: Cell<bool>,
    /// A chain has had its turn, so it looks further into the log before it goes on.
    pub scouts: Cell<bool>,
    /// The segment of a spread task that it last found free.
    pub adopted: Cell<usize>,
    /// Until then, it leaves others' segments of short spread tasks alone.
    pub sated_until: Cell<u64>,
    /// Its own board is in use.
    pub posting: Cell<bool>,
    /// It has slept, and has found nothing to do since.
    pub is_drowsy: Cell<bool>,
}

/// A thread at work in a lane.
pub struct Seat<'a> {
    pub pool: &'a Pool,
    pub lane: &'a Lane,
    pub worker: &'a Worker,
    /// Its seat in another runtime, if a task of that one waits for this one.
    pub outer: Option<&'a Seat<'a>>,
    /// Roughly where the stack stood when the thread sat down.
    stack: usize,
}

thread_local!(static SEAT: Cell<*const Seat<'static>> = const { Cell::new(std::ptr::null()) });

impl Seat<'_> {
    /// Runs `work` with this thread seated in a lane.
    pub fn take<R>(pool: &Pool, worker: &Worker, work: impl FnOnce(&Seat<'_>) -> R) -> R {
        Seat::innermost(|outer| {
            let stack = outer.map_or(stack_position(), |outer| outer.stack);
            let seat = Seat { pool, lane: pool.lanes.get(worker.index), worker, outer, stack };
            let previous = SEAT.replace(std::ptr::from_ref(&seat).cast());
            let _restore = scopeguard::guard((), |()| SEAT.set(previous));
            work(&seat)
        })
    }

    #[inline(always)]
    pub fn innermost<R>(look: impl FnOnce(Option<&Seat<'_>>) -> R) -> R {
        // SAFETY: `take` keeps the seat alive for as long as it is in the variable.
        look(unsafe { SEAT.get().as_ref() })
    }

    /// This seat and those around it.
    pub fn chain(&self) -> impl Iterator<Item = &Seat<'_>> {
        std::iter::successors(Some(self), |seat| seat.outer)
    }

    /// Notes tasks that this thread has run without the scheduler.
    pub fn count_tasks(&self, count: u64) {
        let progress = &self.lane.run.progress;
        progress.store(progress.load(Relaxed) + count, Relaxed);
    }

    /// Comes before running bodies. Work that has waited for a sleeper is likely to last, so the
    /// first to find it wakes that many threads for each part of the backlog.
    #[inline]
    pub fn engage(&self, helpers_each: u64) {
        let sleep = &self.pool.sleep;
        sleep.engage(self.worker.index);
        if self.worker.is_drowsy.get() && sleep.driver.holder() == EVERYBODY {
            self.worker.is_drowsy.set(false);
            if sleep.asleep() > 0 {
                sleep.wake_some(self.pool.backlog().saturating_mul(helpers_each));
            }
        }
    }

    /// Whether the thread has stack left to run a task on top of what it is doing.
    pub fn has_stack(&self) -> bool {
        // A caller's stack is of unknown size, and usually 2 MiB at least.
        let own_thread = self.chain().any(|seat| seat.worker.index != GUEST);
        let allowed = if own_thread { super::threads::STACK / 2 } else { 256 << 10 };
        self.stack.abs_diff(stack_position()) < allowed
    }
}

/// The register is better than a variable's address, which a sanitizer may put on the heap.
#[inline(never)]
fn stack_position() -> usize {
    let position: usize;
    cfg_select! {
        // SAFETY: it only copies a register.
        target_arch = "x86_64" => unsafe { std::arch::asm!("mov {}, rsp", out(reg) position) },
        // SAFETY: as above.
        target_arch = "aarch64" => unsafe { std::arch::asm!("mov {}, sp", out(reg) position) },
        _ => {
            let marker = 0u8;
            position = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
        }
    }
    position
}
