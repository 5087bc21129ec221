//! The sweep of `../placement` for the examples of `atmi-blas`: `blas_sweep all`.

#[path = "../../../../atmi-blas/examples"]
#[allow(dead_code, reason = "each example has a `main`")]
mod examples {
    pub mod cholesky;
    pub mod gemm;
}
#[path = "../../../placement/src/sweep.rs"]
mod sweep;

use anyhow::{Result, ensure};
use atmi::{Order, Place, Runtime};
use atmi_blas_benches::{options, report};
use examples::cholesky::{error_in_row, fill};
use examples::gemm::{check, matrix};
use sweep::{Example, Rounds};

fn main() -> Result<()> {
    sweep::main(&[
        Example { name: "cholesky", sizes: &[64, 256, 512, 1024, 2048, 4096], run: cholesky },
        Example { name: "gemm", sizes: &[16, 64, 128, 256, 512, 2048], run: gemm },
    ])
}

/// The matrix starts on the host each time, in the example's tiles.
fn cholesky(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    const SIDE: usize = 256;
    let group = rt.task_group(place);
    let a = rt.zeroed_tiles([size; 2], [SIDE; 2], Order::ColumnMajor, |i, j| i >= j)?;
    rounds.repeat_timing(|| {
        for ((i, j), tile) in a.iter() {
            fill::launch(rt, i * SIDE, j * SIDE, tile)?;
        }
        rt.wait_all()?;
        report::timed(|| Ok(atmi_blas::cholesky(&group, &a)?.wait()?))
    })?;
    let error = error_in_row(&a, size - 1)?;
    ensure!(error < 1e-11, "L times its transpose is {error:e} away from the matrix");
    Ok(())
}

/// Products of square matrices of `f32`, with one wait at the end.
fn gemm(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let square = || matrix::<f32>(rt, size, size);
    let (a, b, c) = (square()?, square()?, square()?);
    rounds.repeat(|| {
        for _ in 0..((1 << 30) / size.saturating_pow(3)).clamp(2, 100) {
            atmi_blas::gemm::task(1.0, &a, &b, 0.0, &c).on(place).launch(rt)?;
        }
        Ok(rt.wait_all()?)
    })?;
    check(&c, size)
}
