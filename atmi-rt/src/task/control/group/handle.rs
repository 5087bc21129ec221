//! What a program holds of a group.

use super::Group;
use crate::error::Result;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::sched::Until;
use crate::task::kernel::builtin::marker;
use crate::task::outcome::event::{Dependency, Event};
use crate::task::outcome::handle::Task;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A set of tasks with its own wait, cancellation and failures.
///
/// Pass it to a launch in place of the runtime, whose other methods it has too. Clones share the
/// set. Dropping it neither waits nor cancels.
#[derive(Clone)]
pub struct TaskGroup {
    pub(crate) runtime: Runtime,
}

impl Runtime {
    /// A new group whose tasks are ordered only by their buffers and edges. `place` is the default
    /// of those that have an implementation for it.
    pub fn task_group(&self, place: Place) -> TaskGroup {
        TaskGroup { runtime: self.in_group(Arc::new(Group { place, ..Default::default() })) }
    }

    /// A new group in which each task also starts [`after`](crate::Launch::after) the one before:
    /// an in-order command queue. After a failure, its tasks fail until a wait has reported it.
    pub fn ordered_group(&self, place: Place) -> TaskGroup {
        let group = Group { place, ordered: true, ..Default::default() };
        TaskGroup { runtime: self.in_group(Arc::new(group)) }
    }
}

impl TaskGroup {
    fn group(&self) -> &Group {
        self.runtime.group.as_ref().expect("a task group's runtime has its group")
    }

    /// Waits until it has no unfinished task, apart from deferred ones that are not activated.
    /// Gives the first failure since the last wait.
    pub fn wait(&self) -> Result<()> {
        self.group().drain(&self.engine)?;
        self.group().report(&self.engine)
    }

    /// Like [`wait`](Self::wait), without blocking the thread.
    pub async fn wait_async(&self) -> Result<()> {
        loop {
            let (events, launches) = self.group().awaited(&self.engine);
            for event in events.into_iter().rev() {
                crate::task::outcome::future::over(&self.engine, event.id, Until::Settled).await?;
            }
            if self.group().members.lock().launches == launches {
                return self.group().report(&self.engine);
            }
        }
    }

    /// Cancels its tasks that have not started, and their children. Later launches run.
    pub fn cancel(&self) {
        self.group().cancellations.fetch_add(1, Relaxed);
        self.group().cancel_deferred(&self.engine);
    }

    /// A task that is done when the group's tasks so far are. It holds up no later one.
    pub fn marker(&self) -> Result<Task<()>> {
        self.all_of(&[self])
    }

    /// Like a [`marker`](Self::marker), but the group's later tasks start after it.
    pub fn barrier(&self) -> Result<Task<()>> {
        let mut members = self.group().members.lock();
        let barrier = marker(&self.engine, members.events.clone())?;
        members.barrier = Some(barrier.event());
        Ok(barrier)
    }
}

impl std::ops::Deref for TaskGroup {
    type Target = Runtime;
    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Dependency for TaskGroup {
    fn add_events(&self, events: &mut Vec<Event>) {
        events.extend_from_slice(&self.group().members.lock().events);
    }
}

/// Two handles are equal if they share the set.
impl PartialEq for TaskGroup {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.group(), other.group())
    }
}

impl std::fmt::Debug for TaskGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Group { place, ordered, .. } = self.group();
        f.debug_struct("TaskGroup").field("place", place).field("ordered", ordered).finish()
    }
}
