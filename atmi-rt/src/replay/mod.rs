//! Recording launches once, and replaying them.
//!
//! A replay is one task, which has the accesses of all the recorded *steps*. Inside it, short CPU
//! steps run straight from a [`script`], and any others are launched as its [`children`].

mod children;
mod cues;
mod head_start;
mod pace;
mod run;
mod script;
pub mod sentry;
pub mod sequence;
pub mod tape;
mod trail;
mod waves;

use crate::error::{Error, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::control::group::Group;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Call, Env};
use crate::task::outcome::handle::{Output, Task};
use crate::task::record::extras::Extras;
use crate::task::record::stored::Stored;
use crate::task::run::Job;
use crate::task::submit::{self, Manner};
use children::{Children, Parent};
use sequence::Sequence;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tape::Tape;

/// Launches that [`Runtime::record`] has kept, with their arguments and buffers. Clones share them.
#[derive(Clone)]
#[must_use = "nothing runs until `replay` is called"]
pub struct Recording(Arc<Sequence>);

impl Runtime {
    /// Keeps the launches that `launches` makes on the runtime that it is given, and runs none.
    ///
    /// Their by-value arguments must be `Clone` and `Sync`, and their results are dropped. Their
    /// handles serve only as [`after`](crate::Launch::after) edges within the recording.
    pub fn record(&self, launches: impl FnOnce(&Runtime) -> Result<()>) -> Result<Recording> {
        self.refuse_while_recording("another recording")?;
        let tape = Arc::new(Tape::new(self.group.as_deref().is_some_and(Group::is_ordered)));
        let recorder = self.in_group(Group::recording(self.group.as_deref(), tape.clone()));
        tape.record(&self.engine, || launches(&recorder)).map(Arc::new).map(Recording)
    }

    pub(crate) fn tape(&self) -> Option<&Tape> {
        self.group.as_ref()?.tape.as_deref()
    }

    /// Whether its launches are only recorded.
    pub(crate) fn is_recording(&self) -> bool {
        self.tape().is_some()
    }

    pub(crate) fn refuse_while_recording(&self, what: &str) -> Result<()> {
        if self.is_recording() { Err(tape::unrecordable(what)) } else { Ok(()) }
    }
}

impl Recording {
    /// Launches the recorded tasks again, as one task that uses all their buffers. It fails if one
    /// of them does.
    pub fn replay(&self, runtime: &Runtime) -> Result<Task<()>> {
        let (sequence, engine) = (&self.0, &*runtime.engine);
        runtime.refuse_while_recording("a replay")?;
        if !std::ptr::eq(sequence.engine.as_ptr(), engine) {
            return Err(Error::invalid("this recording was made with another runtime"));
        }
        if let Some(event) = head_start::launch(runtime, sequence) {
            return Ok(Task::new(event, Output::new()));
        }
        let place = sequence.place();
        let buffers = if place == Place::Cpu { Vec::new() } else { sequence.accesses().collect() };
        let extras = &mut Extras { place, replay: Some(sequence.clone()), ..Default::default() };
        let mut stored = Stored::new(Replay, Output::new());
        let event = submit::general(
            runtime,
            stored.erase(),
            &buffers,
            extras,
            Manner::Blocking,
            |locked| {
                // SAFETY: that is the launch lock of its runtime.
                unsafe { sequence.order(engine, locked) }
            },
        )?;
        Ok(Task::new(event, Output::new()))
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording").field("tasks", &self.0.steps.len()).finish()
    }
}

/// Stands in the log for a replay, whose extras have the sequence.
struct Replay;

// SAFETY: it has no code of its own.
unsafe impl Call for Replay {
    type Output = ();
    const PER_ITEM: bool = false;

    fn kernel(&self) -> &Kernel {
        static KERNEL: Kernel = Kernel::new("replay", &[], true, &[]);
        &KERNEL
    }

    unsafe fn run(self, _: &Env<'_>) -> Result<()> {
        unreachable!("a job runs the sequence in its place")
    }
}

/// Runs a replay whose predecessors are done. Each step checks, fetches and poisons its own data.
pub fn run(job: &Job<'_>, sequence: &Arc<Sequence>) {
    let engine = job.engine();
    engine.uncounted.fetch_add(1, Relaxed);
    let refused = job.check_itself().inspect_err(|error| {
        sequence.steps.iter().for_each(|step| sequence.poison_outputs(step, error));
    });
    let outcome = refused.and_then(|()| {
        job.inside(|| run_script(job, sequence).map_or(Ok(()), |children| children.finish()))
    });
    outcome.unwrap_or_else(|error| job.report(&error));
}

/// Runs steps from the script for as long as they suit it. Gives what is left, if anything.
fn run_script(job: &Job<'_>, sequence: &Arc<Sequence>) -> Option<Children> {
    let (engine, parent) = (job.engine(), || Parent::of(job, sequence));
    let script = sequence.script.as_ref().filter(|it| !engine.is_careful() && it.is_short());
    let watch = |script| Some((script, engine.sentry.watch(engine, parent())?));
    let Some((script, run)) = script.and_then(watch) else {
        return Some(Children::new(engine, parent()));
    };
    let finished = script.run(sequence, &run).then_some(script);
    if !engine.sentry.release(&run, finished) {
        return Some(run.take_rest(engine, parent()));
    }
    children::count_as_run(sequence.steps.len());
    None
}
