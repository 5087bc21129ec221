//! Repeats a measurement and prints its result line.

use crate::options::Options;
use anyhow::{Result, ensure};
use std::time::{Duration, Instant};

/// One run of a workload on fresh data.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// From the first launch until the last task is known to have ended.
    pub time: Duration,
    /// Of the data afterwards.
    pub checksum: u64,
}

/// How long `work` takes.
pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

/// Repeated measurements of one quantity, in ascending order. There is at least one.
pub struct Figures(Vec<f64>);

impl Figures {
    /// Sorts `values`.
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Figures(values)
    }

    /// The number of measurements.
    pub fn repeats(&self) -> usize {
        self.0.len()
    }

    /// The middle one, or the mean of the two in the middle.
    pub fn median(&self) -> f64 {
        self.0[(self.repeats() - 1) / 2].midpoint(self.0[self.repeats() / 2])
    }

    /// The least and the greatest, as two fields of a result line.
    pub fn extremes(&self) -> String {
        format!("{:.2}\t{:.2}", self.0[0], self.0[self.repeats() - 1])
    }
}

/// Takes a figure at least `reps` times and for at least `ms`.
pub fn repeat(options: &Options, mut figure: impl FnMut() -> Result<f64>) -> Result<Figures> {
    let least_repeats = options.number("reps", 5, 1..=1_000_000)?;
    let least_time = Duration::from_millis(options.number("ms", 200, 0..=3_600_000)? as u64);
    let start = Instant::now();
    let mut figures = Vec::new();
    while figures.len() < least_repeats || start.elapsed() < least_time {
        figures.push(figure()?);
    }
    Ok(Figures::new(figures))
}

/// What a result line says besides its figures.
pub struct Line<'a> {
    /// `program/variant`.
    pub peer: &'a str,
    /// The workload's parameters, as `key=value,...`.
    pub parameters: &'a str,
    /// Such as `ns/task`.
    pub unit: &'a str,
    /// A run's nanoseconds over this give the figure.
    pub divisor: f64,
    /// How dependencies were learnt: `inferred` or `none`.
    pub kind: &'a str,
    /// The checksum of a serial run, which every run must match.
    pub checksum: u64,
}

impl Line<'_> {
    /// Warms up, repeats `run` at least `reps` times and for at least `ms`, and prints the line.
    pub fn measure(&self, options: &Options, mut run: impl FnMut() -> Result<Run>) -> Result<()> {
        let Line { peer, parameters, unit, divisor, kind, checksum } = *self;
        let mut figure = || {
            let Run { time, checksum: got } = run()?;
            ensure!(got == checksum, "checksum {got:016x}, but a serial run gives {checksum:016x}");
            Ok(time.as_nanos() as f64 / divisor)
        };

        figure()?;
        let figures = repeat(options, figure)?;
        println!(
            "{peer}\t{}\t{}\t{parameters}\t{:.2}\t{checksum:016x}\t{unit}\t{kind}\t{}\t{}",
            options.workload,
            options.threads()?,
            figures.median(),
            figures.repeats(),
            figures.extremes(),
        );
        Ok(())
    }
}
