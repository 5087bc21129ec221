//! The GPU back ends of atmi, behind one thin unsafe trait.
//!
//! A back end moves bytes and starts kernels. The runtime above it checks limits and arguments,
//! pools memory and decides the order, so a back end reports only what no caller could foresee.
//! Programs use the `atmi` crate, and this one may change with any release.

#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
mod graph;
#[cfg(feature = "hsa")]
pub mod hsa;
mod interop;
#[cfg(not(any(feature = "cuda", feature = "hsa")))]
#[path = "no_object.rs"]
pub mod object;
mod queue;
mod rows;
mod simulated;
#[cfg(any(feature = "cuda", feature = "hsa"))]
mod text;

#[cfg(any(feature = "cuda", feature = "hsa"))]
pub use atmi_object as object;
pub use device::{Address, BackEnd, Device, DeviceError, DeviceInfo, Function, Module, Result};
pub use graph::{Filling, Graph, Node, Shape};
pub use interop::Interop;
pub use queue::{Direction, Dispatch, HostCall, HostQueue, Program, Queue, QueueOptions, Signal};
pub use rows::Rows;
pub use simulated::{Simulated, SimulatedCounters};
