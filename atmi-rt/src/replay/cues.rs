//! What a script needs to call each step, in few bytes: a long one runs at the pace of memory.

use super::sequence::{Sequence, Step};
use crate::error::Result;
use crate::sync::prefetch_read;
use crate::task::kernel::call::{Env, Mode, Surroundings};
use crate::task::record::Operand;
use crate::task::record::stored::Body;
use smallvec::SmallVec;
use std::mem::MaybeUninit;

/// How far ahead of their use the data of views, their operands and the words are asked for.
const VIEWS_AHEAD: usize = 24;
const OPERANDS_AHEAD: usize = 96;
const WORDS_AHEAD: usize = 128;
/// A step with more buffers allocates.
const FEW_OPERANDS: usize = 8;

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

    /// Asks for what the steps after this one need. Views are numbered by their first use, which
    /// is mostly as an output, and that comes last.
    #[inline(always)]
    pub fn prefetch(&self, step: usize) {
        let Some(last) = self.at(self.starts[step]).1.last() else { return };
        prefetch_read(std::ptr::from_ref(last).cast::<u64>().wrapping_add(WORDS_AHEAD));
        if let Some(soon) = self.operands.get(*last as usize / 4 + VIEWS_AHEAD) {
            prefetch_read(soon.address);
            prefetch_read(std::ptr::from_ref(soon).wrapping_add(OPERANDS_AHEAD));
        }
    }

    /// Runs a step whose predecessors have run.
    #[inline(always)]
    pub fn call(&self, sequence: &Sequence, step: usize, roams: bool) -> Result<()> {
        let (head, links, arguments) = self.at(self.starts[step]);
        if links.len() > FEW_OPERANDS || roams || head.has_grid {
            return self.call_carefully(&sequence.steps[step], step, roams);
        }
        let mut room = [MaybeUninit::uninit(); FEW_OPERANDS];
        room.iter_mut().zip(links).for_each(|(room, &link)| _ = room.write(self.operand(link)));
        // SAFETY: that many have been written. The replay has the accesses, and the body only reads
        // its arguments, which are `Copy`.
        unsafe {
            let env = Env {
                operands: room[..links.len()].assume_init_ref(),
                surroundings: None,
                task: None,
            };
            { head.body }.call(arguments, &env)
        }
    }

    #[inline(never)]
    fn call_carefully(&self, step: &Step, index: usize, roams: bool) -> Result<()> {
        let (head, links, arguments) = self.at(self.starts[index]);
        let mut operands = SmallVec::<[_; 4 * FEW_OPERANDS]>::new();
        links.iter().for_each(|&link| operands.push(self.operand(link)));
        if roams {
            operands.iter().try_for_each(Operand::bring_home)?;
        }
        let grid = head.has_grid.then(|| step.extras.grid());
        let around = grid.map(|grid| Surroundings::bare(step.call.kernel(), grid));
        let env = Env { operands: &operands, surroundings: around.as_ref(), task: None };
        // SAFETY: as in `call`.
        unsafe { { head.body }.call(arguments, &env) }
    }

    #[inline(always)]
    fn operand(&self, link: Link) -> Operand {
        // SAFETY: a step's buffers are among the views of its sequence.
        unsafe { self.operands.get_unchecked(link as usize / 4) }.in_mode(link as usize)
    }
}

#[inline(always)]
fn words_of_head(links: usize) -> usize {
    (size_of::<Head>() + links * size_of::<Link>()).div_ceil(8)
}
