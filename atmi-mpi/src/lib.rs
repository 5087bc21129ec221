//! Runs an atmi program on many machines, over MPI.
//!
//! Every rank runs the same program, with a [`Cluster`] in place of its `Runtime`. A task on
//! distributed buffers runs on the rank that owns what it writes, and the messages are inferred.
//!
//! ```no_run
//! use atmi_mpi::{Cluster, Layout};
//!
//! #[atmi::kernel(cpu)]
//! fn smooth(#[each] left: &f64, #[each] right: &f64, #[each] #[out] mean: &mut f64) {
//!     *mean = (left + right) / 2.0;
//! }
//!
//! let rt = Cluster::new()?;
//! let x = rt.distributed_from_fn(8001, &Layout::cyclic(1000), |index| index as f64)?;
//! let y = rt.distributed::<f64>(8000, &Layout::cyclic(1000))?;
//! for at in (0..8000).step_by(1000) {
//!     let (left, right) = (x.slice(at..at + 1000), x.slice(at + 1..at + 1001));
//!     smooth::launch(&rt, &left, &right, &y.slice(at..at + 1000))?;
//! }
//! assert_eq!(y.read()?[7999], 7999.5); // on every rank
//! # Ok::<(), atmi::Error>(())
//! ```
//!
//! `docs/clusters.md` is the manual.

mod builder;
mod cluster;
mod data;
mod ending;
mod message;
mod node;
mod order;
mod share;
mod timeline;

pub use builder::Builder;
pub use cluster::Cluster;
pub use data::layout::{Layout, block_cyclic};
pub use data::reduction::Reduction;
/// The version of the `mpi` crate whose communicators [`Builder::build_on`] takes.
pub use mpi;

#[cfg(doctest)]
#[doc = include_str!("../../docs/clusters.md")]
struct Manual;
