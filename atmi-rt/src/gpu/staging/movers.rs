//! The threads that move a GPU's transfers. One core copies far slower than the bus.
//!
//! They share the chunks of the most urgent transfer. A thread that finds more work than it can
//! take wakes or starts a few others, so whoever submits pays for only the first few.

use super::channel::{self, SLOT};
use super::transfer::{Route, Transfer};
use crate::data::replicas::SMALL_COPY;
use crate::engine::Engine;
use crate::gpu::Gpu;
use crate::sched::Id;
use crate::sync::patience::{Patience, SPIN};
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

const MOST_THREADS: usize = 12;
/// Below this, the driver's calls for a chunk take longer than its bytes.
const SMALLEST_CHUNK: usize = 256 << 10;
/// Threads that one wakes at a time. Each costs it some microseconds.
const FAN_OUT: usize = 3;
/// A copy between GPUs is not staged.
const PEER_CHUNK: usize = 64 << 20;
/// Nanoseconds that any copy takes, in queue order and by the movers.
const LATENCIES: [u64; 2] = [10_000, 50_000];
/// Bytes in a microsecond, until a transfer has been timed.
const FIRST_SPEED: u64 = 20_000;
/// A smaller transfer says little about the speed.
const TIMED: usize = 8 << 20;

#[derive(Default)]
pub struct Movers {
    crew: Mutex<Crew>,
    /// The bytes that wait for a thread, as far as the threads know.
    backlog: AtomicUsize,
    /// Bytes in a microsecond, or zero.
    speed: AtomicU64,
}

#[derive(Default)]
struct Crew {
    /// By urgency and then by age, each with its part of the backlog.
    waiting: BTreeMap<(Id, u64), (Arc<Transfer>, usize)>,
    submitted: u64,
    threads: Vec<JoinHandle<()>>,
    asleep: Vec<Thread>,
    /// Those that are awake, or about to be, and have no work.
    looking: usize,
    stopped: bool,
}

pub fn submit(engine: &Engine, transfer: &Arc<Transfer>) {
    let (gpu, bytes, cause) = (&engine.gpus[transfer.gpu], transfer.parcel.len(), transfer.cause);
    if cause.awaited && bytes <= 2 * SMALLEST_CHUNK {
        return;
    }
    let mut crew = gpu.movers.crew.lock();
    if crew.threads.is_empty() && !crew.hire(engine, gpu) || crew.stopped {
        drop(crew);
        return drop((!cause.awaited).then(|| transfer.finish(engine)));
    }
    crew.submitted += 1;
    let rank = (if cause.awaited { 0 } else { cause.task }, crew.submitted);
    crew.waiting.insert(rank, (transfer.clone(), bytes));
    gpu.movers.backlog.fetch_add(bytes, Relaxed);
    recruit(engine, gpu, crew);
}

impl Crew {
    /// Starts a thread, if there can be another.
    fn hire(&mut self, engine: &Engine, gpu: &Gpu) -> bool {
        let most = (engine.pool.width() * 3 / 4 / engine.gpus.len()).clamp(2, MOST_THREADS);
        if self.stopped || self.threads.len() >= most {
            return false;
        }
        let (engine, index) = (engine.arc(), gpu.index);
        let thread = std::thread::Builder::new().name("atmi-copy".into());
        let started = thread.spawn(move || serve(&engine, &engine.gpus[index]));
        self.looking += usize::from(started.is_ok());
        started.map(|thread| self.threads.push(thread)).is_ok()
    }
}

/// Gets more threads to look for work, if there is more than enough for those that do.
fn recruit(engine: &Engine, gpu: &Gpu, mut crew: MutexGuard<'_, Crew>) {
    let chunks = gpu.movers.backlog.load(Relaxed).div_ceil(SMALLEST_CHUNK);
    let wanted = chunks.saturating_sub(crew.looking).min(FAN_OUT);
    let woken = SmallVec::<[_; FAN_OUT]>::from_iter((0..wanted).map_while(|_| crew.asleep.pop()));
    crew.looking += woken.len();
    if wanted > 0 && crew.looking == 0 {
        crew.hire(engine, gpu);
    }
    drop(crew);
    woken.iter().for_each(Thread::unpark);
}

/// `is_looking` says whether this thread is counted as having no work, which it no longer is.
fn next_chunk(
    engine: &Engine,
    gpu: &Gpu,
    is_looking: &mut bool,
) -> Option<(Arc<Transfer>, Range<usize>)> {
    let (movers, mut crew) = (&gpu.movers, gpu.movers.crew.lock());
    crew.looking -= usize::from(std::mem::take(is_looking));
    loop {
        let mut first = crew.waiting.first_entry()?;
        let (transfer, left) = first.get_mut();
        let size =
            movers.chunk_size(transfer, transfer.parcel.len().max(movers.backlog.load(Relaxed)));
        let chunk = transfer.claim(size).map(|range| (transfer.clone(), range));
        let rest = chunk.as_ref().map_or(0, |(transfer, range)| transfer.parcel.len() - range.end);
        movers.backlog.fetch_sub(std::mem::replace(left, rest) - rest, Relaxed);
        if rest == 0 {
            first.remove();
        }
        if chunk.is_some() {
            recruit(engine, gpu, crew);
            return chunk;
        }
    }
}

fn serve(engine: &Engine, gpu: &Gpu) {
    let (_confined, movers, me) = (engine.pool.unpin(), &gpu.movers, std::thread::current());
    // Those who wait for its chunks would never wake.
    let _fatal = scopeguard::guard_on_unwind((), |()| std::process::abort());
    loop {
        let mut is_looking = true;
        channel::work(engine, gpu, || next_chunk(engine, gpu, &mut is_looking));
        movers.crew.lock().looking += 1;
        let patience = Patience::new();
        while movers.backlog.load(Relaxed) == 0 && !gpu.is_simulated() && patience.spin(SPIN) {}
        let mut crew = movers.crew.lock();
        if crew.waiting.is_empty() {
            if crew.stopped {
                return;
            }
            crew.looking -= 1;
            crew.asleep.push(me.clone());
            while crew.asleep.iter().any(|thread| thread.id() == me.id()) {
                MutexGuard::unlocked(&mut crew, std::thread::park);
            }
        }
    }
}

impl Movers {
    /// The size that gives each thread a few chunks of so many bytes.
    pub(super) fn chunk_size(&self, transfer: &Transfer, bytes: usize) -> usize {
        match transfer.route {
            Route::From(_) => PEER_CHUNK,
            _ => (bytes / (2 * MOST_THREADS)).next_power_of_two().clamp(SMALLEST_CHUNK, SLOT),
        }
    }

    pub(super) fn note_speed(&self, bytes: usize, time: Duration) {
        if bytes >= TIMED {
            let speed = bytes as u64 / (time.as_micros() as u64 + 1);
            self.speed.store(self.speed().midpoint(speed).max(1), Relaxed);
        }
    }

    fn speed(&self) -> u64 {
        Some(self.speed.load(Relaxed)).filter(|&speed| speed > 0).unwrap_or(FIRST_SPEED)
    }

    /// Ends the threads once they have nothing to move. Whoever waits for a later transfer moves it.
    pub fn stop(&self) {
        let mut crew = self.crew.lock();
        crew.stopped = true;
        let threads = std::mem::take(&mut crew.threads);
        crew.looking += crew.asleep.len();
        crew.asleep.drain(..).for_each(|thread| thread.unpark());
        drop(crew);
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

impl Gpu {
    /// The nanoseconds until so many bytes have gone to or from the host, if they were sent now.
    pub fn copy_time(&self, bytes: usize) -> u64 {
        let ahead = if bytes > SMALL_COPY { self.movers.backlog.load(Relaxed) } else { 0 };
        self.idle_copy_time(bytes + ahead)
    }

    /// The same, with no other copy to wait for.
    #[inline]
    pub fn idle_copy_time(&self, bytes: usize) -> u64 {
        LATENCIES[usize::from(bytes > SMALL_COPY)] + bytes as u64 * 1000 / self.movers.speed()
    }
}
