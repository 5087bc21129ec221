//! Where a task goes, and when.
//!
//! A task is placed when each predecessor is done or queued on a GPU. It is queued at once if
//! those are all on the GPU that it goes to, and otherwise when the others are done.

use super::commit::Marks;
use super::desk::{Desk, Stage, Station};
use super::model::{Key, Offer};
use super::pipeline::Mark;
use super::place::{self, Way};
use super::{review, supply};
use crate::cuda::call::Progress;
use crate::error::{Error, Result};
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// What became of a task that was looked at.
#[expect(clippy::large_enum_variant, reason = "it is never stored")]
pub enum Verdict {
    /// It waits for that task to be placed.
    Behind(Id),
    /// It waits for that task to be done.
    After(Id),
    /// It is too early to choose.
    Undecided,
    Cpu(Option<Error>),
    NoRoom(usize),
    /// It waits for its data, and will be made ready again.
    Hungry,
    Gpu(usize, Way, Marks),
}

impl<'a> Desk<'a> {
    pub fn judge(&mut self, job: &mut Job<'a>, key: Key, weight: u64) -> Verdict {
        let engine = self.engine;
        let mut queued = SmallVec::<[(Id, usize, Mark); 8]>::new();
        for &earlier in job.edges() {
            match self.tasks.get(&earlier) {
                Some(&Stage::Queued(gpu, mark)) => queued.push((earlier, gpu, mark)),
                Some(Stage::Unplaced(..)) => return Verdict::Behind(earlier),
                None if engine.pool.log.slots.is_done(earlier) => {}
                None => return Verdict::After(earlier),
            }
        }

        let asked = job.extras().place;
        let inputs_ready = queued.iter().map(|&(_, gpu, _)| self.stations[gpu].pipeline.load).max();
        let chosen = match asked {
            Place::Any if let Some(gpu) = self.bound_to(job.task.id) => Ok(Some(Place::Gpu(gpu))),
            Place::Any => self.choose(job, key, weight, inputs_ready.unwrap_or(0)),
            _ => Ok(Some(asked)),
        };
        let index = match chosen {
            Ok(Some(Place::Gpu(index))) => index,
            Ok(Some(_)) => return Verdict::Cpu(None),
            Ok(None) => return Verdict::Undecided,
            Err(error) => return Verdict::Cpu(Some(error)),
        };
        if let Some(&(earlier, ..)) = queued.iter().find(|&&(_, gpu, _)| gpu != index) {
            return Verdict::After(earlier);
        }
        let (station, gpu) = (&mut self.stations[index], &engine.gpus[index]);
        if !station.has_room() {
            return Verdict::NoRoom(index);
        }
        let way = place::way_on(gpu, job, &mut self.catalogue);
        let is_rust = || way.as_ref().is_ok_and(Way::is_rust);
        for &(earlier, _, mark) in queued.iter().rev() {
            if engine.tolerance.is_some() {
                return Verdict::After(earlier);
            }
            if station.pipeline.is_doubtful(mark) && !review::may_follow_doubt(engine, is_rust()) {
                match station.pipeline.clear_doubt(mark) {
                    Progress::Calling => return Verdict::Undecided,
                    Progress::Running => return Verdict::After(earlier),
                    Progress::Known => {}
                }
            }
        }
        let mut after: Marks = queued.iter().map(|&(.., mark)| mark).collect();
        let provided = way.and_then(|way| {
            self.stations[index].pipeline.open().map_err(|error| gpu.error(error))?;
            Ok(self
                .provide(job, index, way.workspace(job).unwrap_or(0), &mut after)?
                .then_some(way))
        });
        match provided {
            Ok(Some(way)) => Verdict::Gpu(index, way, after),
            Ok(None) => Verdict::Hungry,
            Err(error) if asked == Place::Any && may_use_cpu(job) => {
                self.report(job, index, &error);
                Verdict::Cpu(None)
            }
            Err(error) => Verdict::Cpu(Some(error)),
        }
    }

    /// None if it is better to decide later. No place can start the task before `inputs_ready`.
    fn choose(
        &mut self,
        job: &Job<'a>,
        key: Key,
        weight: u64,
        inputs_ready: u64,
    ) -> Result<Option<Place>> {
        let (engine, cores) = (self.engine, self.engine.pool.width());
        let cpu = may_use_cpu(job).then(|| Offer {
            place: Place::Cpu,
            transfer: place::transfer_time(engine, job, None),
            backlog: inputs_ready.max(self.cpu_load / cores as u64),
            is_behind: engine.pool.backlog() > 0,
        });
        let mut offers: Vec<_> = cpu.into_iter().collect();
        for Station { pipeline, .. } in &self.stations {
            let (gpu, is_behind) = (pipeline.gpu, !pipeline.is_idle());
            let transfer = place::transfer_time(engine, job, Some(gpu));
            offers.push(Offer {
                place: Place::Gpu(gpu.index),
                transfer,
                backlog: inputs_ready.max(pipeline.load),
                is_behind,
            });
        }
        // Asking whether a GPU can run the task starts it, so only the chosen one is asked.
        let mut refusal = None;
        while !offers.is_empty() {
            let first_gpu =
                offers.iter().map(|offer| offer.place).max_by_key(|&place| match place {
                    Place::Gpu(index) => Some(Reverse(index)),
                    _ => None,
                });
            let chosen = match engine.repeatable || offers.len() == 1 {
                true => first_gpu,
                false => self.model.choose(key, weight, &offers, cores),
            };
            let Some(Place::Gpu(index)) = chosen else { return Ok(chosen) };
            let gpu = &engine.gpus[index];
            let fits = supply::check_size(engine, gpu, job);
            let way = fits.and_then(|()| place::way_on(gpu, job, &mut self.catalogue));
            let Err(error) = way else { return Ok(chosen) };
            offers.retain(|offer| Some(offer.place) != chosen);
            if !offers.is_empty() {
                self.report(job, index, &error);
            }
            refusal = Some(error);
        }
        Err(refusal.expect("a placed task has a GPU to try"))
    }

    /// Nothing falls back silently.
    fn report(&mut self, job: &Job<'_>, gpu: usize, error: &Error) {
        if self.reported.insert((job.kernel().serial(), gpu)) {
            eprintln!("atmi: `{}` runs elsewhere, because {error}", job.kernel().name);
        }
    }
}

fn may_use_cpu(job: &Job<'_>) -> bool {
    job.kernel().has_cpu && job.extras.as_ref().is_none_or(|extras| extras.implementation.is_none())
}
