//! One piece of work on a queue, from its plan to its end.

use super::copies::{Copies, Sequel};
use super::plan::{Spot, Waits};
use crate::gpu::code::Code;
use crate::gpu::code::arguments;
use crate::gpu::memory::pinned::Piece;
use crate::gpu::memory::pool::Block;
use crate::gpu::placement::model::Key;
use crate::gpu::review::Review;
use crate::task::kernel::OnGpu;
use crate::task::run::Job;
use atmi_device::{
    Address, Device, Direction, Dispatch, Filling, Graph, HostCall, Node, Program, Queue, Result,
    Rows, Signal,
};
use atmi_kernel::{Grid, ReductionNeeds};
use parking_lot::Mutex;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

pub enum Action {
    Nothing,
    Launch {
        code: Rc<Code>,
        arguments: arguments::Block,
        grid: Grid,
        local_bytes: usize,
    },
    /// On a simulated device. Taken when it is issued.
    Body(Option<Box<dyn FnOnce() + Send>>),
    /// A host function, which must be called each time. Taken when it is issued.
    Host(Option<HostCall>),
    /// A recording or a convoy, and the arguments of its kernels.
    Replay(Arc<dyn Graph>, Arc<Vec<u8>>),
    /// Those to or from the host have the step's pinned piece at that end.
    Copies(Copies),
}

/// Who has a step's task.
pub enum Owner<'a> {
    /// The step only brings data.
    Nobody,
    Executor(Job<'a>),
    /// The tasks of a graph, which have been checked. Without a review, they are settled too.
    Convoy(Vec<Job<'a>>),
    /// A simulated device checks, runs and settles it in its turn. The flag says that it has.
    Shared(Arc<Mutex<(Job<'a>, bool)>>),
}

/// A reached signal, and when that was on the host's clock.
pub struct Anchor {
    pub device: Arc<dyn Device>,
    pub signal: Signal,
    pub time: Instant,
}

impl Drop for Anchor {
    fn drop(&mut self) {
        // SAFETY: it has been reached.
        unsafe { self.device.release(self.signal) }
    }
}

#[derive(Default)]
pub struct Timing {
    /// The model wants its time.
    pub sample: Option<Key>,
    /// The user wants its times.
    pub anchor: Option<Rc<Anchor>>,
    pub start: Option<Signal>,
}

impl Timing {
    pub fn is_wanted(&self) -> bool {
        self.sample.is_some() || self.anchor.is_some()
    }
}

/// What the executor asks of a pipeline.
pub struct Work<'a> {
    pub action: Action,
    pub owner: Owner<'a>,
    /// The data of an upload or a fill.
    pub piece: Option<Piece>,
    pub scratch: Option<Piece>,
    /// Device memory for a launch, which starts with a copy of `piece`.
    pub workspace: Option<Block>,
    pub review: Option<Box<Review>>,
    pub sequel: Option<Box<Sequel>>,
    pub timing: Timing,
    /// Its estimated nanoseconds, and those scaled by the share of the GPU that it fills.
    pub cost: u64,
    pub load: u64,
}

impl<'a> Work<'a> {
    pub fn new(action: Action, owner: Owner<'a>, cost: u64) -> Self {
        Work {
            action,
            owner,
            piece: None,
            scratch: None,
            workspace: None,
            review: None,
            sequel: None,
            timing: Timing::default(),
            cost,
            load: cost,
        }
    }

    /// What it is in a graph, if it can be in one.
    pub fn node(&self) -> Option<Node> {
        if self.sequel.is_some() || self.timing.anchor.is_some() {
            return None;
        }
        match (&self.action, &self.owner) {
            // Other code can be unloaded while a graph has it.
            (Action::Launch { code, arguments, grid, local_bytes }, Owner::Executor(job))
                if matches!(job.gpu_kernel().on_gpu, OnGpu::Embedded(_)) =>
            {
                let node = Node::new(code.function.handle, grid, *local_bytes, arguments.len());
                let cleared_bytes =
                    self.cleared().map_or(0, |_| ReductionNeeds::ZEROS.len() as u32);
                Some(Node { cleared_bytes, ..node })
            }
            (Action::Body(_), _) => Some(Node::new(0, &Grid::SINGLE, 0, 0)),
            _ => None,
        }
    }

    /// The address of the counter that a reduction needs cleared.
    fn cleared(&self) -> Option<Address> {
        self.piece.as_ref().and(self.workspace.as_ref()).map(|workspace| workspace.address)
    }

    /// Adds its node's part of a graph's arguments.
    pub fn fill(&self, all: &mut Vec<u8>) {
        if let Action::Launch { arguments, .. } = &self.action {
            all.extend_from_slice(arguments);
            all.extend(self.cleared().into_iter().flat_map(Address::to_ne_bytes));
        }
    }

    fn is_unsettled(&self) -> bool {
        self.review.as_ref().is_some_and(|review| review.unsettled.is_some())
    }

    /// Whether its task may be issued.
    pub fn check(&self) -> crate::Result<()> {
        match &self.owner {
            Owner::Executor(job) if self.is_unsettled() => job.check_itself(),
            Owner::Executor(job) => job.check(),
            _ => Ok(()),
        }
    }

    /// Settles its task, unless that is left to its review.
    pub fn note_issued(&mut self, outcome: crate::Result<()>) {
        let unsettled = self.is_unsettled();
        if let (Err(cause), Some(review)) = (&outcome, &self.review) {
            review.receipt.iter().for_each(|receipt| receipt.withdraw(cause));
        }
        match (&mut self.owner, &mut self.review) {
            (_, Some(review)) if unsettled || outcome.is_ok() => review.unsettled = Some(outcome),
            (Owner::Executor(job), _) => job.settle(outcome),
            _ => {}
        }
    }

    /// # Safety
    ///
    /// Its memory stays valid, and its edges keep it free of races, until it has ended.
    pub unsafe fn enqueue(&mut self, device: &dyn Device, queue: &mut dyn Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.act(device, queue)?;
            self.sequel.as_ref().map_or(Ok(()), |sequel| sequel.enqueue(queue))
        }
    }

    /// # Safety
    ///
    /// As for [`enqueue`](Self::enqueue).
    unsafe fn act(&mut self, device: &dyn Device, queue: &mut dyn Queue) -> Result<()> {
        // SAFETY: the caller's promise. A task's library stays loaded until the task is done.
        unsafe {
            match &mut self.action {
                Action::Nothing => Ok(()),
                Action::Launch { code, arguments, grid, local_bytes } => {
                    if let (Some(workspace), Some(zeros)) = (&self.workspace, &self.piece) {
                        let bytes = ReductionNeeds::ZEROS.len();
                        let rows = Rows::one(workspace.address, zeros.address(), bytes);
                        queue.copy(rows, Direction::Upload)?;
                    }
                    let program = Program::Code { function: code.function, arguments };
                    queue.launch(Dispatch { program, grid, local_bytes: *local_bytes })
                }
                Action::Body(body) => {
                    let program = Program::Body(body.take().expect("a step is issued once"));
                    queue.launch(Dispatch::once(program))
                }
                Action::Host(call) => {
                    let program = Program::Host(call.take().expect("a step is issued once"));
                    queue.launch(Dispatch::once(program))
                }
                Action::Replay(graph, arguments) => {
                    queue.replay(graph.clone(), Filling::Arguments(arguments.clone()))
                }
                Action::Copies(copies) => {
                    copies.iter().try_for_each(|&(rows, leg)| queue.copy(rows, leg.on(device)))
                }
            }
        }
    }
}

pub struct Step<'a> {
    pub work: Work<'a>,
    pub spot: Spot,
    pub waits: Waits,
    /// Its place among all steps of the device.
    pub sequence: u64,
    pub wants_signal: bool,
    pub signal: Option<Signal>,
    /// Whether its task has been let through, as opposed to failed.
    pub ran: bool,
    /// Whether it went to the device in a graph.
    pub replayed: bool,
}
