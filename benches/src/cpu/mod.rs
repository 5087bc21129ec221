//! Task graphs on the CPU, with bodies so small that the runtime is what is measured.

pub mod fib;
pub mod graph;
pub mod metg;
mod tasks;

use crate::hash::mix;
pub use crate::hash::{fold, random};
use crate::options::Options;
use anyhow::Result;

/// The keys that the workloads of this module take.
pub const KEYS: &[&str] =
    &["threads", "size", "grain", "seed", "width", "data", "reps", "ms", "program", "variant"];

/// Rehashes `x`, `grain` times.
pub fn work(x: u64, grain: u32) -> u64 {
    (0..grain).fold(x, |x, _| mix(x))
}

fn grain_and_seed(options: &Options) -> Result<(u32, u64)> {
    let grain = options.number("grain", 0, 0..=u32::MAX as usize)?;
    Ok((grain as u32, options.number("seed", 1, 0..=usize::MAX)? as u64))
}
