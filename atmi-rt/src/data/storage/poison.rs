//! What a failed task leaves on the elements that it should have written.

use super::Storage;
use super::causes::Causes;
use crate::data::footprint::Footprint;
use crate::error::{Error, Result};
use crate::task::kernel::call::Mode;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Poison {
    /// By element: why it was not written.
    causes: Causes<Error>,
    /// Why the memory is gone for good.
    revoked: Option<Error>,
}

impl Poison {
    pub fn is_clean(&self) -> bool {
        self.causes.is_empty() && self.revoked.is_none()
    }
}

impl Storage {
    pub(super) fn change_poison(&self, change: impl FnOnce(&mut Poison)) {
        let mut poison = self.poison.get_or_init(Default::default).lock();
        let was_clean = poison.is_clean();
        change(&mut poison);
        match (was_clean, poison.is_clean()) {
            (true, false) => self.engine.careful.fetch_add(1, Relaxed),
            (false, true) => self.engine.careful.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }

    pub fn poison(&self, elements: impl Into<Footprint>, cause: &Error) {
        self.change_poison(|poison| poison.causes.add(&elements.into(), cause));
    }

    pub fn heal(&self, elements: impl Into<Footprint>) {
        if self.poison.get().is_some() {
            self.change_poison(|poison| poison.causes.remove(&elements.into()));
        }
    }

    /// Fails every task that has yet to start.
    pub fn revoke(&self, cause: Error) {
        self.change_poison(|poison| poison.revoked = Some(cause));
    }

    /// The first cause of any poison that a use would meet.
    pub fn check(&self, elements: impl Into<Footprint>, mode: Mode) -> Result<()> {
        let Some(poison) = self.poison.get().map(|poison| poison.lock()) else { return Ok(()) };
        let cause = (mode != Mode::Overwrite).then(|| poison.causes.first_in(&elements.into()));
        poison.revoked.as_ref().or(cause.flatten()).cloned().map_or(Ok(()), Err)
    }

    /// The poisoned runs among these elements, and their causes.
    pub fn poison_in(&self, elements: Range<usize>) -> Vec<(Range<usize>, Error)> {
        self.poison.get().map_or(Vec::new(), |poison| poison.lock().causes.runs_in(elements))
    }
}
