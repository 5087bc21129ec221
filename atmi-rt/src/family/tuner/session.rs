//! One tuning, from the list of candidates to the cache.

use super::contest::Outcome;
use super::knowledge::Key;
use super::pace::Pace;
use super::sample::{Sample, Sampled};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::family::lineup::Entrant;
use crate::family::{Device, Family};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::runtime::builder::Builder;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// The bytes of a sample that nobody has asked for, and the largest share of a GPU's memory.
const MOST_UNASKED_BYTES: usize = 256 << 20;
const UNASKED_SHARE: u64 = 32;
/// The slowest candidates cannot win for any shape of the class.
const MOST_KEPT: usize = 16;

/// A cut that the tuner has looked at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate<Cut> {
    /// The device that it was tuned for.
    pub place: Place,
    /// Its parameters.
    pub cut: Cut,
    /// Its time, or why it has none.
    pub outcome: Outcome,
}

pub struct Session<'a, F: Family> {
    pub bench: &'a Runtime,
    pub place: Place,
    pub shape: F::Shape,
    pub entrants: &'a [Entrant<F::Cut>],
    /// One for each entrant.
    pub outcomes: Vec<Outcome>,
    pub pace: Pace<'a>,
}

/// Gives the fastest first.
pub fn tune<F: Family>(
    engine: &Engine,
    shape: F::Shape,
    place: Place,
) -> Result<Vec<Candidate<F::Cut>>> {
    let interrupted = engine.tuner.interrupt();
    let mut bench = engine.tuner.bench.lock();
    drop(interrupted);
    run::<F>(engine, &mut bench, shape, place, asked::<F>(engine, place))
}

/// Tunes a class unless somebody has. A failure only leaves the launch its default.
pub fn tune_once<F: Family>(engine: &Engine, key: &Key, shape: F::Shape, place: Place) {
    let tuner = &engine.tuner;
    if tuner.knowledge.get(key).is_none() {
        let mut bench = tuner.bench.lock();
        if !tuner.knowledge.has_by_now(key) {
            report::<F>(
                engine,
                run::<F>(engine, &mut bench, shape, place, asked::<F>(engine, place)).err(),
            );
        }
    }
}

/// False if it was interrupted, and may be tried again.
pub fn tune_unasked<F: Family>(engine: &Engine, key: &Key, shape: F::Shape, place: Place) -> bool {
    let (tuner, turns) = (&engine.tuner, &engine.tuner.background.turns);
    // A program that never rests pays for no sample.
    if turns.take(engine, Duration::ZERO).is_none() {
        return false;
    }
    turns.give_back();
    let mut bench = tuner.bench.lock();
    if tuner.knowledge.has_by_now(key) {
        tuner.memo.forget();
    } else {
        let error = run::<F>(engine, &mut bench, shape, place, Pace::unasked(engine)).err();
        report::<F>(engine, error.filter(|error| error.kind() != ErrorKind::OutOfMemory));
    }
    !turns.is_interrupted()
}

fn asked<F: Family>(engine: &Engine, place: Place) -> Pace<'_> {
    Pace::asked(engine, format!("Tuning {} for {}", F::NAME, Device::at(engine, place)))
}

fn report<F: Family>(engine: &Engine, error: Option<Error>) {
    error.inspect(|error| {
        engine.tuner.warn(format!("`{}` stays untuned, because {error}", F::NAME))
    });
}

fn run<F: Family>(
    engine: &Engine,
    bench: &mut Option<Runtime>,
    shape: F::Shape,
    place: Place,
    pace: Pace<'_>,
) -> Result<Vec<Candidate<F::Cut>>> {
    if engine.is_closed() {
        return Err(crate::task::submit::shut_down());
    }
    let (tuner, device) = (&engine.tuner, Device::at(engine, place));
    let roster = tuner.memo.roster::<F>(&device);
    let mut entrants = roster.lineup::<F>(shape, &device);
    if entrants.is_empty() {
        return Ok(Vec::new());
    }
    let outcomes = compile::<F>(engine, &entrants, shape, &device, &pace);
    let mut are_late = outcomes.iter().map(Option::is_none);
    let late = Vec::from_iter(entrants.extract_if(.., |_| are_late.next() == Some(true)));
    let outcomes = outcomes.into_iter().flatten().collect();

    let bench = match bench {
        Some(bench) => bench,
        None => bench.insert(Builder::beside(engine)?),
    };
    let is_asked = pace.is_asked();
    let share = device.gpu.map_or(usize::MAX, |gpu| (gpu.memory / UNASKED_SHARE) as usize);
    let room = if is_asked { usize::MAX } else { share.min(MOST_UNASKED_BYTES) };
    let session = Session { bench, place, shape, entrants: &entrants, outcomes, pace };
    let sampled = F::sample(shape, Sample { session, outputs: Vec::new(), room });
    while bench.wait_all().is_err() {}
    bench.trim();
    let Sampled(outcomes) = sampled?;

    let time =
        |outcome: &Outcome| if let Outcome::Timed(time) = outcome { Some(*time) } else { None };
    let mut results = Vec::from_iter(entrants.iter().zip(outcomes));
    results.sort_by_key(|(_, outcome)| time(outcome).unwrap_or(Duration::MAX));
    let timings = results.iter().take(MOST_KEPT).filter_map(|(entrant, outcome)| {
        Some((entrant.name.to_string(), time(outcome)?.as_secs_f64() / entrant.cost))
    });
    let timings = super::knowledge::Timings::from_iter(timings);
    let was_cut_short = !is_asked && (timings.len() < 2 || tuner.background.turns.is_interrupted());
    if !timings.is_empty() && !was_cut_short {
        tuner.knowledge.add(roster.key::<F>(shape), timings);
        tuner.memo.forget();
    }
    let results =
        results.into_iter().chain(late.iter().map(|entrant| (entrant, Outcome::NotTried)));
    Ok(results.map(|(entrant, outcome)| Candidate { place, cut: entrant.cut, outcome }).collect())
}

/// Compiles the entrants' sources on several threads, in order, for up to half the budget. Gives
/// none for those that it did not get to.
fn compile<F: Family>(
    engine: &Engine,
    entrants: &[Entrant<F::Cut>],
    shape: F::Shape,
    device: &Device<'_>,
    pace: &Pace<'_>,
) -> Vec<Option<Outcome>> {
    let ready = |entrant: &Entrant<F::Cut>| (!entrant.has_source).then_some(Outcome::NotTried);
    let outcomes = parking_lot::Mutex::new(Vec::from_iter(entrants.iter().map(ready)));
    let Some(gpu) = device.gpu else { return outcomes.into_inner() };
    // Cuts that differ only in how they are launched share a source.
    let mut sources = Vec::<(_, Vec<usize>)>::new();
    for (index, entrant) in entrants.iter().enumerate() {
        let Some(source) = F::source(entrant.cut, shape) else { continue };
        match sources.iter_mut().find(|(listed, _)| *listed == source) {
            Some((_, users)) => users.push(index),
            None => sources.push((source, vec![index])),
        }
    }
    let next = AtomicUsize::new(0);
    let work = || {
        while let index = next.fetch_add(1, Relaxed)
            && let Some((source, users)) = sources.get(index)
            && (index == 0 || pace.has_left(0.5))
        {
            let error = engine.tuner.compiler.binary(source, gpu).err();
            let outcome = error.map_or(Outcome::NotTried, Outcome::Rejected);
            users.iter().for_each(|&user| outcomes.lock()[user] = Some(outcome.clone()));
            pace.step();
        }
    };
    pace.begin("compiling", sources.len());
    let threads = engine.pool.width().div_ceil(if pace.is_asked() { 1 } else { 4 });
    std::thread::scope(|scope| {
        for _ in 1..threads.min(sources.len()) {
            _ = std::thread::Builder::new().name("atmi-nvrtc".into()).spawn_scoped(scope, work);
        }
        work();
    });
    outcomes.into_inner()
}
