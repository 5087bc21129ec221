//! Measuring how long a loop really keeps the GPUs busy, and sparing it the weighing in between.

use super::loops::EVEN_PACE;
use super::{Key, Model};
use crate::sched::Id;

/// The least time over which a pace is measured.
const SPAN: u64 = 2_000_000;
/// After that, a loop that clearly belongs on its GPU *coasts* for this many tasks.
const COAST: u32 = 4096;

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
    /// The tasks for which the loop may still coast.
    coast: u32,
}

impl Model {
    /// Notes that the GPUs have work that the pace of a loop must not include.
    pub fn spoil_pace(&mut self) {
        (self.stopwatch.entry, self.stopwatch.coast) = (None, 0);
    }

    /// Whether a task goes to the GPU without being weighed.
    #[inline]
    pub fn coasts(&mut self, key: Key) -> bool {
        let coasts = self.stopwatch.coast > 0
            && self.entry(key).is_steady
            && Some(self.root(key.entry)) == self.stopwatch.entry;
        if coasts {
            let watch = &mut self.stopwatch;
            (watch.coast, watch.passed, watch.awaited) = (watch.coast - 1, None, None);
        }
        coasts
    }

    pub(super) fn time_pace(&mut self, key: Key, id: Id, estimate: u64) {
        let entry = Some(self.root(key.entry));
        if self.stopwatch.entry != entry {
            self.stopwatch = Stopwatch { entry, ..Default::default() };
        }
        let watch = &mut self.stopwatch;
        (watch.estimated, watch.coast) = (watch.estimated + estimate, 0);
        watch.awaited.get_or_insert((id, watch.estimated));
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
            let pace = (busy - passed.busy) * EVEN_PACE / (estimated - passed.estimated).max(1);
            let root = self.root(entry);
            if self.entries[root as usize].as_loop.note_pace(pace) {
                self.stopwatch.coast = COAST;
            }
        }
    }
}
