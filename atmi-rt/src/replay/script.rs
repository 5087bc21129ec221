//! Short CPU steps, run without the scheduler.
//!
//! One thread calls them in launch order, which is mostly the order of their data. Once that is
//! slower than sharing them would be, it takes the rest in *waves*, and spreads each over the cores.

use super::pace::Pace;
use super::sequence::{Sequence, Step};
use super::waves::Waves;
use crate::error::{Error, Result};
use crate::place::Place;
use crate::sched::spread::{ItemCost, spread};
use crate::sched::workers::lane::Seat;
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
}

/// The steps that have run, and those of them that failed.
#[derive(Default)]
pub struct Ran<'a> {
    /// So many ran in launch order.
    first: usize,
    /// Then these did, unless they were among the first.
    then: &'a [u32],
    pub failures: Vec<(u32, Error)>,
}

impl Ran<'_> {
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        let then = self.then.iter().map(|&step| step as usize);
        (0..self.first).chain(then.filter(|&step| step >= self.first))
    }

    /// Whether that many have run and none has failed.
    pub fn is_all_well(&self, steps: usize) -> bool {
        self.first.max(self.then.len()) == steps && self.failures.is_empty()
    }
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
        let (pace, item_cost) = (Pace::UNKNOWN.into(), ItemCost::new());
        Some(Script { words, starts, waves: Waves::of(steps), pace, item_cost })
    }

    pub fn set_pace(&self, pace: Pace) {
        *self.pace.lock() = pace;
    }

    /// Runs steps for as long as they are short and succeed. The caller has their accesses.
    pub fn run(&self, sequence: &Sequence) -> Ran<'_> {
        let (mut pace, mut clock, len) = (*self.pace.lock(), Instant::now(), self.starts.len());
        let mut lap = || {
            let start = std::mem::replace(&mut clock, Instant::now());
            (clock - start).as_nanos() as u64
        };
        let (mut ran, roams) = (Ran::default(), sequence.roams.load(Relaxed));
        while ran.first < len
            && ran.failures.is_empty()
            && pace.is_short()
            && (pace.is_stale() || !pace.should_spread(self.waves.usual_width))
        {
            let stretch = ran.first..len.min(ran.first + pace.stretch());
            let outcome = stretch.clone().try_for_each(|step| {
                self.prefetch_output(step + AHEAD);
                self.call(sequence, step, roams).map_err(|error| (step as u32, error))
            });
            ran.first =
                outcome.as_ref().map_or_else(|(step, _)| *step as usize + 1, |()| stretch.end);
            ran.failures.extend(outcome.err());
            pace.note_stretch(ran.first - stretch.start, lap());
        }

        let (failures, mut done) = (Mutex::new(std::mem::take(&mut ran.failures)), ran.first);
        for (wave, so_far) in self.waves.iter().take_while(|_| ran.first < len) {
            if !pace.is_short() || !failures.lock().is_empty() {
                break;
            }
            let wave = &wave[wave.partition_point(|&step| (step as usize) < ran.first)..];
            let run = |part: Range<usize>| {
                for &step in &wave[part] {
                    let outcome = self.call(sequence, step as usize, roams);
                    outcome.unwrap_or_else(|error| failures.lock().push((step, error)));
                }
            };
            if pace.should_spread(wave.len()) {
                spread(wave.len(), wave.len(), &self.item_cost, &run);
                pace.note_spread(wave.len(), lap());
            } else if !wave.is_empty() {
                run(0..wave.len());
                pace.note_wave(wave.len(), lap());
            }
            (ran.then, done) = (so_far, done + wave.len());
        }
        self.set_pace(pace);
        Seat::innermost(|seat| seat.iter().for_each(|seat| seat.count_tasks(done as u64)));
        Ran { failures: failures.into_inner(), ..ran }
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
