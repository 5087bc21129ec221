//! Tasks that may turn out to have failed once they have run: Rust bodies, which can panic, host
//! functions, and those that are compared with their CPU body.
//!
//! Such a task is *doubtful*, and so is one that is queued behind it. The rules:
//!
//! 1. Only a Rust body or a host function is queued behind a doubtful task, since it is safe on any
//!    data. Other tasks wait until the doubt is over, and so does a body whose loops that data
//!    *steers*, since it might never end. While any buffer is poisoned, all wait.
//! 2. A doubtful task is settled when it is retired, not when it is issued. Predecessors are
//!    retired first, so it then finds exactly the poison that a serial run would have left.
//! 3. A host function that asks for no report has its outcome when it returns. For a task that
//!    waits under rule 1, it is settled then, after its doubtful predecessors, and the doubt is over.
//! 4. A host function is not called if those before it have already doomed it. See `fallout`.

mod compare;
mod fallout;
mod format;
mod report;
mod steering;
mod verify;

use super::memory::pinned::Slabs;
use super::pipeline::Mark;
use crate::cuda::call::Receipt;
use crate::error::Result;
use crate::task::run::Job;
pub use compare::Word;
pub use fallout::{Exposure, Fallout};
pub use report::{Report, Reporting};
pub use steering::Steering;
pub use verify::Expected;

/// What is left to do for a doubtful task when its kernel has ended.
#[derive(Default)]
pub struct Review {
    pub report: Option<Report>,
    pub expected: Option<Expected>,
    pub receipt: Option<Receipt>,
    /// Its predecessors that were doubtful when it was planned.
    pub behind: smallvec::SmallVec<[Mark; 4]>,
    /// For a task under rule 2: how it has fared so far.
    pub unsettled: Option<Result<()>>,
    /// For a convoy: the report of each of its tasks, all of which are under rule 2.
    pub members: Vec<Option<Report>>,
}

impl Review {
    /// Settles the task, unless its device is lost. The kernel has ended, or never started, or
    /// rule 3 applies.
    pub fn conclude(mut self, job: &mut Job<'_>, is_lost: bool, slabs: &mut Slabs) {
        // What a kernel did with the leavings of a failed task is of no interest.
        let mut outcome =
            self.unsettled.take().map(|own| own.and(job.check_edges()).and(job.check_inputs()));
        if let Some(mut report) = self.report {
            if outcome.as_ref().is_none_or(Result::is_ok) {
                // SAFETY: the kernel has ended.
                outcome = unsafe { report.read(&job.kernel().name) }.err().map(Err).or(outcome);
            }
            report.give_back(slabs);
        }
        if let Some(receipt) = self.receipt {
            let matters = outcome.as_ref().is_none_or(Result::is_ok);
            // SAFETY: the work has ended, or the call's progress is known.
            let own = unsafe { receipt.read(&job.kernel().name, matters && !is_lost) };
            if matters {
                outcome = own.err().map(Err).or(outcome);
            }
        }
        let went_well = !is_lost && !job.has_failed() && outcome.as_ref().is_none_or(Result::is_ok);
        if let Some(expected) = self.expected.filter(|_| went_well) {
            outcome = expected.compare(job).err().map(Err).or(outcome);
        }
        if let Some(outcome) = outcome.filter(|outcome| outcome.is_err() || !is_lost) {
            job.settle(outcome);
        }
    }

    /// The same for the tasks of a convoy, which are in launch order.
    pub fn conclude_each(self, jobs: &mut [Job<'_>], is_lost: bool, slabs: &mut Slabs) {
        for (job, report) in jobs.iter_mut().zip(self.members) {
            let review = Review { report, unsettled: Some(Ok(())), ..Review::default() };
            review.conclude(job, is_lost, slabs);
        }
    }
}
