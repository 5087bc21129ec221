//! Waiting. A waiter runs the awaited task and its predecessors, but nothing unrelated, since that
//! could need a lock which the waiter holds.

mod deadlock;
pub mod frame;
pub mod holds;
pub mod links;
pub mod wakers;

use super::Pool;
use super::log::Join;
use super::log::slots::Id;
use super::workers::lane::Seat;
use crate::cuda::call::is_calling;
use crate::data::buffer::guard::{all_held_here, held_here};
use crate::error::{Error, ErrorKind, Result};
use crate::ranks::{Doze, Poller};
use crate::sync::patience::{Patience, SPIN};
use frame::Frame;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use wakers::waker;

/// Predecessors that a caller outside any task looks at. Past that, workers do better.
const CALLER_VISITS: usize = 32;

/// When a wait ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    Done,
    /// Also when the runtime is shutting down and the task will never run.
    Settled,
    /// Only when it is done: in a cycle, another wait must fail.
    DoneAtAnyCost,
}

impl Pool {
    /// Runs `work` in this thread's seat, or in the guest lane, or with no seat if that is in use.
    pub fn seated<R>(&self, work: impl FnOnce(Option<&Seat<'_>>) -> R) -> R {
        Seat::innermost(|innermost| {
            if let Some(seat) = innermost.filter(|seat| std::ptr::eq(seat.pool, self)) {
                return work(Some(seat));
            }
            match self.guest.try_lock() {
                Ok(guest) if !self.threads.are_gone() => {
                    Seat::take(self, &guest, |s| work(Some(s)))
                }
                _ => work(None),
            }
        })
    }

    pub fn is_over(&self, id: Id, until: Until) -> bool {
        let slots = &self.log.slots;
        slots.is_done(id)
            || until == Until::Settled
                && self.engine().closing.load(Acquire)
                && slots.is_cancelled(id)
    }

    /// Waits until a user of a buffer is done. A task gives up at shutdown, which waits for it,
    /// whereas another thread can outwait the guard that holds the user back.
    pub fn wait_for_user(&self, id: Id) -> Result<()> {
        self.wait(id, if Frame::is_inside(self) { Until::Settled } else { Until::Done })?;
        let message = "the wait was cancelled: a guard held it back when the runtime shut down";
        self.log
            .slots
            .is_done(id)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::Cancelled, message))
    }

    pub fn wait(&self, id: Id, until: Until) -> Result<()> {
        if self.is_over(id, until) {
            return Ok(());
        }
        if until != Until::DoneAtAnyCost {
            refuse_while_calling()?;
        }
        self.admit_postponed();
        self.seated(|seat| {
            let helper = seat.filter(|seat| seat.has_stack());
            helper.inspect(|seat| seat.help(id));
            if self.is_over(id, until) {
                return Ok(());
            }
            self.hurry();
            let mut patience = Patience::new();
            while !self.is_over(id, until) {
                self.engine().poll(Poller::Idle);
                if helper.is_some_and(|seat| {
                    seat.help_spread(|task| task == id)
                        || seat.run_job_of(id)
                        || seat.run_if_ready(id)
                }) {
                    patience = Patience::new();
                } else if !patience.spin(if self.is_short_handed() { SPIN / 20 } else { SPIN }) {
                    return self.block(id, until);
                }
            }
            Ok(())
        })
    }

    /// Whether a spare thread would find something to do.
    fn is_short_handed(&self) -> bool {
        self.sleep.asleep() == 0 && self.backlog() > 0
    }

    fn block(&self, id: Id, until: Until) -> Result<()> {
        let mut mine = all_held_here();
        Frame::innermost(|frame| mine.extend(Frame::all(frame).map(|it| it.pool.name(it.id))));
        // Of the threads in a cycle, the last to link sees all the links.
        mine.iter().for_each(|&held| self.link(held, id));
        let _unlink = scopeguard::guard((), |()| mine.iter().for_each(|&m| self.unlink(m, id)));
        let insists = until == Until::DoneAtAnyCost;
        if insists {
            links::nudge_all(self);
        }
        let check_cycle = || {
            let held = mine.iter().copied().chain(Pool::guards_of_forkers());
            self.check_cycle(id, held.filter(|_| !insists))
        };
        let (thread, woken) = (std::thread::current(), Arc::new(AtomicBool::new(false)));
        let theirs = woken.clone();
        let waker = waker(move || {
            theirs.store(true, Relaxed);
            thread.unpark();
        });
        Pool::stand_aside(|| {
            if self.wakers.add(&self.log.slots, id, &waker) {
                let mut doze = Doze::new();
                while !self.is_over(id, until) {
                    let parked = check_cycle().and_then(|()| doze.park(self.engine(), insists));
                    parked.inspect_err(|_| self.wakers.remove(id, &waker))?;
                    // A wake-up ahead of time says that the task is about to be done.
                    let patience = woken.swap(false, Relaxed).then(Patience::new);
                    while !self.is_over(id, until)
                        && patience.as_ref().is_some_and(|it| it.spin(2 * SPIN))
                    {
                    }
                }
            }
            Ok(())
        })?
    }

    /// Waits for the tasks launched so far and for those that they launch, but not for guards,
    /// promises and deferred tasks themselves.
    pub fn wait_all(&self) -> Result<()> {
        refuse_while_calling()?;
        let unique = 0u8;
        let token = std::ptr::from_ref(&unique).addr();
        {
            let mut locked = self.log.lock();
            let end = locked.next;
            locked.joins.push(Join { token, origin: end, end });
        }
        let _leave = scopeguard::guard((), |()| self.log.lock().joins.retain(|j| j.token != token));
        let holds_guards = !held_here(self).is_empty();
        loop {
            let locked = self.log.lock();
            let end =
                locked.joins.iter().find(|join| join.token == token).map_or(0, |join| join.end);
            let Some(last) = locked.unfinished(end).rfind(|&id| !self.holds.contains(id)) else {
                return Ok(());
            };
            drop(locked);
            self.hurry();
            let worked = !holds_guards
                && self.seated(|seat| seat.is_some_and(|seat| seat.work_until(last, end)));
            if !worked {
                self.wait(last, Until::Settled)?;
                if !self.log.slots.is_done(last) {
                    return Ok(());
                }
            }
        }
    }
}

fn refuse_while_calling() -> Result<()> {
    let message = "a host function or a hook cannot wait for a task, since it holds others up; \
                   pass the data as an argument";
    if is_calling() { Err(Error::new(ErrorKind::Deadlock, message)) } else { Ok(()) }
}

impl Seat<'_> {
    /// Works like a worker, on tasks below `end`. False if `last` is still unfinished, because
    /// later tasks came or nothing was left to do.
    fn work_until(&self, last: Id, end: Id) -> bool {
        let (pool, log) = (self.pool, &self.pool.log);
        self.worker.limit.set(end);
        self.work(|| log.slots.is_done(last) || log.tail.load(Relaxed) > end);
        self.worker.limit.set(Id::MAX);
        pool.sleep.leave(self.worker.index, || pool.has_backlog_after_fence());
        log.slots.is_done(last)
    }

    fn run_if_ready(&self, id: Id) -> bool {
        let log = &self.pool.log;
        let ready = !log.slots.is_taken(id) && log.lock().blockers(id).next().is_none();
        ready && log.slots.take(id).inspect(|&task| self.run_alone(task)).is_some()
    }

    /// Makes one pass over `target` and its predecessors, and runs those that are ready.
    fn help(&self, target: Id) {
        if self.run_if_ready(target) {
            return;
        }
        let mut visits = if Frame::is_inside_any() { usize::MAX } else { CALLER_VISITS };
        let (mut stack, mut seen) = (vec![(target, false)], FxHashSet::default());
        while let Some((id, expanded)) = stack.pop() {
            if expanded {
                self.run_if_ready(id);
            } else if visits == 0 {
                return;
            } else if seen.insert(id) {
                visits -= 1;
                stack.push((id, true));
                stack.extend(self.pool.log.lock().blockers(id).map(|blocker| (blocker, false)));
            }
        }
    }
}
