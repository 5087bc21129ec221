//! Measuring how long a loop really keeps the GPUs busy.
//!
//! Weighing a task costs as much as a graph takes to run a tiny one. So a loop of short tasks that
//! is ahead on its GPU *coasts*: its tasks go there unweighed, and count as its average task.

use super::loops::EVEN_PACE;
use super::{Key, Model};
use crate::sched::Id;

/// The least time over which a pace is measured.
const SPAN: u64 = 2_000_000;
/// The tasks for which a loop coasts at most, and the fewest that give an average.
const COAST: usize = 1 << 15;
const FEWEST: u64 = 32;

/// A point in the work of the GPUs: the estimate of all up to there, and how long they were busy.
#[derive(Clone, Copy)]
struct Milestone {
    estimated: u64,
    busy: u64,
}

/// Follows the loop that has the GPUs to itself.
#[derive(Default)]
pub struct Stopwatch {
    entry: Option<u32>,
    estimated: u64,
    passed: Option<Milestone>,
    /// The task whose end is the next milestone, and the estimate up to there.
    awaited: Option<(Id, u64)>,
    /// The tasks that have been weighed since the averages were taken, and the sums of their costs.
    weighed: (u64, [u64; 2]),
    averages: [u64; 2],
    /// The tasks for which it may still coast.
    coast: usize,
    /// It has coasted, and had only short tasks since.
    has_coasted: bool,
}

impl Stopwatch {
    fn count(&mut self, last: Id, estimate: u64) {
        self.estimated += estimate;
        self.awaited.get_or_insert((last, self.estimated));
    }
}

impl Model {
    /// Notes that the GPUs have work that the pace of a loop must not include.
    #[inline]
    pub fn spoil_pace(&mut self) {
        let watch = &mut self.stopwatch;
        (watch.entry, watch.coast, watch.has_coasted) = (None, 0, false);
    }

    /// Whether the next free tasks are likely to coast.
    #[inline]
    pub fn has_coasted(&self) -> bool {
        self.stopwatch.has_coasted
    }

    /// Whether a task may go to the GPU without being weighed.
    #[inline]
    pub fn may_coast(&mut self, key: Key) -> bool {
        self.stopwatch.coast > 0
            && self.entry(key).is_steady
            && Some(self.root(key.entry)) == self.stopwatch.entry
    }

    /// Notes that so many have, up to `last`.
    #[inline]
    pub fn coast(&mut self, tasks: usize, last: Id) {
        let watch = &mut self.stopwatch;
        (watch.coast, watch.has_coasted) = (watch.coast.saturating_sub(tasks), true);
        watch.count(last, tasks as u64 * watch.averages[1]);
    }

    /// `costs` are what the task would cost on the CPU, and the estimate that the pace applies to.
    pub(super) fn time_pace(&mut self, key: Key, id: Id, costs: [u64; 2]) {
        let (entry, is_steady) = (Some(self.root(key.entry)), self.entry(key).is_steady);
        if self.stopwatch.entry != entry {
            self.stopwatch = Stopwatch { entry, ..Default::default() };
        }
        let watch = &mut self.stopwatch;
        let (tasks, sums) = watch.weighed;
        watch.weighed = (tasks + 1, [0, 1].map(|side| sums[side] + costs[side]));
        (watch.coast, watch.has_coasted) = (0, watch.has_coasted && is_steady);
        watch.count(id, costs[1]);
    }

    /// Tells it for how long the GPUs have been busy in all, and lets it ask which tasks are done.
    #[inline]
    pub fn watch(&mut self, busy: u64, is_done: impl FnOnce(Id) -> bool) {
        let watch = &mut self.stopwatch;
        let Some((_, estimated)) = watch.awaited.take_if(|(id, _)| is_done(*id)) else { return };
        let now = Milestone { estimated, busy };
        let passed = *watch.passed.get_or_insert(now);
        if let Some(entry) = watch.entry.filter(|_| busy - passed.busy >= SPAN) {
            watch.passed = Some(now);
            self.note_span(entry, busy - passed.busy, estimated - passed.estimated);
        }
    }

    fn note_span(&mut self, entry: u32, busy: u64, estimated: u64) {
        let root = self.root(entry);
        let (as_loop, watch) = (&mut self.entries[root as usize].as_loop, &mut self.stopwatch);
        as_loop.note_pace(busy * EVEN_PACE / estimated.max(1));
        if watch.coast > 0 {
            as_loop.spent += busy;
        } else if let (tasks @ FEWEST.., sums) = std::mem::take(&mut watch.weighed) {
            (watch.averages, watch.coast) = (sums.map(|sum| sum / tasks), COAST);
        }
        let [cpu, gpu] = watch.averages;
        if cpu <= as_loop.paced(gpu, gpu) {
            watch.coast = 0;
        }
    }
}
