//! What the runtime asks of a GPU.

use crate::object::{Image, Kernel};
use crate::{Graph, Interop, Queue, QueueOptions, Shape, Signal};
use std::{ptr::NonNull, sync::Arc, time::Duration};

/// The result of a call to a back end.
pub type Result<T> = std::result::Result<T, DeviceError>;

/// An address in a device's memory, or in pinned host memory.
pub type Address = u64;

/// What a back end can report.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DeviceError {
    /// An allocation did not fit. The device stays usable.
    #[error("out of memory")]
    OutOfMemory,
    /// The call was refused and had no effect. The device stays usable.
    #[error("{0}")]
    Refused(String),
    /// A fault ended all work. Nothing queued will touch host memory any more, no pending signal
    /// will be reached, and every later call fails in the same way.
    #[error("{0}")]
    Lost(String),
}

/// The family of drivers that a device belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BackEnd {
    /// NVIDIA GPUs, through the CUDA driver.
    Cuda,
    /// AMD GPUs, through the HSA runtime.
    Hsa,
    /// Simulated devices, which run a kernel's CPU body in memory of their own.
    Simulated,
}

/// The fixed facts about a device. Reading them does not start the device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Its back end.
    pub back_end: BackEnd,
    /// The product name.
    pub name: String,
    /// The instruction set, such as `sm_90` or `gfx90a:sramecc+:xnack-`.
    pub target: String,
    /// The driver and its version, for people to read.
    pub driver: String,
    /// Its PCI domain, bus and device, which tell it from others in any process. Zeros if it is
    /// simulated.
    pub pci_address: [u32; 3],
    /// Bytes of device memory.
    pub memory: u64,
    /// Multiprocessors or compute units.
    pub compute_units: u32,
    /// The most work-items of a work-group, along each axis.
    pub max_group: [usize; 3],
    /// The most bytes of local memory of a work-group.
    pub max_local_bytes: usize,
    /// The most work-groups of a grid, along each axis.
    pub max_groups: [usize; 3],
    /// The most work-items of a grid, along each axis, after rounding up to whole groups.
    pub max_grid: [usize; 3],
    /// How many queues it pays to spread kernels over.
    pub queues: usize,
}

/// A loaded image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module(pub u64);

/// A kernel of a loaded image, ready to start with no further loading.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The back end's name for it.
    pub handle: u64,
    /// The most work-items that one of its work-groups can have.
    pub max_group_items: usize,
    /// The most local memory that a launch can add to what the kernel declares.
    pub max_local_bytes: usize,
    /// Whether the back end hands it the grid's offset.
    pub sees_offset: bool,
    /// Along each axis, the work-groups of a grid are a multiple of this.
    pub cluster: [u8; 3],
}

/// A GPU. Any thread may call any method. The first call that needs the device starts it.
///
/// Its queues are dropped, and all that it handed out is given back, before it is dropped.
///
/// # Safety
///
/// An allocation overlaps no other, stays valid until it is freed, and is aligned to 256 bytes. A
/// signal reads as reached only when all that came before it in its queue has ended, and what
/// that wrote is visible to the host and to every queue.
pub unsafe trait Device: Send + Sync + std::any::Any {
    /// The fixed facts.
    fn info(&self) -> &DeviceInfo;

    /// Allocates `bytes` of device memory, more than zero, with any contents.
    fn allocate(&self, bytes: usize) -> Result<Address>;

    /// Frees device memory. This may wait for the device to go idle.
    ///
    /// # Safety
    ///
    /// `address` came from [`allocate`](Self::allocate), and no queued work uses it.
    unsafe fn free(&self, address: Address);

    /// Allocates `bytes` of pinned host memory, more than zero, with any contents. Every device of
    /// this back end reaches it at the same address, and the host still does after a fault.
    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>>;

    /// Frees pinned memory. This may wait for the device to go idle.
    ///
    /// # Safety
    ///
    /// `memory` came from [`allocate_pinned`](Self::allocate_pinned), and nothing uses it.
    unsafe fn free_pinned(&self, memory: NonNull<u8>);

    /// Whether this device's queues can copy straight from the memory of `source`.
    fn reaches(&self, source: &dyn Device) -> bool;

    /// The indices of the images that this device can run, the best first.
    fn rank(&self, images: &[&Image<'_>]) -> Vec<usize>;

    /// Loads an image, which need not outlive the call.
    ///
    /// # Safety
    ///
    /// The image's code is trusted.
    unsafe fn load(&self, image: &Image<'_>) -> Result<Module>;

    /// Finds a kernel of the image that `module` was loaded from.
    ///
    /// # Safety
    ///
    /// `module` is loaded on this device.
    unsafe fn function(&self, module: Module, kernel: &Kernel) -> Result<Function>;

    /// The address and size of a global variable.
    ///
    /// # Safety
    ///
    /// `module` is loaded on this device.
    unsafe fn symbol(&self, module: Module, name: &str) -> Result<(Address, usize)>;

    /// Unloads a module, and its functions with it.
    ///
    /// # Safety
    ///
    /// `module` is loaded on this device, and no queued work uses it.
    unsafe fn unload(&self, module: Module);

    /// What shares its streams and memory with other libraries, if it has that.
    fn interop(&self) -> Option<&dyn Interop> {
        None
    }

    /// Makes a queue.
    fn queue(&self, options: &QueueOptions) -> Result<Box<dyn Queue>>;

    /// Whether it makes graphs. A back end whose launches are cheap has no use for them.
    fn has_graphs(&self) -> bool {
        false
    }

    /// Prepares a graph, which is slow. `arguments` are those of each node, one after another.
    ///
    /// # Safety
    ///
    /// The functions are loaded on this device, and are within its limits.
    unsafe fn graph(&self, _shape: &Shape, _arguments: &[u8]) -> Result<Arc<dyn Graph>> {
        Err(no_graphs())
    }

    /// Whether a signal has been reached. Never blocks.
    ///
    /// # Safety
    ///
    /// `signal` came from a queue of this device and has not been released.
    unsafe fn reached(&self, signal: Signal) -> Result<bool>;

    /// The time on the device's clock from one signal to a later one, of any of its queues.
    ///
    /// # Safety
    ///
    /// Both are timed, reached, and not released.
    unsafe fn elapsed(&self, from: Signal, to: Signal) -> Result<Duration>;

    /// Gives a signal back. Other queues may still hold a [`Queue::wait`] for it.
    ///
    /// # Safety
    ///
    /// `signal` has been reached or the device is lost, and it is not used again.
    unsafe fn release(&self, signal: Signal);
}

pub(crate) fn no_graphs() -> DeviceError {
    DeviceError::Refused("this device cannot run such a graph".into())
}
