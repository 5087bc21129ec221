//! What the examples for clusters share.

use super::place::Where;
use atmi::{Place, Result};
use atmi_mpi::{Cluster, Layout};

pub fn start(place: Where) -> Result<(Cluster, Place)> {
    Ok((Cluster::builder().runtime(place.builder()).build()?, place.into()))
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
