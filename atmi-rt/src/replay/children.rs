//! Steps as tasks of the log. They follow only each other, since the replay has their accesses.

use super::pace::Pace;
use super::script::Script;
use super::sequence::{Sequence, Step};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::gpu::placement::launcher::route;
use crate::runtime::Runtime;
use crate::sched::workers::lane::Seat;
use crate::sched::{Id, Until};
use crate::sync::patience::Patience;
use crate::task::control::group::Membership;
use crate::task::outcome::event::Event;
use crate::task::run::Job;
use crate::task::submit::{self, Manner};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Steps that are timed, to learn whether a script should run them next time.
const SAMPLES: usize = 16;

/// What launching steps needs of their replay.
pub struct Parent {
    sequence: Arc<Sequence>,
    group: Option<Membership>,
    pub id: Id,
    pub root: Id,
}

impl Parent {
    pub fn of(replay: &Job<'_>, sequence: &Arc<Sequence>) -> Parent {
        let group = replay.extras.as_ref().and_then(|extras| extras.group.clone());
        Parent { sequence: sequence.clone(), group, id: replay.task.id, root: replay.root() }
    }

    pub fn script(&self) -> &Script {
        self.sequence.script.as_ref().expect("only a script's steps have positions")
    }
}

#[derive(Clone)]
enum Fate {
    Open,
    /// A thread is still in it, though the script is halted.
    UnderWay,
    Launched(Event),
    /// It has run in the script, or could not be launched.
    Ended(Result<()>),
}

pub struct Children {
    parent: Parent,
    runtime: Runtime,
    fates: Vec<Fate>,
    /// The steps that have ended in the script.
    scripted: usize,
}

impl Children {
    pub fn new(engine: &Engine, parent: Parent) -> Children {
        let fates = vec![Fate::Open; parent.sequence.steps.len()];
        Children { parent, runtime: Runtime::unowned(engine), fates, scripted: 0 }
    }

    fn fate_at(&mut self, position: usize) -> &mut Fate {
        &mut self.fates[self.parent.script().step_at(position)]
    }

    pub fn note_under_way(&mut self, position: usize) {
        *self.fate_at(position) = Fate::UnderWay;
    }

    /// For a step that has not started after all.
    pub fn note_skipped(&mut self, position: usize) {
        if let fate @ Fate::UnderWay = self.fate_at(position) {
            *fate = Fate::Open;
        }
    }

    pub fn note_done(&mut self, position: usize) {
        if let fate @ (Fate::Open | Fate::UnderWay) = self.fate_at(position) {
            *fate = Fate::Ended(Ok(()));
            self.scripted += 1;
        }
    }

    pub fn note_failed(&mut self, position: usize, error: Error) {
        self.note_done(position);
        let step = self.parent.script().step_at(position);
        self.fates[step] = self.fail(&self.parent.sequence.steps[step], error);
    }

    fn fail(&self, step: &Step, error: Error) -> Fate {
        self.parent.sequence.poison_outputs(step, &error);
        self.runtime.engine.note_failure(&error);
        Fate::Ended(Err(error))
    }

    /// Launches the steps that have not started, apart from those behind one that is under way.
    pub fn launch(&mut self) {
        let Parent { sequence, id, .. } = &self.parent;
        let stride = sequence.steps.len().div_ceil(SAMPLES) as u64;
        for (index, step) in sequence.steps.iter().enumerate() {
            let holds_back =
                |&edge: &u32| matches!(self.fates[edge as usize], Fate::Open | Fate::UnderWay);
            if !matches!(self.fates[index], Fate::Open) || step.edges.iter().any(holds_back) {
                continue;
            }
            let timed = sequence.script.is_some() && (index as u64 + id).is_multiple_of(stride);
            self.fates[index] = self.launch_step(step, timed).map_or_else(
                |error| {
                    // Only a task's turn may poison its outputs.
                    self.launched_among(&step.edges).for_each(|event| self.wait(event));
                    self.fail(step, error)
                },
                Fate::Launched,
            );
        }
    }

    /// Launches what is left, and waits for it. Gives the first failure. No step is under way.
    pub fn finish(mut self) -> Result<()> {
        count_as_run(self.scripted);
        self.launch();
        let launched = || self.fates.iter().filter_map(Fate::event);
        launched().rev().for_each(|event| self.wait(event));
        if let Some(script) = &self.parent.sequence.script {
            let times = launched().filter_map(Event::times).map(|times| times.end - times.start);
            let times: Vec<_> = times.map(|time| time.as_nanos() as u64).collect();
            let mean = times.iter().sum::<u64>().checked_div(times.len() as u64);
            let threads = self.runtime.engine.pool.width();
            mean.inspect(|&mean| script.set_pace(Pace::of_launches(mean, threads)));
        }
        self.fates.iter().try_for_each(|fate| match fate {
            Fate::Launched(event) => event.outcome(),
            Fate::Ended(outcome) => outcome.clone(),
            Fate::Open | Fate::UnderWay => unreachable!("nothing has held a step back"),
        })
    }

    fn launched_among(&self, steps: &[u32]) -> impl Iterator<Item = &Event> {
        steps.iter().filter_map(|&step| self.fates[step as usize].event())
    }

    fn launch_step(&self, step: &Step, timed: bool) -> Result<Event> {
        let (runtime, Parent { sequence, group, .. }) = (&self.runtime, &self.parent);
        let (mut extras, call) = (step.extras.again(), step.call.duplicate()?);
        (extras.timed, extras.group) = (timed, group.clone());
        extras.after.extend(self.launched_among(&step.after).cloned());
        extras.failure =
            step.after.iter().find_map(|&earlier| match &self.fates[earlier as usize] {
                Fate::Ended(outcome) => outcome.clone().err(),
                _ => None,
            });
        let bindings: SmallVec<[_; 8]> = sequence.bindings(step).collect();
        let kernel = (step.call.kernel(), &step.call.vtable.traits);
        route(&runtime.engine, kernel, &bindings, &mut extras);
        call.give(|payload| {
            submit::general(
                runtime,
                payload,
                &bindings,
                &mut extras,
                Manner::NeverBlocking,
                |locked| {
                    locked.edges.extend(self.launched_among(&step.edges).map(|event| event.id));
                    sequence.roams.load(Relaxed)
                },
            )
        })
    }

    /// The replay must not end before its children, whose buffers only it keeps in order.
    fn wait(&self, child: &Event) {
        let pool = &self.runtime.engine.pool;
        while let Err(_no_spare_thread) = pool.wait(child.id, Until::DoneAtAnyCost) {
            Patience::new().pause();
        }
    }
}

impl Fate {
    fn event(&self) -> Option<&Event> {
        if let Fate::Launched(event) = self { Some(event) } else { None }
    }
}

/// For steps that have run without the scheduler.
pub fn count_as_run(steps: usize) {
    Seat::innermost(|seat| seat.iter().for_each(|seat| seat.count_tasks(steps as u64)));
}
