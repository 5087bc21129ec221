//! Random buffers, views and jobs.

use super::Launcher;
use crate::job::{Job, Route};
use crate::op::Effect;
use crate::part::Part;
use atmi::Place;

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
        let buffer = zeros.unwrap_or_else(|| rt.buffer(values.clone()));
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
    pub fn extents(&mut self) -> [usize; 2] {
        let side = self.program.setup.side;
        match self.random.u8(..4) {
            0 => [side / 2; 2],
            1 => [side / 4; 2],
            _ => [self.random.usize(1..side), self.random.usize(1..side)],
        }
    }

    pub fn tile(&mut self, [rows, columns]: [usize; 2], is_transposed: bool) -> Part {
        if is_transposed {
            return self.tile([columns, rows], false).transposed();
        }
        let side = self.program.setup.side;
        let pitch = if self.one_in(5) { self.random.usize(columns..=side) } else { side };
        let step = if 2 * columns <= pitch && self.one_in(6) { 2 } else { 1 };
        let first = [self.start(rows, side * side / pitch), self.start(columns * step, pitch)];
        self.whole().cut(pitch, first, [rows, columns], step)
    }

    pub fn part(&mut self) -> Part {
        let (len, extents, is_transposed) = (self.len(), self.extents(), self.one_in(3));
        if self.one_in(3) { self.tile(extents, is_transposed) } else { self.slice(len) }
    }

    pub fn job(&mut self) -> Job {
        let doomed = if self.harms(2) { self.random.u64(..8) } else { u64::MAX };
        let effect = match self.random.u8(..24) {
            0..6 => Effect::Step,
            6..9 => Effect::Derive,
            9..12 => Effect::Absorb,
            12..15 => Effect::AbsorbTile,
            15 => Effect::Total,
            16 => Effect::AddUp,
            17 => [Effect::Scatter, Effect::ReverseGroups][self.random.usize(..2)].clone(),
            18 | 19 => Effect::Risky { doomed },
            20 | 21 => Effect::Fill,
            _ => Effect::Copy,
        };
        let routes = [Route::Async, Route::Children, Route::Family];
        Job {
            route: *routes.get(self.random.usize(..8)).unwrap_or(&Route::Plain),
            ..self.job_of(effect)
        }
    }

    /// Jobs that can become a script or a graph.
    pub fn plain_jobs(&mut self, place: Place) -> Vec<Job> {
        let effects = [Effect::Step, Effect::Derive, Effect::Absorb, Effect::AbsorbTile];
        let (count, are_whole, mut jobs) = (self.random.usize(1..6), self.one_in(2), Vec::new());
        while jobs.len() < count {
            let effect = self.random.choice(&effects).unwrap().clone();
            let job = Job { place, ..self.job_of(effect) };
            let is_whole = job.output.region.extents == [1, self.program.setup.len()];
            jobs.extend((is_whole || !are_whole).then_some(job));
        }
        jobs
    }

    pub fn job_of(&mut self, effect: Effect) -> Job {
        use Effect::*;
        let is_tiled = effect == AbsorbTile || matches!(effect, Fill | Copy) && self.one_in(2);
        let (len, extents, is_transposed) = (self.len(), self.extents(), self.one_in(3));
        let output = match effect {
            _ if is_tiled => self.tile(extents, is_transposed),
            Total | AddUp => self.slice(1),
            _ => self.slice(len),
        };
        let count = match effect {
            Absorb => 2,
            Derive | AbsorbTile | Total | AddUp | Scatter | Copy => 1,
            _ => 0,
        };
        let mut inputs = Vec::new();
        while inputs.len() < count {
            // A GPU copies only between views of one order.
            let is_transposed = if effect == Copy { is_transposed } else { self.one_in(3) };
            let input = if is_tiled { self.tile(extents, is_transposed) } else { self.slice(len) };
            inputs.extend((!input.overlaps(&output)).then_some(input));
        }
        let is_rust = matches!(effect, AddUp | Scatter | ReverseGroups | Risky { .. });
        let can_go = !is_rust || self.program.setup.devices.run_rust();
        let place = if can_go { self.place() } else { Place::Cpu };
        Job { effect, route: Route::Plain, place, inputs, output }
    }
}
