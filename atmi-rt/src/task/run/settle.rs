//! What a task's end means for others.

use super::Job;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::sched::log::slots::Taken;
use crate::task::kernel::call::Mode;
use crate::task::outcome::event::TaskTimes;
use crate::task::record::{Operand, Record};
use crate::trace::{Kind, Span, Track};
use std::time::Instant;

impl Job<'_> {
    pub fn has_failed(&self) -> bool {
        // SAFETY: an unfinished task's page holds its ledger.
        unsafe { &*self.task.ledger() }.read(self.task.id).failure.is_some()
    }

    pub fn wants_times(&self) -> bool {
        self.engine.recorder.is_some() || self.extras.as_ref().is_some_and(|extras| extras.timed)
    }

    pub fn note_times(&self, track: Track, start: Instant, end: Instant, failure: Option<&Error>) {
        let id = self.task.id;
        if let Some(extras) = self.extras.as_ref().filter(|extras| extras.timed) {
            let ready = extras.ready.map_or(start, |ready| ready.min(start));
            self.event()
                .ledger
                .write(id, |note| note.times = Some(TaskTimes { ready, start, end }));
        }
        if self.engine.recorder.is_some() {
            let (name, after) = (self.kernel().name.clone(), self.edges().to_vec());
            let failure = failure.map(Error::to_string);
            self.engine.record(Span {
                id,
                name,
                kind: Kind::Task,
                track,
                start,
                end,
                after,
                failure,
            });
        }
    }

    /// Drops the arguments and records the outcome. A GPU task does so when it is issued, and
    /// again if it fails later.
    pub fn settle(&mut self, outcome: Result<()>) {
        if std::mem::take(&mut self.has_arguments) {
            // SAFETY: they have not been consumed.
            self.inside(|| unsafe { (self.record.vtable().discard)(self.record.payload()) });
        }
        match outcome {
            Ok(()) if self.engine.is_careful() => {
                for operand in self.record.operands().iter().filter(|o| o.mode() == Mode::Overwrite)
                {
                    operand.storage().heal(operand.footprint());
                }
            }
            Ok(()) => {}
            // The whole launch fails in its place.
            Err(error) if self.extras.as_ref().is_some_and(|extras| extras.part().is_some()) => {
                self.event().ledger.write(self.task.id, |note| note.failure = Some(error));
            }
            Err(error) if crate::cuda::call::spares_outputs(self) => self.report(&error),
            Err(error) => {
                poison_outputs(self.record.operands().iter().copied(), &error);
                self.report(&error);
            }
        }
    }

    /// Tells those who wait for it, or for its group, that it has failed.
    #[cold]
    pub fn report(&self, error: &Error) {
        report(self.engine, self.task, error);
        if let Some(group) = self.extras.as_ref().and_then(|extras| extras.group.as_ref()) {
            group.note_failure(error);
        }
    }
}

/// Poisons what the task would have written, and tells those who wait.
#[cold]
pub fn fail(engine: &Engine, task: Taken<'_>, error: &Error) {
    poison_outputs(Record::of(task).operands().iter().copied(), error);
    report(engine, task, error);
}

pub fn poison_outputs(operands: impl Iterator<Item = Operand>, error: &Error) {
    for operand in operands.filter(|operand| operand.mode().writes()) {
        operand.storage().poison(operand.footprint(), error);
    }
}

fn report(engine: &Engine, task: Taken<'_>, error: &Error) {
    task.note_failure(error.clone());
    engine.note_failure(error);
}
