//! Tasks that are created now and activated later.

use crate::engine::Engine;
use crate::sched::Id;
use crate::sched::wait::holds::{Hold, Holder};
use crate::task::outcome::event::{Dependency, Event};
use crate::task::outcome::handle::Task;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Weak};

/// Owns a deferred task until it is opened.
pub struct Gate {
    engine: Weak<Engine>,
    id: Id,
    open: AtomicBool,
    /// Deferred tasks that prepare its data, and that the program does not know of.
    helpers: Mutex<Vec<Deferred<()>>>,
}

impl Gate {
    pub fn new(engine: &Arc<Engine>, id: Id) -> Self {
        Gate { engine: Arc::downgrade(engine), id, open: false.into(), helpers: Default::default() }
    }

    fn open(&self, cancel: bool) {
        let Some(engine) = self.engine.upgrade().filter(|_| !self.open.swap(true, AcqRel)) else {
            return;
        };
        self.activate_helpers();
        let pool = &engine.pool;
        if cancel {
            pool.log.slots.cancel(self.id);
        }
        let mut locked = pool.log.lock();
        // An activation by a task counts as a launch by it. The lock also waits for the launcher.
        crate::task::submit::descend(&engine, &mut locked);
        drop(locked);
        pool.holds.remove(self.id);
        // SAFETY: the gate owned the task, and opens once.
        crate::task::submit::start(&engine, unsafe { pool.log.slots.owned(self.id) });
    }

    fn activate_helpers(&self) {
        let helpers = std::mem::take(&mut *self.helpers.lock());
        helpers.into_iter().for_each(|helper| drop(helper.activate()));
    }
}

impl Holder for Gate {
    fn cancel(&self) {
        self.open(true);
    }

    fn activate(&self) {
        self.open(false);
    }

    fn lead(&self, helpers: Vec<Deferred<()>>) {
        self.helpers.lock().extend(helpers);
        if self.open.load(Acquire) {
            self.activate_helpers();
        }
    }
}

/// A task that has its place in the order of tasks, and starts only when it is activated.
///
/// Later tasks can follow it, and it has the methods of its [`Event`]. Dropping it cancels the
/// task, unless [`Event::activate_needs`] has activated it.
#[must_use = "dropping a deferred task cancels it"]
#[derive(Debug)]
pub struct Deferred<R>(Option<Task<R>>);

impl<R> Deferred<R> {
    pub(crate) fn new(task: Task<R>) -> Self {
        Deferred(Some(task))
    }

    /// Activates `helpers` when it is activated or cancelled.
    pub(crate) fn leading(self, helpers: Vec<Deferred<()>>) -> Self {
        self.with_gate(|gate| gate.lead(helpers));
        self
    }

    /// Lets it start once its predecessors are done.
    pub fn activate(mut self) -> Task<R> {
        self.with_gate(Holder::activate);
        self.0.take().expect("only this and `drop` take it")
    }

    /// Activates it, and every deferred task that it needs.
    pub fn activate_all(self) -> Task<R> {
        self.activate_needs();
        self.activate()
    }

    fn with_gate(&self, action: impl FnOnce(&(dyn Holder + 'static))) {
        let hold = self.0.as_ref().and_then(|task| task.engine()?.pool.holds.get(task.id));
        if let Some(Hold::Pending(gate)) = hold {
            action(&*gate);
        }
    }
}

impl<R> Drop for Deferred<R> {
    fn drop(&mut self) {
        self.with_gate(Holder::cancel);
    }
}

impl<R> std::ops::Deref for Deferred<R> {
    type Target = Event;
    fn deref(&self) -> &Event {
        self.0.as_ref().expect("only `activate` takes it")
    }
}

impl<R> Dependency for Deferred<R> {
    fn add_events(&self, events: &mut Vec<Event>) {
        (**self).add_events(events);
    }
}
