//! Short CPU steps, run without the scheduler. Times are in nanoseconds.
//!
//! The steps lie side by side in *waves*: none follows another of its own wave, or of a later one.
//! One thread runs them in that order, and spreads each wave that is long enough over the cores.

use super::sequence::{Sequence, Step};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::place::Place;
use crate::sched::lane::Seat;
use crate::sched::spread::{ItemCost, LEAST, spread};
use crate::task::call::{Env, Surroundings};
use crate::task::record::Operand;
use parking_lot::Mutex;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// For each thread, the length of a step that pays for a launch. Such steps are better launched,
/// since they then wait only for their own predecessors.
const LONG: u64 = 300;
/// Between looks at the clock while one thread runs the steps, and the most steps in that time.
const STRETCH: u64 = 8_000;
const STRETCH_STEPS: u64 = 256;
/// After spreading for this long, it times a stretch on one thread again.
const RETIME: u64 = 50 * STRETCH;
/// Steps between the request for a step's data and its use.
const AHEAD: usize = 8;

/// A step is this, then its operands, then its arguments.
#[repr(C, align(8))]
struct Head {
    call: unsafe fn(*mut u8, &Env<'_>) -> Result<()>,
    operands: u32,
    has_grid: bool,
}

pub struct Script {
    words: Vec<MaybeUninit<u64>>,
    /// For each position: its first word, and its index in the sequence.
    starts: Vec<u32>,
    order: Vec<u32>,
    /// The position at which each wave ends.
    waves: Vec<usize>,
    /// What a step took when they were last timed on one thread.
    pace: AtomicU64,
    /// The time spent in spread waves since.
    spread_for: AtomicU64,
    item_cost: ItemCost,
}

/// The steps that have run, and those of them that failed.
#[derive(Default)]
pub struct Ran<'a> {
    pub steps: &'a [u32],
    pub failures: Vec<(u32, Error)>,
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
        let mut depths: Vec<u32> = Vec::with_capacity(steps.len());
        for step in steps {
            depths
                .push(step.edges.iter().map(|&edge| depths[edge as usize] + 1).max().unwrap_or(0));
        }
        let mut order: Vec<u32> = (0..steps.len() as u32).collect();
        order.sort_by_key(|&step| depths[step as usize]);
        let mut end = 0;
        let waves = order.chunk_by(|&a, &b| depths[a as usize] == depths[b as usize]).map(|wave| {
            end += wave.len();
            end
        });
        let waves = waves.collect();

        let (mut words, mut starts) = (Vec::new(), Vec::new());
        for step in order.iter().map(|&step| &steps[step as usize]) {
            starts.push(u32::try_from(words.len()).ok()?);
            let (operands, has_grid) = (step.buffers.len() as u32, step.extras.grid.is_some());
            push(&mut words, Head { call: step.call.vtable.call, operands, has_grid });
            sequence.operands(step).for_each(|operand| push(&mut words, operand));
            words.extend_from_slice(step.call.duplicate().ok()?.words());
        }
        let (pace, spread_for, item_cost) = (u64::MAX.into(), 0.into(), ItemCost::new());
        Some(Script { words, starts, order, waves, pace, spread_for, item_cost })
    }

    /// Notes what steps took that were launched.
    pub fn set_pace(&self, nanoseconds: u64) {
        self.pace.store(nanoseconds.max(1), Relaxed);
    }

    /// Runs steps for as long as they are short and succeed. The caller has their accesses.
    pub fn run(&self, engine: &Engine, sequence: &Sequence) -> Ran<'_> {
        let (mut pace, mut spread_for) = (self.pace.load(Relaxed), self.spread_for.load(Relaxed));
        let (long, failures) = (LONG * engine.pool.width().max(16) as u64, Mutex::new(Vec::new()));
        // Gives the position after the first that fails, or the end.
        let run = |positions: Range<usize>| {
            let Err((failed, error)) = self.run_range(sequence, positions.clone()) else {
                return positions.end;
            };
            failures.lock().push((self.order[failed], error));
            failed + 1
        };
        let (mut next, mut clock) = (0, Instant::now());
        while next < self.order.len() && pace < long && failures.lock().is_empty() {
            let width = self.waves[self.waves.partition_point(|&end| end <= next)] - next;
            let together = width > 1 && width as u64 * pace >= LEAST && spread_for < RETIME;
            let count = if together {
                spread(width, width, &self.item_cost, &|Range { mut start, end }| {
                    while start < end {
                        start = run(next + start..next + end) - next;
                    }
                });
                width
            } else {
                let stretch = (STRETCH / pace).clamp(1, STRETCH_STEPS) as usize;
                run(next..self.order.len().min(next + stretch)) - next
            };
            let start = std::mem::replace(&mut clock, Instant::now());
            let taken = (clock - start).as_nanos() as u64;
            // Moving between cores makes steps look longer, which would keep them spread.
            (pace, spread_for) = match (together, taken / count as u64) {
                (true, each) => (if each < long { pace } else { each }, spread_for + taken),
                (false, each) => (each.max(1), 0),
            };
            next += count;
        }
        self.pace.store(pace, Relaxed);
        self.spread_for.store(spread_for, Relaxed);
        Seat::innermost(|seat| seat.iter().for_each(|seat| seat.count_tasks(next as u64)));
        Ran { steps: &self.order[..next], failures: failures.into_inner() }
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

    /// Stops at the first step that fails, and gives its position.
    fn run_range(
        &self,
        sequence: &Sequence,
        positions: Range<usize>,
    ) -> Result<(), (usize, Error)> {
        let roams = sequence.roams.load(Relaxed);
        let starts = &self.starts[..positions.end];
        for position in positions {
            if let Some(&soon) = starts.get(position + AHEAD) {
                // The last operand is mostly the output, and the inputs are earlier outputs.
                self.at(soon).1.last().inspect(|last| crate::sync::prefetch_read(last.address));
            }
            let (head, operands, arguments) = self.at(starts[position]);
            // SAFETY: the replay has the accesses, and the steps that this one follows have run.
            // The call only reads its arguments, which are `Copy`.
            let call = |surroundings: Option<&Surroundings<'_>>| unsafe {
                (head.call)(arguments, &Env { operands, surroundings })
            };
            let outcome = if roams || head.has_grid {
                let step = &sequence.steps[self.order[position] as usize];
                let grid = step.extras.grid.as_ref().unwrap_or(&atmi_kernel::Grid::SINGLE);
                let fetched = operands.iter().try_for_each(Operand::bring_home);
                fetched.and_then(|()| call(Some(&Surroundings::bare(step.call.kernel(), grid))))
            } else {
                call(None)
            };
            outcome.map_err(|error| (position, error))?;
        }
        Ok(())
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
