//! The handle that a launch returns.

use super::event::{Dependency, Event};
use super::ledger::Word;
use crate::error::Result;
use crate::sched::log::slots::Taken;
use parking_lot::Mutex;
use std::sync::Arc;

/// Where a task leaves its result. One that has no destructor and fits a word needs no place of
/// its own, which a launcher would allocate and a worker free: it goes into the task's ledger.
pub struct Output<R>(Option<Arc<Mutex<Option<R>>>>);

impl<R> Output<R> {
    pub const NEEDS_PLACE: bool = std::mem::needs_drop::<R>()
        || size_of::<R>() > size_of::<Word>()
        || size_of::<R>() > 0 && align_of::<R>() > align_of::<Word>();

    #[inline(always)]
    pub fn new() -> Self {
        Output(Self::NEEDS_PLACE.then(Default::default))
    }

    /// For a result that is dropped.
    pub const NOWHERE: Self = Output(None);

    /// Without a task, nobody asks for the result.
    #[inline]
    pub fn put(self, value: R, task: Option<Taken<'_>>) {
        if Self::NEEDS_PLACE {
            self.0.inspect(|place| *place.lock() = Some(value));
        } else if size_of::<R>() > 0 {
            let mut word = Word::uninit();
            // SAFETY: it fits, and is aligned.
            unsafe { word.as_mut_ptr().cast::<R>().write(value) };
            task.inspect(|task| task.keep_result(word));
        }
    }

    /// # Safety
    ///
    /// As for [`take`](Self::take), unless `R` is `Pod`. The event is its task's even then.
    unsafe fn get(
        &self,
        event: &Event,
        read: impl FnOnce(&mut Option<R>) -> Option<R>,
    ) -> Option<R> {
        if Self::NEEDS_PLACE {
            return read(&mut self.0.as_ref()?.lock());
        }
        let word = if size_of::<R>() > 0 { event.ledger.result(event.id)? } else { Word::uninit() };
        // SAFETY: the task made a value of this type, and gave it up.
        Some(unsafe { word.as_ptr().cast::<R>().read_unaligned() })
    }

    /// # Safety
    ///
    /// The event is its task's, which has succeeded, and this is the one call.
    unsafe fn take(&self, event: &Event) -> R {
        // SAFETY: the caller's promise.
        unsafe { self.get(event, Option::take) }.expect("a task that succeeds leaves its result")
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
        Ok(unsafe { self.output.take(&self.event) })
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
        Ok(unsafe { self.output.take(&self.event) })
    }

    /// A copy of the result, or zeros if it has none.
    pub(crate) fn peek(&self) -> R
    where
        R: bytemuck::Pod,
    {
        // SAFETY: it is `Copy`, and an empty one can be made of nothing.
        unsafe { self.output.get(&self.event, |value| *value) }.unwrap_or_else(R::zeroed)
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
