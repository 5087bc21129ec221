//! Solves a sparse linear system. The kernels are in `iteration.rs`, and the tasks in `solver.rs`.

mod iteration;
mod market;
mod matrix;
#[path = "../place.rs"]
mod place;
mod solver;
#[cfg(test)]
mod tests;

use anyhow::{Context, ensure};
use atmi::Place;
use clap::{Parser, builder::RangedU64ValueParser as InRange};
use matrix::Sparse;
use place::Where;
use solver::{Progress, Solver, TOLERANCE};
use std::{io::Write, path::PathBuf, time::Instant};

/// Rounding lets the true residual drift from the one that the method keeps.
const ACCEPTED: f64 = 1e-6;

/// Solves A x = b by conjugate gradients, for a b of its own, and checks the solution.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file with a symmetric, positive definite A [default: Poisson's equation]
    matrix: Option<PathBuf>,
    /// Points along each side of the square for Poisson's equation
    #[arg(long, default_value_t = 128, conflicts_with = "matrix")]
    #[arg(value_parser = InRange::<usize>::new().range(1..=16384))]
    side: usize,
    /// The most iterations [default: 1,000, and 10 for each row]
    #[arg(long)]
    iterations: Option<usize>,
    /// Where the tasks run
    #[arg(long, default_value = "any")]
    place: Where,
}

fn main() -> anyhow::Result<()> {
    run(Options::parse(), &mut std::io::stdout())
}

fn run(options: Options, out: &mut impl Write) -> anyhow::Result<()> {
    let Options { matrix, side, iterations, place } = options;
    let matrix = match matrix {
        Some(path) => market::read(&path).with_context(|| format!("cannot use {}", path.display())),
        None => Ok(Sparse::poisson(side)),
    }?;
    let b = matrix.right_hand_side();
    writeln!(out, "{} rows and {} entries", b.len(), matrix.values.len())?;

    let rt = place.builder().build()?;
    let group = (Place::from(place) != Place::Any).then(|| rt.task_group(place.into()));
    let solver = Solver::new(group.as_deref().unwrap_or(&rt), matrix.clone(), b.clone());
    let start = Instant::now();
    let Progress { iterations, residual } =
        solver.solve(iterations.unwrap_or(1000 + 10 * b.len()))?;
    let time = start.elapsed();
    ensure!(
        !residual.is_nan(),
        "the matrix is not positive definite: the method met a p for which p'Ap is not above 0"
    );
    ensure!(
        residual <= TOLERANCE,
        "the residual is still {residual:.1e} after {iterations} iterations; \
         allow more with --iterations, unless the matrix is singular and so not positive definite"
    );

    let residual = matrix.residual(&solver.x.read()?, &b);
    ensure!(
        residual <= ACCEPTED,
        "a plain loop finds a residual of {residual:.1e}; \
         the matrix is too close to one that is not positive definite"
    );
    writeln!(out, "converged within {iterations} iterations, in {time:.1?}")?;
    writeln!(out, "a plain loop finds a residual of {residual:.1e}")?;
    writeln!(out, "x begins with {:.6e}", solver.x.read()?[0])?;
    rt.wait_all()?;
    let counts = rt.counts();
    writeln!(
        out,
        "tasks on the CPU: {}, on GPUs: {}",
        counts.cpu,
        counts.gpus.iter().sum::<u64>()
    )?;
    Ok(())
}
