//! The workloads behind the benchmark programs. `README.md` defines each of them.

pub mod cpu;
pub mod gpu;
pub mod grid;
pub mod hash;
pub mod heat;
pub mod options;
pub mod report;
pub mod step;
pub mod wide;
