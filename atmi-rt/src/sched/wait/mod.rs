//! Waiting. A waiter runs the awaited task and its predecessors, but nothing unrelated, since that
//! could need a lock which the waiter holds.

pub mod frame;
pub mod holds;
pub mod wakers;

use super::Pool;
use super::log::Join;
use super::log::slots::Id;
use super::workers::lane::Seat;
use crate::cuda::call::is_calling;
use crate::data::buffer::guard::held_here;
use crate::error::{Error, ErrorKind, Result, without_unwinding};
use crate::ranks::{Doze, Poller};
use crate::sync::patience::{Patience, SPIN};
use frame::Frame;
use holds::Hold;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use wakers::waker;

/// Predecessors that a caller outside any task looks at. Past that, workers do better.
const CALLER_VISITS: usize = 32;

/// Races within races that the search for a deadlock looks into.
const RACE_DEPTH: usize = 8;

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
        let mut mine = held_here(self);
        Frame::innermost(|frame| mine.extend(Frame::within(frame, self).map(|frame| frame.id)));
        // Of the threads in a cycle, the last to link sees all the links.
        mine.iter().for_each(|&held| self.holds.link(held, id));
        let _unlink =
            scopeguard::guard((), |()| mine.iter().for_each(|&m| self.holds.unlink(m, id)));
        let insists = until == Until::DoneAtAnyCost;
        if insists {
            self.wakers.nudge_all();
        }
        let cycle = || {
            let lent = self.guards_of_forkers();
            let mine: FxHashSet<Id> =
                mine.iter().copied().chain(lent).filter(|_| !insists).collect();
            (!mine.is_empty()).then(|| self.held_back(id, &mine, RACE_DEPTH))?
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
                    let stuck = cycle().map(|held| Err(self.deadlock(held)));
                    let parked = stuck.unwrap_or_else(|| doze.park(self.engine(), insists));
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

    /// One of `mine`, if `id` cannot end before that does.
    fn held_back(&self, id: Id, mine: &FxHashSet<Id>, depth: usize) -> Option<Id> {
        let race = |id: Id| {
            let (depth, runners) =
                (depth.checked_sub(1)?, self.holds.races.lock().get(&id)?.clone());
            let hopeful = runners.iter().filter(|runner| runner.outcome().is_ok());
            hopeful.map(|runner| self.held_back(runner.id, mine, depth)).reduce(Option::and)?
        };
        self.needs(id).find_map(|needed| mine.get(&needed).copied().or_else(|| race(needed)))
    }

    /// An error if a task needs a guard of this thread's to be dropped.
    pub fn check_guards(&self, id: Id) -> Result<()> {
        let mine: FxHashSet<Id> = held_here(self).into_iter().collect();
        let held = (!mine.is_empty()).then(|| self.held_back(id, &mine, RACE_DEPTH)).flatten();
        held.map_or(Ok(()), |held| Err(self.deadlock(held)))
    }

    /// Runs `sleep`, which ends when other threads have done a part that this one forked. Until
    /// then, this thread's guards are as good as theirs.
    pub(super) fn await_part(&self, part: usize, sleep: impl Fn()) {
        without_unwinding(|| {
            let guards = held_here(self);
            let lends = !guards.is_empty();
            if lends {
                self.holds.lent.lock().insert(part, guards);
                self.wakers.nudge_all();
            }
            Pool::stand_aside(&sleep).unwrap_or_else(|_no_spare| sleep());
            if lends {
                self.holds.lent.lock().remove(&part);
            }
        });
    }

    fn guards_of_forkers(&self) -> Vec<Id> {
        let lent = self.holds.lent.lock();
        Frame::innermost(|frame| {
            Frame::within(frame, self)
                .filter_map(|f| lent.get(&f.part))
                .flatten()
                .copied()
                .collect()
        })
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
