//! The workloads that need `atmi-blas`. `../README.md` defines each of them.
//!
//! They are a package of their own, so that neither set of benchmarks builds the other's needs.

pub mod cholesky;
pub mod families;
pub mod gemm;
#[path = "../../src/gpu/bodies/gpu_hash.rs"]
mod gpu_hash;
#[path = "../../src/hash.rs"]
pub mod hash;
pub mod openblas;
#[path = "../../src/options.rs"]
pub mod options;
pub mod rate;
#[path = "../../src/report.rs"]
pub mod report;

/// A number from -0.5 up to 0.5, made of the high bits of a hash.
pub fn unit(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64 - 0.5
}
