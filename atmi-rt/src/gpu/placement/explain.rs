//! Telling the user why: in the trace, and when a GPU cannot run a kernel.

use super::choose::may_use_cpu;
use super::model::Key;
use super::offer::{Offer, Refused};
use crate::error::Error;
use crate::gpu::executor::desk::Desk;
use crate::place::Place;
use crate::task::run::Job;
use crate::trace::{PlaceEstimate, Placement, Reason};
use std::time::Duration;

fn placement(
    job: &Job<'_>,
    place: Place,
    reason: Reason,
    estimates: Vec<PlaceEstimate>,
) -> Placement {
    let (task, kernel) = (job.task.id, job.kernel().name.to_string());
    Placement { task, kernel, place, implementation: None, reason, estimates }
}

/// For a task that its launcher kept on the CPU.
#[cold]
pub fn explain_settled(job: &Job<'_>, class: u64) {
    let Some(recorder) = &job.engine().recorder else { return };
    let times = job.engine().notices.times(class).map(Duration::from_nanos);
    let estimates = [Place::Cpu, Place::Gpu(0)].into_iter().zip(times).map(|(place, run)| {
        let (wait, transfer) = Default::default();
        PlaceEstimate { place, run, is_measured: place == Place::Cpu, wait, transfer }
    });
    recorder.explain(placement(job, Place::Cpu, Reason::Settled, estimates.collect()));
}

impl Desk<'_> {
    /// What the trace should say if a task goes to `place` now. None if there is no trace.
    #[inline]
    pub fn explain(
        &self,
        job: &Job<'_>,
        key: Key,
        place: Place,
        reason: Reason,
    ) -> Option<Box<Placement>> {
        self.engine.recorder.is_some().then(|| self.describe(job, key, place, reason))
    }

    #[cold]
    fn describe(&self, job: &Job<'_>, key: Key, place: Place, reason: Reason) -> Box<Placement> {
        let mut offers = self.gpu_offers(job, key, &Refused::new(), 0);
        if may_use_cpu(job) {
            offers.insert(0, self.offer(job, key, Place::Cpu, 0));
        }
        let had_choice =
            !matches!(reason, Reason::Fixed | Reason::Repeatable | Reason::Part { .. });
        offers.retain(|offer| offer.place == place || had_choice && !offer.is_unlikely);
        let estimate = |offer: &Offer| PlaceEstimate {
            place: offer.place,
            run: Duration::from_nanos(offer.run),
            is_measured: self.model.samples(offer.key, offer.place).measured().is_some(),
            wait: Duration::from_nanos(offer.backlog),
            transfer: Duration::from_nanos(offer.transfer),
        };
        let mut placement = placement(job, place, reason, offers.iter().map(estimate).collect());
        if matches!(place, Place::Gpu(_)) && self.chooses_way(job, key) {
            placement.implementation = Some(job.kernel().gpu_names()[key.way as usize].into());
        }
        Box::new(placement)
    }

    #[inline]
    pub fn record(&self, placement: Option<Box<Placement>>) {
        if let Some((placement, recorder)) = placement.zip(self.engine.recorder.as_ref()) {
            recorder.explain(*placement);
        }
    }

    /// Nothing falls back silently.
    pub fn report(&mut self, job: &Job<'_>, gpu: usize, error: &Error) {
        if self.placer.reported.insert((job.kernel().serial(), gpu)) {
            crate::error::warn(format_args!(
                "`{}` runs elsewhere, because {error}",
                job.kernel().name
            ));
        }
    }
}
