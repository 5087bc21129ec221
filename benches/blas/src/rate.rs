//! Results in GFLOP/s.

use crate::options::Options;
use crate::report::{Run, repeat};
use anyhow::Result;

/// What a result line says besides its figures.
pub struct Rate<'a> {
    /// `program/variant`.
    pub peer: &'a str,
    /// The threads that compute.
    pub threads: usize,
    /// The workload's parameters, as `key=value,...`.
    pub parameters: &'a str,
    /// The floating-point operations of a run.
    pub operations: f64,
    /// How dependencies were learnt: `inferred` or `none`.
    pub kind: &'a str,
}

impl Rate<'_> {
    /// Warms up, repeats `run` at least `reps` times and for at least `ms`, and prints the line.
    /// `run` checks its own result.
    pub fn measure(&self, options: &Options, mut run: impl FnMut() -> Result<Run>) -> Result<()> {
        let Rate { peer, threads, parameters, operations, kind } = *self;
        let checksum = run()?.checksum;
        let figures = repeat(options, || Ok(operations / run()?.time.as_nanos() as f64))?;
        println!(
            "{peer}\t{}\t{threads}\t{parameters}\t{:.2}\t{checksum:016x}\tGFLOP/s\t{kind}\t{}\t{}",
            options.workload,
            figures.median(),
            figures.repeats(),
            figures.extremes(),
        );
        Ok(())
    }
}
