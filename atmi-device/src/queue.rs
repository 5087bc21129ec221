//! What the runtime asks of one queue of a GPU.

use crate::device::no_graphs;
use crate::{Device, Filling, Function, Graph, Result, Rows};
use atmi_kernel::Grid;
use std::sync::Arc;

/// A point in a queue, reached when everything before it in that queue has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub u64);

/// What a launch runs.
pub enum Program<'a> {
    /// Real GPU code.
    Code {
        /// The kernel.
        function: Function,
        /// The explicit arguments, each at the offset that the image states.
        arguments: &'a [u8],
    },
    /// A CPU body that is bound to device addresses. Only simulated devices are given one.
    Body(Box<dyn FnOnce() + Send>),
    /// Runs at once, on this thread, and queues work of its own. Only CUDA devices are given one.
    Host(HostCall),
}

/// Host code that queues work through another library. It does not unwind.
pub type HostCall = Box<dyn FnOnce(HostQueue<'_>) + Send>;

/// A queue, as other libraries know it. Its device's context is current.
pub struct HostQueue<'a> {
    /// The `CUstream`.
    pub stream: usize,
    /// Stays with the queue, and is dropped just before it, with the context current.
    pub kept: &'a mut Option<Box<dyn std::any::Any + Send>>,
}

/// One kernel launch, within the limits of its device and function.
pub struct Dispatch<'a> {
    /// The code and its arguments.
    pub program: Program<'a>,
    /// Never empty. A kernel that cannot run partial groups gets it rounded up to whole ones.
    pub grid: &'a Grid,
    /// Local memory for each work-group, besides what the kernel declares.
    pub local_bytes: usize,
}

impl<'a> Dispatch<'a> {
    /// For a program that has no use for a grid.
    pub fn once(program: Program<'a>) -> Self {
        Dispatch { program, grid: &Grid::SINGLE, local_bytes: 0 }
    }
}

/// The two ends of a copy.
#[derive(Clone, Copy)]
pub enum Direction<'a> {
    /// From pinned memory to the queue's device.
    Upload,
    /// From the queue's device to pinned memory.
    Download,
    /// From that device to the queue's. It is the same one, or [`Device::reaches`] holds.
    From(&'a dyn Device),
}

/// How to make a queue.
#[derive(Clone, Debug, Default)]
pub struct QueueOptions {
    /// The compute units that its kernels may use, or all of them.
    pub compute_units: Option<Vec<u32>>,
}

/// Work that runs in the order in which it was given, with no need for a flush. Work in different
/// queues is ordered only by [`wait`](Self::wait). A call may block while the queue is full.
///
/// A queue is idle, or its device lost, when it is dropped.
///
/// # Safety
///
/// Each piece of work starts after the one before it has ended, and sees what that wrote.
pub unsafe trait Queue: Send {
    /// Queues a kernel. The arguments are copied.
    ///
    /// # Safety
    ///
    /// The function and the memory that it uses stay valid, and free of races, until it has ended.
    unsafe fn launch(&mut self, dispatch: Dispatch<'_>) -> Result<()>;

    /// Queues the nodes of a graph, as one piece of work. After an error, some may have been queued.
    ///
    /// # Safety
    ///
    /// The graph is of this device. For each node, as for [`launch`](Self::launch).
    unsafe fn replay(&mut self, _graph: Arc<dyn Graph>, _filling: Filling) -> Result<()> {
        Err(no_graphs())
    }

    /// Queues a copy of each row.
    ///
    /// # Safety
    ///
    /// The rows of each end lie in one allocation of the kind that `direction` says, or in a global
    /// variable. They do not overlap, and stay valid and free of races until the copy has ended.
    unsafe fn copy(&mut self, rows: Rows, direction: Direction<'_>) -> Result<()>;

    /// Queues a signal. A `timed` one notes when it is reached, and may cost more.
    fn signal(&mut self, timed: bool) -> Result<Signal>;

    /// Holds all later work back, on the device, until a signal of another queue is reached.
    ///
    /// # Safety
    ///
    /// `signal` came from a queue of this device and has not been released.
    unsafe fn wait(&mut self, signal: Signal) -> Result<()>;
}
