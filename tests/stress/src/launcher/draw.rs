//! Random buffers and views.

use super::Launcher;
use crate::part::Part;
use atmi::Place;

/// What the views of one job have in common.
#[derive(Clone, Copy)]
pub enum Form {
    Flat(usize),
    Tile([usize; 2]),
    Volume { whole: [usize; 3], extents: [usize; 3] },
}

impl Launcher<'_> {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// Whether to make something fail.
    pub fn harms(&mut self, one_in: u32) -> bool {
        self.program.fails_tasks && self.one_in(one_in)
    }

    pub fn place(&mut self) -> Place {
        *self.random.choice(&self.program.places).unwrap()
    }

    pub fn new_buffer(&mut self) -> Part {
        let (rt, len, place) = (self.rt, self.program.setup.len(), self.place());
        let zeros = match self.random.u8(..40) {
            0 => self.launched(Place::Gpu(0), rt.pinned(len)),
            1..3 => self.launched(place, rt.zeroed_on(place, len)),
            3..12 => Some(rt.zeroed(len).unwrap()),
            _ => None,
        };
        let value = |_| if zeros.is_some() { 0 } else { self.random.u64(..) };
        let values = Vec::from_iter((0..len).map(value));
        let buffer = match zeros {
            Some(zeros) => zeros,
            None if self.program.setup.devices.are_cuda() && self.one_in(20) => {
                crate::driver::import(rt, values.clone())
            }
            None => rt.buffer(values.clone()),
        };
        Part::whole(self.program.add_buffer(values), buffer)
    }

    pub fn whole(&mut self) -> Part {
        self.random.choice(&self.buffers).unwrap().clone()
    }

    /// Whole buffers and repeated views have fast paths of their own.
    pub fn len(&mut self) -> usize {
        let whole = self.program.setup.len();
        [whole, whole / 4, self.random.usize(1..=whole)][self.random.usize(..3)]
    }

    /// Where `len` elements start among `whole`: on their grid, if they divide it.
    fn start(&mut self, len: usize, whole: usize) -> usize {
        let grid = if whole.is_multiple_of(len) { len } else { 1 };
        self.random.usize(..=(whole - len) / grid) * grid
    }

    pub fn slice(&mut self, len: usize) -> Part {
        let (whole, all) = (self.whole(), self.program.setup.len());
        if len == all { whole } else { whole.slice(self.start(len, all), len) }
    }

    /// Those of a tile that fits either way round.
    fn extents(&mut self) -> [usize; 2] {
        let side = self.program.setup.side;
        match self.random.u8(..4) {
            0 => [side / 2; 2],
            1 => [side / 4; 2],
            _ => [self.random.usize(1..side), self.random.usize(1..side)],
        }
    }

    fn tile(&mut self, [rows, columns]: [usize; 2]) -> Part {
        let side = self.program.setup.side;
        let pitch = if self.one_in(5) { self.random.usize(columns..=side) } else { side };
        let step = if 2 * columns <= pitch && self.one_in(6) { 2 } else { 1 };
        let first = [self.start(rows, side * side / pitch), self.start(columns * step, pitch)];
        self.whole().cut(pitch, first, [rows, columns], step)
    }

    fn volume(&mut self, whole: [usize; 3], extents: [usize; 3]) -> Part {
        let steps =
            [0, 1, 2].map(|n| 1 + usize::from(2 * extents[n] <= whole[n] && self.one_in(8)));
        let first = [0, 1, 2].map(|n| self.start(extents[n] * steps[n], whole[n]));
        self.whole().block([whole, first, extents, steps])
    }

    pub fn form(&mut self) -> Form {
        let half = self.program.setup.side / 2;
        match self.random.u8(..5) {
            0 | 1 => Form::Flat(self.len()),
            2 | 3 => Form::Tile(self.extents()),
            _ => {
                let mut whole = [4, half, half];
                self.random.shuffle(&mut whole);
                let any = |all| [all, all / 2, self.random.usize(1..=all)][self.random.usize(..3)];
                Form::Volume { whole, extents: whole.map(any) }
            }
        }
    }

    pub fn view(&mut self, form: Form, is_transposed: bool) -> Part {
        match form {
            Form::Flat(len) => self.slice(len),
            Form::Tile([i, j]) if is_transposed => self.tile([j, i]).transposed(),
            Form::Tile(extents) => self.tile(extents),
            Form::Volume { whole: [a, b, c], extents: [i, j, k] } if is_transposed => {
                self.volume([c, b, a], [k, j, i]).transposed()
            }
            Form::Volume { whole, extents } => self.volume(whole, extents),
        }
    }

    pub fn part(&mut self) -> Part {
        let form = if self.one_in(3) { Form::Flat(self.len()) } else { self.form() };
        let (is_transposed, axis) = (self.one_in(3), self.random.usize(..3));
        let part = self.view(form, is_transposed);
        match form {
            Form::Volume { extents, .. } if self.one_in(3) => {
                part.plane(axis, self.random.usize(..extents[axis]))
            }
            _ => part,
        }
    }
}
