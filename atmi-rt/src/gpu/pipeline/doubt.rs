//! Queuing work behind doubtful tasks, and settling those before they are retired. See `review`.

use super::step::{Owner, Step};
use super::{Mark, Pipeline};
use crate::cuda::call::Progress;
use crate::gpu::review::Review;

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
