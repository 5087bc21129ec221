//! `Place::Any` beside the CPU alone and the GPU alone: `sweep all`, or `sweep heat size=512`.

use anyhow::{Result, ensure};
use atmi::Runtime;
use atmi_placement_benches::{examples::ALL, options::Options, sweep::Sweep};
use std::time::Duration;

fn main() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1), &["size", "turns", "ms"])?;
    let wanted = |name| ["all", name].contains(&options.workload.as_str());
    let names = ALL.map(|example| example.name);
    ensure!(names.into_iter().any(wanted), "the workloads are all, {}", names.join(", "));
    let size = options.text("size").map(|_| options.number("size", 0, 4..=1 << 30)).transpose()?;
    let sweep = Sweep {
        free: Runtime::new()?,
        fixed: Runtime::new()?,
        turns: options.number("turns", 3, 1..=1000)?,
        least_time: Duration::from_millis(options.number("ms", 20, 0..=3_600_000)? as u64),
    };
    println!("{}", Sweep::HEADING);
    for example in ALL.iter().filter(|example| wanted(example.name)) {
        for &size in size.as_ref().map_or(example.sizes, std::slice::from_ref) {
            println!("{}", sweep.compare(example, size)?);
        }
    }
    Ok(())
}
