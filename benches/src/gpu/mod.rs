//! Graphs of one-thread kernels on a GPU, and round trips between the host and a GPU.

pub(crate) mod bodies;
pub mod graph;
mod kernels;
pub mod latency;

use crate::report::{Figures, Run};
use anyhow::{Result, ensure};
use atmi::Place;
use std::time::{Duration, Instant};

const GPU: Place = Place::Gpu(0);

/// One run, with the time that its launches took if they are apart from the wait.
pub struct Sample {
    /// The whole run.
    pub run: Run,
    launches: Option<Launches>,
}

/// Microseconds for each launch call.
#[derive(Clone, Copy)]
struct Launches {
    all: f64,
    burst: f64,
}

fn microseconds(time: Duration, count: usize) -> f64 {
    time.as_secs_f64() * 1e6 / count as f64
}

/// What a result row says besides its figures.
pub struct Row<'a> {
    /// Such as `chain/20us`.
    pub case: &'a str,
    /// `atmi`, and the variant if there is one.
    pub peer: &'a str,
    /// `us/task` or `us`.
    pub unit: &'a str,
    /// Tasks or rounds in one run.
    pub count: usize,
    /// Runs that are checked but not timed.
    pub warm_ups: usize,
}

impl Row<'_> {
    /// Warms up, runs 9 times or at least 3 once a second is spent, and prints the row. `run`
    /// gives a sample and the checksum that it must have.
    pub fn measure(&self, mut run: impl FnMut() -> Result<(Sample, u64)>) -> Result<()> {
        let (&Row { case, peer, unit, count, warm_ups }, mut right) = (self, true);
        let mut run = || {
            let (sample, checksum) = run()?;
            right &= sample.run.checksum == checksum;
            anyhow::Ok(sample)
        };
        (0..warm_ups).try_for_each(|_| run().map(drop))?;
        let start = Instant::now();
        let mut samples = Vec::new();
        while samples.len() < 3 || (samples.len() < 9 && start.elapsed().as_secs() < 1) {
            samples.push(run()?);
        }

        let totals =
            Figures::new(samples.iter().map(|sample| microseconds(sample.run.time, count)));
        let launch_median = |field: fn(Launches) -> f64| {
            let values: Option<Vec<_>> =
                samples.iter().map(|sample| sample.launches.map(field)).collect();
            values.map_or("-".into(), |values| format!("{:.2}", Figures::new(values).median()))
        };
        println!(
            "{case}\t{peer}\t{unit}\t{:.3}\t{}\t{}\t{}\t{}\t{}",
            totals.median(),
            totals.extremes(),
            launch_median(|launches| launches.all),
            launch_median(|launches| launches.burst),
            totals.repeats(),
            if right { "ok" } else { "WRONG" },
        );
        ensure!(right, "{case} differs from a serial run");
        Ok(())
    }
}
