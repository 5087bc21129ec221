//! The handle that a launch returns.

use super::event::{Dependency, Event};
use crate::error::Result;
use parking_lot::Mutex;
use std::sync::Arc;

/// Where a task leaves its result. One that has no bytes and no destructor needs no place.
pub struct Output<R>(Option<Arc<Mutex<Option<R>>>>);

impl<R> Output<R> {
    pub const NEEDS_PLACE: bool = size_of::<R>() != 0 || std::mem::needs_drop::<R>();

    #[inline(always)]
    pub fn new() -> Self {
        Output(Self::NEEDS_PLACE.then(Default::default))
    }

    /// For a result that is dropped.
    pub const NOWHERE: Self = Output(None);

    #[inline(always)]
    fn place(&self) -> Option<&Mutex<Option<R>>> {
        self.0.as_deref().filter(|_| Self::NEEDS_PLACE)
    }

    #[inline]
    pub fn put(self, value: R) {
        if let Some(place) = self.place() {
            *place.lock() = Some(value);
        }
    }

    /// # Safety
    ///
    /// The task has succeeded, and this is the one call.
    pub unsafe fn take(&self) -> R {
        match self.place() {
            Some(place) => place.lock().take().expect("a task that succeeds leaves its result"),
            // SAFETY: the task made a value of this empty type and gave it up.
            None => unsafe { std::ptr::dangling::<R>().read() },
        }
    }
}

impl<R> Clone for Output<R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Output(if Self::NEEDS_PLACE { self.0.clone() } else { None })
    }
}

/// A launched task and its result. Dropping it neither waits nor cancels.
///
/// It can be awaited, and has the methods of its [`Event`].
pub struct Task<R> {
    event: Event,
    output: Output<R>,
}

impl<R> Task<R> {
    #[inline(always)]
    pub(crate) fn new(event: Event, output: Output<R>) -> Self {
        Task { event, output }
    }

    /// Waits until the task is done, and helps to run it and what it needs.
    #[track_caller]
    pub fn wait(self) -> Result<R> {
        self.event.wait()?;
        // SAFETY: it has succeeded, and the handle is consumed.
        Ok(unsafe { self.output.take() })
    }

    /// A handle without the result, which can be cloned.
    pub fn event(&self) -> Event {
        self.event.clone()
    }

    /// The result of a task that is done, without counting a failure as seen.
    pub(crate) fn finished(self) -> Result<R> {
        assert!(self.is_done());
        self.event.outcome()?;
        // SAFETY: it has succeeded, and the handle is consumed.
        Ok(unsafe { self.output.take() })
    }

    /// A copy of the result, or zeros if it has none.
    pub(crate) fn peek(&self) -> R
    where
        R: bytemuck::Pod,
    {
        self.output.place().and_then(|place| *place.lock()).unwrap_or_else(R::zeroed)
    }
}

impl<R> std::ops::Deref for Task<R> {
    type Target = Event;
    fn deref(&self) -> &Event {
        &self.event
    }
}

impl<R> Dependency for Task<R> {
    fn add_events(&self, events: &mut Vec<Event>) {
        self.event.add_events(events);
    }

    fn only_event(&self) -> Option<&Event> {
        Some(&self.event)
    }
}

impl<R> std::fmt::Debug for Task<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Task").field("id", &self.id()).field("state", &self.state()).finish()
    }
}
