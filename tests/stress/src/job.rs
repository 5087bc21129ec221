//! A call of a kernel with its views, which can be launched any number of times.

use crate::kernels::*;
use crate::op::{Effect, Op};
use crate::part::{Part, View};
use atmi::{Deferred, Event, Place, Result, Runtime, family::Family};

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

/// Which of the ways to have [`Effect::Step`] a job takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Plain,
    Async,
    Children,
    Family,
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
        Op { effect, tag, place: self.place, inputs, output }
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
        match (&self.effect, &self.output.view) {
            (Effect::Step, View::Flat(y)) => match self.route {
                Route::Async if settings.deferred.is_none() => {
                    let launch = set!(step::task(tag, y), self.place).launch_async(rt);
                    pollster::block_on(launch).map(|task| task.event())
                }
                Route::Children => start!(step_by_children::task(tag, self.place, y), Place::Cpu),
                Route::Family => start!(Steps::call((tag, y))),
                _ => start!(step::task(tag, y)),
            },
            (Effect::Derive, View::Flat(y)) => start!(derived::task(tag, x(0), y)),
            (Effect::Absorb, View::Flat(y)) => start!(absorb::task(x(0), x(1), y)),
            (Effect::Total, View::Flat(y)) => start!(total::task(x(0), y)),
            (Effect::AddUp, View::Flat(y)) => start!(add_up::task(x(0), y)),
            (Effect::Scatter, View::Flat(y)) => start!(scatter::task(x(0), y)),
            (Effect::ReverseGroups, View::Flat(y)) => start!(reverse_groups::task(y)),
            (Effect::Risky { doomed }, View::Flat(y)) => {
                start!(risky::task(tag, if y.len() < SPLIT_FROM { 0 } else { 100 }, *doomed, y))
            }
            (Effect::Fill, View::Flat(y)) => start!(y.fill(tag)),
            (Effect::Copy, View::Flat(y)) => start!(y.copy_from(x(0))),
            (Effect::Assign(values), View::Flat(y)) => start!(y.assign(values.clone())),
            (Effect::Fill, View::Tile(y)) => start!(y.fill(tag)),
            (Effect::Copy, View::Tile(y)) => start!(y.copy_from(self.inputs[0].tile())),
            (Effect::AbsorbTile, View::Tile(y)) => {
                start!(absorb_tile::task(self.inputs[0].tile(), y))
            }
            (effect, _) => unreachable!("{effect:?} is not drawn with such views"),
        }
    }
}
