//! Heat spreading over a plate. The kernel is in `physics.rs`, and the tasks are in `plate.rs`.

mod job;
mod physics;
mod picture;
mod plate;

use atmi::{Place, Runtime};
use clap::{Parser, ValueEnum};
use indicatif::ProgressBar;
use job::Job;
use plate::{Plate, cpu_strips};
use std::time::Instant;

/// Simulates heat spreading over a plate, checks the result and draws it.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    job: Job,
    /// Where the tasks run
    #[arg(long, default_value = "any")]
    place: Where,
}

#[derive(Clone, Copy, ValueEnum)]
enum Where {
    /// Wherever each task would finish first
    Any,
    /// On the CPU cores
    Cpu,
    /// On the first GPU
    Gpu,
    /// Three quarters of the plate on the first GPU, and the rest on the CPU cores
    Shared,
    /// On a simulated GPU, which has memory of its own and needs no hardware
    Simulated,
}

fn main() -> anyhow::Result<()> {
    let Options { job, place } = Options::parse();
    let Job { size, steps, .. } = job;
    let rt = match place {
        Where::Simulated => Runtime::builder().simulated_gpus(1, 16 << 30).build()?,
        _ => Runtime::new()?,
    };

    // A place for each strip.
    let places = match place {
        Where::Any => vec![Place::Any; cpu_strips(size)],
        Where::Cpu => vec![Place::Cpu; cpu_strips(size)],
        Where::Gpu | Where::Simulated => vec![Place::Gpu(0)],
        Where::Shared => vec![Place::Gpu(0), Place::Gpu(0), Place::Gpu(0), Place::Cpu],
    };
    println!("{size} x {size} cells, {steps} steps, tasks in each step: {}", places.len());

    let mut plate = Plate::new(&rt, size, &places);
    plate.advance(1)?; // not timed, since it may have to start a GPU
    let seconds = advance_with_progress(&mut plate, steps - 1)?;
    let updates = ((size - 2).pow(2) * (steps - 1)) as f64;
    println!("{:.2} billion cell updates per second", updates / seconds / 1e9);
    print_where_tasks_ran(&rt);

    job.check_and_draw(&plate.cells().read()?)
}

/// Returns the seconds that it took.
fn advance_with_progress(plate: &mut Plate, steps: usize) -> atmi::Result<f64> {
    const BATCH: usize = 200;
    let bar = ProgressBar::new(steps as u64);
    let start = Instant::now();
    for done in (0..steps).step_by(BATCH) {
        bar.set_position(done as u64);
        plate.advance(BATCH.min(steps - done))?;
    }
    bar.finish_and_clear();
    Ok(start.elapsed().as_secs_f64())
}

fn print_where_tasks_ran(rt: &Runtime) {
    let counts = rt.counts();
    println!("{} tasks ran on the CPU", counts.cpu);
    for (count, gpu) in counts.gpus.iter().zip(rt.gpus()) {
        println!("{count} tasks ran on {}", gpu.name);
    }
}
