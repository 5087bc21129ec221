//! What a *host function* is given: the `f` of `#[atmi::kernel(cuda = f)]`, which queues work of
//! cuBLAS or any other CUDA library as a task.
//!
//! It takes a [`Queue`] and then the kernel's arguments, with a device view for each buffer.

pub(crate) mod call;
mod queue;
mod report;
mod states;
mod strided;
pub(crate) mod views;
mod workspace;

pub use queue::Queue;
pub use strided::{DeviceMatrix, DeviceMatrixMut, DeviceStrided, DeviceStridedMut};
pub use views::{DeviceSlice, DeviceSliceMut};
