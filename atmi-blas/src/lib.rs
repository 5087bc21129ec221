//! Dense linear algebra as [`atmi`] tasks, on CPUs and GPUs.

mod steps;

pub use steps::Step;
