//! Running one task: whether it may, its body, and what its end means for others.

pub mod context;
pub mod scratch;

use super::kernel::Kernel;
use super::kernel::call::{Env, Mode, Surroundings, TracePart};
use super::outcome::event::{Event, TaskTimes};
use super::outcome::ledger::Share;
use super::record::extras::{Extras, Kept};
use super::record::{Operand, Record};
use crate::cuda::call::HostFunction;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::code::arguments::Encoder;
use crate::gpu::placement::launcher::Booking;
use crate::place::Place;
use crate::sched::Id;
use crate::sched::log::Entry;
use crate::sched::log::slots::Taken;
use crate::sched::wait::frame::Frame;
use crate::sched::workers::lane::Seat;
use crate::trace::{Kind, Span, Track};
use atmi_kernel::Grid;
use context::Context;
use scratch::Scratch;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Runs a task on the CPU, or fails it. Never unwinds, and does not mark it as done.
///
/// # Safety
///
/// The caller owns the task, which has not run, and its predecessors are done.
#[inline(always)]
pub unsafe fn run(engine: &Engine, task: Taken<'_>) {
    let record = Record::of(task);
    if record.is_careful() | task.is_cancelled() | engine.is_careful() {
        // SAFETY: the caller's promise.
        return unsafe { run_carefully(engine, task) };
    }
    let (id, env) = (task.id, Env { operands: record.operands(), surroundings: None });
    let outcome = Frame::innermost(|parent| {
        let frame = Frame { pool: &engine.pool, id, root: id, cores: None, part: 0, parent };
        // SAFETY: the caller's promise.
        frame.enter(|| unsafe { (record.vtable().call)(record.payload(), &env) })
    });
    if let Err(error) = outcome {
        fail(engine, task, &error);
    }
}

/// # Safety
///
/// As for [`run`].
#[inline(never)]
unsafe fn run_carefully(engine: &Engine, task: Taken<'_>) {
    let mut room = std::mem::MaybeUninit::uninit();
    // SAFETY: the caller's promise. The task ends here, and the job is dropped before the room.
    let mut job = unsafe { Job::with(engine, task, Record::of(task).copy_out_extras(&mut room)) };
    match job.extras.as_ref().and_then(|extras| extras.replay.as_deref()) {
        Some(sequence) => crate::replay::run(&job, sequence),
        None => {
            // A family that has no instance for the CPU says so when it is run.
            _ = job.adopt(Some(Place::Cpu));
            job.run_on_cpu();
        }
    }
    if let Some(membership) = job.extras.as_mut().and_then(|extras| extras.group.take()) {
        Seat::innermost(|seat| seat.map(|seat| seat.worker.spent.add(membership)));
    }
}

/// Poisons what the task would have written, and tells those who wait.
#[cold]
fn fail(engine: &Engine, task: Taken<'_>, error: &Error) {
    poison_outputs(Record::of(task).operands().iter().copied(), error);
    report(engine, task, error);
}

pub fn poison_outputs(operands: impl Iterator<Item = Operand>, error: &Error) {
    for operand in operands.filter(|operand| operand.mode().writes()) {
        operand.storage().poison(operand.footprint(), error);
    }
}

fn report(engine: &Engine, task: Taken<'_>, error: &Error) {
    // SAFETY: an unfinished task's page holds its ledger.
    unsafe { &*task.ledger() }.write(task.id, |note| note.failure = Some(error.clone()));
    engine.note_failure(error);
}

/// An owned task that has not run.
pub struct Job<'a> {
    engine: &'a Engine,
    pub task: Taken<'a>,
    pub record: Record,
    /// Dropped before the task is marked as done.
    pub extras: Option<Kept>,
    kernel: *const Kernel,
    /// Whether its by-value arguments are still in the record.
    has_arguments: bool,
}

// SAFETY: the arguments are `Send`, and the rest is shared only with the runtime.
unsafe impl Send for Job<'_> {}

impl<'a> Job<'a> {
    /// # Safety
    ///
    /// The caller owns the task, which has not run, and makes no other `Job` of it meanwhile.
    pub unsafe fn new(engine: &'a Engine, task: Taken<'a>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Job::with(engine, task, Record::of(task).take_extras()) }
    }

    /// # Safety
    ///
    /// As for [`new`](Self::new).
    #[inline(always)]
    unsafe fn with(engine: &'a Engine, task: Taken<'a>, extras: Option<Kept>) -> Self {
        let record = Record::of(task);
        // SAFETY: the arguments have not been consumed.
        let kernel = unsafe { (record.vtable().kernel)(record.payload()) };
        Job { engine, task, record, extras, kernel, has_arguments: true }
    }

    pub fn engine(&self) -> &'a Engine {
        self.engine
    }

    pub fn kernel(&self) -> &Kernel {
        // SAFETY: it is a static, or the extras keep it.
        unsafe { &*self.kernel }
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.as_mut().expect("a placed task has extras")
    }

    pub fn grid(&self) -> &Grid {
        self.extras.as_deref().map_or(&Grid::SINGLE, Extras::grid)
    }

    pub fn edges(&self) -> &[Id] {
        // SAFETY: the task is owned.
        unsafe { Entry::of(self.task).edges() }
    }

    pub fn encode(&self, encoder: &mut Encoder<'_>) {
        assert!(self.has_arguments);
        // SAFETY: they have not been consumed.
        unsafe { (self.record.vtable().encode)(self.record.payload(), encoder) }
    }

    pub fn bind(&self, index: usize) -> HostFunction {
        assert!(self.has_arguments);
        // SAFETY: they have not been consumed.
        unsafe { (self.record.vtable().bind)(self.record.payload(), index) }
    }

    /// Leaves it in the log as it was. The caller still owns the task.
    pub fn put_back(self) -> Taken<'a> {
        self.record.put_extras(self.extras);
        self.task
    }

    /// Makes the task of a family be its instance for `place`, or with none, itself again. Other
    /// tasks stay as they are.
    #[inline]
    pub fn adopt(&mut self, place: Option<Place>) -> Result<()> {
        let Some(extras) = self.extras.as_deref_mut().filter(|it| it.alternatives.is_some()) else {
            return Ok(());
        };
        assert!(self.has_arguments);
        let adopted = crate::family::alternatives::adopt(self.engine, extras, place);
        self.record = adopted.as_ref().ok().copied().flatten().unwrap_or(Record::of(self.task));
        // SAFETY: the arguments have not been consumed.
        self.kernel = unsafe { (self.record.vtable().kernel)(self.record.payload()) };
        adopted.map(drop)
    }

    /// The kernel that has its GPU code.
    pub fn gpu_kernel(&self) -> &Kernel {
        self.extras.as_ref().and_then(|extras| extras.kernel.as_deref()).unwrap_or(self.kernel())
    }

    /// The bytes of its `#[scratch]` parameter, if the launch has given it a workspace.
    pub fn workspace(&self) -> Option<usize> {
        let bytes = self.extras.as_ref()?.workspace.filter(|_| self.record.vtable().traits.scratch);
        bytes.map(|bytes| bytes as usize)
    }

    /// What gives it its `#[scratch]` parameter otherwise.
    pub fn scratch_hooks(&self) -> Option<&'a Scratch> {
        let is_wanted = |_: &_| self.record.vtable().traits.scratch && self.workspace().is_none();
        self.engine.scratch.as_ref().filter(is_wanted)
    }

    /// Leaves it to the workers. It has adopted nothing.
    pub fn hand_to_cpu(self) {
        self.engine.pool.admit(self.put_back());
    }

    /// Whether anything that came before forbids it to run.
    pub fn check(&self) -> Result<()> {
        self.check_itself().and_then(|()| self.check_inputs())
    }

    /// Whether it has been refused or cancelled, or follows a task that has failed so far.
    pub fn check_itself(&self) -> Result<()> {
        let extras = self.extras.as_deref();
        if let Some(failure) = extras.and_then(|extras| extras.failure.clone()) {
            return Err(failure);
        }
        let group = extras.and_then(|extras| extras.group.as_ref());
        if self.engine.pool.log.slots.is_cancelled(self.task.id)
            || group.is_some_and(|group| group.is_cancelled())
        {
            let message = format!("a task of `{}` was cancelled", self.kernel().name);
            return Err(Error::new(ErrorKind::Cancelled, message));
        }
        self.check_edges()
    }

    pub fn check_edges(&self) -> Result<()> {
        self.extras.iter().flat_map(|extras| &extras.after).try_for_each(Event::outcome)
    }

    /// Whether it reads what a failed task should have written.
    pub fn check_inputs(&self) -> Result<()> {
        if !self.engine.is_careful() {
            return Ok(());
        }
        let mut operands = self.record.operands().iter();
        operands
            .try_for_each(|operand| operand.storage().check(operand.footprint(), operand.mode()))
    }

    fn run_on_cpu(&mut self) {
        let engine = self.engine;
        if self.record.is_chore() {
            engine.uncounted.fetch_add(1, Relaxed);
            return self.run_body(&[], false).unwrap_or_else(|e| fail(engine, self.task, &e));
        }
        let record = self.record;
        let roaming = if record.may_roam() { record.operands() } else { &[] };
        let mut booking = self.extras.as_mut().and_then(|extras| extras.booking.take());
        let fetch = || match booking.as_deref() {
            Some(Booking::Placed(_)) => roaming.iter().try_for_each(Operand::fetch),
            _ => roaming.iter().try_for_each(Operand::bring_home),
        };
        // A traced download names the task that it finds itself in.
        let fetch = |()| if engine.recorder.is_some() { self.inside(fetch) } else { fetch() };
        if let Err(error) = self.check().and_then(fetch) {
            engine.uncounted.fetch_add(1, Relaxed);
            return self.settle(Err(error));
        }
        booking.iter_mut().for_each(|booking| booking.open(self));
        let start = (booking.is_some() || self.wants_times()).then(Instant::now);
        let outcome = self.run_body(record.operands(), engine.recorder.is_some());
        if let Some(start) = start {
            let end = Instant::now();
            self.note_times(this_track(), start, end, outcome.as_ref().err());
            let time = outcome.is_ok().then(|| end - start);
            booking.into_iter().for_each(|booking| booking.close(engine, time));
        }
        self.settle(outcome);
    }

    /// Runs the CPU body on the given memory.
    pub fn run_body(&mut self, operands: &[Operand], trace_parts: bool) -> Result<()> {
        let (engine, id, vtable) = (self.engine, self.task.id, self.record.vtable());
        let (extras, kernel) = (self.extras.as_deref(), self.kernel());
        let cores = extras.and_then(|extras| extras.cores.as_deref());
        let _confined =
            cores.map(crate::machine::affinity::confine).transpose().map_err(|error| {
                let message = format!("cannot confine `{}` to its cores: {error}", kernel.name);
                Error::new(ErrorKind::System, message)
            })?;
        let hooks = self.scratch_hooks();
        let bytes = hooks.map_or(self.workspace().unwrap_or(0), |hooks| hooks.bytes);
        let mut scratch = vec![0u128; bytes.div_ceil(16)];
        let scratch = &mut bytemuck::cast_slice_mut(&mut scratch)[..bytes];
        hooks.map_or(Ok(()), |hooks| hooks.prepare(scratch))?;

        let group = extras.and_then(|extras| extras.group.as_ref());
        let context = vtable.traits.context.then(|| Context::new(engine, self.event(), group));
        let name = &kernel.name;
        let trace_part = |part: &dyn Fn()| {
            let start = Instant::now();
            part();
            let (name, track, end) = (name.clone(), this_track(), Instant::now());
            let (after, failure) = (Vec::new(), None);
            engine.record(Span { id, name, kind: Kind::Part, track, start, end, after, failure });
        };
        let window = extras.and_then(Extras::window);
        let widened = window.map(|window| window.widen(operands));
        let operands = widened.as_deref().unwrap_or(operands);
        let surroundings = Surroundings {
            units: window.map(|window| &window.units),
            kernel,
            grid: self.grid(),
            context: context.as_ref(),
            scratch,
            implementation: extras.and_then(|extras| extras.implementation).unwrap_or(0),
            trace_part: trace_parts.then_some(&trace_part as &TracePart<'_>),
        };
        let env = Env { operands, surroundings: Some(&surroundings) };
        assert!(self.has_arguments);
        let outcome = self.inside(|| {
            // SAFETY: the arguments have not been consumed, and the accesses are granted.
            let outcome = unsafe { (vtable.call)(self.record.payload(), &env) };
            let children = context.as_ref().map_or(Ok(()), Context::await_children);
            outcome.and(children)
        });
        self.has_arguments = false;
        let drained = hooks.map_or(Ok(()), |hooks| hooks.drain(scratch));
        outcome.and(drained)
    }

    /// Runs the user's code as a part of this task, so that a wait for itself is recognised.
    pub fn inside<R>(&self, work: impl FnOnce() -> R) -> R {
        let (pool, id, extras) = (&self.engine.pool, self.task.id, self.extras.as_deref());
        let root = extras.map(|extras| extras.root).filter(|&root| root != 0).unwrap_or(id);
        let cores = extras.and_then(|extras| extras.cores.as_deref());
        Frame::innermost(|parent| Frame { pool, id, root, cores, part: 0, parent }.enter(work))
    }

    pub fn has_failed(&self) -> bool {
        // SAFETY: an unfinished task's page holds its ledger.
        unsafe { &*self.task.ledger() }.read(self.task.id).failure.is_some()
    }

    fn event(&self) -> Event {
        // SAFETY: an unfinished task's page holds its ledger.
        Event { id: self.task.id, ledger: unsafe { Share::of(self.task.ledger()) } }
    }

    pub fn wants_times(&self) -> bool {
        self.engine.recorder.is_some() || self.extras.as_ref().is_some_and(|extras| extras.timed)
    }

    pub fn note_times(&self, track: Track, start: Instant, end: Instant, failure: Option<&Error>) {
        let id = self.task.id;
        if let Some(extras) = self.extras.as_ref().filter(|extras| extras.timed) {
            let ready = extras.ready.map_or(start, |ready| ready.min(start));
            self.event()
                .ledger
                .write(id, |note| note.times = Some(TaskTimes { ready, start, end }));
        }
        if self.engine.recorder.is_some() {
            let (name, after) = (self.kernel().name.clone(), self.edges().to_vec());
            let failure = failure.map(Error::to_string);
            self.engine.record(Span {
                id,
                name,
                kind: Kind::Task,
                track,
                start,
                end,
                after,
                failure,
            });
        }
    }

    /// Drops the arguments and records the outcome. A GPU task does so when it is issued, and
    /// again if it fails later.
    pub fn settle(&mut self, outcome: Result<()>) {
        if std::mem::take(&mut self.has_arguments) {
            // SAFETY: they have not been consumed.
            self.inside(|| unsafe { (self.record.vtable().discard)(self.record.payload()) });
        }
        match outcome {
            Ok(()) if self.engine.is_careful() => {
                for operand in self.record.operands().iter().filter(|o| o.mode() == Mode::Overwrite)
                {
                    operand.storage().heal(operand.footprint());
                }
            }
            Ok(()) => {}
            // The whole launch fails in its place.
            Err(error) if self.extras.as_ref().is_some_and(|extras| extras.part().is_some()) => {
                self.event().ledger.write(self.task.id, |note| note.failure = Some(error));
            }
            Err(error) => {
                poison_outputs(self.record.operands().iter().copied(), &error);
                self.report(&error);
            }
        }
    }

    /// Tells those who wait for it, or for its group, that it has failed.
    #[cold]
    pub fn report(&self, error: &Error) {
        report(self.engine, self.task, error);
        if let Some(group) = self.extras.as_ref().and_then(|extras| extras.group.as_ref()) {
            group.note_failure(error);
        }
    }
}

fn this_track() -> Track {
    Track::Thread(Seat::innermost(|seat| seat.map_or(0, |seat| seat.worker.index)))
}
