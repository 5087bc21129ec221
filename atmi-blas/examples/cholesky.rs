//! Factorises the covariance matrix of a Gaussian process, in tiles, and checks the factor.

use anyhow::{Context, ensure};
use atmi::{MatrixMut, Order, Place, Runtime};
use atmi_blas::NotPositiveDefinite;
use clap::{Parser, ValueEnum, value_parser};
use std::time::Instant;

/// Factorises a symmetric positive definite matrix, and checks the factor.
#[derive(Parser)]
struct Options {
    /// The matrix's rows.
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=65536))]
    size: u32,
    /// A tile's rows.
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u32).range(16..=65536))]
    tile: u32,
    /// Where the tasks run.
    #[arg(long, value_enum, default_value = "any")]
    place: Where,
}

#[derive(Clone, Copy, ValueEnum)]
enum Where {
    Any,
    Cpu,
    Gpu,
    /// On a simulated GPU.
    Simulated,
}

/// Points that are near each other vary together, and each has some noise of its own.
fn covariance(row: usize, column: usize) -> f64 {
    let distance = row.abs_diff(column) as f64 / 50.0;
    1.0 / (1.0 + distance * distance) + if row == column { 0.1 } else { 0.0 }
}

/// Makes the tile whose first element is in row `top` and column `left`.
#[atmi::kernel(cpu)]
pub fn fill(top: usize, left: usize, #[out] mut tile: MatrixMut<f64>) {
    for column in 0..tile.columns() {
        for (row, element) in tile.column_mut(column).iter_mut().enumerate() {
            *element = covariance(top + row, left + column);
        }
    }
}

/// The largest error in a row of `L Lᵀ`.
pub fn error_in_row(factor: &atmi::Tiles<f64>, row: usize) -> atmi::Result<f64> {
    let [side, _] = factor.tile_size();
    let mut product = vec![0.0; row + 1];
    for ((i, j), tile) in factor.iter().filter(|&((i, _), _)| i <= row / side) {
        let (tile, mine) = (tile.read()?, factor[(row / side, j)].read()?);
        for column in 0..tile.columns() {
            let weight = mine[(row % side, column)];
            for other in (j * side + column).max(i * side)..((i + 1) * side).min(row + 1) {
                product[other] += tile[(other % side, column)] * weight;
            }
        }
    }
    let errors = product.iter().enumerate().map(|(other, it)| (it - covariance(row, other)).abs());
    Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let (size, side) = (options.size as usize, options.tile as usize);
    let (builder, place) = match options.place {
        Where::Any => (Runtime::builder(), Place::Any),
        Where::Cpu => (Runtime::builder(), Place::Cpu),
        Where::Gpu => (Runtime::builder(), Place::Gpu(0)),
        Where::Simulated => (Runtime::builder().simulated_gpus(1, 1 << 30), Place::Gpu(0)),
    };
    let rt = builder.build()?;
    let group = rt.task_group(place);

    // Only the lower triangle is stored.
    let a = rt.zeroed_tiles([size; 2], [side; 2], Order::ColumnMajor, |i, j| i >= j)?;
    let fill_all = || {
        a.iter()
            .try_for_each(|((i, j), tile)| fill::launch(&rt, i * side, j * side, tile).map(drop))
    };
    fill_all()?;
    rt.wait_all()?;

    let (start, before) = (Instant::now(), rt.counts());
    atmi_blas::cholesky(&group, &a)?.wait()?;
    let (time, after) = (start.elapsed(), rt.counts());
    let rate = (size as f64).powi(3) / 3.0 / time.as_nanos() as f64;
    println!("factorised {size} by {size} in {time:.1?}, at {rate:.1} GFLOP/s");
    let (on_cpu, on_gpus) = (after.cpu - before.cpu, after.gpus.iter().sum::<u64>());
    println!("tasks on the CPU: {on_cpu}, on GPUs: {on_gpus}");

    // The last row of the product depends on every element of the factor.
    let error = error_in_row(&a, size - 1)?;
    ensure!(error < 1e-11, "L times its transpose is {error:e} away from the matrix");
    println!("L times its transpose gives the matrix, to {error:.0e}");

    // A negative variance makes no covariance matrix, and the error says where it is.
    fill_all()?;
    let (tile, within) = (size / 2 / side, size / 2 % side);
    a[(tile, tile)].write()?[(within, within)] = -1.0;
    let error = atmi_blas::cholesky(&group, &a)?.wait().err().context("it should have failed")?;
    let cause = error.downcast_ref::<NotPositiveDefinite>();
    ensure!(cause.is_some_and(|cause| cause.column == size / 2), "the wrong error: {error}");
    println!("with one negative variance, as expected: {error}");
    Ok(())
}
