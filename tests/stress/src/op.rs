//! What a task does, apart from any runtime.

use crate::kernels::{GROUP, mix};
use atmi::Place;

/// Some elements of a buffer, in the order of their rows.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub buffer: usize,
    pub start: usize,
    pub extents: [usize; 2],
    pub strides: [usize; 2],
}

impl Region {
    pub fn flat(buffer: usize, start: usize, len: usize) -> Region {
        Region { buffer, start, extents: [1, len], strides: [len, 1] }
    }

    pub fn indices(self) -> impl Iterator<Item = usize> {
        let Region { start, extents: [rows, columns], strides: [down, across], .. } = self;
        (0..rows).flat_map(move |i| (0..columns).map(move |j| start + i * down + j * across))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Step,
    Derive,
    Absorb,
    AbsorbTile,
    Total,
    AddUp,
    Scatter,
    ReverseGroups,
    Risky { doomed: u64 },
    Fill,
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
        matches!(self.effect, Derive | Total | Fill | Copy | Assign(_))
    }

    pub fn panics_at(&self, y: &[u64]) -> bool {
        matches!(self.effect, Effect::Risky { doomed } if y.iter().any(|y| y & 7 == doomed))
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
            Effect::AbsorbTile => each(&|i, y| y.wrapping_mul(3).wrapping_add(x[0][i])),
            Effect::Total => each(&|_, _| sum(&x[0])),
            Effect::AddUp => each(&|_, y| y.wrapping_add(sum(&x[0]))),
            Effect::Risky { .. } => each(&|_, y| y.wrapping_add(tag)),
            Effect::Fill => each(&|_, _| tag),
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
