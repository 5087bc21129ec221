//! Short CPU steps, run without the scheduler.
//!
//! One thread calls them in launch order, which is mostly the order of their data. Once that is
//! slower than sharing them would be, it takes the rest in *waves*, and spreads each over the cores.
//! A step has two *positions*: its index, and after all those, its place in the waves.

use super::cues::Cues;
use super::pace::Pace;
use super::run::{IN_ORDER, IN_WAVES, Run};
use super::sentry::ROUND;
use super::sequence::{Sequence, Step};
use super::waves::Waves;
use crate::place::Place;
use crate::sched::spread::{ItemCost, spread};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// After it has been stuck, its steps are launched for so many rounds of the sentry.
const BAN: u32 = 10;

pub struct Script {
    cues: Cues,
    waves: Waves,
    pace: Mutex<Pace>,
    item_cost: ItemCost,
    last_stuck: Mutex<Option<Instant>>,
}

fn needs_only_a_core(step: &Step) -> bool {
    let (traits, extras) = (step.call.vtable.traits, &step.extras);
    let special = traits.context || traits.scratch || extras.cores.is_some();
    extras.place == Place::Cpu && traits.runs_in_place && !special
}

impl Script {
    /// None if a step needs the scheduler.
    pub fn of(sequence: &Sequence) -> Option<Script> {
        let steps = &sequence.steps;
        steps.iter().all(needs_only_a_core).then_some(())?;
        let (pace, item_cost, last_stuck) = (Pace::UNKNOWN.into(), ItemCost::new(), None.into());
        Some(Script {
            cues: Cues::of(sequence)?,
            waves: Waves::of(steps),
            pace,
            item_cost,
            last_stuck,
        })
    }

    pub fn positions(&self) -> usize {
        2 * self.cues.len()
    }

    #[inline(always)]
    pub fn step_at(&self, position: usize) -> usize {
        position.checked_sub(self.cues.len()).map_or(position, |at| self.waves.order[at] as usize)
    }

    pub fn is_short(&self) -> bool {
        self.pace.lock().is_short()
    }

    pub fn note_stuck(&self) {
        *self.last_stuck.lock() = Some(Instant::now());
        *self.pace.lock() = Pace::UNKNOWN;
    }

    /// After its steps have been launched. Those that wait for each other may look short then.
    pub fn set_pace(&self, pace: Pace) {
        let is_banned = self.last_stuck.lock().is_some_and(|then| then.elapsed() < BAN * ROUND);
        *self.pace.lock() = if is_banned { Pace::UNKNOWN } else { pace };
    }

    /// Runs steps for as long as they are short and succeed. True if that was all of them. The
    /// caller has their accesses.
    pub fn run(&self, sequence: &Sequence, run: &Run) -> bool {
        let (mut pace, mut clock, len) = (*self.pace.lock(), Instant::now(), self.cues.len());
        let mut lap = || {
            let start = std::mem::replace(&mut clock, Instant::now());
            (clock - start).as_nanos() as u64
        };
        let (mut first, roams) = (0, sequence.roams.load(Relaxed));
        while first < len
            && pace.is_short()
            && (pace.is_stale() || !pace.should_spread(self.waves.usual_width))
        {
            let stretch = first..len.min(first + pace.stretch());
            run.walk(0, stretch.clone(), |step| {
                self.cues.prefetch(step);
                self.cues.call(sequence, step, roams)
            });
            if !run.is_whole() {
                return false;
            }
            first = stretch.end;
            run.trail.cover(IN_ORDER, 0..first);
            pace.note_stretch(stretch.len(), lap());
        }

        let (order, mut done) = (&self.waves.order[..], first);
        for Range { start, end } in self.waves.iter() {
            if done == len || !pace.is_short() {
                break;
            }
            let start = start + order[start..end].partition_point(|&step| (step as usize) < first);
            let steps = end - start;
            let parts = steps.min(run.parts());
            let walk = |part: Range<usize>| {
                let position =
                    |part| len + start + if parts == steps { part } else { part * steps / parts };
                run.walk(part.start, position(part.start)..position(part.end), |position| {
                    self.cues.call(sequence, order[position - len] as usize, roams)
                });
            };
            if pace.should_spread(steps) {
                spread(parts, steps, &self.item_cost, &walk);
                pace.note_spread(steps, lap());
            } else if steps > 0 {
                walk(0..parts);
                pace.note_wave(steps, lap());
            }
            if !run.is_whole() {
                return false;
            }
            done += steps;
            run.trail.cover(IN_WAVES, len..len + end);
        }
        *self.pace.lock() = pace;
        done == len
    }
}
