//! Tasks, data and scheduling for atmi. Programs use it through the `atmi` crate.

mod affinity;
mod assembled;
mod builder;
pub mod cuda;
mod data;
mod engine;
mod error;
pub mod family;
mod gpu;
mod machine;
mod order;
mod patience;
mod place;
#[doc(hidden)]
pub mod ranks;
mod replay;
mod reports;
mod runtime;
mod sched;
mod scratch;
mod shutdown;
#[doc(hidden)]
pub mod stub;
mod sync;
mod task;
mod trace;
mod units;
mod variables;

pub use assembled::{Argument, Arguments, AssembledKernel, KernelBuilder, Module, Parameter};
pub use atmi_device::{BackEnd, Counters, DeviceInfo, Simulated};
pub use builder::Builder;
pub use data::guard::{ReadGuard, WriteGuard};
pub use data::immutable::Immutable;
pub use data::scope::Scope;
pub use data::strided::{
    Matrix, Strided, StridedReadGuard, StridedWriteGuard, Tiled, Tiles, Volume,
};
pub use data::view::{Buffer, View};
pub use error::{Error, ErrorKind, Result};
pub use gpu::pool::GpuMemory;
pub use machine::{Machine, NumaNode, Processor};
pub use place::Place;
pub use replay::Recording;
pub use runtime::{Counts, Runtime};
pub use sched::join::{join, join_width};
pub use task::context::Context;
pub use task::deferred::Deferred;
pub use task::event::{Dependency, Event, State, TaskTimes};
pub use task::future::TaskFuture;
pub use task::group::TaskGroup;
pub use task::handle::Task;
pub use task::launch::Launch;
pub use task::promise::Promise;
pub use trace::{CopySummary, Estimate, KernelSummary, Placement, Reason, Summary, Times, Trace};
