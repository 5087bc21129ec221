//! METG(50%): the shortest task with which the threads still spend half their time on bodies.

use super::{KEYS, graph::Graph, work};
use crate::options::Options;
use anyhow::{Context, Result, bail, ensure};
use std::{hint::black_box, path::PathBuf, process::Command, time::Instant};

const FIRST_GRAIN: u32 = 512;
const LARGEST_GRAIN: u32 = 1 << 18;

/// Prints the METG of this program, or of another `program` with the same command line.
pub fn measure(options: &Options) -> Result<()> {
    let program = match options.text("program") {
        Some(path) => PathBuf::from(path),
        None => std::env::current_exe()?,
    };
    let threads = options.threads()?;
    let mix_ns = mix_nanoseconds();
    let mut peer = String::new();
    let grain = half_efficient_grain(|grain| {
        let (size, width) = (steps(grain), (2 * threads).max(4));
        let words = format!("stencil threads={threads} size={size} width={width} grain={grain}");
        let passed_on = ["variant", "reps", "ms"]
            .into_iter()
            .filter_map(|key| Some(format!("{key}={}", options.text(key)?)));
        let output = Command::new(&program).args(words.split(' ')).args(passed_on).output();
        let output = output.with_context(|| format!("cannot run {}", program.display()))?;

        let line = String::from_utf8(output.stdout)?;
        let [name, _, _, _, task_ns, checksum, ..] = Vec::from_iter(line.split('\t'))[..] else {
            bail!("`{words}` failed: {}", String::from_utf8_lossy(&output.stderr));
        };
        let serial = Graph::new(&Options::parse(words.split(' '), KEYS)?)?.serial_checksum();
        ensure!(checksum == format!("{serial:016x}"), "`{words}` gave a wrong checksum");
        name.clone_into(&mut peer);
        Ok(f64::from(grain) * mix_ns / (threads as f64 * task_ns.parse::<f64>()?))
    })?;
    let microseconds = 2.0 * grain * mix_ns / 1000.0;
    println!("{peer}\tmetg\t{threads}\tgrain={grain:.0}\t{microseconds:.2}\t-\tus");
    Ok(())
}

/// The steps of the stencil, at a grain.
pub fn steps(grain: u32) -> u32 {
    ((1 << 22) / grain).clamp(64, 512)
}

/// The time of one unit of grain.
pub fn mix_nanoseconds() -> f64 {
    const GRAIN: u32 = 1 << 20;
    let times = (0..20).map(|_| {
        let start = Instant::now();
        black_box(work(black_box(1), GRAIN));
        start.elapsed().as_nanos() as f64
    });
    times.fold(f64::INFINITY, f64::min) / f64::from(GRAIN)
}

/// Doubles or halves the grain until the efficiency crosses one half, then interpolates.
pub fn half_efficient_grain(mut efficiency: impl FnMut(u32) -> Result<f64>) -> Result<f64> {
    let (mut grain, mut last) = (FIRST_GRAIN, efficiency(FIRST_GRAIN)?);
    loop {
        let next_grain = if last < 0.5 { grain * 2 } else { grain / 2 };
        ensure!(
            (1..=LARGEST_GRAIN).contains(&next_grain),
            "the efficiency never crosses 50%: it is {last:.2} at grain {grain}"
        );
        let next = efficiency(next_grain)?;
        if (next < 0.5) != (last < 0.5) {
            let ratio = f64::from(next_grain) / f64::from(grain);
            return Ok(f64::from(grain) * ratio.powf((0.5 - last) / (next - last)));
        }
        (grain, last) = (next_grain, next);
    }
}

#[cfg(test)]
mod tests {
    use super::half_efficient_grain;

    #[test]
    fn the_crossing_is_where_a_body_costs_as_much_as_the_overhead() {
        for overhead in [20.0, 700.0, 9000.0] {
            let efficiency = |grain| Ok(f64::from(grain) / (f64::from(grain) + overhead));
            let found = half_efficient_grain(efficiency).unwrap();
            assert!((found / overhead - 1.0).abs() < 0.01, "{found} for {overhead}");
        }
    }

    #[test]
    fn a_runtime_that_never_reaches_half_is_an_error() {
        let error = half_efficient_grain(|_| Ok(0.3)).unwrap_err();
        assert!(error.to_string().contains("never crosses"), "{error}");
    }
}
