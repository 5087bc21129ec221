//! Tuning that nobody has asked for: which classes have earned it, and the thread that does it.

use super::Key;
use super::session::tune_unasked;
use super::turns::Turns;
use crate::engine::Engine;
use crate::family::Family;
use crate::place::Place;
use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A class is tuned once it has had this many launches, over at least this long.
const ENOUGH_LAUNCHES: u32 = 8;
const ENOUGH_TIME: Duration = Duration::from_secs(1);
const MOST_CLASSES: usize = 1 << 14;

/// The use of one class on one device.
pub struct Demand {
    key: Key,
    first: Instant,
    launches: AtomicU32,
    is_queued: AtomicBool,
}

type Errand = Box<dyn FnOnce(&Engine) + Send>;

#[derive(Default)]
enum Thread {
    #[default]
    Unstarted,
    Running(Sender<Errand>, JoinHandle<()>),
    Stopped,
}

#[derive(Default)]
pub struct Background {
    demands: Mutex<FxHashMap<Key, Arc<Demand>>>,
    thread: Mutex<Thread>,
    pub turns: Turns,
}

impl Demand {
    /// Counts a launch that is about to be made.
    pub fn note<F: Family>(self: &Arc<Self>, engine: &Engine, shape: F::Shape, place: Place) {
        let background = &engine.tuner.background;
        if self.is_queued.load(Relaxed) {
            return background.turns.lend(engine);
        }
        // Tuning must not start a GPU that the program has no use for.
        let is_used =
            || !matches!(place, Place::Gpu(gpu) if engine.gpus[gpu].ran.load(Relaxed) == 0);
        let is_earned = self.launches.fetch_add(1, Relaxed) >= ENOUGH_LAUNCHES
            && is_used()
            && self.first.elapsed() >= ENOUGH_TIME;
        if is_earned && !self.is_queued.swap(true, Relaxed) {
            let demand = self.clone();
            let errand = move |engine: &Engine| {
                let is_over = tune_unasked::<F>(engine, &demand.key, shape, place);
                demand.is_queued.store(is_over, Relaxed);
            };
            background.send(engine, Box::new(errand));
        }
    }
}

impl Background {
    pub fn demand(&self, key: Key) -> Arc<Demand> {
        let mut demands = self.demands.lock();
        if demands.len() >= MOST_CLASSES {
            demands.clear();
        }
        let new = |key: &Key| {
            let (launches, is_queued) = Default::default();
            Arc::new(Demand { key: key.clone(), first: Instant::now(), launches, is_queued })
        };
        demands.entry(key).or_insert_with_key(new).clone()
    }

    fn send(&self, engine: &Engine, errand: Errand) {
        let mut thread = self.thread.lock();
        if let Thread::Unstarted = *thread {
            let ((sender, errands), engine) =
                (crossbeam_channel::unbounded::<Errand>(), engine.arc());
            let serve = move || {
                for errand in &errands {
                    crate::error::contain(|| errand(&engine));
                    engine.tuner.background.turns.give_back();
                    if errands.is_empty() {
                        drop(engine.tuner.bench.lock().take());
                    }
                }
            };
            // Without a thread, launches just keep their defaults.
            let started = std::thread::Builder::new().name("atmi-tuner".into()).spawn(serve);
            *thread = started.map_or(Thread::Stopped, |handle| Thread::Running(sender, handle));
        }
        if let Thread::Running(sender, _) = &*thread {
            _ = sender.send(errand);
        }
    }

    pub fn stop(&self) {
        let _interrupted = self.turns.interrupt();
        let thread = std::mem::replace(&mut *self.thread.lock(), Thread::Stopped);
        if let Thread::Running(sender, handle) = thread {
            drop(sender);
            _ = handle.join();
        }
    }
}
