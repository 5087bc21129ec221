//! What a script needs to call each step, side by side in launch order.

use super::sequence::{Sequence, Step};
use crate::error::Result;
use crate::sync::prefetch_read;
use crate::task::kernel::call::{Env, Surroundings};
use crate::task::record::Operand;
use crate::task::record::stored::Body;
use std::mem::MaybeUninit;

/// Steps between the request for a step's data and its use.
const AHEAD: usize = 24;
/// The same for the cues themselves.
const WORDS_AHEAD: usize = 256;

/// A cue is this, then its operands, then its arguments.
#[repr(C, align(8))]
struct Head {
    body: Body,
    operands: u32,
    has_grid: bool,
}

pub struct Cues {
    words: Vec<MaybeUninit<u64>>,
    /// The first word of each step.
    starts: Vec<u32>,
}

impl Cues {
    /// None if it is too large. The steps' arguments are `Copy`.
    pub fn of(sequence: &Sequence) -> Option<Cues> {
        let (mut words, mut starts) = (Vec::new(), Vec::new());
        for step in &sequence.steps {
            starts.push(u32::try_from(words.len()).ok()?);
            let (operands, has_grid) = (step.buffers.len() as u32, step.extras.grid.is_some());
            push(&mut words, Head { body: step.call.vtable.body, operands, has_grid });
            sequence.operands(step).for_each(|operand| push(&mut words, operand));
            words.extend_from_slice(step.call.duplicate().ok()?.words());
        }
        Some(Cues { words, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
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

    /// Asks for what a later step needs. Its last operand is mostly the output, and the inputs are
    /// earlier outputs.
    #[inline(always)]
    pub fn prefetch(&self, step: usize) {
        let later = self.starts.get(step + AHEAD);
        if let Some(last) = later.and_then(|&start| self.at(start).1.last()) {
            prefetch_read(last.address);
            for line in [0, 8] {
                prefetch_read(
                    std::ptr::from_ref(last).cast::<u64>().wrapping_add(WORDS_AHEAD + line),
                );
            }
        }
    }

    /// Runs a step whose predecessors have run.
    #[inline(always)]
    pub fn call(&self, sequence: &Sequence, step: usize, roams: bool) -> Result<()> {
        let (head, operands, arguments) = self.at(self.starts[step]);
        if roams {
            operands.iter().try_for_each(Operand::bring_home)?;
        }
        let around;
        let surroundings = if head.has_grid {
            let Step { call, extras, .. } = &sequence.steps[step];
            around = Surroundings::bare(call.kernel(), extras.grid());
            Some(&around)
        } else {
            None
        };
        // SAFETY: the replay has the accesses. The body only reads its arguments, which are `Copy`.
        unsafe { head.body.call(arguments, &Env { operands, surroundings, task: None }) }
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
