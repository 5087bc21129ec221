//! Noting that a task has been given to a place.

use super::launcher::{Booking, Placed};
use super::model::Key;
use crate::gpu::executor::commit::Estimate;
use crate::gpu::executor::desk::Desk;
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
use std::time::Duration;

impl Desk<'_> {
    pub fn book_cpu(&mut self, job: &mut Job<'_>, key: Key) {
        let (time, spreads) =
            (self.model.launch(key, Place::Cpu).0, self.model.nature(key).spreads);
        let load =
            if spreads { time.saturating_mul(self.engine.pool.width() as u64) } else { time };
        self.placer.cpu_load += load;
        let placed =
            Placed { postman: self.postman.clone(), key, load, spreads, company: 0, time: None };
        job.extras().booking = Some(Box::new(Booking::Placed(placed)));
    }

    pub fn note_cpu_end(&mut self, key: Key, load: u64, time: Option<Duration>) {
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
