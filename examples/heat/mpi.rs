//! The `heat` example on MPI ranks. The kernel and the time loop are the same; only the two copies
//! of the plate are made otherwise, and the rows between ranks become messages.

mod job;
mod physics;
mod picture;
#[path = "../place.rs"]
mod place;
#[expect(dead_code, reason = "a plate on one machine is not made here")]
mod plate;
#[path = "../ranks.rs"]
mod ranks;

use atmi::Place;
use atmi_mpi::Layout;
use clap::Parser;
use job::Job;
use place::Where;
use plate::{Plate, cpu_strips, first_row};
use std::time::Instant;

/// Simulates heat spreading over a plate on all ranks, checks the result and draws it. Start it
/// with `mpirun -n 4`.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    job: Job,
    /// Where each rank's tasks run
    #[arg(long, default_value = "any")]
    place: Where,
}

fn main() -> anyhow::Result<()> {
    let Options { job, place } = Options::parse();
    let Job { size, steps, .. } = job;
    let (rt, place) = ranks::start(place)?;

    // Each rank owns the rows of its strips, and the first and the last own the plate's edges.
    let each = if place == Place::Gpu(0) { 1 } else { cpu_strips(size) };
    let strips = (each * rt.ranks()).min(size - 2);
    let top = |rank: usize| match (rank * each).min(strips) {
        0 => 0,
        strip if strip == strips => size,
        strip => first_row(size, strip, strips),
    };
    let layout = Layout::parts((0..rt.ranks()).map(|it| ((top(it + 1) - top(it)) * size, it)));
    let initial = physics::initial(size);
    let copy = || rt.distributed_from_fn(size * size, &layout, |cell| initial[cell]);
    let mut plate = Plate::over(&rt, [copy()?, copy()?], size, &vec![place; strips]);
    drop(initial);

    plate.advance(1)?; // not timed, since it may have to start a GPU
    let start = Instant::now();
    plate.advance(steps - 1)?;
    let rate = ((size - 2).pow(2) * (steps - 1)) as f64 / start.elapsed().as_nanos() as f64;
    ranks::print_where_tasks_ran(&rt)?;

    if let Some(cells) = rt.gather(plate.cells(), 0)? {
        println!("{size} x {size} cells, {steps} steps: {rate:.2} billion cell updates per second");
        job.check_and_draw(&cells)?;
    }
    Ok(())
}
