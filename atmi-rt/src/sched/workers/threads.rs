//! The pool's threads. For each seated thread that blocks in a wait, a spare one works.

use super::lane::{GUEST, MOST_LANES, Seat, Worker};
use crate::error::{Error, ErrorKind, Result};
use crate::sched::Pool;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::thread::JoinHandle;

/// As large as a main thread's, so that a function that runs there also runs as a task, even on
/// top of the half that waiting may use.
pub const STACK: usize = 16 << 20;

pub struct Threads {
    pub workers: usize,
    /// The core of each worker in turn, if they are pinned.
    pinned: Vec<usize>,
    /// What workers may use otherwise, whoever starts them.
    pub allowed: Vec<usize>,
    /// Lanes up to `workers + blocked` are on duty.
    blocked: AtomicUsize,
    /// Threads on the bench.
    benched: AtomicUsize,
    stopping: AtomicBool,
    gone: AtomicBool,
    pub tidying: AtomicBool,
    handles: Mutex<Vec<JoinHandle<()>>>,
    tokens: Mutex<Vec<std::sync::Weak<()>>>,
    /// One for each lane, so that blocking wakes only the spare that it needs.
    benches: Mutex<Vec<std::sync::Arc<Condvar>>>,
}

impl Threads {
    pub fn new(workers: usize, pinned: Vec<usize>) -> Self {
        Threads {
            workers,
            pinned,
            allowed: crate::machine::affinity::allowed_cores(),
            blocked: 0.into(),
            benched: 0.into(),
            stopping: false.into(),
            gone: false.into(),
            tidying: false.into(),
            handles: Default::default(),
            tokens: Default::default(),
            benches: Mutex::new(vec![Default::default()]),
        }
    }

    fn on_duty(&self, lane: usize) -> bool {
        lane <= self.workers + self.blocked.load(SeqCst)
    }

    pub fn are_gone(&self) -> bool {
        self.gone.load(SeqCst)
    }
}

impl Pool {
    /// Starts threads until every lane on duty has one.
    pub fn staff(&self) -> Result<()> {
        let threads = &self.threads;
        let mut handles = threads.handles.lock();
        while threads.on_duty(self.lanes.count()) && !threads.stopping.load(SeqCst) {
            if self.lanes.count() == MOST_LANES {
                let message = format!(
                    "{MOST_LANES} tasks are blocked in waits, each on a thread of its own: \
                     use `after` or `#[future]` to start them when their inputs are ready"
                );
                return Err(Error::new(ErrorKind::OutOfMemory, message));
            }
            let engine = self.engine.upgrade().expect("the caller holds the engine");
            // The lane is added only once its thread exists.
            let (give, receive) = std::sync::mpsc::channel();
            let serve = move || receive.recv().into_iter().for_each(|w| engine.pool.serve(&w));
            let name = format!("atmi-worker-{}", self.lanes.count());
            let handle = std::thread::Builder::new().name(name).stack_size(STACK).spawn(serve);
            handles.push(handle.map_err(|error| {
                let message = format!(
                    "cannot start a worker thread: {error}; raise the limits on threads and \
                     memory, or ask for fewer with ATMI_WORKERS"
                );
                Error::new(ErrorKind::System, message)
            })?);
            threads.benches.lock().push(Default::default());
            give.send(self.lanes.add()).unwrap_or_else(|_| unreachable!("the thread waits for it"));
        }
        Ok(())
    }

    fn serve(&self, worker: &Worker) {
        let (threads, me) = (&self.threads, worker.index);
        let own_core = (me <= threads.workers && !threads.pinned.is_empty())
            .then(|| std::slice::from_ref(&threads.pinned[me % threads.pinned.len()]));
        let _confined = crate::machine::affinity::confine(own_core.unwrap_or(&threads.allowed));
        threads.tokens.lock().push(crate::sched::wait::holds::this_thread());
        let over = || threads.stopping.load(SeqCst) || !threads.on_duty(me);
        Seat::take(self, worker, |seat| {
            while !threads.stopping.load(SeqCst) {
                if !seat.work(over) {
                    self.sleep.sleep(me, || self.has_backlog_after_fence(), over);
                    worker.is_drowsy.set(true);
                    continue;
                }
                self.sleep.leave(me, || self.has_backlog_after_fence());
                let mut benches = threads.benches.lock();
                let bench = benches[me].clone();
                threads.benched.fetch_add(1, SeqCst);
                while !threads.on_duty(me) && !threads.stopping.load(SeqCst) {
                    bench.wait(&mut benches);
                }
                threads.benched.fetch_sub(1, SeqCst);
            }
        });
    }

    /// Runs `block`, which sleeps, while spare threads stand in for this one's seats.
    pub fn stand_aside<R>(block: impl FnOnce() -> R) -> Result<R> {
        Seat::innermost(|innermost| {
            let seats = || innermost.into_iter().flat_map(Seat::chain);
            let _back = scopeguard::guard((), |()| {
                seats().for_each(|seat| _ = seat.pool.threads.blocked.fetch_sub(1, SeqCst));
            });
            let mut staffed = Ok(());
            for seat in seats() {
                let (pool, threads) = (seat.pool, &seat.pool.threads);
                let spare = threads.workers + 1 + threads.blocked.fetch_add(1, SeqCst);
                if let Some(bench) = threads.benches.lock().get(spare) {
                    bench.notify_one();
                }
                pool.sleep.leave(seat.worker.index, || pool.has_backlog_after_fence());
                // Only a task needs its stand-in. A caller's is a matter of speed.
                let needed =
                    seat.worker.index != GUEST || crate::sched::wait::frame::Frame::is_inside(pool);
                staffed =
                    staffed.and(pool.staff().or_else(|e| if needed { Err(e) } else { Ok(()) }));
            }
            staffed.map(|()| block())
        })
    }

    /// Frees a new thread from the cores of the task or pinned worker that started it.
    pub fn unpin(&self) -> std::io::Result<crate::machine::affinity::Confined> {
        crate::machine::affinity::confine(&self.threads.allowed)
    }

    /// Whether a thread's token is that of one of the pool's own.
    pub fn owns_thread(&self, token: &std::sync::Weak<()>) -> bool {
        self.threads.tokens.lock().iter().any(|own| own.ptr_eq(token))
    }

    /// Whether no thread has anything to do until something outside acts.
    pub fn is_quiet(&self) -> bool {
        let threads = &self.threads;
        let resting = threads.benched.load(SeqCst) + threads.blocked.load(SeqCst);
        let guest = usize::from(self.guest.try_lock().is_err());
        resting + self.sleep.asleep() + 1 >= self.lanes.count() + guest && self.backlog() == 0
    }

    /// Ends the threads. No task is running.
    pub fn stop(&self) {
        let threads = &self.threads;
        threads.stopping.store(true, SeqCst);
        let handles = std::mem::take(&mut *threads.handles.lock());
        threads.benches.lock().iter().for_each(|bench| _ = bench.notify_one());
        self.sleep.wake_all();
        handles.into_iter().for_each(|handle| _ = handle.join());
        threads.gone.store(true, SeqCst);
        // Another thread may have released a guard while the workers were leaving.
        for lane in self.lanes.iter() {
            while let Some(id) = lane.ready.steal().success() {
                self.queues.push(id, 0);
            }
        }
        self.run_leftovers();
    }
}
