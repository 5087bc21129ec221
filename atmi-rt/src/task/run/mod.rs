//! Running one task. A plain one is just called, and any other becomes a [`Job`].

mod checks;
pub mod context;
mod on_cpu;
pub mod scratch;
mod settle;

pub use settle::poison_outputs;

use super::kernel::Kernel;
use super::kernel::call::Env;
use super::outcome::event::Event;
use super::outcome::ledger::Share;
use super::record::Record;
use super::record::extras::{Extras, Kept};
use super::record::ties::Ties;
use crate::cuda::call::HostFunction;
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::code::arguments::Encoder;
use crate::place::Place;
use crate::sched::Id;
use crate::sched::log::Entry;
use crate::sched::log::slots::Taken;
use crate::sched::wait::frame::Frame;
use atmi_kernel::Grid;
use scratch::Scratch;
use settle::fail;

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
    // SAFETY: the caller's promise.
    if let Err(error) = unsafe { call(engine, task, record, task.id) } {
        fail(engine, task, &error);
    }
}

/// Calls a body that needs nothing but its arguments.
///
/// # Safety
///
/// As for [`run`], and the record is the task's.
#[inline(always)]
unsafe fn call(engine: &Engine, task: Taken<'_>, record: Record, root: Id) -> Result<()> {
    let env = Env { operands: record.operands(), surroundings: None, task: Some(task) };
    Frame::innermost(|parent| {
        let frame = Frame { pool: &engine.pool, id: task.id, root, cores: None, part: 0, parent };
        // SAFETY: the caller's promise.
        frame.enter(|| unsafe { record.vtable().body.call(record.payload(), &env) })
    })
}

/// # Safety
///
/// As for [`run`].
#[inline(never)]
unsafe fn run_carefully(engine: &Engine, task: Taken<'_>) {
    let (record, mut room) = (Record::of(task), std::mem::MaybeUninit::uninit());
    let is_clear = !(record.may_roam() || task.is_cancelled() || engine.is_careful());
    // SAFETY: the caller's promise. The task ends here, and the job is dropped before the room.
    let mut job = unsafe {
        let extras = match record.take_ties() {
            Some(ties) if is_clear && ties.are_well() => return run_tied(engine, task, ties),
            Some(ties) => {
                Some(Kept::new(std::ptr::from_mut(&mut room).cast(), &mut ties.into_extras()))
            }
            None => record.copy_out_extras(&mut room),
        };
        Job::with(engine, task, extras)
    };
    match job.extras.as_ref().and_then(|extras| extras.replay.as_ref()) {
        Some(sequence) => crate::replay::run(&job, sequence),
        None => {
            // A family that has no instance for the CPU says so when it is run.
            _ = job.adopt(Some(Place::Cpu));
            job.run_on_cpu();
        }
    }
}

/// # Safety
///
/// As for [`run`].
#[inline(always)]
unsafe fn run_tied(engine: &Engine, task: Taken<'_>, Ties { group, root, .. }: Ties) {
    let root = if root == 0 { task.id } else { root };
    // SAFETY: the caller's promise.
    if let Err(error) = unsafe { call(engine, task, Record::of(task), root) } {
        fail(engine, task, &error);
        group.iter().for_each(|group| group.note_failure(&error));
    }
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

    /// Itself, or its ancestor that was launched from outside any task.
    pub fn root(&self) -> Id {
        let root = self.extras.as_ref().map(|extras| extras.root);
        root.filter(|&root| root != 0).unwrap_or(self.task.id)
    }

    /// Runs the user's code as a part of this task, so that a wait for itself is recognised.
    pub fn inside<R>(&self, work: impl FnOnce() -> R) -> R {
        let (pool, id, extras) = (&self.engine.pool, self.task.id, self.extras.as_deref());
        let (root, cores) = (self.root(), extras.and_then(|extras| extras.cores.as_deref()));
        Frame::innermost(|parent| Frame { pool, id, root, cores, part: 0, parent }.enter(work))
    }

    fn event(&self) -> Event {
        // SAFETY: an unfinished task's page holds its ledger.
        Event { id: self.task.id, ledger: unsafe { Share::of(self.task.ledger()) } }
    }
}
