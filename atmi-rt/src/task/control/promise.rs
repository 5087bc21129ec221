//! Tasks that something outside completes.

use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::sched::Id;
use crate::sched::log::slots::Taken;
use crate::sched::wait::holds::{Hold, Holder};
use crate::task::kernel::builtin::{marker, placeholder, when_done};
use crate::task::outcome::event::{Dependency, Event};
use crate::task::outcome::handle::{Output, Task};
use crate::task::submit;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::sync::{Arc, OnceLock, Weak};

/// Owns a promise's task until it is ended.
struct Pledge {
    engine: Weak<Engine>,
    id: Id,
    ended: AtomicBool,
}

impl Pledge {
    /// Ends the task with `outcome`, unless it has been ended.
    fn end(&self, outcome: impl FnOnce(Taken<'_>) -> Result<()>) {
        let is_first = !self.ended.swap(true, AcqRel);
        let Some(engine) = is_first.then(|| self.engine.upgrade()).flatten() else { return };
        // It is listed under the launch lock just before it is published.
        drop(engine.pool.log.lock());
        // SAFETY: the pledge owned the task, and ends once.
        let task = unsafe { engine.pool.log.slots.owned(self.id) };
        if let Err(error) = outcome(task) {
            engine.note_failure(&error);
            task.note_failure(error);
        }
        engine.pool.holds.remove(self.id);
        engine.pool.finish(task);
    }
}

impl Holder for Pledge {
    fn cancel(&self) {
        self.end(|_| Err(Error::new(ErrorKind::Cancelled, "a promise was dropped or cancelled")));
    }
}

/// The right to complete a task from outside: a user event, or a placeholder for a task whose
/// arguments do not exist yet. Dropping it cancels that task.
#[must_use = "dropping a promise cancels its task"]
pub struct Promise<R> {
    pledge: Arc<Pledge>,
    output: Output<R>,
}

impl<R: Send + 'static> Promise<R> {
    /// Completes the task with `value`.
    pub fn complete(self, value: R) {
        self.end(Ok(value));
    }

    /// Fails the task, and its dependents with it.
    pub fn fail(self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        self.end(Err(Error::failed("a promise", error.into())));
    }

    fn end(self, outcome: Result<R>) {
        self.pledge.end(|task| outcome.map(|value| self.output.clone().put(value, Some(task))));
    }

    /// Ends the task when `task` ends, with its result or its failure. If `task` needs the
    /// promise's own task, both fail, and so does this call.
    pub fn follow(self, task: Task<R>) -> Result<()> {
        let (id, followed) = (self.pledge.id, task.id());
        let Some(own) = self.pledge.engine.upgrade() else { return Ok(()) };
        let Some(engine) = task.engine() else {
            self.end(task.finished());
            return Ok(());
        };
        let (pool, promised) = (&engine.pool, own.pool.name(id));
        pool.link(promised, followed);
        // Edges lead only to lower ids. Without this, each link of a chain would walk all of it.
        let may_reach = own.pool.holds.highest_linked() >= id;
        if may_reach && pool.check_cycle(followed, [promised]).is_err() {
            pool.unlink(promised, followed);
            let message = "a promise cannot follow a task that needs it";
            let error = Error::new(ErrorKind::Deadlock, message).seen();
            self.end(Err(error.clone()));
            return Err(error);
        }
        let pending = Mutex::new(Some((self, task)));
        when_done(&engine, followed, move |engine| {
            let Some((promise, task)) = pending.lock().take() else { return };
            engine.pool.unlink(promised, followed);
            promise.end(task.finished());
        });
        Ok(())
    }
}

impl<R> Drop for Promise<R> {
    fn drop(&mut self) {
        self.pledge.cancel();
    }
}

impl<R> std::fmt::Debug for Promise<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Promise").field("id", &self.pledge.id).finish()
    }
}

impl Runtime {
    /// Makes a task that others can follow and wait for, and the promise that completes it.
    ///
    /// [`wait_all`](Self::wait_all) waits for the tasks that follow it, but not for itself.
    pub fn promise<R: Send + 'static>(&self) -> Result<(Promise<R>, Task<R>)> {
        self.refuse_while_recording("a promise")?;
        let locked = submit::open(&self.engine)?;
        let (engine, id) = (Arc::downgrade(&self.engine), locked.next);
        let pledge = Arc::new(Pledge { engine, id, ended: false.into() });
        let event = placeholder(&self.engine, locked, Hold::Pending(pledge.clone()));
        let output = Output::new();
        Ok((Promise { pledge, output: output.clone() }, Task::new(event, output)))
    }

    /// A task that is done when all of these tasks or groups are, and fails if one does.
    pub fn all_of(&self, earlier: &[&dyn Dependency]) -> Result<Task<()>> {
        self.refuse_while_recording("`all_of`")?;
        let mut events = Vec::new();
        earlier.add_events(&mut events);
        marker(&self.engine, events)
    }

    /// A task that is done when the first of these tasks or groups succeeds, and gives its index.
    /// It fails only if all do.
    pub fn any_of(&self, earlier: &[&dyn Dependency]) -> Result<Task<usize>> {
        self.refuse_while_recording("`any_of`")?;
        if earlier.is_empty() {
            return Err(Error::invalid("`any_of` needs at least one task, or it would never end"));
        }
        let as_event = |dependency: &&dyn Dependency| {
            let mut events = Vec::new();
            dependency.add_events(&mut events);
            match &events[..] {
                [only] if only.belongs_to(&self.engine) => Ok(only.clone()),
                _ => marker(&self.engine, events).map(|marker| marker.event()),
            }
        };
        let events = earlier.iter().map(as_event).collect::<Result<Vec<_>>>()?;
        let (promise, task) = self.promise()?;
        let race = Arc::new(Race {
            state: Mutex::new((Some(promise), (0..events.len()).collect())),
            first_failure: OnceLock::new(),
        });
        let watch = |(index, event): (usize, &Event)| {
            let (race, watched) = (race.clone(), event.clone());
            (
                event.id,
                when_done(&self.engine, event.id, move |_| race.arrive(index, watched.outcome())),
            )
        };
        let (watchers, id): (Vec<_>, _) =
            (events.iter().enumerate().map(watch).collect(), task.id());
        self.engine.pool.holds.races.lock().insert(id, events);
        // A task that never ends would otherwise collect a waker for each race that it lost.
        when_done(&self.engine, id, move |engine| {
            let _runners = engine.pool.holds.races.lock().remove(&id);
            watchers.iter().for_each(|(id, waker)| engine.pool.wakers.remove(*id, waker));
        });
        Ok(task)
    }
}

struct Race {
    /// The promise until it is ended, and the runners that have not failed.
    state: Mutex<(Option<Promise<usize>>, rustc_hash::FxHashSet<usize>)>,
    first_failure: OnceLock<Error>,
}

impl Race {
    fn arrive(&self, index: usize, outcome: Result<()>) {
        let outcome = outcome.map_err(|error| self.first_failure.get_or_init(|| error).clone());
        let mut state = self.state.lock();
        state.1.remove(&index);
        let decided = outcome.is_ok() || state.1.is_empty();
        let promise = state.0.take_if(|_| decided);
        drop(state);
        promise.into_iter().zip([outcome]).for_each(|(p, outcome)| p.end(outcome.map(|()| index)));
    }
}
