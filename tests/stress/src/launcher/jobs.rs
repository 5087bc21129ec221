//! Random jobs.

use super::Launcher;
use super::draw::Form;
use crate::job::{Job, Route};
use crate::kernels::Flaw;
use crate::op::Effect::{self, *};
use crate::part::View;
use crate::setup::Devices;
use atmi::Place;

impl Launcher<'_> {
    pub fn job(&mut self) -> Job {
        let doomed = if self.harms(2) { self.random.u64(..8) } else { u64::MAX };
        let flaw = [Flaw::Error, Flaw::Panic, Flaw::Status][self.random.usize(..3)];
        let effect = match self.random.u8(..32) {
            0..7 => Step,
            7..10 => Derive,
            10..12 => Absorb,
            12..17 => Fold,
            17 | 18 => Add,
            19 => Total,
            20 => AddUp,
            21 | 22 => [Scatter, ReverseGroups, ReverseChunks][self.random.usize(..3)].clone(),
            23 | 24 => Risky { doomed },
            25 | 26 => Fill,
            27 | 28 => Stamp(self.harms(3).then_some(flaw)),
            _ => Copy,
        };
        let mut job = self.job_of(effect);
        job.route = self.route(&job);
        self.confined(job)
    }

    fn route(&mut self, job: &Job) -> Route {
        let (setup, view) = (&self.program.setup, &job.output.view);
        let draw = self.random.u8(..12);
        match (&job.effect, draw, &self.assembled) {
            (Step, 0, _) => Route::Async,
            (Step, 1, _) => Route::Children,
            (Step, 2, _) => Route::Family,
            (Step, 3, _) => Route::Grouped(1 << self.random.u8(..9)),
            (Step, 4, _) if self.random.u8(..4) == 0 => {
                Route::OnCore(*self.random.choice(&setup.cores).unwrap())
            }
            (Step, 5..10, Some(kernel)) => Route::Assembled(kernel.clone()),
            (Step, 5.., _) if setup.tunes() => Route::Family,
            // It is two tasks, and another thread's write could come between them.
            (Derive, ..6, _) if !self.is_shared(&job.inputs[0]) => Route::Family,
            (Add, ..3, _) => Route::Scratch,
            (Fold, ..4, _) if !matches!(view, View::Flat(_)) => Route::RustBody,
            // It copies a tile's elements one by one.
            (Copy, ..5, _) if matches!(view, View::Tile(tile) if tile.len() < 32) => {
                Route::HostFunction
            }
            (Copy, ..5, _) if matches!(view, View::Flat(_)) => Route::HostFunction,
            _ => Route::Plain,
        }
    }

    /// Puts it on the CPU if these GPUs cannot run it.
    fn confined(&self, job: Job) -> Job {
        let devices = self.program.setup.devices;
        let can_go = match (&job.effect, &job.route) {
            (AddUp | Scatter | ReverseGroups | Risky { .. }, _) | (_, Route::RustBody) => {
                devices.run_rust()
            }
            (Stamp(_), _) | (_, Route::HostFunction) => devices != Devices::StandIn,
            _ => true,
        };
        Job { place: if can_go { job.place } else { Place::Cpu }, ..job }
    }

    /// Jobs that can become a script or a graph, and now and then one with a constant.
    pub fn plain_jobs(&mut self, place: Place) -> Vec<Job> {
        let effects = [Step, Derive, Absorb, Fold];
        let (count, are_whole, mut jobs) = (self.random.usize(1..6), self.one_in(2), Vec::new());
        while jobs.len() < count {
            let effect = if self.one_in(24) { &Add } else { self.random.choice(&effects).unwrap() };
            let job = Job { place, ..self.job_of(effect.clone()) };
            let is_whole = job.output.region.extents == [1, 1, self.program.setup.len()];
            jobs.extend((is_whole || !are_whole).then_some(job));
        }
        jobs
    }

    pub fn job_of(&mut self, effect: Effect) -> Job {
        let form = if matches!(effect, Fold | Copy) { self.form() } else { Form::Flat(self.len()) };
        let is_transposed = self.one_in(3);
        let output = match effect {
            Total | AddUp => self.slice(1),
            Fill => self.part(),
            _ => self.view(form, is_transposed),
        };
        let count = match effect {
            Absorb => 2,
            Derive | Fold | Total | AddUp | Scatter | Copy => 1,
            _ => 0,
        };
        let mut inputs = Vec::new();
        while inputs.len() < count {
            // A GPU copies only between views of one order.
            let is_transposed = if effect == Copy { is_transposed } else { self.one_in(3) };
            let input = self.view(form, is_transposed);
            inputs.extend((!input.region.overlaps(output.region)).then_some(input));
        }
        let place = self.place();
        self.confined(Job { effect, route: Route::Plain, place, inputs, output })
    }
}
