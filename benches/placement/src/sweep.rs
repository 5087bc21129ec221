//! Compares `Place::Any` with the CPU alone and the GPU alone.

use crate::options::Options;
use crate::report::{Figures, timed};
use anyhow::{Result, ensure};
use atmi::{Place, Runtime};
use std::time::{Duration, Instant};

/// A workload.
pub struct Example {
    /// What the command line calls it.
    pub name: &'static str,
    /// The sweep.
    pub sizes: &'static [usize],
    /// Makes the data of one size, runs the rounds at one place, and checks the result.
    pub run: fn(&Runtime, Place, usize, &mut Rounds) -> Result<()>,
}

/// Times the rounds of a workload.
pub struct Rounds {
    /// Of the warm-up, and of the timed rounds.
    least_time: Duration,
    /// Microseconds.
    times: Vec<f64>,
}

impl Rounds {
    const LEAST: usize = 3;

    /// Warms up, and then times `round` again and again.
    pub fn repeat(&mut self, mut round: impl FnMut() -> Result<()>) -> Result<()> {
        self.repeat_timing(|| timed(&mut round))
    }

    /// The same for a round that gives the time of the part that counts.
    pub fn repeat_timing(&mut self, mut round: impl FnMut() -> Result<Duration>) -> Result<()> {
        for is_warm in [false, true] {
            let (start, mut count) = (Instant::now(), 0);
            while count < Self::LEAST || start.elapsed() < self.least_time {
                let time = round()?;
                self.times.extend(is_warm.then_some(time.as_secs_f64() * 1e6));
                count += 1;
            }
        }
        Ok(())
    }
}

/// Runs those of `examples` that the command line names, and prints a line for each size.
pub fn main(examples: &[Example]) -> Result<()> {
    let options = Options::parse(std::env::args().skip(1), &["size", "turns", "ms"])?;
    let is_wanted = |example: &&Example| ["all", example.name].contains(&options.workload.as_str());
    let names = Vec::from_iter(examples.iter().map(|example| example.name)).join(", ");
    ensure!(examples.iter().any(|it| is_wanted(&it)), "the workloads are all, {names}");
    let size = options.text("size").map(|_| options.number("size", 0, 4..=1 << 30)).transpose()?;
    let sweep = Sweep {
        free: Runtime::new()?,
        fixed: Runtime::new()?,
        turns: options.number("turns", 3, 1..=1000)?,
        least_time: Duration::from_millis(options.number("ms", 40, 0..=3_600_000)? as u64),
    };
    println!("example\tsize\tcpu\tgpu\tany\tratio\tof_means\ton_gpu");
    for example in examples.iter().filter(is_wanted) {
        for &size in size.as_ref().map_or(example.sizes, std::slice::from_ref) {
            println!("{}", sweep.compare(example, size)?);
        }
    }
    Ok(())
}

/// Two runtimes with the same settings, so that `Place::Any` learns nothing from the fixed places.
struct Sweep {
    /// For `Place::Any`. It keeps what it learns from one size to the next.
    free: Runtime,
    /// For the other two.
    fixed: Runtime,
    /// How often the places take turns, each time with new data.
    turns: usize,
    /// The least time of a turn's warm-up, and of its timed rounds.
    least_time: Duration,
}

impl Sweep {
    /// A fixed place that takes this many times as long as the other gets no more turns.
    const HOPELESS: f64 = 2.0;

    /// The result line for one size.
    fn compare(&self, example: &Example, size: usize) -> Result<String> {
        let places = [Place::Cpu, Place::Gpu(0), Place::Any];
        let mut all = places.map(|_| Rounds { least_time: self.least_time, times: Vec::new() });
        let median = |rounds: &Rounds| Figures::new(rounds.times.iter().copied()).median();
        let mean = |rounds: &Rounds| rounds.times.iter().sum::<f64>() / rounds.times.len() as f64;
        let before = self.free.counts();
        for turn in 0..self.turns {
            for (index, place) in places.into_iter().enumerate() {
                let is_beaten = || median(&all[index]) > Self::HOPELESS * median(&all[1 - index]);
                if place == Place::Any || turn == 0 || !is_beaten() {
                    let rt = if place == Place::Any { &self.free } else { &self.fixed };
                    (example.run)(rt, place, size, &mut all[index])?;
                }
            }
        }
        let after = self.free.counts();
        let (on_cpu, on_gpu) = (after.cpu - before.cpu, after.gpus[0] - before.gpus[0]);
        let ratio = |[cpu, gpu, any]: [f64; 3]| any / cpu.min(gpu);
        let medians @ [cpu, gpu, any] = all.each_ref().map(median);
        Ok(format!(
            "{}\t{size}\t{cpu:.1}\t{gpu:.1}\t{any:.1}\t{:.2}\t{:.2}\t{}%",
            example.name,
            ratio(medians),
            ratio(all.each_ref().map(mean)),
            100 * on_gpu / (on_cpu + on_gpu).max(1)
        ))
    }
}
