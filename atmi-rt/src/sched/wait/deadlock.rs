//! Finding that a wait could never end, because it leads back to the waiter.

use super::frame::Frame;
use super::holds::Hold;
use crate::data::buffer::guard::held_here;
use crate::error::{Error, ErrorKind, Result, without_unwinding};
use crate::sched::Pool;
use crate::sched::log::slots::Id;
use rustc_hash::FxHashSet;

/// Races within races that the search for a deadlock looks into.
pub const RACE_DEPTH: usize = 8;

impl Pool {
    /// One of `mine`, if `id` cannot end before that does.
    pub(super) fn held_back(&self, id: Id, mine: &FxHashSet<Id>, depth: usize) -> Option<Id> {
        let race = |id: Id| {
            let (depth, runners) =
                (depth.checked_sub(1)?, self.holds.races.lock().get(&id)?.clone());
            let hopeful = runners.iter().filter(|runner| runner.outcome().is_ok());
            hopeful.map(|runner| self.held_back(runner.id, mine, depth)).reduce(Option::and)?
        };
        self.needs(id).find_map(|needed| mine.get(&needed).copied().or_else(|| race(needed)))
    }

    /// An error if a task needs a guard of this thread's to be dropped.
    pub fn check_guards(&self, id: Id) -> Result<()> {
        let mine: FxHashSet<Id> = held_here(self).into_iter().collect();
        let held = (!mine.is_empty()).then(|| self.held_back(id, &mine, RACE_DEPTH)).flatten();
        held.map_or(Ok(()), |held| Err(self.deadlock(held)))
    }

    /// Runs `sleep`, which ends when other threads have done a part that this one forked. Until
    /// then, this thread's guards are as good as theirs.
    pub(in crate::sched) fn await_part(&self, part: usize, sleep: impl Fn()) {
        without_unwinding(|| {
            let guards = held_here(self);
            let lends = !guards.is_empty();
            if lends {
                self.holds.lent.lock().insert(part, guards);
                self.wakers.nudge_all();
            }
            Pool::stand_aside(&sleep).unwrap_or_else(|_no_spare| sleep());
            if lends {
                self.holds.lent.lock().remove(&part);
            }
        });
    }

    pub(super) fn guards_of_forkers(&self) -> Vec<Id> {
        let lent = self.holds.lent.lock();
        Frame::innermost(|frame| {
            Frame::within(frame, self)
                .filter_map(|f| lent.get(&f.part))
                .flatten()
                .copied()
                .collect()
        })
    }

    pub(super) fn deadlock(&self, held: Id) -> Error {
        let message = match self.holds.get(held) {
            Some(Hold::Guard { write, .. }) => format!(
                "this wait would never end: it needs a task that comes after the guard from `{}()` \
                 that this thread still holds; drop the guard first",
                if write { "write" } else { "read" }
            ),
            _ => "this wait would never end: it needs a task that comes after the waiting task \
                  itself, or after one of its ancestors; to give a task's own arguments to its \
                  children, lend them through `scope`"
                .into(),
        };
        Error::new(ErrorKind::Deadlock, message)
    }

    /// The unfinished tasks that must end before `id` does, and itself.
    pub fn needs(&self, id: Id) -> impl Iterator<Item = Id> {
        let (mut stack, mut seen) = (vec![id], FxHashSet::default());
        std::iter::from_fn(move || {
            let mut fresh = |id: &Id| !self.log.slots.is_done(*id) && seen.insert(*id);
            let id = std::iter::from_fn(|| stack.pop()).find(&mut fresh)?;
            stack.extend(self.log.lock().blockers(id));
            self.holds.linked(id, &mut stack);
            Some(id)
        })
    }
}
