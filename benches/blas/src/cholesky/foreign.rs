//! The tile loop with OpenBLAS's kernels, as the CPU peers run it.

use crate::openblas::{Gemm, OpenBlas, Potrf, Syrk, Trsm, by};
use anyhow::Result;
use atmi::{Buffer, Runtime};
use atmi_blas::Step;

/// The four routines, for square tiles in column order.
pub struct Kernels {
    side: i32,
    potrf: Potrf,
    trsm: Trsm,
    syrk: Syrk,
    gemm: Gemm,
}

impl Kernels {
    /// For tiles of `side` by `side`, on one thread each.
    pub fn load(file: &str, side: usize) -> Result<&'static Kernels> {
        let blas = OpenBlas::load(file, 1)?;
        // SAFETY: these are their types.
        let (potrf, trsm, syrk, gemm) = unsafe {
            (blas.get("dpotrf_")?, blas.get("dtrsm_")?, blas.get("dsyrk_")?, blas.get("dgemm_")?)
        };
        Ok(Box::leak(Box::new(Kernels { side: side.try_into()?, potrf, trsm, syrk, gemm })))
    }

    /// Launches the factorisation of `count` by `count` tiles.
    pub fn launch<'a>(
        &'static self,
        rt: &Runtime,
        count: usize,
        at: impl Fn(usize, usize) -> &'a Buffer<f64>,
    ) -> Result<()> {
        for step in Step::all(count) {
            let rank = step.priority();
            match step {
                Step::Potrf { k } => potrf::task(self, at(k, k)).priority(rank).launch(rt),
                Step::Trsm { i, k } => {
                    trsm::task(self, at(k, k), at(i, k)).priority(rank).launch(rt)
                }
                Step::Syrk { j, k } => {
                    syrk::task(self, at(j, k), at(j, j)).priority(rank).launch(rt)
                }
                Step::Gemm { i, j, k } => {
                    gemm::task(self, at(i, k), at(j, k), at(i, j)).priority(rank).launch(rt)
                }
            }?;
        }
        Ok(())
    }

    /// The address of a whole tile.
    fn tile(&self, elements: *const [f64]) -> *const std::ffi::c_void {
        assert_eq!(elements.len(), (self.side as usize).pow(2));
        elements.cast()
    }
}

/// A failure shows in the residual.
#[atmi::kernel(cpu)]
fn potrf(blas: &'static Kernels, a: &mut [f64]) {
    let (n, a, mut info) = (by(&blas.side), blas.tile(&raw mut *a), 0i32);
    // SAFETY: the tile has that side.
    unsafe { (blas.potrf)(by(c"L"), n, a, n, (&raw mut info).cast()) }
}

#[atmi::kernel(cpu)]
fn trsm(blas: &'static Kernels, l: &[f64], a: &mut [f64]) {
    let (n, l, a) = (by(&blas.side), blas.tile(l), blas.tile(&raw mut *a));
    // SAFETY: the tiles have that side.
    unsafe { (blas.trsm)(by(c"R"), by(c"L"), by(c"T"), by(c"N"), n, n, by(&1.0f64), l, n, a, n) }
}

#[atmi::kernel(cpu)]
fn syrk(blas: &'static Kernels, a: &[f64], c: &mut [f64]) {
    let (n, a, c) = (by(&blas.side), blas.tile(a), blas.tile(&raw mut *c));
    // SAFETY: the tiles have that side.
    unsafe { (blas.syrk)(by(c"L"), by(c"N"), n, n, by(&-1.0f64), a, n, by(&1.0f64), c, n) }
}

#[atmi::kernel(cpu)]
fn gemm(blas: &'static Kernels, a: &[f64], b: &[f64], c: &mut [f64]) {
    let (n, a, b, c) = (by(&blas.side), blas.tile(a), blas.tile(b), blas.tile(&raw mut *c));
    let (alpha, beta) = (by(&-1.0f64), by(&1.0f64));
    // SAFETY: the tiles have that side.
    unsafe { (blas.gemm)(by(c"N"), by(c"T"), n, n, n, alpha, a, n, b, n, beta, c, n) }
}
