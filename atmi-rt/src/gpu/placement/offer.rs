//! What each place could do for a task.

use super::model::Key;
use super::ways::transfer_time;
use crate::gpu::executor::desk::Desk;
use crate::place::Place;
use crate::task::run::Job;
use smallvec::SmallVec;

/// The least work that a place is given ahead, in nanoseconds. More would leave an urgent task, or
/// a place that has turned out quicker, too little to win.
const HORIZON: u64 = 300_000;
/// Tasks that are shorter on the CPU are placed this many ahead of their predecessors' ends. They
/// then run back to back, and take what they would take without the executor.
const SHORT: u64 = 100_000;
const SHORT_AHEAD: u32 = 16;
/// Tasks of unknown length that the CPU is given at once, if each uses all its cores.
const SPREAD_AHEAD: u32 = 3;

/// The GPUs and implementations that have refused a task.
pub type Refused = SmallVec<[(usize, u32); 2]>;

pub struct Offer {
    pub place: Place,
    /// With the implementation that it would run.
    pub key: Key,
    pub run: u64,
    /// The time to bring the task's data there.
    pub transfer: u64,
    /// The time until the place has got through what it has.
    pub backlog: u64,
    /// Whether it has enough to do, or enough samples on their way, for the task to wait.
    pub is_full: bool,
    /// Whether it refused the kernel a short while ago.
    pub is_unlikely: bool,
}

impl Offer {
    pub fn end(&self) -> u64 {
        self.backlog + self.transfer + self.run
    }
}

fn is_within_a_task(backlog: u64, longest: u64) -> bool {
    backlog <= HORIZON.max(longest + longest / 8)
}

impl Desk<'_> {
    /// The key for the implementation that a GPU would run. None if all have refused the task.
    #[inline]
    pub(in crate::gpu) fn way_for(
        &self,
        job: &Job<'_>,
        key: Key,
        gpu: usize,
        refused: &Refused,
    ) -> Option<Key> {
        let allowed = |way: usize| !refused.contains(&(gpu, way as u32));
        match self.chooses_way(job, key) {
            true => self.model.best_way(key, gpu, allowed),
            false => allowed(key.way as usize).then_some(key),
        }
    }

    /// Whether the model chooses among its GPU implementations. Otherwise the first that applies runs.
    #[inline]
    pub(in crate::gpu) fn chooses_way(&self, job: &Job<'_>, key: Key) -> bool {
        let is_free = |it: &crate::task::record::extras::Extras| {
            it.place == Place::Any && it.implementation.is_none()
        };
        job.extras.as_deref().is_some_and(is_free)
            && self.model.nature(key).ways > 1
            && !self.engine.repeatable
    }

    /// Whether the CPU may be given a task whose predecessors are not done.
    pub(super) fn cpu_may_run_ahead(&self, key: Key) -> bool {
        self.is_short(key) && self.model.samples(key, Place::Cpu).pending < SHORT_AHEAD
    }

    fn is_short(&self, key: Key) -> bool {
        self.model.samples(key, Place::Cpu).count() > 0 && self.model.time(key, Place::Cpu) < SHORT
    }

    /// Whether a place has been given all the tasks that it takes to learn their time.
    #[inline]
    pub(super) fn is_learning(&self, key: Key, place: Place) -> bool {
        let samples = self.model.samples(key, place);
        let ahead = || match (self.is_short(key), self.model.nature(key).spreads) {
            (true, _) => SHORT_AHEAD,
            (false, true) => SPREAD_AHEAD,
            (false, false) => self.engine.pool.width() as u32,
        };
        match place {
            Place::Cpu => samples.measured().is_none() && samples.pending >= ahead(),
            _ => samples.is_awaited(),
        }
    }

    /// The work that is queued on a GPU, less what it should have done by now if there are several.
    pub(super) fn work_left(&self, gpu: usize) -> u64 {
        let (placer, load) = (&self.placer, self.stations[gpu].pipeline.load);
        let left = placer.free_at[gpu].saturating_duration_since(placer.now).as_nanos() as u64;
        if self.stations.len() > 1 { load.min(left) } else { load }
    }

    /// Whether a GPU can start on another task soon enough, once that has taken `transfer` to come.
    /// Until then the task is better left where any GPU can take it, and an urgent one overtake it.
    pub(super) fn gpu_has_room(&self, gpu: usize, transfer: u64, longest: u64) -> bool {
        let promised = self.placer.promised[gpu];
        // It may be further behind than it should be.
        is_within_a_task(self.stations[gpu].pipeline.load + promised, longest.max(transfer))
            && (self.stations.len() == 1 || self.work_left(gpu) + promised <= HORIZON + transfer)
    }

    /// `longest` is the time of the loop's longest tasks on that side.
    pub(super) fn offer(&self, job: &Job<'_>, key: Key, place: Place, longest: u64) -> Offer {
        let engine = self.engine;
        let is_urgent = job.extras.as_ref().is_some_and(|extras| extras.priority > 0);
        let gpu = if let Place::Gpu(gpu) = place { Some(gpu) } else { None };
        let transfer = transfer_time(engine, job, gpu.map(|gpu| &engine.gpus[gpu]));
        let backlog = match gpu {
            Some(gpu) => self.work_left(gpu) + self.placer.promised[gpu],
            // The workers take it before the others.
            None if is_urgent => 0,
            None => self.placer.cpu_load / engine.pool.width() as u64,
        };
        let has_room = match gpu {
            Some(gpu) => self.gpu_has_room(gpu, transfer, longest),
            None => is_within_a_task(backlog, longest),
        };
        Offer {
            place,
            key,
            run: self.model.time(key, place),
            transfer,
            backlog,
            is_full: !has_room || self.is_learning(key, place),
            is_unlikely: self.model.samples(key, place).refused > 0,
        }
    }

    pub(super) fn gpu_offers(
        &self,
        job: &Job<'_>,
        key: Key,
        refused: &Refused,
        longest: u64,
    ) -> SmallVec<[Offer; 9]> {
        let offer = |gpu| {
            Some(self.offer(job, self.way_for(job, key, gpu, refused)?, Place::Gpu(gpu), longest))
        };
        (0..self.stations.len()).filter_map(offer).collect()
    }
}
