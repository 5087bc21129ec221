//! Noting that a task has been given to a place.

use super::launcher::{Booking, Placed};
use super::model::Key;
use crate::gpu::executor::commit::Estimate;
use crate::gpu::executor::desk::Desk;
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
use std::time::{Duration, Instant};

/// The unfinished tasks that the CPU has been given.
#[derive(Default)]
pub struct CpuTasks {
    /// Those that were ready then, and so will run.
    ready: usize,
    /// Those that were not, and may be waiting for anything.
    ahead: usize,
    /// When the last of those ended, or the first came.
    moved: Option<Instant>,
}

impl CpuTasks {
    fn add(&mut self, is_ahead: bool, now: Instant) {
        *(if is_ahead { &mut self.ahead } else { &mut self.ready }) += 1;
        self.moved = self.moved.or(is_ahead.then_some(now));
    }

    fn remove(&mut self, was_ahead: bool, now: Instant) {
        *(if was_ahead { &mut self.ahead } else { &mut self.ready }) -= 1;
        if was_ahead {
            self.moved = (self.ahead > 0).then_some(now);
        }
    }

    /// Whether cores are free, and the CPU only seems full: short tasks have been stuck for that long.
    pub fn are_stuck(&self, now: Instant, time: Duration, cores: usize) -> bool {
        self.ready < cores && self.moved.is_some_and(|moved| now - moved >= time)
    }
}

impl Desk<'_> {
    pub fn book_cpu(&mut self, job: &mut Job<'_>, key: Key) {
        let (time, spreads) =
            (self.model.launch(key, Place::Cpu).0, self.model.nature(key).spreads);
        let load =
            if spreads { time.saturating_mul(self.engine.pool.width() as u64) } else { time };
        self.placer.cpu_load += load;
        let is_ahead = job.edges().iter().any(|&edge| !self.engine.pool.log.slots.is_done(edge));
        self.placer.on_cpu.add(is_ahead, self.placer.now);
        let postman = self.postman.clone();
        let placed = Placed { postman, key, load, spreads, is_ahead, company: 0, time: None };
        job.extras().booking = Some(Box::new(Booking::Placed(placed)));
    }

    pub fn note_cpu_end(&mut self, key: Key, load: u64, was_ahead: bool, time: Option<Duration>) {
        self.placer.on_cpu.remove(was_ahead, self.placer.now);
        self.placer.cpu_load -= load;
        self.model.note_cpu_time(key, time);
    }

    #[inline]
    pub fn book_gpu(&mut self, id: Id, key: Key, gpu: usize) -> Estimate {
        self.forget_promise(id);
        let (cost, measure) = self.model.launch(key, Place::Gpu(gpu));
        if self.stations.len() > 1 {
            let work = Duration::from_nanos(self.work_left(gpu) + cost);
            (self.placer.last_queued[gpu], self.placer.free_at[gpu]) = (id, self.placer.now + work);
        }
        Estimate { cost, sample: measure.then_some(key) }
    }

    /// Counts a task that waits for its data towards its GPU's backlog.
    pub fn promise(&mut self, id: Id, key: Key, gpu: usize) {
        let time = self.model.time(key, Place::Gpu(gpu));
        self.placer.promised[gpu] += time;
        self.placer.promises.insert(id, (gpu, time));
    }

    #[inline]
    pub fn forget_promise(&mut self, id: Id) {
        if !self.placer.promises.is_empty()
            && let Some((gpu, time)) = self.placer.promises.remove(&id)
        {
            self.placer.promised[gpu] -= time;
        }
    }
}
