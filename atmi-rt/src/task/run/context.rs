//! What a body knows of its own task.

use crate::engine::Engine;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::task::control::group::{Group, Membership, TaskGroup};
use crate::task::outcome::event::Event;
use std::sync::Arc;

/// The running task. A kernel asks for it with a parameter `ctx: &Context`.
///
/// Pass it to a launch in place of the runtime to launch a *child*. A task is done only when its
/// children are, and fails if one fails and nobody has seen that. To give children the task's own
/// slices, lend them through [`scope`](Runtime::scope).
pub struct Context {
    children: Runtime,
    event: Event,
}

impl Context {
    pub(crate) fn new(engine: &Engine, event: Event, group: Option<&Membership>) -> Self {
        let children = Runtime::unowned(engine).in_group(Group::nested(group.cloned()));
        Context { children, event }
    }

    fn children(&self) -> &Arc<Group> {
        self.children.group.as_ref().expect("a context's runtime has its group")
    }

    pub(crate) fn await_children(&self) -> Result<()> {
        self.children().drain(&self.engine)?;
        self.children().take_unseen().map_err(|error| error.unseen())
    }

    /// The running task.
    pub fn task(&self) -> &Event {
        &self.event
    }

    /// The group that the task, or the ancestor that it descends from, was launched in.
    pub fn group(&self) -> Option<TaskGroup> {
        let outermost = self.children().parent.as_ref()?.group();
        Some(TaskGroup { runtime: self.in_group(outermost.clone()) })
    }

    /// Whether the task or its group has been cancelled. A long body can ask, and return early.
    pub fn is_cancelled(&self) -> bool {
        self.engine.pool.log.slots.is_cancelled(self.event.id)
            || self.children().parent.as_ref().is_some_and(Membership::is_cancelled)
    }

    /// Runs two closures, at the same time if a worker is idle, and gives both results. It costs
    /// no allocation, and they can borrow from the body. A panic in either is passed on once
    /// neither is running.
    #[inline]
    pub fn join<A, B: Send>(
        &self,
        first: impl FnOnce() -> A,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        crate::sched::fork::join(first, second)
    }
}

impl std::ops::Deref for Context {
    type Target = Runtime;
    fn deref(&self) -> &Runtime {
        &self.children
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("task", &self.event.id).finish()
    }
}
