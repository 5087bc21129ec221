//! Choosing the place of a task that may go anywhere. `docs/placement.md` has the rules, and
//! [`model`](super::placement::model) the estimates.

mod book;
mod choose;
mod explain;
pub mod launcher;
pub mod model;
pub mod notices;
mod observe;
mod offer;
pub mod split;
pub mod usage;
pub mod ways;

pub use choose::Choice;
pub use observe::{Sketch, bytes_of, is_expected_on_gpu};
pub use offer::Refused;

use super::executor::desk::Desk;
use crate::engine::Engine;
use crate::sched::Id;
use model::{Hardware, Model};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::{Duration, Instant};

/// What the executor has done about a task, which it may look at many times.
#[derive(Clone, Copy, Default)]
pub struct Look {
    seen: bool,
    /// The task before it was done when it came.
    after_idle: bool,
    linked: bool,
    /// Only free tasks of its own kernel have used its large buffers of late.
    repeats: bool,
    weighed: bool,
}

/// The executor's state for placing, besides the model.
pub struct Placer {
    /// The estimated nanoseconds that the CPU has been given, on all its cores together.
    cpu_load: u64,
    on_cpu: book::CpuTasks,
    /// The kernels and GPUs that have been reported as unfit for each other.
    reported: FxHashSet<(u64, usize)>,
    last_seen: Id,
    /// The last task that each GPU was given.
    last_queued: Vec<Id>,
    /// When each GPU should be through with what it has.
    free_at: Vec<Instant>,
    /// The tasks that wait for their data, with their GPUs and times, and those times for each GPU.
    promises: FxHashMap<Id, (usize, u64)>,
    promised: Vec<u64>,
    /// Since when tasks have been held back with none placed, and how often that has run out.
    held: Option<Instant>,
    overrules: u32,
    /// The time of the executor's round, and for how long GPUs have had work up to then.
    now: Instant,
    busy: Duration,
    was_busy: bool,
}

impl Placer {
    pub fn new(engine: &Engine) -> (Placer, Model) {
        let (cpu_load, reported, last_seen, held, overrules, busy, was_busy) = Default::default();
        let [last_queued, promised] = [(); 2].map(|()| vec![0; engine.gpus.len()]);
        let (promises, now) = (FxHashMap::default(), Instant::now());
        let queues = engine.gpus.iter().map(|gpu| gpu.queues).max().unwrap_or(1);
        let hardware = Hardware { cores: engine.pool.width(), gpus: engine.gpus.len(), queues };
        (
            Placer {
                cpu_load,
                on_cpu: Default::default(),
                reported,
                last_seen,
                last_queued,
                free_at: vec![now; engine.gpus.len()],
                promises,
                promised,
                held,
                overrules,
                now,
                busy,
                was_busy,
            },
            Model::new(hardware),
        )
    }
}

impl Desk<'_> {
    /// Starts a round of the executor.
    #[inline]
    pub fn keep_time(&mut self, now: Instant) {
        let (placer, slots) = (&mut self.placer, &self.engine.pool.log.slots);
        let is_busy =
            self.stations.iter().any(|it| !it.pipeline.is_idle() || it.supplies.is_busy());
        if std::mem::replace(&mut placer.was_busy, is_busy) {
            placer.busy += now - placer.now;
            self.model.watch(placer.busy.as_nanos() as u64, |id| slots.is_done(id));
        }
        placer.now = now;
    }
}
