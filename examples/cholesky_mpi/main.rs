//! The Cholesky factorisation of `atmi-blas`, unchanged, on tiles that are spread over MPI ranks.

#[path = "../place.rs"]
mod place;
mod problem;
#[path = "../ranks.rs"]
mod ranks;

use clap::{Parser, builder::RangedU64ValueParser as InRange};
use place::Where;
use problem::Problem;
use std::time::Instant;

/// Factorises a matrix on all ranks, and checks the factor. Start it with `mpirun -n 4`.
#[derive(Parser)]
struct Options {
    /// Rows of the matrix
    #[arg(long, default_value_t = 4096, value_parser = InRange::<usize>::new().range(1..=1 << 22))]
    size: usize,
    /// Rows of a tile
    #[arg(long, default_value_t = 256, value_parser = InRange::<usize>::new().range(16..=1 << 16))]
    tile: usize,
    /// Where each rank's tasks run
    #[arg(long, default_value = "any")]
    place: Where,
}

fn main() -> anyhow::Result<()> {
    let Options { size, tile, place } = Options::parse();
    let (rt, place) = ranks::start(place)?;
    let problem = Problem::new(&rt, size, tile)?;

    let start = Instant::now();
    atmi_blas::cholesky(&rt.task_group(place), &problem.tiles)?.wait()?;
    let time = start.elapsed();

    let residual = problem.check()?;
    if rt.rank() == 0 {
        let rate = (size as f64).powi(3) / 3.0 / time.as_nanos() as f64;
        println!("factorised {size} by {size} in {time:.1?}, at {rate:.1} GFLOP/s");
        println!("the factor is right, to {residual:.0e}");
    }
    Ok(ranks::print_where_tasks_ran(&rt)?)
}
