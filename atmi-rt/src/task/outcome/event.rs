//! The end of a task, apart from its result.

use super::handle::Task;
use super::ledger::Share;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::sched::wait::holds::Hold;
use crate::sched::{Id, Until};
use crate::task::kernel::builtin::chore;
use std::sync::Arc;
use std::time::Instant;

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It is deferred and not yet activated, or a promise that is not yet kept.
    Held,
    /// A task that it follows is not done.
    Waiting,
    /// It could start.
    Ready,
    /// It has been started, or given to a GPU.
    Running,
    /// It ended well.
    Done,
    /// It failed, or was cancelled.
    Failed,
}

/// When a [`timed`](crate::Launch::timed) task passed its milestones. A GPU's times are measured
/// on that GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskTimes {
    /// Its predecessors were done or, on its own GPU, queued.
    pub ready: Instant,
    /// Its body or kernel began.
    pub start: Instant,
    /// Its body or kernel ended.
    pub end: Instant,
}

/// A handle to a task that has all but the result. Unlike a [`Task`], it can be cloned.
#[derive(Clone)]
pub struct Event {
    pub(crate) id: Id,
    pub(crate) ledger: Share,
}

impl Event {
    /// A number that no other task of its runtime has. Traces use it too.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn engine(&self) -> Option<Arc<Engine>> {
        self.ledger.engine.upgrade()
    }

    pub(crate) fn belongs_to(&self, engine: &Engine) -> bool {
        std::ptr::eq(self.ledger.engine.as_ptr(), engine)
    }

    /// Its failure so far.
    pub(crate) fn outcome(&self) -> Result<()> {
        self.ledger.read(self.id).failure.map_or(Ok(()), Err)
    }

    /// Its outcome, once a wait for it is over.
    pub(crate) fn conclude(&self, engine: Option<&Engine>) -> Result<()> {
        if engine.is_some_and(|engine| !engine.pool.log.slots.is_done(self.id)) {
            let message = "the task was cancelled: a guard held it back when the runtime shut down";
            return Err(Error::new(ErrorKind::Cancelled, message));
        }
        self.outcome().map_err(Error::seen)
    }

    /// Waits until the task is done, and helps to run it and what it needs.
    ///
    /// In a cluster, every rank waits for a task that runs on one of them and gives `()`.
    #[track_caller]
    pub fn wait(&self) -> Result<()> {
        let engine = self.engine();
        if let Some((_, host)) = engine.as_deref().and_then(Engine::ranks)
            && let Some(news) = host.route_wait(self, Some(std::panic::Location::caller()))?
        {
            return news.wait();
        }
        engine.as_ref().map_or(Ok(()), |engine| engine.pool.wait(self.id, Until::Settled))?;
        self.conclude(engine.as_deref())
    }

    /// Whether a wait would return at once.
    pub fn is_done(&self) -> bool {
        self.engine().is_none_or(|engine| engine.pool.is_over(self.id, Until::Settled))
    }

    /// How far the task has come.
    pub fn state(&self) -> State {
        let engine = self.engine();
        if let Some(pool) = engine.as_ref().map(|engine| &engine.pool) {
            pool.admit_postponed();
            // Each test is overtaken only by those after it.
            let state = if pool.holds.contains(self.id) {
                State::Held
            } else if pool.log.lock().blockers(self.id).next().is_some() {
                State::Waiting
            } else if pool.log.slots.is_taken(self.id) {
                State::Running
            } else {
                State::Ready
            };
            if !pool.log.slots.is_done(self.id) {
                return if pool.is_over(self.id, Until::Settled) { State::Failed } else { state };
            }
        }
        if self.outcome().is_ok() { State::Done } else { State::Failed }
    }

    /// Keeps the task from starting, if it has not. It then fails, as do its dependents, with
    /// [`ErrorKind::Cancelled`], once its predecessors are done.
    pub fn cancel(&self) {
        let Some(engine) = self.engine() else { return };
        engine.pool.log.slots.cancel(self.id);
        if let Some(Hold::Pending(holder)) = engine.pool.holds.get(self.id) {
            holder.cancel();
        }
    }

    /// The times of a [`timed`](crate::Launch::timed) task that has run.
    pub fn times(&self) -> Option<TaskTimes> {
        self.ledger.read(self.id).times
    }

    /// Calls `callback` on a worker when the task is done, whether it failed or not. The returned
    /// task has the callback's result.
    pub fn on_done<R: Send + 'static>(
        &self,
        callback: impl FnOnce(Result<()>) -> R + Send + 'static,
    ) -> Result<Task<R>> {
        let engine = self.engine().ok_or_else(crate::task::submit::shut_down)?;
        let event = self.clone();
        let mut locked = crate::task::submit::open(&engine)?;
        locked.edges.push(self.id);
        Ok(chore(&engine, locked, move || Ok(callback(event.conclude(None)))))
    }

    /// Activates every deferred task that this one needs, itself included.
    pub fn activate_needs(&self) {
        let Some(engine) = self.engine() else { return };
        let needed: Vec<Id> = engine.pool.needs(self.id).collect();
        for hold in needed.into_iter().filter_map(|id| engine.pool.holds.get(id)) {
            if let Hold::Pending(holder) = hold {
                holder.activate();
            }
        }
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Event").field("id", &self.id).field("state", &self.state()).finish()
    }
}

/// What a task can start after: a task, an event, a group, or a list of them.
pub trait Dependency {
    /// Adds the events that it stands for.
    #[doc(hidden)]
    fn add_events(&self, events: &mut Vec<Event>);

    /// Spares a launch the list, if it stands for one event.
    #[doc(hidden)]
    fn only_event(&self) -> Option<&Event> {
        None
    }
}

impl Dependency for Event {
    fn add_events(&self, events: &mut Vec<Event>) {
        events.push(self.clone());
    }

    fn only_event(&self) -> Option<&Event> {
        Some(self)
    }
}

impl<D: Dependency + ?Sized> Dependency for &D {
    fn add_events(&self, events: &mut Vec<Event>) {
        (**self).add_events(events);
    }
}

impl<D: Dependency> Dependency for [D] {
    fn add_events(&self, events: &mut Vec<Event>) {
        self.iter().for_each(|each| each.add_events(events));
    }
}

impl<D: Dependency, const N: usize> Dependency for [D; N] {
    fn add_events(&self, events: &mut Vec<Event>) {
        self.as_slice().add_events(events);
    }
}

impl<D: Dependency> Dependency for Vec<D> {
    fn add_events(&self, events: &mut Vec<Event>) {
        self.as_slice().add_events(events);
    }
}

impl<D: Dependency> Dependency for Option<D> {
    fn add_events(&self, events: &mut Vec<Event>) {
        self.as_slice().add_events(events);
    }
}
