//! Whether a task may run.

use super::Job;
use crate::error::{Error, ErrorKind, Result};
use crate::task::outcome::event::Event;

impl Job<'_> {
    /// Whether anything that came before forbids it to run.
    pub fn check(&self) -> Result<()> {
        self.check_itself().and_then(|()| self.check_inputs())
    }

    /// Whether it has been refused or cancelled, or follows a task that has failed so far.
    pub fn check_itself(&self) -> Result<()> {
        let extras = self.extras.as_deref();
        if let Some(failure) = extras.and_then(|extras| extras.failure.clone()) {
            return Err(failure);
        }
        let group = extras.and_then(|extras| extras.group.as_ref());
        if self.engine.pool.log.slots.is_cancelled(self.task.id)
            || group.is_some_and(|group| group.is_cancelled())
        {
            let message = format!("a task of `{}` was cancelled", self.kernel().name);
            return Err(Error::new(ErrorKind::Cancelled, message));
        }
        self.check_edges()
    }

    pub fn check_edges(&self) -> Result<()> {
        self.extras.iter().flat_map(|extras| &extras.after).try_for_each(Event::outcome)
    }

    /// Whether it reads what a failed task should have written.
    pub fn check_inputs(&self) -> Result<()> {
        if !self.engine.is_careful() {
            return Ok(());
        }
        let mut operands = self.record.operands().iter();
        operands
            .try_for_each(|operand| operand.storage().check(operand.footprint(), operand.mode()))
    }
}
