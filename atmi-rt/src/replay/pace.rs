//! How a script's next steps should run, from how long the last ones took. Times are in nanoseconds.

use crate::sched::spread::LEAST;

/// For each thread, the length of a step that pays for a launch. Such steps are better launched,
/// since they then wait only for their own predecessors.
const LONG: u64 = 300;
/// What steps may take beyond that before it counts as more than an interrupt.
const EXCESS: u64 = 200_000;
/// Shorter steps cost less than moving their data, unless a wave of them takes `BULK`.
const TINY: u64 = 100;
const BULK: u64 = 50_000;
/// Between looks at the clock while one thread runs the steps, and the most steps in that time.
const STRETCH: u64 = 8_000;
const STRETCH_STEPS: u64 = 256;
/// After spreading for this long, a replay begins by timing some stretches on one thread. The
/// first finds its core cold, and would make steps look worth spreading for ever.
const RETIME: u64 = 200 * STRETCH;
const TIMINGS: u8 = 4;
/// Time lost by spreading, as when a helper loses its core, is followed by so many times as much
/// on one thread, up to a limit.
const CAUTION: u64 = 2;
const MOST_CAUTION: u64 = 20_000_000;

#[derive(Clone, Copy)]
pub struct Pace {
    /// A step's time on one thread. Moving between cores makes steps look longer.
    each: u64,
    long: u64,
    /// What the latest steps have taken beyond `long` each.
    excess: u64,
    /// The time spent in spread waves since `each` was measured.
    spread_for: u64,
    /// The stretches that must be timed before it spreads again.
    untimed: u8,
    /// What spreading has lost and not won back, times `CAUTION`.
    debt: u64,
}

impl Pace {
    pub const UNKNOWN: Pace =
        Pace { each: 1, long: 0, excess: EXCESS, spread_for: 0, untimed: 0, debt: 0 };

    /// After launched steps have taken `each`.
    pub fn of_launches(each: u64, threads: usize) -> Pace {
        let long = LONG * threads.max(16) as u64;
        let excess = if each < long { 0 } else { EXCESS };
        Pace { each: each.max(1), long, excess, spread_for: 0, untimed: TIMINGS, debt: 0 }
    }

    pub fn is_short(&self) -> bool {
        self.excess < EXCESS
    }

    pub fn is_stale(&self) -> bool {
        self.untimed > 0
    }

    pub fn should_spread(&self, steps: usize) -> bool {
        let least = if self.each < TINY { BULK } else { LEAST };
        steps > 1 && steps as u64 * self.each >= least && self.debt < EXCESS
    }

    /// The steps to run on this thread before it asks again.
    pub fn stretch(&self) -> usize {
        (STRETCH / self.each).clamp(1, STRETCH_STEPS) as usize
    }

    pub fn note_stretch(&mut self, steps: usize, time: u64) {
        let each = (time / steps as u64).max(1);
        // One slow stretch may only have been interrupted.
        self.each = each.min(2 * self.each);
        (self.spread_for, self.untimed) = (0, self.untimed.saturating_sub(1));
        self.note_wave(steps, time);
    }

    /// For one that was not spread.
    pub fn note_wave(&mut self, steps: usize, time: u64) {
        self.debt = self.debt.saturating_sub(time);
        self.note(steps, time);
    }

    pub fn note_spread(&mut self, steps: usize, time: u64) {
        let alone = steps as u64 * self.each;
        self.debt = (self.debt + CAUTION * time).saturating_sub(CAUTION * alone).min(MOST_CAUTION);
        self.spread_for += time;
        if self.spread_for >= RETIME {
            self.untimed = TIMINGS;
        }
        self.note(steps, time);
    }

    fn note(&mut self, steps: usize, time: u64) {
        self.excess = (self.excess + time).saturating_sub(steps as u64 * self.long);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_of_tiny_steps_are_spread_only_in_bulk() {
        let (tiny, small) = (Pace::of_launches(50, 4), Pace::of_launches(200, 4));
        assert!(tiny.should_spread(1000) && !tiny.should_spread(100));
        assert!(small.should_spread(20) && !small.should_spread(10));
    }

    #[test]
    fn a_cold_first_stretch_does_not_decide() {
        let mut pace = Pace::of_launches(150, 4);
        pace.note_stretch(50, 10_000);
        while pace.is_stale() {
            pace.note_stretch(50, 1000);
        }
        assert!(!pace.should_spread(100));
    }

    #[test]
    fn steps_that_stay_long_are_launched_and_one_interrupt_changes_nothing() {
        let mut pace = Pace::of_launches(2000, 4);
        pace.note_stretch(4, 100_000);
        assert!(pace.is_short());
        (0..3).for_each(|_| pace.note_stretch(1, 50_000));
        assert!(!pace.is_short() && !Pace::UNKNOWN.is_short());
    }

    #[test]
    fn a_wave_that_was_held_up_is_followed_by_a_spell_on_one_thread() {
        let mut pace = Pace::of_launches(100, 4);
        pace.note_spread(100, 310_000);
        let stretches = (0..).take_while(|_| {
            pace.note_stretch(100, 10_000);
            !pace.should_spread(100)
        });
        assert_eq!(stretches.count(), 40);
    }
}
