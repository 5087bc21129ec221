//! Keeps a host function from being called behind one that has already failed.
//!
//! Poison is too late for that: it comes when a task is settled, and by then its followers have
//! been handed to the relay. But calls are made in the order of their edges, so they can keep a
//! forecast of the poison among themselves. It may miss a failure, and the follower then runs under
//! rule 1. It never stops a task that would have succeeded:
//!
//! - An overwrite by a call ends every failure that it touches.
//! - No other overwrite comes between a failure and a task with the same forecast. A new one is
//!   started when a Rust body is queued behind a doubt, and once a failed call has been settled.

use crate::data::footprint::Footprint;
use crate::error::{Error, Result};
use crate::sched::Id;
use crate::task::kernel::call::Mode;
use crate::task::run::Job;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Elements of the storage at an address.
type Area = (usize, Footprint);

struct Failure {
    task: Id,
    written: Vec<Area>,
    cause: Error,
}

#[derive(Default)]
struct Forecast {
    failures: Mutex<Vec<Failure>>,
    /// Only the executor uses this.
    is_over: AtomicBool,
}

/// A GPU's current forecast.
#[derive(Default)]
pub struct Fallout(Weak<Forecast>);

impl Fallout {
    pub fn start_afresh(&mut self) {
        self.0 = Weak::new();
    }

    pub fn exposure(&mut self, job: &Job<'_>) -> Exposure {
        let forecast = self.0.upgrade().filter(|it| !it.is_over.load(Relaxed)).unwrap_or_default();
        self.0 = Arc::downgrade(&forecast);
        let operands = job.record.operands().iter();
        let uses = operands
            .map(|it| ((std::ptr::from_ref(it.storage()).addr(), it.footprint()), it.mode()));
        let after = job.extras.iter().flat_map(|extras| &extras.after).map(|event| event.id);
        let (task, spares_outputs) = (job.task.id, crate::cuda::call::spares_outputs(job));
        Exposure { forecast, task, uses: uses.collect(), after: after.collect(), spares_outputs }
    }
}

/// What a call's task depends on, and what depends on it.
pub struct Exposure {
    forecast: Arc<Forecast>,
    task: Id,
    uses: SmallVec<[(Area, Mode); 3]>,
    after: SmallVec<[Id; 2]>,
    spares_outputs: bool,
}

impl Exposure {
    fn touches(&self, (storage, area): &Area, is_meant: impl Fn(Mode) -> bool) -> bool {
        let overlaps = |(own, elements): &Area| own == storage && elements.overlaps(area);
        self.uses.iter().any(|(own, mode)| is_meant(*mode) && overlaps(own))
    }

    /// Makes the call, unless its task is bound to fail.
    pub fn guard(&self, call: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut failures = self.forecast.failures.lock();
        let is_fatal = |failure: &&Failure| {
            let is_read = |area| self.touches(area, |mode| mode != Mode::Overwrite);
            failure.task < self.task
                && (self.after.contains(&failure.task) || failure.written.iter().any(is_read))
        };
        let cause = failures.iter().find(is_fatal).map(|failure| failure.cause.clone());
        if cause.is_none() {
            for Failure { written, .. } in failures.iter_mut().filter(|it| it.task < self.task) {
                written.retain(|area| !self.touches(area, |mode| mode == Mode::Overwrite));
            }
        }
        drop(failures);
        cause.map_or_else(call, Err).inspect_err(|cause| self.fail(cause))
    }

    pub fn fail(&self, cause: &Error) {
        let written = self.uses.iter().filter(|(_, mode)| mode.writes() && !self.spares_outputs);
        let written = written.map(|&(area, _)| area);
        let failure = Failure { task: self.task, written: written.collect(), cause: cause.clone() };
        self.forecast.failures.lock().push(failure);
    }

    /// The task is being settled. Once it is done, anybody can overwrite what it has failed to.
    pub fn settle(&self) {
        if self.forecast.failures.lock().iter().any(|failure| failure.task == self.task) {
            self.forecast.is_over.store(true, Relaxed);
        }
    }
}
