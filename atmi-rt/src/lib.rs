//! Tasks, data and scheduling for atmi. Programs use it through the `atmi` crate.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("atmi needs a 64-bit target");

mod assembled;
pub mod cuda;
mod data;
mod engine;
mod error;
pub mod family;
mod gpu;
mod machine;
mod order;
mod place;
#[doc(hidden)]
pub mod ranks;
mod replay;
mod runtime;
mod sched;
#[doc(hidden)]
pub mod stub;
mod sync;
mod task;
mod trace;

pub use assembled::{Argument, Arguments, AssembledKernel, KernelBuilder, Module, Parameter};
pub use atmi_device::{BackEnd, DeviceInfo, Simulated, SimulatedCounters};
pub use data::buffer::guard::{ReadGuard, WriteGuard};
pub use data::buffer::immutable::Immutable;
pub use data::buffer::scope::Scope;
pub use data::buffer::{Buffer, View};
pub use data::strided::{
    Matrix, Strided, StridedReadGuard, StridedWriteGuard, Tiled, Tiles, Volume,
};
pub use error::{Error, ErrorKind, Result};
pub use gpu::memory::pool::GpuMemory;
pub use machine::{Machine, NumaNode, Processor};
pub use place::Place;
pub use replay::Recording;
pub use runtime::builder::Builder;
pub use runtime::{Counts, Runtime};
pub use sched::fork::join::{join, join_width};
pub use task::control::deferred::Deferred;
pub use task::control::group::TaskGroup;
pub use task::control::promise::Promise;
pub use task::launch::Launch;
pub use task::outcome::event::{Dependency, Event, State, TaskTimes};
pub use task::outcome::future::TaskFuture;
pub use task::outcome::handle::Task;
pub use task::run::context::Context;
pub use trace::{
    CopySummary, KernelSummary, PlaceEstimate, Placement, Reason, Summary, TimeSummary, Trace,
};
