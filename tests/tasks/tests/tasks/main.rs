//! The task model, through the public API. A module is a topic.

mod kernels;
mod support;

mod assembled;
mod asynchronous;
mod contract;
mod control;
mod deferred;
mod extremes;
mod failure;
mod families;
mod grids;
mod groups;
mod matrices;
mod memory;
mod nesting;
mod placement;
mod porting;
mod replay;
mod runtimes;
mod serial_model;
mod settings;
mod shutdown;
mod tracing;
mod waiting;
