//! Short CPU steps, run without the scheduler.
//!
//! One thread calls them in launch order, which is mostly the order of their data. Once that is
//! slower than sharing them would be, it takes the rest in *waves*, and spreads each over the cores.
//! A step has two *positions*: its index, and after all those, its place in the waves.

use super::pace::Pace;
use super::run::{IN_ORDER, IN_WAVES, Run};
use super::sentry::ROUND;
use super::sequence::{Sequence, Step};
use super::waves::Waves;
use crate::error::Result;
use crate::place::Place;
use crate::sched::spread::{ItemCost, spread};
use crate::task::kernel::call::{Env, Surroundings};
use crate::task::record::Operand;
use parking_lot::Mutex;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Steps between the request for a step's data and its use.
const AHEAD: usize = 24;
/// The same for the script itself.
const WORDS_AHEAD: usize = 256;
/// After it has been stuck, its steps are launched for so many rounds of the sentry.
const BAN: u32 = 10;

/// A step is this, then its operands, then its arguments.
#[repr(C, align(8))]
struct Head {
    call: unsafe fn(*mut u8, &Env<'_>) -> Result<()>,
    operands: u32,
    has_grid: bool,
}

pub struct Script {
    words: Vec<MaybeUninit<u64>>,
    /// The first word of each step.
    starts: Vec<u32>,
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
        let (mut words, mut starts) = (Vec::new(), Vec::new());
        for step in steps {
            starts.push(u32::try_from(words.len()).ok()?);
            let (operands, has_grid) = (step.buffers.len() as u32, step.extras.grid.is_some());
            push(&mut words, Head { call: step.call.vtable.call, operands, has_grid });
            sequence.operands(step).for_each(|operand| push(&mut words, operand));
            words.extend_from_slice(step.call.duplicate().ok()?.words());
        }
        let (pace, item_cost, last_stuck) = (Pace::UNKNOWN.into(), ItemCost::new(), None.into());
        Some(Script { words, starts, waves: Waves::of(steps), pace, item_cost, last_stuck })
    }

    pub fn positions(&self) -> usize {
        2 * self.starts.len()
    }

    #[inline(always)]
    pub fn step_at(&self, position: usize) -> usize {
        position.checked_sub(self.starts.len()).map_or(position, |at| self.waves.order[at] as usize)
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
        let (mut pace, mut clock, len) = (*self.pace.lock(), Instant::now(), self.starts.len());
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
                self.prefetch_output(step + AHEAD);
                self.call(sequence, step, roams)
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
                    self.call(sequence, order[position - len] as usize, roams)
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

    #[inline(always)]
    fn at(&self, start: u32) -> (&Head, &[Operand], *mut u8) {
        // SAFETY: `of` wrote a head there, then that many operands, then the arguments.
        unsafe {
            let head = self.words.as_ptr().add(start as usize).cast::<Head>();
            let (first, count) = (head.add(1).cast::<Operand>(), (*head).operands as usize);
            (&*head, std::slice::from_raw_parts(first, count), first.add(count).cast_mut().cast())
        }
    }

    /// The last operand is mostly the output, and the inputs are earlier outputs.
    #[inline(always)]
    fn prefetch_output(&self, step: usize) {
        if let Some(last) = self.starts.get(step).and_then(|&start| self.at(start).1.last()) {
            crate::sync::prefetch_read(last.address);
            for line in [0, 8] {
                let later = std::ptr::from_ref(last).cast::<u64>().wrapping_add(WORDS_AHEAD + line);
                crate::sync::prefetch_read(later);
            }
        }
    }

    /// Runs a step whose predecessors have run.
    #[inline(always)]
    fn call(&self, sequence: &Sequence, step: usize, roams: bool) -> Result<()> {
        let (head, operands, arguments) = self.at(self.starts[step]);
        // SAFETY: the replay has the accesses. The call only reads its arguments, which are `Copy`.
        let call = |surroundings: Option<&Surroundings<'_>>| unsafe {
            (head.call)(arguments, &Env { operands, surroundings })
        };
        if roams {
            operands.iter().try_for_each(Operand::bring_home)?;
        }
        if !head.has_grid {
            return call(None);
        }
        let Step { call: original, extras, .. } = &sequence.steps[step];
        call(extras.grid.as_ref().map(|grid| Surroundings::bare(original.kernel(), grid)).as_ref())
    }
}

/// Appends a value that has no destructor.
fn push<T>(words: &mut Vec<MaybeUninit<u64>>, value: T) {
    const { assert!(align_of::<T>() == 8 && !std::mem::needs_drop::<T>()) };
    let start = words.len();
    words.resize(start + size_of::<T>() / 8, MaybeUninit::uninit());
    // SAFETY: the room has just been added, and is aligned.
    unsafe { words.as_mut_ptr().add(start).cast::<T>().write(value) };
}
