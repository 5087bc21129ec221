//! The tasks of a tiled Cholesky factorisation on simulated GPUs.
//!
//! A tile is one number, and a kernel sleeps for as long as a real tile's arithmetic would take
//! beside the others'. So the factor can be checked, and the kernels need no core.

#[path = "../../../atmi-blas/src/steps.rs"]
mod steps;

use crate::report::timed;
use anyhow::{Result, ensure};
use atmi::Runtime;
use std::time::Duration;
use steps::Step;

fn sleep(micros: u32) {
    std::thread::sleep(Duration::from_micros(micros.into()));
}

#[atmi::kernel(cpu, gpu = "potrf")]
fn potrf(micros: u32, a: &mut f64) {
    sleep(micros);
    *a = a.sqrt();
}

#[atmi::kernel(cpu, gpu = "trsm")]
fn trsm(micros: u32, l: &f64, a: &mut f64) {
    sleep(micros);
    *a /= l;
}

#[atmi::kernel(cpu, gpu = "syrk")]
fn syrk(micros: u32, a: &f64, c: &mut f64) {
    sleep(micros);
    *c -= a * a;
}

#[atmi::kernel(cpu, gpu = "gemm")]
fn gemm(micros: u32, a: &f64, b: &f64, c: &mut f64) {
    sleep(micros);
    *c -= a * b;
}

/// A factorisation.
pub struct Cholesky {
    /// Along each side.
    pub tiles: usize,
    /// The time of a `gemm`.
    pub gemm_micros: u32,
}

impl Cholesky {
    /// In proportion to the operations.
    fn micros(&self, step: Step) -> u32 {
        match step {
            Step::Potrf { .. } => self.gemm_micros / 6,
            Step::Trsm { .. } | Step::Syrk { .. } => self.gemm_micros / 2,
            Step::Gemm { .. } => self.gemm_micros,
        }
    }

    /// The time of all kernels together.
    pub fn work(&self) -> Duration {
        Duration::from_micros(Step::all(self.tiles).map(|step| u64::from(self.micros(step))).sum())
    }

    /// The time of the longest chain of kernels.
    pub fn critical_path(&self) -> Duration {
        let mut written = vec![vec![0; self.tiles]; self.tiles];
        for step in Step::all(self.tiles) {
            let (i, j) = step.output();
            let read = match step {
                Step::Potrf { .. } => 0,
                Step::Trsm { k, .. } => written[k][k],
                Step::Syrk { k, .. } | Step::Gemm { k, .. } => written[i][k].max(written[j][k]),
            };
            written[i][j] = written[i][j].max(read) + u64::from(self.micros(step));
        }
        Duration::from_micros(written[self.tiles - 1][self.tiles - 1])
    }

    /// Runs it, checks the factor, and gives the time. Naming the GPU implementations keeps the
    /// tasks off the CPU, and leaves the choice of a GPU to the runtime.
    pub fn run(&self, rt: &Runtime) -> Result<Duration> {
        // Powers of two on the diagonal keep the arithmetic exact.
        let factor = |i: usize, j: usize| if i == j { 4.0 } else { ((i + 2 * j) % 5) as f64 - 2.0 };
        let entry = |i, j| rt.buffer(vec![(0..=j).map(|k| factor(i, k) * factor(j, k)).sum()]);
        let a =
            Vec::from_iter((0..self.tiles).map(|i| Vec::from_iter((0..=i).map(|j| entry(i, j)))));
        let time = timed(|| {
            for step in Step::all(self.tiles) {
                let (time, rank) = (self.micros(step), step.priority());
                match step {
                    Step::Potrf { k } => {
                        potrf::task(time, &a[k][k]).using("potrf").priority(rank).launch(rt)
                    }
                    Step::Trsm { i, k } => {
                        trsm::task(time, &a[k][k], &a[i][k]).using("trsm").priority(rank).launch(rt)
                    }
                    Step::Syrk { j, k } => {
                        syrk::task(time, &a[j][k], &a[j][j]).using("syrk").priority(rank).launch(rt)
                    }
                    Step::Gemm { i, j, k } => gemm::task(time, &a[i][k], &a[j][k], &a[i][j])
                        .using("gemm")
                        .priority(rank)
                        .launch(rt),
                }?;
            }
            Ok(rt.wait_all()?)
        })?;
        for (i, row) in a.iter().enumerate() {
            for (j, tile) in row.iter().enumerate() {
                ensure!(tile.read()?[0] == factor(i, j), "the factor is wrong at ({i}, {j})");
            }
        }
        Ok(time)
    }
}
