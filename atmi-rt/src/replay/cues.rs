//! What a script needs to call each step, in few bytes: a long one runs at the pace of memory.

use super::sequence::{Sequence, Step};
use crate::error::Result;
use crate::sync::prefetch_read;
use crate::task::kernel::call::{Env, Mode, Surroundings};
use crate::task::record::Operand;
use crate::task::record::stored::Body;
use std::mem::MaybeUninit;

/// How far ahead of their use words and operands are asked for.
const WORDS_AHEAD: usize = 128;
const OPERANDS_AHEAD: usize = 48;
/// A step with more buffers allocates.
const FEW_OPERANDS: usize = 32;

/// A cue is this, then a [`Link`] for each buffer, then from the next word on its arguments.
#[repr(C, packed(4))]
struct Head {
    body: Body,
    links: u16,
    has_grid: bool,
}

/// The index of a view, above two bits for the mode.
type Link = u32;

pub struct Cues {
    words: Vec<MaybeUninit<u64>>,
    /// The first word of each step.
    starts: Vec<u32>,
    /// Each view of the sequence, for reading.
    operands: Vec<Operand>,
}

// SAFETY: it is only read, and the operands point into the views of the sequence that has it.
unsafe impl Sync for Cues {}

impl Cues {
    /// None if it is too large. The steps' arguments are `Copy`.
    pub fn of(sequence: &Sequence) -> Option<Cues> {
        let (mut words, mut starts) = (Vec::new(), Vec::new());
        for Step { call, buffers, extras, .. } in &sequence.steps {
            let (start, links) = (words.len(), buffers.len().try_into().ok()?);
            starts.push(start.try_into().ok()?);
            words.resize(start + words_of_head(buffers.len()), MaybeUninit::uninit());
            // SAFETY: the room has just been added, and is aligned.
            unsafe {
                let head = words.as_mut_ptr().add(start).cast::<Head>();
                head.write(Head { body: call.vtable.body, links, has_grid: extras.grid.is_some() });
                for (at, &(view, mode)) in buffers.iter().enumerate() {
                    head.add(1).cast::<Link>().add(at).write(view.checked_mul(4)? | mode as Link);
                }
            }
            words.extend_from_slice(call.duplicate().ok()?.words());
        }
        let operands = sequence.views.iter().map(|(view, _)| view.operand(Mode::Read)).collect();
        Some(Cues { words, starts, operands })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    fn at(&self, start: u32) -> (&Head, &[Link], *mut u8) {
        // SAFETY: `of` wrote a head there, then that many links, then the arguments.
        unsafe {
            let words = self.words.as_ptr().add(start as usize);
            let (head, count) = (words.cast::<Head>(), (*words.cast::<Head>()).links.into());
            let links = std::slice::from_raw_parts(head.add(1).cast(), count);
            (&*head, links, words.add(words_of_head(count)).cast_mut().cast())
        }
    }

    /// Asks for a step's last buffer, which is mostly its output while its inputs are earlier
    /// outputs, and for what the steps after it need.
    #[inline(always)]
    pub fn prefetch(&self, step: usize) {
        if let Some(last) = self.starts.get(step).and_then(|&start| self.at(start).1.last()) {
            let operand = &self.operands[*last as usize / 4];
            prefetch_read(operand.address);
            prefetch_read(std::ptr::from_ref(operand).wrapping_add(OPERANDS_AHEAD));
            prefetch_read(std::ptr::from_ref(last).cast::<u64>().wrapping_add(WORDS_AHEAD));
        }
    }

    /// Runs a step whose predecessors have run.
    #[inline(always)]
    pub fn call(&self, sequence: &Sequence, step: usize, roams: bool) -> Result<()> {
        let (head, links, arguments) = self.at(self.starts[step]);
        let operand = |&link: &Link| self.operands[link as usize / 4].in_mode(link as usize);
        let (mut few, many) = ([MaybeUninit::uninit(); FEW_OPERANDS], &mut Vec::new());
        let operands = if links.len() <= FEW_OPERANDS {
            few.iter_mut().zip(links).for_each(|(room, link)| _ = room.write(operand(link)));
            // SAFETY: that many have been written.
            unsafe { few[..links.len()].assume_init_ref() }
        } else {
            many.extend(links.iter().map(operand));
            many
        };
        // SAFETY: the replay has the accesses. The call only reads its arguments, which are `Copy`.
        let call = |surroundings: Option<&Surroundings<'_>>| unsafe {
            { head.body }.call(arguments, &Env { operands, surroundings })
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

#[inline(always)]
fn words_of_head(links: usize) -> usize {
    (size_of::<Head>() + links * size_of::<Link>()).div_ceil(8)
}
