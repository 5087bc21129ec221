//! Cutting a grid, and its buffers with it, into slabs along its outermost axis.

use super::{Division, Unit, Window};
use crate::gpu::ALIGNMENT;
use crate::gpu::placement::model::Shares;
use crate::place::Place;
use crate::task::kernel::call::Each;
use crate::task::record::Operand;
use atmi_kernel::Grid;
use atmi_kernel::wire::ROWS_IN_GROUP;
use std::ops::Range;

pub struct Knife<'a> {
    grid: Grid,
    pub division: Division,
    operands: &'a [Operand],
    each: &'a [Each],
    axis: usize,
    /// Cuts are at multiples of this: between groups, and where slices keep their alignment.
    step: usize,
}

impl<'a> Knife<'a> {
    pub fn new(
        grid: Grid,
        division: Division,
        operands: &'a [Operand],
        each: &'a [Each],
    ) -> Option<Self> {
        let axis = grid.size.iter().rposition(|&extent| extent > 1)?;
        let by_rows = division.unit == Unit::Row;
        let step = grid.group[axis].checked_mul(if by_rows && !division.is_blind {
            ROWS_IN_GROUP
        } else {
            1
        })?;
        let mut knife = Knife { grid, division, operands, each, axis, step };
        while knife.step < grid.size[axis] && !knife.items(knife.step).is_multiple_of(ALIGNMENT) {
            knife.step *= 2;
        }
        // Foreign code may read the offset from the hardware.
        let is_shifted = division.is_blind && grid.offset != [0; 3];
        (knife.step < grid.size[axis] && !(by_rows && axis == 0) && !is_shifted).then_some(knife)
    }

    /// The work-items before a cut.
    fn items(&self, cut: usize) -> usize {
        self.grid.size[..self.axis].iter().product::<usize>() * cut
    }

    fn groups(&self, cut: usize) -> usize {
        self.grid.groups()[..self.axis].iter().product::<usize>()
            * cut.div_ceil(self.grid.group[self.axis])
    }

    pub fn share(&self, slab: &Range<usize>) -> f32 {
        slab.len() as f32 / self.grid.size[self.axis] as f32
    }

    /// The slabs that come nearest to the shares. None is empty.
    pub fn slabs(&self, shares: &Shares) -> Vec<(Place, Range<usize>)> {
        let (extent, mut start, mut sum) = (self.grid.size[self.axis], 0, 0.0);
        let slab = |(index, &(place, share)): (usize, &(Place, f64))| {
            sum += share;
            let nearest = (sum * extent as f64 / self.step as f64).round() as usize * self.step;
            let end = if index + 1 == shares.0.len() { extent } else { nearest.min(extent) };
            (place, std::mem::replace(&mut start, end)..end)
        };
        shares.0.iter().enumerate().map(slab).filter(|(_, slab)| !slab.is_empty()).collect()
    }

    /// Whether a part gets only its own slice of a buffer. A group's view of one that is only read
    /// is made from a reference to all of it.
    pub fn cuts(&self, buffer: usize) -> bool {
        let is_viewed = self.division.unit == Unit::Group && !self.operands[buffer].mode().writes();
        !matches!(self.each[buffer], Each::No | Each::Single) && !is_viewed
    }

    /// The elements of a buffer that a slab uses.
    fn slice(&self, buffer: usize, slab: &Range<usize>) -> Range<usize> {
        let len = self.operands[buffer].len;
        let before = |cut| match self.each[buffer] {
            Each::Chunk(chunk) => self.items(cut).saturating_mul(chunk).min(len),
            Each::GroupChunk(chunk) => self.groups(cut).saturating_mul(chunk).min(len),
            _ => self.items(cut),
        };
        if self.cuts(buffer) { before(slab.start)..before(slab.end) } else { 0..len }
    }

    /// A slab's buffers, its grid, and what it runs of that grid if not all.
    pub fn cut(&self, slab: &Range<usize>) -> (Vec<Operand>, Grid, Option<Window>) {
        let (mut operands, mut buffers) = (self.operands.to_vec(), Vec::new());
        for (buffer, operand) in operands.iter_mut().enumerate() {
            let (slice, storage) = (self.slice(buffer, slab), operand.storage());
            let address = storage.address_of(storage.index_of(operand.address) + slice.start);
            buffers.push((address.addr() - operand.address.addr(), operand.len));
            (operand.address, operand.len) = (address, slice.len());
        }
        let mut grid = self.grid;
        if self.division.is_blind {
            grid.size[self.axis] = slab.len();
            return (operands, grid, None);
        }
        let before = |cut| match self.division.unit {
            Unit::Item => self.items(cut),
            Unit::Row => self.items(cut) / grid.size[0],
            Unit::Group => self.groups(cut),
        };
        let (units, end) = (before(slab.start)..before(slab.end), (self.axis, slab.end));
        (operands, grid, Some(Window { units, end, buffers: buffers.into() }))
    }
}
