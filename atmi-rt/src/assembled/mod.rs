//! Kernels that are put together at run time.

mod arguments;
mod code;
mod kernel;
mod module;

pub use arguments::{Argument, Arguments, Parameter};
pub use kernel::{AssembledKernel, Implementations, KernelBuilder};
pub use module::Module;
