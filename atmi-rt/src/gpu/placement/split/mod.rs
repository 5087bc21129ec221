//! Sharing one large launch between the CPU and the GPUs.
//!
//! Once its predecessors are done, the executor launches a *part* for each place. A part is a task
//! with a slab of the grid and the matching slices of the `#[each]` buffers. It needs no edges: the
//! whole launch stays unfinished, and so keeps its accesses, until the executor ends it with the
//! parts' outcome.

mod knife;
mod parts;
mod share;

use crate::task::kernel::call::Binding;
use crate::task::kernel::call::Each;
use crate::task::outcome::event::Event;
use crate::task::record::Operand;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Traits;
use std::ops::Range;

/// A shorter launch would lose too much by waiting for the host. Nanoseconds.
pub const SHORTEST: u64 = 1_000_000;
/// A launch with fewer work-items is never split.
const FEWEST_ITEMS: usize = 1 << 14;

/// How a kernel's launches can be split.
#[derive(Clone, Copy)]
pub struct Division {
    /// What one run of the body covers.
    pub unit: Unit,
    /// No implementation can tell a part from a smaller launch on slices, so any place can take any
    /// part. Otherwise a part keeps the whole grid, and a GPU can take only the first.
    pub is_blind: bool,
}

/// What one run of a body covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// A work-item.
    Item,
    /// A row of the grid.
    Row,
    /// A work-group.
    Group,
}

/// A task's role in a split.
pub enum Cut {
    /// It may be split, and its buffers follow the grid like this.
    Allowed(Box<[Each]>),
    /// It has been, into these parts, in the order of the grid.
    Made(Vec<Event>),
    Part(Part),
}

pub struct Part {
    /// The id and the weight of the launch that it is a share of.
    pub whole: u64,
    pub whole_weight: u64,
    pub share: f32,
    /// Whether the whole could have run on the CPU.
    pub has_cpu: bool,
    pub window: Option<Window>,
}

/// What a part runs of a grid that it keeps whole.
pub struct Window {
    /// The runs of the body.
    pub units: Range<usize>,
    /// The axis that was cut, and where the part ends along it.
    pub end: (usize, usize),
    /// For each buffer, the bytes before the part's slice, and the whole length.
    buffers: Box<[(usize, usize)]>,
}

impl Cut {
    /// None unless each item writes only its own elements.
    #[inline]
    pub fn allow(traits: &Traits, bindings: &[Binding<'_>], extras: &Extras) -> Option<Box<Cut>> {
        let grid = extras.grid.as_ref().filter(|_| traits.division.is_some())?;
        let is_separable = |it: &Binding<'_>| {
            let is_whole = matches!(it.each, Each::No | Each::Single);
            it.view.geometry().is_none() && !(is_whole && it.mode.writes())
        };
        // A task's times are those of one place.
        let is_allowed =
            grid.items() >= FEWEST_ITEMS && !extras.timed && bindings.iter().all(is_separable);
        is_allowed.then(|| Box::new(Cut::Allowed(bindings.iter().map(|it| it.each).collect())))
    }
}

impl Window {
    /// The buffers as the body indexes them. It touches only the part's own slices.
    pub fn widen(&self, slices: &[Operand]) -> Vec<Operand> {
        let widen = |(&(mut operand), &(skipped, len)): (&Operand, &(usize, usize))| {
            (operand.address, operand.len) = (operand.address.wrapping_sub(skipped), len);
            operand
        };
        slices.iter().zip(&self.buffers).map(widen).collect()
    }
}
