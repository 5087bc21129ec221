//! Settling doubtful tasks before they are retired. See rule 3 of `review`.

use super::step::{Owner, Step};
use super::{Mark, Pipeline};
use crate::cuda::call::Progress;

impl Pipeline<'_> {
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
