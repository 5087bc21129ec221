//! A call of a kernel with its views, which can be launched any number of times.

use crate::kernels::*;
use crate::op::{Effect, Op};
use crate::part::{Part, View};
use atmi::family::Family;
use atmi::{Argument, AssembledKernel, Deferred, Event, Place, Result, Runtime};

/// Launches of so many items are slow enough to be split.
pub const SPLIT_FROM: usize = 16_384;

#[derive(Clone)]
pub struct Job {
    pub effect: Effect,
    pub route: Route,
    pub place: Place,
    pub inputs: Vec<Part>,
    pub output: Part,
}

/// Which of the ways to have its effect a job takes.
#[derive(Clone)]
pub enum Route {
    Plain,
    Async,
    Children,
    Family,
    Assembled(AssembledKernel),
    OnCore(usize),
    /// With a work-group of that size, and an implementation that is named.
    Grouped(usize),
    Scratch,
    RustBody,
    HostFunction,
}

#[derive(Default)]
pub struct Settings<'a> {
    pub priority: i32,
    pub is_timed: bool,
    pub after: Option<Event>,
    /// Where the task goes, if it is to be deferred.
    pub deferred: Option<&'a mut Option<Deferred<()>>>,
}

impl Job {
    pub fn op(&self, tag: u64) -> Op {
        let inputs = self.inputs.iter().map(|part| part.region).collect();
        let (effect, output) = (self.effect.clone(), Some(self.output.region));
        // Wherever it runs, it follows the packing for each kind of device.
        let packs = matches!((&self.route, &effect), (Route::Family, Effect::Derive));
        let place = if packs && self.place == Place::Any { Place::Gpu(0) } else { self.place };
        Op { effect, tag, place, inputs, output }
    }

    pub fn launch(&self, rt: &Runtime, tag: u64, settings: Settings<'_>) -> Result<Event> {
        // The builders have no trait in common.
        macro_rules! set {
            ($builder:expr, $place:expr) => {{
                let mut builder = $builder.on($place).priority(settings.priority);
                if let Some(earlier) = &settings.after {
                    builder = builder.after(earlier);
                }
                if settings.is_timed { builder.timed() } else { builder }
            }};
        }
        macro_rules! start {
            ($builder:expr) => {
                start!($builder, self.place)
            };
            ($builder:expr, $place:expr) => {{
                let builder = set!($builder, $place);
                match settings.deferred {
                    Some(slot) => builder.defer(rt).map(|task| Event::clone(slot.insert(task))),
                    None => builder.launch(rt).map(|task| task.event()),
                }
            }};
        }
        let x = |index: usize| self.inputs[index].flat();
        let (tile, volume) = (|| self.inputs[0].tile(), || self.inputs[0].volume());
        let y = match &self.output.view {
            View::Flat(y) => y,
            View::Tile(y) => {
                return match (&self.effect, &self.route) {
                    (Effect::Fill, _) => start!(y.fill(tag)),
                    (Effect::Copy, Route::HostFunction) => start!(copy_tile::task(tile(), y)),
                    (Effect::Copy, _) => start!(y.copy_from(tile())),
                    (_, Route::RustBody) => start!(fold_tile_in_rust::task(tile(), y)),
                    _ => start!(fold_tile::task(tile(), y)),
                };
            }
            View::Volume(y) => {
                return match (&self.effect, &self.route) {
                    (Effect::Fill, _) => start!(y.fill(tag)),
                    (Effect::Copy, _) => start!(y.copy_from(volume())),
                    (_, Route::RustBody) => start!(fold_volume_in_rust::task(volume(), y)),
                    _ => start!(fold_volume::task(volume(), y)),
                };
            }
        };
        match (&self.effect, &self.route) {
            (Effect::Step, Route::Async) if settings.deferred.is_none() => {
                let launch = set!(step::task(tag, y), self.place).launch_async(rt);
                pollster::block_on(launch).map(|task| task.event())
            }
            (Effect::Step, Route::Children) => {
                start!(step_by_children::task(tag, self.place, y), Place::Cpu)
            }
            (Effect::Step, Route::Family) => start!(Steps::call((tag, y))),
            (Effect::Step, Route::Assembled(kernel)) => {
                let len = y.len() as u32;
                let arguments = [Argument::value(&tag), Argument::buffer(y), Argument::value(&len)];
                start!(kernel.task(&arguments).grid(y.len()))
            }
            (Effect::Step, Route::OnCore(core)) => {
                start!(step::task(tag, y).on_cores([*core]), Place::Cpu)
            }
            (Effect::Step, Route::Grouped(group)) => {
                let name = if matches!(self.place, Place::Gpu(_)) { "step" } else { "cpu" };
                start!(step::task(tag, y).group(*group).using(name))
            }
            (Effect::Step, _) => start!(step::task(tag, y)),
            (Effect::Derive, Route::Family) => start!(Packed::call((tag, x(0), y))),
            (Effect::Derive, _) => start!(derived::task(tag, x(0), y)),
            (Effect::Absorb, _) => start!(absorb::task(x(0), x(1), y)),
            (Effect::Fold, _) => start!(fold::task(FoldingBuffers { factor: 3, x: x(0), y })),
            (Effect::Add, Route::Scratch) => start!(add_by_scratch::task(tag, y)),
            (Effect::Add, _) => start!(add_constant::task(tag, y)),
            (Effect::Total, _) => start!(total::task(x(0), y)),
            (Effect::AddUp, _) => start!(add_up::task(x(0), y)),
            (Effect::Scatter, _) => start!(scatter::task(x(0), y)),
            (Effect::ReverseGroups, _) => start!(reverse_groups::task(y)),
            (Effect::ReverseChunks, _) => start!(reverse_chunks::task(CHUNK as u32, y)),
            (Effect::Risky { doomed }, _) => {
                start!(risky::task(tag, if y.len() < SPLIT_FROM { 0 } else { 100 }, *doomed, y))
            }
            (Effect::Fill, _) => start!(y.fill(tag)),
            (Effect::Stamp(flaw), _) => start!(stamp::task(*flaw, tag, y)),
            (Effect::Copy, Route::HostFunction) => start!(copy::task(x(0), y)),
            (Effect::Copy, _) => start!(y.copy_from(x(0))),
            (Effect::Assign(values), _) => start!(y.assign(values.clone())),
            (Effect::Restamp | Effect::Read, _) => unreachable!("no job has that effect"),
        }
    }
}
