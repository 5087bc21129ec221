//! Finding that a wait could never end, because it leads back to the waiter.

use super::frame::Frame;
use super::holds::Hold;
use super::links::{Anywhere, crossings_from, has_crossings, nudge_all};
use crate::data::buffer::guard::all_held_here;
use crate::error::{Error, ErrorKind, Result, without_unwinding};
use crate::sched::Pool;
use crate::sched::log::slots::Id;
use rustc_hash::FxHashSet;

/// Races within races, and crossings between runtimes, that the search for a deadlock follows.
const DEPTH: usize = 8;

impl Pool {
    /// An error if `id` cannot end before one of `mine` does.
    pub fn check_cycle(&self, id: Id, mine: impl IntoIterator<Item = Anywhere>) -> Result<()> {
        let mine = FxHashSet::from_iter(mine);
        (!mine.is_empty()).then(|| self.held_back(id, &mine, DEPTH)).flatten().map_or(Ok(()), Err)
    }

    fn held_back(&self, id: Id, mine: &FxHashSet<Anywhere>, depth: usize) -> Option<Error> {
        let race = |id: Id| {
            let (depth, runners) =
                (depth.checked_sub(1)?, self.holds.races.lock().get(&id)?.clone());
            let hopeful = runners.iter().filter(|runner| runner.outcome().is_ok());
            hopeful.map(|runner| self.held_back(runner.id, mine, depth)).reduce(Option::and)?
        };
        let may_cross = depth > 0 && has_crossings();
        let abroad = |id: Id| {
            let targets = may_cross.then(|| crossings_from(self.name(id)))?;
            targets.iter().find_map(|(other, to)| other.pool.held_back(*to, mine, depth - 1))
        };
        let own = |id: Id| mine.contains(&self.name(id)).then(|| self.deadlock(id));
        self.needs(id).find_map(|id| own(id).or_else(|| race(id)).or_else(|| abroad(id)))
    }

    /// Runs `sleep`, which ends when other threads have done a part that this one forked. Until
    /// then, this thread's guards are as good as theirs.
    pub(in crate::sched) fn await_part(&self, part: usize, sleep: impl Fn()) {
        without_unwinding(|| {
            let guards = all_held_here();
            let lends = !guards.is_empty();
            if lends {
                self.holds.lent.lock().insert(part, guards);
                nudge_all(self);
            }
            Pool::stand_aside(&sleep).unwrap_or_else(|_no_spare| sleep());
            if lends {
                self.holds.lent.lock().remove(&part);
            }
        });
    }

    /// The guards of the threads that sleep until this one's parts are done.
    pub(super) fn guards_of_forkers() -> Vec<Anywhere> {
        let lent = |frame: &Frame<'_>| frame.pool.holds.lent.lock().get(&frame.part).cloned();
        Frame::innermost(|frame| Frame::all(frame).filter_map(lent).flatten().collect())
    }

    fn deadlock(&self, held: Id) -> Error {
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
