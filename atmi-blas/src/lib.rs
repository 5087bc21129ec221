//! Dense linear algebra as [`atmi`] tasks, on CPUs and GPUs.
//!
//! ```
//! let rt = atmi::Runtime::new()?;
//! let a = rt.buffer(vec![4.0, 0.0, 2.0, 10.0]);
//! let tiles = a.matrix(2, 2, atmi::Order::RowMajor)?.tiles(1, 1);
//! atmi_blas::cholesky(&rt, &tiles)?.wait()?;
//! assert_eq!(*a.read()?, [2.0, 0.0, 1.0, 3.0]);
//! # Ok::<(), atmi::Error>(())
//! ```
//!
//! The CPU runs faer. With the feature `cuda`, which is on by default, NVIDIA GPUs run cuBLAS and
//! cuSOLVER. Those are loaded at run time, so one program serves machines with and without them.
//! [`gemm`] and [`gemv`] also have kernels of their own, for NVIDIA GPUs and, with the feature `hsa`,
//! for AMD's.

mod cholesky;
mod cuda;
pub mod gemm;
pub mod gemv;
mod host;
mod product;
mod real;
mod steps;
pub mod tile;

pub use cholesky::{NotPositiveDefinite, cholesky};
pub use product::{Cut, Product, Tile, Tiled, Vector};
#[doc(hidden)]
pub use product::{Operands, ProductShape};
pub use real::Real;
pub use steps::Step;

#[cfg(doctest)]
#[doc = include_str!("../../docs/blas.md")]
mod manual {}
