//! The workloads behind the benchmarks of placement. `../README.md` defines each of them.

pub mod examples;
pub mod many_gpus;
#[path = "../../src/options.rs"]
pub mod options;
#[path = "../../src/report.rs"]
pub mod report;
pub mod sweep;
