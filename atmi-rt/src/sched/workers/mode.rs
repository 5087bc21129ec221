//! Narrow or wide. Moving a task between cores costs more than running a tiny one, so while tasks
//! are tiny one *driver* runs them all, one *watcher* times it, and the rest sleep. If the driver
//! slows or blocks, everybody joins in. Small tasks may not gain from that, as in a chain, so for
//! them it is a *trial*, and each that is lost quadruples the time until the next. Times are in nanoseconds.

use super::lane::Seat;
use super::sleep::EVERYBODY;
use crate::sched::Pool;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Faster tasks stay with the driver.
const TINY: u64 = 100;
/// Slower tasks go wide at once.
const SMALL: u64 = 400;
/// Between the watcher's looks.
const WATCH: u64 = 10_000;
/// Tasks between the two limits may only be warming the driver's cache, so they get many looks.
const STRIKES: u64 = 16;
const MOST_STRIKES: u64 = 1600;
/// The length of a trial. Sleepers need a good part of it to wake.
const TRIAL: u64 = 250_000;

#[derive(Default)]
pub struct Mode {
    /// When the mode last changed.
    changed: AtomicU64,
    /// How long it then stays wide.
    hold: AtomicU64,
    /// Slow looks that the driver is still allowed, and their number after the last trial.
    credit: AtomicU64,
    last_credit: AtomicU64,
    /// Zero, or during a trial, what a task took before it; and the pool's progress then.
    narrow_pace: AtomicU64,
    progress: AtomicU64,
}

/// What the watcher saw last.
#[derive(Default)]
pub struct Look {
    driver: usize,
    time: u64,
    progress: u64,
    backlog: u64,
    strikes: u64,
    /// The time and the progress halfway through the strikes, when the driver's cache is warm.
    warm: (u64, u64),
}

impl Pool {
    /// Goes wide if the driver is blocked or its tasks are not tiny. True if there was work.
    pub(in crate::sched) fn watch(&self, driver: usize, last: &mut Look) -> bool {
        let now = self.now();
        if now - last.time < WATCH {
            return false;
        }
        let run = &self.lanes.get(driver).run;
        let progress = run.progress.load(Relaxed) + run.passed.load(Relaxed);
        let (backlog, changed) = (self.backlog(), self.mode.changed.load(Relaxed));
        let comparable = last.driver == driver && last.time > changed && backlog > 0;
        let slower = |ns| comparable && progress - last.progress < last.backlog.min(WATCH / ns);
        let strikes = if slower(TINY) { last.strikes + 1 } else { 0 };
        let warm = if strikes == STRIKES / 2 { (now, progress) } else { last.warm };
        let credit = self.mode.credit.load(Relaxed);
        if strikes > 0 && credit > 0 {
            self.mode.credit.store(credit - 1, Relaxed);
        }
        // One slow look may be only an interrupt.
        if slower(SMALL) && strikes > 1 || strikes > STRIKES && credit == 0 {
            // Each narrow spell that fails at once doubles the next wide one.
            let brief = now < changed + (2 * STRIKES + 4) * WATCH;
            let hold = if brief { 2 * self.mode.hold.load(Relaxed) } else { 0 };
            self.mode.hold.store(hold.clamp(WATCH, 800 * WATCH), Relaxed);
            self.widen();
            if !slower(SMALL) {
                self.mode.progress.store(self.progress(), Relaxed);
                self.mode.narrow_pace.store((now - warm.0) / (progress - warm.1).max(1), Relaxed);
            }
        }
        let moved = progress != last.progress;
        *last = Look { driver, time: now, progress, backlog, strikes, warm };
        backlog > 0 || moved
    }

    /// Lets every worker take work.
    pub(in crate::sched) fn widen(&self) {
        let driver = self.sleep.driver.holder();
        if driver != EVERYBODY {
            self.mode.changed.store(self.now(), Relaxed);
            self.mode.narrow_pace.store(0, Relaxed);
            self.sleep.driver.pass(driver, EVERYBODY);
        }
    }

    /// Ends a trial that has lasted for `spell`.
    #[cold]
    fn judge_trial(&self, spell: u64) {
        let mode = &*self.mode;
        let narrow_pace = mode.narrow_pace.swap(0, Relaxed);
        // Another worker has judged it, or it ran out of work.
        if narrow_pace == 0 || spell > 2 * TRIAL {
            return;
        }
        let tasks = self.progress().saturating_sub(mode.progress.load(Relaxed));
        let mut credit = 0;
        if tasks * narrow_pace < spell {
            credit = (4 * mode.last_credit.load(Relaxed)).clamp(8 * STRIKES, MOST_STRIKES);
            mode.hold.store(0, Relaxed);
        }
        mode.credit.store(credit, Relaxed);
        mode.last_credit.store(credit, Relaxed);
    }
}

impl Seat<'_> {
    /// Notes a body's time. Cache misses make tiny tasks look small while the pool is wide, so
    /// narrow is tried again for those too.
    #[inline(never)]
    pub(in crate::sched) fn sampled(&self, start: u64) {
        let (pool, cost) = (self.pool, &self.worker.cost);
        let now = pool.now();
        cost.set((cost.get().min(4 * SMALL).max(cost.get() / 4) + (now - start)) / 2);
        let spell = now.saturating_sub(pool.mode.changed.load(Relaxed));
        if pool.mode.narrow_pace.load(Relaxed) != 0 {
            if spell < TRIAL {
                return;
            }
            pool.judge_trial(spell);
        }
        let due = spell > pool.mode.hold.load(Relaxed);
        if cost.get() < SMALL && due && pool.sleep.driver.pass(EVERYBODY, self.worker.index) {
            pool.mode.changed.store(now, Relaxed);
        }
    }
}
