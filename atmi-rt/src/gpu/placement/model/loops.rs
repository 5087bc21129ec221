//! Kernels that share data form a *loop*, whose home is the CPU or the GPUs.
//!
//! One launch seldom pays for moving its data, so a loop adds up what its tasks lose at home, and
//! moves once that is as much as the move costs.

use super::samples::Samples;
use crate::place::Place;
use rustc_hash::FxHashSet;

/// What a move costs besides the copies.
const MOVE: u64 = 200_000;
/// What placing a task adds to a loop on the CPU.
const PLACING: u64 = 2_000;
/// To see it through a set of new buffers, a loop on the GPUs keeps the gains of this many moves,
/// and of the uploads of about so many tasks.
const SAVINGS: u64 = 4;
const REMEMBERED: u64 = 1024;
/// Tasks that are passed over after a change, since they pay for it, and tasks in each later look.
const SKIPPED: u32 = 4;
const WINDOW: u32 = 24;
/// A settled loop is looked at again after this much time, or that of so many windows. If only the
/// copies keep it from the GPUs, that is sooner, since the program can stop needing them. So it is
/// the first time, when it is not known yet how quick the tasks are there.
const CREDIT: u64 = 40_000_000;
const CREDIT_WINDOWS: u64 = 8;
const SOONER: u64 = 4;
/// Long tasks gain little by settling. If only the copies keep them on the CPU, those may be just
/// the start of a long run, so the window lasts for this time.
const LONG_TASK: u64 = 100_000;
const LONG_WINDOW: u64 = 20_000_000;
/// What lost is doubted after this many times the price of a try, which is at least `TRY`.
const RETRY: u64 = 100;
const TRY: u64 = 10_000_000;
/// Paces are in thousandths.
pub const EVEN_PACE: u64 = 1000;
/// The first paces after a move are not counted, since graphs are still being built.
const EARLY_PACES: u32 = 2;
const ENOUGH_PACES: u32 = 3;
/// Until the pace is measured, the GPUs get the benefit of the doubt: that much of a short kernel's
/// time may be the work of timing it.
const HOPED_PACE: u64 = 700;
const DOUBT: u64 = 5_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Cpu,
    Gpu,
}

impl Side {
    pub fn of(place: Place) -> Side {
        if place == Place::Cpu { Side::Cpu } else { Side::Gpu }
    }

    pub fn other(self) -> Side {
        if self == Side::Cpu { Side::Gpu } else { Side::Cpu }
    }
}

/// One task, as its loop sees it.
pub struct Weighed {
    /// What it would add to the run on each side.
    pub costs: [u64; 2],
    /// The part of that on the GPUs which is for copies and waits.
    pub toll: u64,
    pub uploads: u64,
    /// Its own time on each side.
    pub times: [u64; 2],
    /// The time to copy its buffers.
    pub copy: u64,
}

#[derive(Default)]
struct Window {
    tasks: u32,
    costs: [u64; 2],
    tolls: u64,
    is_mixed: bool,
}

pub struct Loop {
    pub home: Side,
    /// What has been lost at home.
    regret: i64,
    /// The largest `times` and `copy` of its recent tasks.
    pub longest: [u64; 2],
    copy: u64,
    /// The sum of their uploads.
    uploads: u64,
    has_settled: bool,
    window: Window,
    /// Set while launchers may keep its tasks on the CPU: for how long they may.
    pub credit: Option<u64>,
    /// The notices that tell them so.
    pub notices: FxHashSet<u64>,
    /// How long its tasks really keep the GPUs busy, over the estimate. That covers the cost of
    /// issuing them, and how well they overlap.
    paces: Samples,
    early_paces: u32,
    pace: Option<u64>,
    /// The time since its estimates were aged, and the number of the task at which that was.
    pub spent: u64,
    pub aged_at: u64,
}

impl Default for Loop {
    fn default() -> Self {
        let (home, regret, longest, copy, window, credit, notices, spent, aged_at) =
            Default::default();
        let (paces, pace, uploads, has_settled) = Default::default();
        Loop {
            home,
            regret,
            longest,
            copy,
            uploads,
            has_settled,
            window,
            credit,
            notices,
            paces,
            early_paces: 0,
            pace,
            spent,
            aged_at,
        }
    }
}

impl Loop {
    /// What an estimate for the GPUs comes to. `least` is the least that a task can take there.
    pub fn paced(&self, estimate: u64, least: u64) -> u64 {
        let hoped = estimate.saturating_sub(DOUBT).max(least.min(estimate));
        self.pace.map_or(hoped * HOPED_PACE, |pace| estimate * pace) / EVEN_PACE
    }

    pub fn note_pace(&mut self, pace: u64) {
        if self.early_paces > 0 {
            self.early_paces -= 1;
            return;
        }
        self.paces.add(pace);
        self.pace = (self.paces.count() >= ENOUGH_PACES).then(|| self.paces.median());
    }

    /// Notes that one of its tasks has to do with a GPU, so that it cannot be left to launchers.
    pub fn note_mixed(&mut self) {
        (self.window.is_mixed, self.credit) = (true, None);
    }

    pub fn move_to(&mut self, home: Side) {
        (self.home, self.regret, self.window, self.credit) = (home, 0, Window::default(), None);
        self.early_paces = EARLY_PACES;
    }

    /// Ends the time in which launchers kept its tasks.
    pub fn review(&mut self) {
        self.spent += self.credit.take().unwrap_or(0);
        self.window = Window::default();
    }

    pub fn excuse(&mut self, time_away: u64) {
        self.regret = (self.regret - time_away as i64).max(self.regret.min(0));
    }

    /// Counts task number `now`, and perhaps moves or settles.
    pub fn add(&mut self, now: u64, task: &Weighed) {
        let recent = |old: u64, new: u64| new.max(old - old / 16);
        self.longest = [0, 1].map(|side| recent(self.longest[side], task.times[side]));
        self.copy = recent(self.copy, task.copy);
        self.uploads = self.uploads - self.uploads.div_ceil(REMEMBERED) + task.uploads;
        let [home, away] = [self.home, self.home.other()].map(|side| side as usize);
        let price = MOVE + self.copy;

        self.spent += task.costs[home];
        if self.spent / RETRY > TRY + 2 * price + 2 * self.longest[away] {
            (self.spent, self.aged_at) = (0, now);
            if self.home == Side::Cpu {
                (self.paces, self.pace) = Default::default();
            }
        }

        // A near tie is no reason to move.
        let mut costs = task.costs;
        costs[away] += costs[away] / 32;
        self.regret += costs[home] as i64 - costs[away] as i64;
        if self.home == Side::Cpu {
            self.regret = self.regret.max(0);
            self.look(costs, task.toll);
        }
        self.regret = self.regret.max(-((SAVINGS * price + self.uploads) as i64));
        // New buffers cost the GPUs as much as a move, and that alone must not drive a loop off.
        let limit = if self.home == Side::Cpu { price } else { price + self.copy };
        if self.regret > limit as i64 {
            self.move_to(self.home.other());
        }
    }

    /// Settles on the CPU if that has been the better side for a window of tasks.
    fn look(&mut self, costs: [u64; 2], toll: u64) {
        let window = &mut self.window;
        window.tasks += 1;
        if window.tasks > SKIPPED {
            window.costs = [0, 1].map(|side| window.costs[side] + costs[side]);
            window.tolls += toll;
        }
        let Window { tasks, costs: [cpu, gpu], tolls, is_mixed } = *window;
        let is_for_copies = cpu <= gpu && cpu + tolls > gpu;
        let is_early = is_for_copies && self.longest[0] > LONG_TASK && cpu < LONG_WINDOW;
        if tasks >= SKIPPED + WINDOW && !is_early {
            *window = Window { tasks: SKIPPED, ..Default::default() };
            if cpu > gpu {
                self.regret += (PLACING * u64::from(WINDOW)) as i64;
            } else if !is_mixed {
                let credit = CREDIT.max(CREDIT_WINDOWS * cpu);
                let is_first = !std::mem::replace(&mut self.has_settled, true);
                let credit = if is_for_copies || is_first { credit / SOONER } else { credit };
                (self.regret, self.credit) = (0, Some(credit));
            }
        }
    }
}
