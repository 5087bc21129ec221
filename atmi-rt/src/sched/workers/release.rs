//! Running a task, finishing it, and passing on the tasks that hung on it.

use super::lane::Seat;
use super::sleep::EVERYBODY;
use crate::sched::Pool;
use crate::sched::log::slots::{Finished, Id, Taken};
use crate::sync::atomic::{Ordering::*, fence};
use crate::task::record::Record;
use std::cmp::Reverse;

/// One body in this many is timed while the pool is wide.
const SAMPLE: u64 = 16;
/// Nanoseconds between busy workers' looks at the postponed tasks. Each look stalls the launcher.
const ADMISSION: u64 = 4_000;
/// Long tasks of a chain that run in a row. If each chain ran to its end, the last would start late
/// and end alone.
const TURN: u64 = 2;

impl<'a> Seat<'a> {
    /// Runs a ready task, then one that it released, and so on.
    #[inline(always)]
    pub(in crate::sched) fn run_chain(&self, mut task: Taken<'a>, wide: bool) {
        for ran in 1u64.. {
            if task.id >= self.worker.limit.get() {
                return self.pool.enqueue(task);
            }
            let finished = self.run(task, wide);
            if finished.is_unnoticed() {
                return;
            }
            match self.release(task.id, finished, !(wide && ran >= TURN && self.ends_turn())) {
                Some(next) => task = next,
                None => return,
            }
            self.pool.engine().poll(crate::ranks::Poller::Busy);
            // In a chain that other workers have hung together, the next to run is the next in the log.
            let soon = task.entry_near(task.id + 2);
            for line in [0, 64] {
                crate::sync::prefetch_read(soon.wrapping_add(line));
            }
        }
    }

    /// Whether a chain should make way for others, which this lane holds or the log may.
    fn ends_turn(&self) -> bool {
        let Seat { pool, worker, .. } = *self;
        if !self.has_long_tasks() {
            return false;
        }
        worker.scouts.set(pool.has_unclaimed());
        worker.scouts.get() || !worker.ready.is_empty()
    }

    /// Runs a ready task and nothing else.
    pub(in crate::sched) fn run_alone(&self, task: Taken<'a>) {
        let finished = self.run(task, false);
        self.release(task.id, finished, false);
    }

    #[inline(always)]
    fn run(&self, task: Taken<'a>, wide: bool) -> Finished {
        let (progress, floor) = (&self.lane.run.progress, &self.worker.floor);
        let ran = progress.load(Relaxed);
        progress.store(ran + 1, Relaxed);
        if wide {
            // Another core wrote them last. Marking the task as done would wait for a late store.
            for operand in Record::of(task).operands().iter().take(8) {
                match operand.mode().is_exclusive() {
                    true => crate::sync::prefetch_write(operand.address),
                    false => crate::sync::prefetch_read(operand.address),
                }
            }
        }
        let sample = (wide && ran % SAMPLE == 0).then(|| self.pool.now());
        // SAFETY: this thread owns the task, and its predecessors are done.
        unsafe { crate::task::run::run(self.pool.engine(), task) };
        if let Some(start) = sample {
            self.sampled(start);
        }
        let finished = task.finish();
        floor.set(floor.get() + u64::from(task.id == floor.get()));
        finished
    }

    /// Defers or queues each task that hung on `id`. May keep the first in rank.
    #[inline(never)]
    fn release(&self, id: Id, finished: Finished, may_keep: bool) -> Option<Taken<'a>> {
        let Seat { pool, worker, lane, .. } = *self;
        let driving = [EVERYBODY, worker.index].contains(&pool.sleep.driver.holder());
        pool.admit_if_due();
        let bar = (may_keep && driving).then(|| pool.queues.bar());
        let (mut kept, mut queued) = (None::<(Taken<'a>, i32)>, false);
        for mut task in pool.log.slots.released(finished) {
            if pool.log.defer(task, worker.floor.get()) {
                continue;
            }
            let mut priority = Record::of(task).note_ready();
            if bar.is_some_and(|bar| priority >= bar) {
                let Some(other) = kept.replace((task, priority)) else { continue };
                if (other.1, Reverse(other.0.id)) > (priority, Reverse(task.id)) {
                    kept = Some(other);
                } else {
                    (task, priority) = other;
                }
            }
            task.reopen();
            queued = true;
            if priority == 0 {
                worker.ready.push(task.id);
                if !lane.stocked.load(Relaxed) {
                    lane.stocked.store(true, Relaxed);
                }
            } else {
                pool.queues.push(task.id, priority);
            }
        }
        if queued {
            pool.announce();
        }
        if finished.is_awaited() {
            pool.wakers.wake(id);
        }
        kept.map(|(task, _)| task)
    }
}

impl Pool {
    /// Follows any addition to the backlog other than a launch.
    pub fn announce(&self) {
        fence(SeqCst);
        self.sleep.notify();
    }

    /// Hands a ready task to the workers.
    fn enqueue(&self, task: Taken<'_>) {
        let priority = Record::of(task).note_ready();
        task.reopen();
        self.queues.push(task.id, priority);
        self.announce();
        if self.threads.are_gone() {
            self.run_leftovers();
        }
    }

    /// Queues a task from the log again if its priority is low. Such a one is open only when it is
    /// ready, and its first hint may have come while it was taken.
    #[cold]
    pub(in crate::sched) fn put_back_if_lowly(&self, task: Taken<'_>) -> bool {
        (Record::of(task).note_ready() < 0).then(|| self.enqueue(task)).is_some()
    }

    /// Gives up a held task. Workers run it when its predecessors are done.
    pub fn admit(&self, task: Taken<'_>) {
        if !self.log.defer(task, 0) {
            self.enqueue(task);
        }
    }

    /// Admits the tasks that launchers have postponed, all of which have priorities.
    #[inline(always)]
    pub fn admit_postponed(&self) {
        if self.log.has_postponed() {
            self.admit_batch();
        }
    }

    /// The same, unless that has just been done.
    #[inline(always)]
    pub(in crate::sched) fn admit_if_due(&self) {
        if self.log.has_postponed() && self.now() >= self.claims.admitted.load(Relaxed) + ADMISSION
        {
            self.admit_batch();
        }
    }

    #[inline(never)]
    fn admit_batch(&self) {
        self.claims.admitted.store(self.now(), Relaxed);
        let tasks = self.log.take_postponed();
        let floor = self.log.low.load(Acquire);
        for tasks in tasks.chunks(64) {
            tasks.iter().for_each(|task| crate::sync::prefetch_read(task.entry()));
            let ready = tasks.iter().filter(|&&task| !self.log.defer(task, floor)).map(|&task| {
                let priority = Record::of(task).note_ready();
                task.reopen();
                (task.id, priority)
            });
            let ready: smallvec::SmallVec<[_; 64]> = ready.collect();
            if !ready.is_empty() {
                self.queues.push_ranked(&ready);
                self.announce();
            }
        }
    }

    /// Marks a held task as done. Its predecessors have ended.
    pub fn finish(&self, task: Taken<'_>) {
        let finished = task.finish();
        self.log.slots.released(finished).for_each(|next| self.admit(next));
        if finished.is_awaited() {
            self.wakers.wake(task.id);
        }
    }

    /// After the workers have gone, a guard can still release cancelled tasks and frees. Nobody
    /// else is left to drop their arguments.
    pub(in crate::sched) fn run_leftovers(&self) {
        // A task that drops a buffer comes back here, and the outer call runs what it adds.
        while self.queues.len() > 0 && !self.threads.tidying.swap(true, SeqCst) {
            while let Some(id) =
                self.queues.pop_plain().or_else(|| self.queues.pop_ranked(i32::MIN))
            {
                if let Some(task) = self.log.slots.take(id) {
                    // SAFETY: this thread owns the task, and only ready ones are queued.
                    unsafe { crate::task::run::run(self.engine(), task) };
                    self.finish(task);
                }
            }
            self.threads.tidying.store(false, SeqCst);
            fence(SeqCst);
        }
    }
}
