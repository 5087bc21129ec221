//! Where a task goes, and when.
//!
//! A task is placed when each predecessor is done or queued on a GPU. It is queued at once if
//! those are all on the GPU that it goes to, and otherwise when the others are done.

use super::commit::{Estimate, Marks};
use super::desk::{Desk, Stage};
use crate::cuda::call::{Progress, is_export};
use crate::error::{Error, Result};
use crate::gpu::pipeline::Mark;
use crate::gpu::placement::model::Key;
use crate::gpu::placement::ways::{self, Way};
use crate::gpu::placement::{Choice, Refused, Sketch};
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
use crate::trace::Reason;
use smallvec::SmallVec;

/// What became of a task that was looked at.
#[expect(clippy::large_enum_variant, reason = "it is never stored")]
pub enum Verdict {
    /// It waits for that task to be placed.
    Behind(Id),
    /// It waits for that task to be done.
    After(Id),
    /// It is too early to choose.
    Undecided,
    Cpu,
    NoRoom(usize),
    /// It waits for its data, and will be made ready again.
    Hungry,
    Gpu(usize, Way, Marks, Estimate),
    /// Its parts have run, and it has their outcome.
    Ended,
}

impl Verdict {
    /// A worker fails it, after its predecessors.
    pub fn failed(job: &mut Job<'_>, error: Error) -> Verdict {
        job.extras().failure = Some(error);
        Verdict::Cpu
    }
}

/// The predecessors of a task that are not done.
pub struct Earlier {
    /// With their GPUs.
    pub queued: SmallVec<[(Id, usize, Mark); 8]>,
    /// One that is not on a GPU.
    pub unfinished: Option<Id>,
}

impl Earlier {
    pub fn is_done(&self) -> bool {
        self.queued.is_empty() && self.unfinished.is_none()
    }
}

impl<'a> Desk<'a> {
    pub fn judge(&mut self, job: &mut Job<'a>) -> Verdict {
        if let Some(verdict) = self.join_parts(job) {
            return verdict;
        }
        let is_free = job.extras().place == Place::Any;
        if is_free {
            self.note_arrival(job);
        }
        let mut earlier = Earlier { queued: SmallVec::new(), unfinished: None };
        for &id in job.edges() {
            match self.tasks.get(&id) {
                Some(&Stage::Queued(gpu, mark)) => earlier.queued.push((id, gpu, mark)),
                Some(Stage::Unplaced(..)) => return Verdict::Behind(id),
                None if self.engine.pool.log.slots.is_done(id) => {}
                None if is_free => earlier.unfinished = Some(id),
                None => return Verdict::After(id),
            }
        }
        self.forget_promise(job.task.id);
        let sketch = self.sketch(job);
        let verdict = match is_free {
            true => self.judge_free(job, sketch, &earlier),
            false => self.judge_fixed(job, sketch.key, &earlier),
        };
        if matches!(verdict, Verdict::After(_) | Verdict::Cpu) {
            // The host will wait for these, so their ends must not hide behind later work.
            earlier
                .queued
                .iter()
                .for_each(|&(_, gpu, mark)| self.stations[gpu].pipeline.expect(mark));
        }
        verdict
    }

    fn judge_fixed(&mut self, job: &mut Job<'a>, key: Key, earlier: &Earlier) -> Verdict {
        let (place, whole) =
            (job.extras().place, job.extras().part().map(|it| (it.whole, it.has_cpu)));
        let reason = whole.map_or(Reason::Fixed, |(of, _)| Reason::Part { of });
        let may_fall_back = whole.is_some_and(|(_, has_cpu)| has_cpu)
            || job.extras().may_fall_back && job.kernel().has_cpu;
        self.note_tied(job);
        match (self.send_to(job, (place, key, reason), earlier), place) {
            (Ok(verdict), _) => verdict,
            // The program did not ask for that GPU.
            (Err(error), Place::Gpu(gpu)) if may_fall_back => {
                self.model.note_refusal(key, gpu);
                self.report(job, gpu, &error);
                self.send_to_cpu(job, key, reason)
            }
            // Its steps may fit one by one, or else each fails by itself.
            (Err(_), _) if job.extras().replay.is_some() => Verdict::Cpu,
            (Err(error), _) => Verdict::failed(job, error),
        }
    }

    /// Asking whether a GPU can run the task starts it, so only the chosen one is asked.
    fn judge_free(&mut self, job: &mut Job<'a>, sketch: Sketch, earlier: &Earlier) -> Verdict {
        let mut refused = self.refused(job).as_deref().cloned().unwrap_or_default();
        let mut refusals = Vec::<(usize, Error)>::new();
        loop {
            let bound = self.bound_to(job.task.id);
            let bound =
                bound.and_then(|gpu| Some((gpu, self.way_for(job, sketch.key, gpu, &refused)?)));
            let choice = match bound {
                Some((gpu, key)) => Choice::At(Place::Gpu(gpu), key, Reason::Sooner),
                None => self.choose(job, sketch, earlier, &refused),
            };
            if !(refusals.is_empty() || matches!(choice, Choice::Nowhere)) {
                refusals.drain(..).for_each(|(gpu, error)| self.report(job, gpu, &error));
            }
            let (place, key, reason) = match choice {
                Choice::At(place, key, reason) => (place, key, reason),
                Choice::After(id) => return Verdict::After(id),
                Choice::Later => return Verdict::Undecided,
                Choice::Split(shares) => match self.split(job, sketch, &shares) {
                    Some(verdict) => return verdict,
                    None => continue,
                },
                Choice::Nowhere => {
                    return Verdict::failed(job, refusals.pop().expect("a GPU has refused it").1);
                }
            };
            let (error, gpu) = match (self.send_to(job, (place, key, reason), earlier), place) {
                (Ok(verdict), _) => return verdict,
                (Err(error), Place::Gpu(gpu)) => (error, gpu),
                (Err(_), _) => unreachable!("the CPU refuses nothing"),
            };
            self.model.note_refusal(key, gpu);
            refused.push((gpu, key.way));
            *self.refused(job) = Some(Box::new(refused.clone()));
            if self.way_for(job, sketch.key, gpu, &refused).is_none() {
                refusals.push((gpu, error));
            }
        }
    }

    #[inline]
    fn refused(&mut self, job: &Job<'_>) -> &mut Option<Box<Refused>> {
        match self.tasks.get_mut(&job.task.id) {
            Some(Stage::Unplaced(task)) => &mut task.refused,
            _ => unreachable!("it is being placed"),
        }
    }

    /// An error if the place cannot run it.
    #[inline]
    fn send_to(
        &mut self,
        job: &mut Job<'a>,
        (place, key, reason): (Place, Key, Reason),
        earlier: &Earlier,
    ) -> Result<Verdict> {
        let Place::Gpu(gpu) = place else { return Ok(self.send_to_cpu(job, key, reason)) };
        let id = job.task.id;
        let explanation =
            self.bound_to(id).is_none().then(|| self.explain(job, key, place, reason)).flatten();
        let verdict = self.try_gpu(job, gpu, key, earlier);
        if !matches!(verdict, Ok(Verdict::Gpu(..))) {
            _ = job.adopt(None);
        }
        let verdict = verdict?;
        match verdict {
            Verdict::Gpu(..) => self.record(explanation),
            Verdict::Hungry => {
                self.promise(id, key, gpu);
                self.record(explanation);
            }
            _ => {}
        }
        Ok(verdict)
    }

    fn send_to_cpu(&mut self, job: &mut Job<'a>, key: Key, reason: Reason) -> Verdict {
        self.agenda.note_cpu_task(job.task.id);
        if reason != Reason::Settled {
            self.record(self.explain(job, key, Place::Cpu, reason));
            self.book_cpu(job, key);
        }
        // It was a GPU's, if anything.
        job.extras().implementation = None;
        Verdict::Cpu
    }

    #[inline]
    fn try_gpu(
        &mut self,
        job: &mut Job<'a>,
        index: usize,
        key: Key,
        earlier: &Earlier,
    ) -> Result<Verdict> {
        let (engine, queued) = (self.engine, &earlier.queued);
        if let Some(&(earlier, ..)) = queued.iter().find(|&&(_, gpu, _)| gpu != index) {
            return Ok(Verdict::After(earlier));
        }
        if !self.stations[index].has_room() {
            return Ok(Verdict::NoRoom(index));
        }
        let implementation = self.chooses_way(job, key).then_some(key.way as usize);
        job.adopt(Some(Place::Gpu(index)))?;
        let (station, gpu) = (&mut self.stations[index], &engine.gpus[index]);
        let way = match &job.extras().replay {
            None => ways::way_on(gpu, job, implementation, &mut self.catalogue)?,
            Some(sequence) => {
                let recordings = &mut station.pipeline.replays.recordings;
                let recorded = recordings.find(gpu, sequence, &mut self.catalogue);
                let Some(recorded) = recorded else { return Ok(Verdict::Cpu) };
                Way::Recorded(recorded)
            }
        };
        for &(earlier, _, mark) in queued.iter().rev() {
            if engine.tolerance.is_some() {
                return Ok(Verdict::After(earlier));
            }
            let is_safe = || {
                way.is_rust()
                    && !is_export(job.kernel())
                    && !station.pipeline.steers((earlier, mark), way.steering(), job)
            };
            if station.pipeline.is_doubtful(mark) && (engine.has_poison() || !is_safe()) {
                match station.pipeline.clear_doubt(mark) {
                    Progress::Calling => return Ok(Verdict::Undecided),
                    Progress::Running => return Ok(Verdict::After(earlier)),
                    Progress::Known => {}
                }
            }
        }
        if let Way::Recorded(_) = way {
            // Poison must fail only the steps that meet it, which launching them one by one does.
            if !queued.iter().all(|&(.., mark)| station.pipeline.is_issued(mark)) {
                return Ok(Verdict::Undecided);
            }
            if engine.has_poison() && self.bound_to(job.task.id).is_none() {
                return Ok(Verdict::Cpu);
            }
        }
        let station = &mut self.stations[index];
        let mut after: Marks = queued.iter().map(|&(.., mark)| mark).collect();
        station.pipeline.open().map_err(|error| gpu.error(error))?;
        Ok(match self.provide(job, index, way.workspace(job).unwrap_or(0), &mut after)? {
            true => Verdict::Gpu(index, way, after, self.book_gpu(job.task.id, key, index)),
            false => Verdict::Hungry,
        })
    }
}
