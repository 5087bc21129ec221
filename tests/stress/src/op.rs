//! What a task does, apart from any runtime.

use crate::kernels::{CHUNK, Flaw, GROUP, mix, stamp_of};
use atmi::{ErrorKind, Place};

/// Some elements of a buffer, in the order of their planes and rows.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub buffer: usize,
    pub start: usize,
    pub extents: [usize; 3],
    pub strides: [usize; 3],
}

impl Region {
    pub fn flat(buffer: usize, start: usize, len: usize) -> Region {
        Region { buffer, start, extents: [1, 1, len], strides: [0, 0, 1] }
    }

    pub fn len(self) -> usize {
        self.extents.iter().product()
    }

    pub fn indices(self) -> impl Iterator<Item = usize> {
        let along = move |axis: usize, first: usize| {
            (0..self.extents[axis]).map(move |index| first + index * self.strides[axis])
        };
        along(0, self.start).flat_map(move |at| along(1, at)).flat_map(move |at| along(2, at))
    }

    pub fn overlaps(self, other: Region) -> bool {
        let last =
            |it: Region| (0..3).fold(it.start, |at, n| at + (it.extents[n] - 1) * it.strides[n]);
        self.buffer == other.buffer && self.start <= last(other) && other.start <= last(self) && {
            let mut is_own = vec![false; last(self).max(last(other)) + 1];
            self.indices().for_each(|at| is_own[at] = true);
            other.indices().any(|at| is_own[at])
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Step,
    Derive,
    Absorb,
    Fold,
    Add,
    Total,
    AddUp,
    Scatter,
    ReverseGroups,
    ReverseChunks,
    Risky {
        doomed: u64,
    },
    Fill,
    Stamp(Option<Flaw>),
    /// The same values, from something that may read the old ones.
    Restamp,
    Copy,
    Assign(Vec<u64>),
    Read,
}

#[derive(Clone, Debug)]
pub struct Op {
    pub effect: Effect,
    pub tag: u64,
    pub place: Place,
    pub inputs: Vec<Region>,
    pub output: Option<Region>,
}

impl Op {
    pub fn read(region: Region, place: Place) -> Op {
        Op { effect: Effect::Read, tag: 0, place, inputs: vec![region], output: None }
    }

    pub fn on_cpu(effect: Effect, tag: u64, output: Region) -> Op {
        Op { effect, tag, place: Place::Cpu, inputs: Vec::new(), output: Some(output) }
    }

    /// Whether it ignores the old values of its output, and so heals them.
    pub fn overwrites(&self) -> bool {
        use Effect::*;
        matches!(self.effect, Derive | Total | Fill | Stamp(_) | Copy | Assign(_))
    }

    /// How it fails by itself, if its output has these values.
    pub fn failure(&self, y: &[u64]) -> Option<ErrorKind> {
        match self.effect {
            Effect::Risky { doomed } if y.iter().any(|y| y & 7 == doomed) => {
                Some(ErrorKind::Panicked)
            }
            Effect::Stamp(Some(Flaw::Panic)) => Some(ErrorKind::Panicked),
            Effect::Stamp(Some(_)) => Some(ErrorKind::Failed),
            _ => None,
        }
    }

    pub fn apply(&self, x: &[Vec<u64>], y: &mut [u64]) {
        let tag = self.tag;
        let sum = |values: &[u64]| values.iter().copied().fold(0, u64::wrapping_add);
        let mut each = |new: &dyn Fn(usize, u64) -> u64| {
            y.iter_mut().enumerate().for_each(|(index, y)| *y = new(index, *y));
        };
        match &self.effect {
            Effect::Step => each(&|_, y| mix(y, tag)),
            Effect::Derive => each(&|i, _| mix(x[0][i], tag)),
            Effect::Absorb => each(&|i, y| mix(mix(y, x[0][i]), x[1][i])),
            Effect::Fold => each(&|i, y| y.wrapping_mul(3).wrapping_add(x[0][i])),
            Effect::Total => each(&|_, _| sum(&x[0])),
            Effect::AddUp => each(&|_, y| y.wrapping_add(sum(&x[0]))),
            Effect::Add | Effect::Risky { .. } => each(&|_, y| y.wrapping_add(tag)),
            Effect::Fill => each(&|_, _| tag),
            Effect::Stamp(_) | Effect::Restamp => each(&|_, _| stamp_of(tag)),
            Effect::ReverseChunks => y.chunks_mut(CHUNK).for_each(<[u64]>::reverse),
            Effect::Copy => each(&|i, _| x[0][i]),
            Effect::Assign(values) => each(&|i, _| values[i]),
            Effect::Scatter => {
                for &x in &x[0] {
                    let bin = x as usize % y.len();
                    y[bin] = y[bin].wrapping_add(x);
                }
            }
            Effect::ReverseGroups => {
                for group in y.chunks_mut(GROUP) {
                    let sum = sum(group);
                    group.reverse();
                    group.iter_mut().for_each(|y| *y = y.wrapping_add(sum));
                }
            }
            Effect::Read => {}
        }
    }
}
