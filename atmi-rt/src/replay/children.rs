//! Steps as tasks of the log. They follow only each other, since the replay has their accesses.

use super::pace::Pace;
use super::script::Ran;
use super::sequence::{Sequence, Step};
use crate::error::{Error, Result};
use crate::gpu::placement::launcher::route;
use crate::runtime::Runtime;
use crate::sched::Until;
use crate::sync::patience::Patience;
use crate::task::outcome::event::Event;
use crate::task::run::Job;
use crate::task::submit::{self, Manner};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;

/// Steps that are timed, to learn whether a script should run them next time.
const SAMPLES: usize = 16;

#[derive(Clone)]
enum Fate {
    Launched(Event),
    /// It has run in the script, or could not be launched.
    Ended(Result<()>),
}

/// Launches the steps that have not run, and waits for them. Gives the first failure.
pub fn run(replay: &Job<'_>, sequence: &Sequence, ran: Ran<'_>) -> Result<()> {
    let (engine, steps) = (replay.engine(), &sequence.steps);
    let mut fates = vec![None; steps.len()];
    ran.steps().for_each(|step| fates[step] = Some(Fate::Ended(Ok(()))));
    let fail = |step: &Step, error: Error| {
        sequence.poison_outputs(step, &error);
        engine.note_failure(&error);
        Fate::Ended(Err(error))
    };
    for (step, error) in ran.failures {
        fates[step as usize] = Some(fail(&steps[step as usize], error));
    }

    let (runtime, stride) = (Runtime::unowned(engine), steps.len().div_ceil(SAMPLES) as u64);
    for (index, step) in steps.iter().enumerate() {
        if fates[index].is_none() {
            let timed =
                sequence.script.is_some() && (index as u64 + replay.task.id).is_multiple_of(stride);
            let launched = launch(&runtime, replay, sequence, step, &fates, timed);
            fates[index] = Some(launched.map_or_else(
                |error| {
                    // Only a task's turn may poison its outputs.
                    launched_among(&fates, &step.edges).for_each(|event| wait(replay, event));
                    fail(step, error)
                },
                Fate::Launched,
            ));
        }
    }

    let launched = || fates.iter().flatten().filter_map(Fate::event);
    launched().rev().for_each(|event| wait(replay, event));
    if let Some(script) = &sequence.script {
        let times = launched().filter_map(Event::times).map(|times| times.end - times.start);
        let times: Vec<_> = times.map(|time| time.as_nanos() as u64).collect();
        let mean = times.iter().sum::<u64>().checked_div(times.len() as u64);
        mean.into_iter()
            .for_each(|mean| script.set_pace(Pace::of_launches(mean, engine.pool.width())));
    }
    fates.iter().flatten().try_for_each(|fate| match fate {
        Fate::Launched(event) => event.outcome(),
        Fate::Ended(outcome) => outcome.clone(),
    })
}

impl Fate {
    fn event(&self) -> Option<&Event> {
        if let Fate::Launched(event) = self { Some(event) } else { None }
    }
}

fn launched_among<'a>(fates: &'a [Option<Fate>], steps: &[u32]) -> impl Iterator<Item = &'a Event> {
    steps.iter().filter_map(|&step| fates[step as usize].as_ref()?.event())
}

fn launch(
    runtime: &Runtime,
    replay: &Job<'_>,
    sequence: &Sequence,
    step: &Step,
    fates: &[Option<Fate>],
    timed: bool,
) -> Result<Event> {
    let (mut extras, call) = (step.extras.again(), step.call.duplicate()?);
    extras.timed = timed;
    extras.group = replay.extras.as_ref().and_then(|extras| extras.group.clone());
    extras.after.extend(launched_among(fates, &step.after).cloned());
    extras.failure = step.after.iter().find_map(|&earlier| match &fates[earlier as usize] {
        Some(Fate::Ended(outcome)) => outcome.clone().err(),
        _ => None,
    });
    let bindings: SmallVec<[_; 8]> = sequence.bindings(step).collect();
    route(&runtime.engine, (step.call.kernel(), &step.call.vtable.traits), &bindings, &mut extras);
    call.give(|payload| {
        submit::general(runtime, payload, &bindings, &mut extras, Manner::NeverBlocking, |locked| {
            locked.edges.extend(launched_among(fates, &step.edges).map(|event| event.id));
            sequence.roams.load(Relaxed)
        })
    })
}

/// The replay must not end before its children, whose buffers only it keeps in order.
fn wait(replay: &Job<'_>, child: &Event) {
    let pool = &replay.engine().pool;
    while let Err(_no_spare_thread) = pool.wait(child.id, Until::DoneAtAnyCost) {
        Patience::new().pause();
    }
}
