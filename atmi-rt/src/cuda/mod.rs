//! Working with cuBLAS, cudarc and other CUDA libraries.
//!
//! A *host function*, the `f` of `#[atmi::kernel(cuda = f)]`, queues a library's work as a task. It
//! takes a [`Queue`] and then the kernel's arguments, with a device view for each buffer.
//!
//! [`Runtime::import`](crate::Runtime::import) makes a buffer of a library's memory, and
//! [`Buffer::export`](crate::View::export) lends a buffer to a library's stream.

mod bridge;
pub(crate) mod call;
mod export;
mod import;
mod library;
mod queue;
mod report;
mod states;
mod strided;
pub(crate) mod views;
mod workspace;

pub use export::{Export, ExportMut};
pub use library::Library;
pub use queue::Queue;
pub use strided::{DeviceMatrix, DeviceMatrixMut, DeviceStrided, DeviceStridedMut};
pub use views::{DeviceSlice, DeviceSliceMut};
