//! The stencil graph, with a block of columns on each rank.

use crate::cpu::graph::{Cells, Graph};
use crate::cpu::{KEYS, metg};
use crate::options::Options;
use crate::report::{Figures, Run};
use anyhow::{Context, Result, bail, ensure};
use atmi_mpi::mpi::{self, Threading, topology::SimpleCommunicator, traits::*};
use atmi_mpi::{Cluster, Layout};

struct Bench<'a> {
    options: &'a Options,
    world: SimpleCommunicator,
    /// None for plain MPI.
    cluster: Option<Cluster>,
    width: usize,
}

impl Bench<'_> {
    /// Nanoseconds for a task, over all ranks.
    fn time(&self, size: usize, grain: u32) -> Result<Figures> {
        let (width, ranks) = (self.width, self.world.size() as usize);
        let words = format!("stencil size={size} width={width} grain={grain}");
        let graph = Graph::new(&Options::parse(words.split(' '), KEYS)?)?;
        let serial = graph.serial_checksum();
        let figure = |Run { time, checksum }| {
            ensure!(checksum == serial, "`{words}` gave a wrong checksum");
            Ok(time.as_nanos() as f64 / graph.steps.len() as f64)
        };
        let Some(rt) = &self.cluster else {
            let run = || figure(crate::plain::run(&self.world, &graph, width, grain));
            return crate::repeat(self.options, run);
        };
        let cell = |index: usize| rt.distributed(1, &Layout::on(index % width * ranks / width));
        let cells = Cells::over(rt, &graph, (0..2 * width).map(cell).collect::<atmi::Result<_>>()?);
        crate::repeat(self.options, || figure(cells.run()?))
    }

    /// So that all ranks go on alike.
    fn as_on_rank_0(&self, mut value: f64) -> f64 {
        self.world.process_at_rank(0).broadcast_into(&mut value);
        value
    }

    /// In microseconds.
    fn metg(&self, threads: usize) -> Result<f64> {
        let mix_ns = self.as_on_rank_0(metg::mix_nanoseconds());
        let grain = metg::half_efficient_grain(|grain| {
            let task_ns =
                self.as_on_rank_0(self.time(metg::steps(grain) as usize, grain)?.median());
            Ok(f64::from(grain) * mix_ns / (threads as f64 * task_ns))
        })?;
        Ok(2.0 * grain * mix_ns / 1000.0)
    }
}

/// Prints the time of a task, or the METG.
pub fn measure(options: &Options) -> Result<()> {
    let program = options.text("variant").unwrap_or("atmi");
    let level = match program {
        "atmi" => Threading::Multiple,
        "plain" => Threading::Single,
        other => bail!("the variant `{other}` is not atmi or plain"),
    };
    let (universe, _) = mpi::initialize_with_threading(level).context("MPI has been started")?;
    let cluster = (program == "atmi").then(|| crate::cluster(options)).transpose()?;
    let (world, each) = (universe.world(), cluster.as_ref().map_or(1, |rt| rt.workers() + 1));
    let (rank, ranks) = (world.rank(), world.size() as usize);
    let width = options.number("width", (2 * each * ranks).max(4), 2 * ranks..=1 << 16)?;
    ensure!(width.is_multiple_of(ranks), "the ranks must divide the width");
    let bench = Bench { options, world, cluster, width };
    let (figures, unit) = if options.workload == "metg" {
        let searches = (0..3).map(|_| bench.metg(each * ranks));
        (Figures::new(searches.collect::<Result<Vec<_>>>()?), "us")
    } else {
        let grain = options.number("grain", 0, 0..=u32::MAX as usize)? as u32;
        (bench.time(options.number("size", 512, 1..=1 << 20)?, grain)?, "ns/task")
    };
    if rank == 0 {
        crate::line(
            program,
            &format!("{}/{width}", options.workload),
            [ranks, each],
            &figures,
            unit,
        );
    }
    Ok(())
}
