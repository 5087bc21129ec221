//! Queuing work behind doubtful tasks, and settling those before they are retired. See `review`.

use super::step::{Owner, Step};
use super::{Mark, Pipeline};
use crate::cuda::call::Progress;
use crate::gpu::review::{Review, Steering};
use crate::sched::Id;
use crate::task::run::Job;

impl Pipeline<'_> {
    /// The review of a step that is about to be planned behind `after`, if one of those is doubtful.
    #[inline]
    pub fn review_behind(&self, after: &[Mark], is_host_function: bool) -> Option<Box<Review>> {
        let mut doubtful = after.iter().copied().filter(|&mark| self.is_doubtful(mark)).peekable();
        doubtful.peek()?;
        if !is_host_function {
            self.gpu.fallout.lock().start_afresh();
        }
        let behind = doubtful.collect();
        Some(Box::new(Review { behind, unsettled: Some(Ok(())), ..Review::default() }))
    }

    /// Whether a task of a step has a part in the data that steers a later one.
    #[inline]
    pub fn steers(&self, (id, mark): (Id, Mark), steering: Steering, later: &Job<'_>) -> bool {
        let step = (steering != Steering::NONE).then(|| self.lanes[mark.0].get(mark.1)).flatten();
        let jobs = match step.map(|step| &step.work.owner) {
            Some(Owner::Executor(job)) => std::slice::from_ref(job),
            Some(Owner::Convoy(jobs)) => jobs,
            _ => &[],
        };
        let earlier = jobs.iter().find(|job| job.task.id == id);
        earlier.is_some_and(|it| steering.depends_on(later.record.operands(), it.record.operands()))
    }

    /// Settles a step's task, and those before it, as far as their outcomes are known. It is no
    /// longer doubtful if this gives [`Progress::Known`].
    pub fn clear_doubt(&mut self, mark: Mark) -> Progress {
        let mut path = vec![mark];
        while let Some(&(queue, position)) = path.last() {
            if !self.is_doubtful((queue, position)) {
                path.pop();
                continue;
            }
            let is_issued = position <= self.lanes[queue].issued;
            let Step { work, ran, .. } = self.lanes[queue].step(position);
            let review = work.review.as_mut().expect("it is doubtful");
            let Owner::Executor(job) = &mut work.owner else { return Progress::Running };
            let progress = match &review.receipt {
                _ if review.report.is_some() || review.expected.is_some() => Progress::Running,
                _ if !is_issued => Progress::Calling,
                Some(receipt) if *ran => receipt.progress(),
                _ => Progress::Known,
            };
            if progress != Progress::Known {
                return progress;
            }
            let Some(&earlier) = review.behind.last() else {
                work.review.take().expect("as above").conclude(job, false, &mut self.slabs);
                continue;
            };
            if self.is_doubtful(earlier) {
                path.push(earlier);
            } else {
                self.lanes[queue].step(position).work.review.as_mut().map(|it| it.behind.pop());
            }
        }
        Progress::Known
    }
}
