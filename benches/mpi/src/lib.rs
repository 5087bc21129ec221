//! The workloads that need MPI. `../README.md` defines each of them.

pub mod cholesky;
pub mod costs;
#[path = "../../src/cpu/mod.rs"]
pub mod cpu;
#[path = "../../src/hash.rs"]
pub mod hash;
#[path = "../../src/options.rs"]
pub mod options;
pub mod plain;
#[path = "../../src/report.rs"]
pub mod report;
pub mod stencil;
#[path = "../../src/step.rs"]
pub mod step;

use anyhow::Result;
use atmi_mpi::Cluster;
use options::Options;
use report::Figures;

/// A cluster with `threads` threads on each rank, or else with each rank's share of the cores.
pub fn cluster(options: &Options) -> Result<Cluster> {
    let mut runtime = atmi::Runtime::builder();
    if options.text("threads").is_some() {
        runtime = runtime.workers(options.threads()? - 1);
    }
    Ok(Cluster::builder().runtime(runtime).build()?)
}

/// Warms up, and then takes `reps` figures. All ranks must take as many, so no clock decides.
pub fn repeat(options: &Options, mut figure: impl FnMut() -> Result<f64>) -> Result<Figures> {
    figure()?;
    let figures = (0..options.number("reps", 9, 1..=1_000_000)?).map(|_| figure());
    Ok(Figures::new(figures.collect::<Result<Vec<_>>>()?))
}

/// The result line.
pub fn line(
    program: &str,
    case: &str,
    [ranks, threads]: [usize; 2],
    figures: &Figures,
    unit: &str,
) {
    let (median, extremes) = (figures.median(), figures.extremes());
    println!("{program}\t{case}\t{ranks}x{threads}\t{median:.2}\t{unit}\t{extremes}");
}

/// The same for a cluster, on rank 0.
pub fn line_of(rt: &Cluster, case: &str, figures: &Figures, unit: &str) {
    if rt.rank() == 0 {
        line("atmi", case, [rt.ranks(), rt.workers() + 1], figures, unit);
    }
}
