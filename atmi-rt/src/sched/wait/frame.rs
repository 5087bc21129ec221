//! The tasks that a thread is inside.

use crate::sched::Pool;
use crate::sched::log::slots::Id;
use std::cell::Cell;

/// A running task.
pub struct Frame<'a> {
    pub pool: &'a Pool,
    pub id: Id,
    /// Its ancestor that was launched from outside any task.
    pub root: Id,
    /// The cores that it is confined to.
    pub cores: Option<&'a [usize]>,
    /// Zero, or the address of the forked part of the task that this thread has taken.
    pub part: usize,
    /// The task that this thread was waiting in when it started this one, or the forker.
    pub parent: Option<&'a Frame<'a>>,
}

thread_local!(static FRAME: Cell<*const Frame<'static>> = const { Cell::new(std::ptr::null()) });

impl Frame<'_> {
    /// Runs `work` inside this task.
    #[inline(always)]
    pub fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        let previous = FRAME.replace(std::ptr::from_ref(self).cast());
        let _restore = scopeguard::guard((), |()| FRAME.set(previous));
        work()
    }

    /// Runs `work` as a part that was forked inside this task, on the task's cores.
    pub fn enter_part<R>(&self, part: usize, work: impl FnOnce() -> R) -> R {
        let _confined = self.cores.map(crate::machine::affinity::confine);
        Frame { part, parent: Some(self), ..*self }.enter(work)
    }

    #[inline(always)]
    pub fn innermost<R>(look: impl FnOnce(Option<&Frame<'_>>) -> R) -> R {
        // SAFETY: `enter` keeps the frame alive for as long as it is in the variable.
        look(unsafe { FRAME.get().as_ref() })
    }

    #[inline(always)]
    pub fn is_inside_any() -> bool {
        !FRAME.get().is_null()
    }

    /// The tasks that cannot end before this thread goes on, the innermost first.
    pub fn all<'a>(innermost: Option<&'a Frame<'a>>) -> impl Iterator<Item = &'a Frame<'a>> {
        std::iter::successors(innermost, |frame| frame.parent)
    }

    /// Those of `pool`.
    pub fn within<'a>(
        innermost: Option<&'a Frame<'a>>,
        pool: &Pool,
    ) -> impl Iterator<Item = &'a Frame<'a>> {
        Frame::all(innermost).filter(move |frame| std::ptr::eq(frame.pool, pool))
    }

    pub fn is_inside(pool: &Pool) -> bool {
        Frame::innermost(|frame| Frame::within(frame, pool).next().is_some())
    }
}
