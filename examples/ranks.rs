//! What the examples for clusters share.

use atmi::{Place, Result, Runtime};
use atmi_mpi::{Cluster, Layout};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Where {
    /// Wherever each task would finish first
    Any,
    /// On the rank's CPU cores
    Cpu,
    /// On the rank's first GPU
    Gpu,
    /// On a simulated GPU, which has memory of its own and needs no hardware
    Simulated,
}

impl Where {
    pub fn start(self) -> Result<(Cluster, Place)> {
        let (runtime, place) = match self {
            Where::Any => (Runtime::builder(), Place::Any),
            Where::Cpu => (Runtime::builder(), Place::Cpu),
            Where::Gpu => (Runtime::builder(), Place::Gpu(0)),
            Where::Simulated => (Runtime::builder().simulated_gpus(1, 16 << 30), Place::Gpu(0)),
        };
        Ok((Cluster::builder().runtime(runtime).build()?, place))
    }
}

/// Rank 0 prints a line for each rank.
pub fn print_where_tasks_ran(rt: &Cluster) -> Result<()> {
    rt.wait_all()?;
    let counts = rt.counts();
    let own = [rt.workers() as u64 + 1, counts.cpu, counts.gpus.iter().sum()];
    let all = rt.distributed_from_fn(rt.ranks(), &Layout::blocks(), |_| own)?;
    if let Some(all) = rt.gather(&all, 0)? {
        for (rank, [threads, cpu, gpu]) in all.iter().enumerate() {
            println!("rank {rank} ran {cpu} tasks on {threads} threads, and {gpu} on GPUs");
        }
    }
    Ok(())
}
