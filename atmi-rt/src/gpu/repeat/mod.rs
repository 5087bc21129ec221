//! Noticing that launches repeat, and keeping graphs for those that do.
//!
//! The planned steps are cut into *runs*. A run's *shape* is its kernels, their grids and the edges
//! between them, but not their arguments, so scalars may change and buffers may swap roles. A graph
//! is made, on a thread of its own, for a shape that keeps coming back.

pub mod convoy;
mod cut;
mod plain;
mod recordings;
mod reduce;
mod store;

pub use cut::{LONGEST, Planned, Run, next_run, pays, shape_of};
pub use plain::Plain;
pub use recordings::{Recorded, Recordings};
use reduce::without_implied_edges;
pub use store::{MOST_NODES, Store};
