//! How a worker finds tasks. It claims runs of the log and stays close to launch order, where
//! most predecessors are already done. Times are in nanoseconds.

use super::lane::{Lane, Seat};
use super::mode::Look;
use super::sleep::{EVERYBODY, NOBODY};
use crate::ranks::Poller;
use crate::sched::log::Entry;
use crate::sched::log::slots::{Id, Taken};
use crate::sync::patience::{Patience, SPIN};
use crate::sync::{prefetch_read, prefetch_write};
use std::ops::Range;
use std::sync::atomic::Ordering::*;

/// Between looks at a moving tail.
const POLL: u64 = 2_000;
/// The same for a driver, which would otherwise keep the launcher's newest lines to itself.
const NARROW_POLL: u64 = 8_000;
/// Spent on a predecessor before hanging the task on it: a third of a body, within these limits.
const PATIENCE: (u64, u64) = (3_000, 9_000);
/// Between deferred work and the next claim.
const REST: u64 = 1_000;
/// The work that a claim grows to.
const CLAIM_TIME: u64 = 8_000;
/// One task, in the fixed point of `Worker::claim`.
const ONE: u64 = 64;
const NARROW_CLAIM: u64 = 512;
/// Tasks that a worker looks at between two turns of chains, to find where others start.
const SCOUTING_CLAIM: u64 = 32;
/// Entries that the driver asks for before it needs them.
const AHEAD: u64 = 20;
/// Ids between looks at other lanes and at the watermark.
const ROUND: u64 = 256;

impl Seat<'_> {
    /// Works until `over`, and gives true; or until it has been idle for a while.
    pub(in crate::sched) fn work(&self, over: impl Fn() -> bool) -> bool {
        let (pool, me) = (self.pool, self.worker.index);
        let (sleep, mut idle, mut look) = (&pool.sleep, None::<Patience>, Look::default());
        while !over() {
            let busy = match sleep.driver.holder() {
                NOBODY => pool.backlog() > 0 && sleep.driver.pass(NOBODY, me),
                driver if driver == EVERYBODY || driver == me => {
                    self.step(driver == EVERYBODY, idle.is_some())
                }
                driver => {
                    (sleep.watcher.holder() == me || sleep.watcher.pass(NOBODY, me))
                        && pool.watch(driver, &mut look)
                }
            };
            if busy | pool.engine().poll(if busy { Poller::Busy } else { Poller::Idle }) {
                idle = None;
                continue;
            }
            if !idle.get_or_insert_with(Patience::new).spin(SPIN) {
                pool.engine().poll(Poller::Leaving);
                return false;
            }
        }
        true
    }

    /// Does some work, older first: released tasks, forked jobs, others' claims, the log, and
    /// then parts of spread tasks.
    fn step(&self, wide: bool, idle: bool) -> bool {
        let Seat { pool, worker, .. } = *self;
        if worker.scouts.take()
            && let Some(ids) = self.claim(SCOUTING_CLAIM, idle)
        {
            self.drain(ids, wide);
            return true;
        }
        let look_around = worker.rest.get() > 0 || idle;
        let others = pool.lanes.after(worker.index).take(if look_around { usize::MAX } else { 0 });
        let released =
            |lane: &Lane| lane.stocked.load(Relaxed).then(|| lane.ready.steal())?.success();
        let hint = (self.pop_urgent())
            .or_else(|| self.pop_own())
            .or_else(|| pool.queues.pop_plain())
            .or_else(|| others.clone().find_map(released));
        if let Some(id) = hint {
            self.run_hint(id, wide);
            return true;
        }
        if look_around && self.run_any_job() {
            worker.rest.set(1);
            return true;
        }

        let most = if wide { (worker.claim.get() / ONE).max(2) } else { NARROW_CLAIM };
        let before = if look_around && !idle { self.overdue() } else { Id::MAX };
        let stolen = others.clone().find_map(|lane| steal_front(lane, most, before));
        let rested = || worker.rest.get() <= 1 || pool.now() >= worker.rest.get();
        let Some(ids) = stolen.clone().or_else(|| rested().then(|| self.claim(most, idle))?) else {
            // Whole tasks come first, since a part of one brings its data to a second core.
            let known = || pool.claims.head.load(Relaxed) < pool.claims.limit.load(Relaxed);
            if look_around && !known() && self.help_spread(|task| task < worker.limit.get()) {
                worker.rest.set(1);
                return true;
            }
            let lowly = idle && pool.queues.len() > 0 && !pool.has_unclaimed();
            let hint = lowly.then(|| pool.queues.pop_ranked(i32::MIN)).flatten();
            return hint.inspect(|&id| self.run_hint(id, wide)).is_some();
        };
        // Look around now and then, or a full log would starve what a blocked worker holds.
        worker.rest.set((stolen.is_some() || ends_round(&ids)).into());
        worker.is_held_up.set(false);
        self.drain(ids, wide);
        true
    }

    /// The ids that a busy worker may steal lie below this. A claim that is no older than those of
    /// the others will soon be run by its owner, and taking it costs more than the log's next.
    /// That cost is nothing beside a long task.
    fn overdue(&self) -> Id {
        let Seat { pool, worker, .. } = *self;
        let usual = (worker.claim.get() / ONE).max(2) * pool.width() as u64;
        let head = || pool.claims.head.load(Relaxed);
        let takes_any = worker.is_held_up.get() || self.has_long_tasks();
        if takes_any { Id::MAX } else { head().saturating_sub(2 * usual) }
    }

    pub(super) fn has_long_tasks(&self) -> bool {
        self.worker.cost.get() >= CLAIM_TIME
    }

    #[inline(always)]
    fn pop_urgent(&self) -> Option<Id> {
        self.pool.admit_if_due();
        self.pool.queues.has_urgent().then(|| self.pool.queues.pop_ranked(1))?
    }

    fn pop_own(&self) -> Option<Id> {
        self.lane.stocked.load(Relaxed).then_some(())?;
        let id = self.worker.ready.pop();
        if id.is_none() {
            self.lane.stocked.store(false, Relaxed);
        }
        id
    }

    /// Runs a task that was ready when it was queued, unless somebody else has.
    fn run_hint(&self, id: Id, wide: bool) {
        let Seat { pool, worker, .. } = *self;
        self.engage(1);
        if let Some(task) = pool.log.slots.take(id) {
            self.run_chain(task, wide);
        }
        worker.rest.set(if wide { pool.now() + REST } else { 1 });
        worker.claim.set(2 * ONE);
        worker.is_held_up.set(true);
    }

    fn claim(&self, most: u64, idle: bool) -> Option<Range<Id>> {
        let (pool, claims) = (self.pool, &*self.pool.claims);
        if !idle {
            prefetch_write(claims);
        }
        let mut head = claims.head.load(Relaxed);
        loop {
            let mut limit = claims.limit.load(Acquire);
            if head >= limit {
                let now = pool.now();
                let due = now
                    >= claims.polled.load(Relaxed)
                        + if most == NARROW_CLAIM { NARROW_POLL } else { POLL };
                limit = due.then(|| pool.log.tail.load(Acquire)).filter(|&tail| tail > head)?;
                claims.polled.store(now, Relaxed);
                // Once these ids are claimed, nothing else would keep a worker awake for them.
                pool.admit_postponed();
                crate::sync::raise(&claims.limit, limit, Release);
            }
            let end = limit.min(head + most);
            match claims.head.compare_exchange(head, end, SeqCst, Relaxed) {
                Ok(_) => return Some(head..end),
                Err(moved) => head = moved,
            }
        }
    }

    /// Runs or defers each task of a claim, in order, and leaves the rest open to thieves.
    fn drain(&self, ids: Range<Id>, wide: bool) {
        let Seat { pool, worker, .. } = *self;
        let (log, run) = (&pool.log, &*self.lane.run);
        if wide {
            log.slots.ask_for_word(ids.start);
            log.slots.ask_for_entries(ids.clone());
        }
        run.next.store(ids.start + 1, Release);
        run.end.store(ids.end, SeqCst);
        self.engage(1);
        let scan_to = if !wide || ends_round(&ids) { ids.start } else { 0 };
        worker.floor.set(log.advance(worker.floor.get(), scan_to));

        let (mut id, mut waited, mut deferred) = (ids.start, false, 0);
        let mut fetched = Fetched::default();
        loop {
            while let Some(urgent) = self.pop_urgent() {
                self.run_hint(urgent, wide);
            }
            if let Some(task) = log.slots.take(id)
                && !(pool.queues.has_ranked() && pool.put_back_if_lowly(task))
            {
                fetched.ahead_of(task, ids.end, if wide { 1 } else { AHEAD });
                // The oldest unfinished task is ready, so the driver seldom reads an edge.
                let floor = worker.floor.get();
                let mut blocker = if id == floor { None } else { log.blocker(task, floor) };
                // A short wait is cheaper than deferring, which spreads to every successor. But
                // workers that wait inside a chain only take turns, and never see the work beyond.
                // On a rank, the wait may be for a message, which nobody would poll for.
                if wide
                    && deferred == 0
                    && pool.engine().link.is_none()
                    && blocker.is_some_and(|b| !self.is_chain(b, id, ids.end))
                {
                    blocker = self.linger(task, blocker);
                    waited = true;
                }
                if blocker.is_some() && log.defer(task, floor) {
                    deferred += 1;
                } else {
                    self.run_chain(task, wide);
                }
            } else {
                run.passed.store(run.passed.load(Relaxed) + 1, Relaxed);
            }
            id = run.next.load(Relaxed).max(id + 1);
            if id >= ids.end {
                break;
            }
            if wide {
                log.slots.ask_for_word(id);
            }
            run.next.store(id + 1, Release);
        }
        run.end.store(0, Relaxed);

        let count = ids.end - ids.start;
        if !wide {
            worker.floor.set(log.advance(worker.floor.get(), ids.end));
        }
        if deferred > 0 {
            worker.is_held_up.set(true);
            worker.rest.set(if wide && deferred == count { pool.now() + REST } else { 1 });
        }
        // Claims grow fast through blocked tasks, halve at a wait, and otherwise creep up.
        let claim = match (deferred == count, waited) {
            (true, _) => 2 * worker.claim.get(),
            (_, true) => worker.claim.get() / 2,
            _ => (worker.claim.get() + count).min(CLAIM_TIME * ONE / worker.cost.get().max(1)),
        };
        worker.claim.set(claim.clamp(2 * ONE, 64 * ONE));
    }

    /// Whether `id` follows the task just before it, and the next one of the claim follows `id`.
    fn is_chain(&self, blocker: Id, id: Id, end: Id) -> bool {
        let log = &self.pool.log;
        // The chunk cannot be reused, since the caller owns a task in it.
        let same_chunk = crate::sched::log::slots::index(id + 1) != 0;
        let next =
            (blocker + 1 == id && id + 1 < end && same_chunk).then(|| log.slots.entry(id + 1));
        // SAFETY: as above.
        next.flatten().is_some_and(|entry| unsafe { Entry::at(entry).edges() }.contains(&id))
    }

    fn linger(&self, task: Taken<'_>, mut blocker: Option<Id>) -> Option<Id> {
        let patience = (self.worker.cost.get() / 3).clamp(PATIENCE.0, PATIENCE.1);
        let (pool, until) = (self.pool, self.pool.now() + patience);
        while let Some(id) = blocker.filter(|_| pool.now() < until) {
            if pool.log.slots.is_done(id) {
                blocker = pool.log.blocker(task, self.worker.floor.get());
            }
            std::hint::spin_loop();
        }
        blocker
    }
}

/// The end of the log's bytes that have been asked for.
#[derive(Default)]
struct Fetched(usize);

impl Fetched {
    /// Asks for the entries of the next `count` tasks. It never goes past `end`, where it would
    /// take lines from the launcher that is about to write them.
    #[inline(always)]
    fn ahead_of(&mut self, task: Taken<'_>, end: Id, count: u64) {
        let (here, there) = (task.entry(), task.entry_near((task.id + count + 1).min(end - 1)));
        // Entries in another block are left to their own turn.
        if there.addr().wrapping_sub(here.addr()) <= 16 << 10 {
            let started = (here.addr()..=there.addr() + 64).contains(&self.0);
            let mut line = if started { self.0 } else { here.addr() & !63 };
            while line <= there.addr() {
                prefetch_read(here.with_addr(line));
                line += 64;
            }
            self.0 = line;
        }
    }
}

fn ends_round(ids: &Range<Id>) -> bool {
    ids.start / ROUND != ids.end / ROUND
}

/// Thieves take the front of a claim, which keeps execution near launch order.
fn steal_front(lane: &Lane, most: u64, before: Id) -> Option<Range<Id>> {
    let Range { start, end } = Some(lane.run.rest()).filter(|rest| rest.start < before)?;
    let taken = start + end.saturating_sub(start).div_ceil(2).min(most);
    (taken > start && lane.run.next.compare_exchange(start, taken, SeqCst, Relaxed).is_ok())
        .then_some(start..taken)
}
