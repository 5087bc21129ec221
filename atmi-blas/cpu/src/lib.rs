//! The CPU's routines for `atmi-blas`, each on one thread. Most are [`faer`]'s.
//!
//! faer is generic, and slow to compile. Nothing here is, so it is compiled once, in this crate,
//! whatever else changes.

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(test)]
mod tests;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltError, LltParams, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::{matmul, triangular};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Auto, Par};

pub use faer::{MatMut, MatRef};

/// `f32` or `f64`. Each routine panics if the shapes do not agree.
pub trait Routines: Sized {
    /// Replaces the lower triangle of `a` with its Cholesky factor.
    ///
    /// # Errors
    ///
    /// The first column whose pivot is not positive and finite.
    fn potrf(a: MatMut<'_, Self>) -> Result<(), usize>;

    /// `a = a l⁻ᵀ`, for the lower triangle of `l`.
    fn trsm(l: MatRef<'_, Self>, a: MatMut<'_, Self>);

    /// `c -= a aᵀ`, in the lower triangle of `c`.
    fn syrk(a: MatRef<'_, Self>, c: MatMut<'_, Self>);

    /// `c = alpha a b + beta c`. What a factor of zero multiplies is not read.
    fn gemm(alpha: Self, a: MatRef<'_, Self>, b: MatRef<'_, Self>, beta: Self, c: MatMut<'_, Self>);
}

/// Puts `width` elements above each of the diagonal back after `work`. faer's vectors overwrite
/// those in the blocks that its recursion ends with.
fn keeping_band<T: Copy, R>(
    mut a: MatMut<'_, T>,
    width: usize,
    work: impl FnOnce(MatMut<'_, T>) -> R,
) -> R {
    let rows = |column: usize| column.saturating_sub(width)..column;
    let mut band = Vec::with_capacity(a.ncols() * width.min(a.nrows()));
    for column in 0..a.ncols() {
        band.extend(a.rb().get(rows(column), column).iter());
    }
    let (outcome, mut band) = (work(a.rb_mut()), band.into_iter());
    for column in 0..a.ncols() {
        let elements = a.rb_mut().get_mut(rows(column), column).iter_mut();
        elements.zip(&mut band).for_each(|(element, old)| *element = old);
    }
    outcome
}

macro_rules! routines {
    ($real:ty) => {
        impl Routines for $real {
            #[inline(never)]
            fn potrf(a: MatMut<'_, Self>) -> Result<(), usize> {
                let size = cholesky_in_place_scratch::<Self>(a.nrows(), Par::Seq, <_>::default());
                let mut scratch = MemBuffer::new(size);
                let scratch = MemStack::new(&mut scratch);
                let leaf = <LltParams as Auto<Self>>::auto().recursion_threshold;
                let outcome = keeping_band(a, leaf, |a| {
                    cholesky_in_place(a, <_>::default(), Par::Seq, scratch, <_>::default())
                });
                outcome.map(drop).map_err(|LltError::NonPositivePivot { index }| index)
            }

            #[inline(never)]
            fn trsm(l: MatRef<'_, Self>, a: MatMut<'_, Self>) {
                solve_lower_triangular_in_place(l, a.transpose_mut(), Par::Seq);
            }

            #[inline(never)]
            fn syrk(a: MatRef<'_, Self>, c: MatMut<'_, Self>) {
                let (add, whole, b) = (Accum::Add, Rectangular, a.transpose());
                triangular::matmul(c, TriangularLower, add, a, whole, b, whole, -1.0, Par::Seq);
            }

            #[inline(never)]
            fn gemm(
                alpha: Self,
                a: MatRef<'_, Self>,
                b: MatRef<'_, Self>,
                beta: Self,
                mut c: MatMut<'_, Self>,
            ) {
                let (a, b) = if alpha == 0.0 { (a.subcols(0, 0), b.subrows(0, 0)) } else { (a, b) };
                #[cfg(target_arch = "x86_64")]
                if avx512::applies(a, c.rb()) {
                    return avx512::gemm(alpha, a, b, beta, c);
                }
                if beta != 0.0 && beta != 1.0 {
                    faer::zip!(c.rb_mut()).for_each(|faer::unzip!(c)| *c *= beta);
                }
                let accumulate = if beta == 0.0 { Accum::Replace } else { Accum::Add };
                matmul(c, accumulate, a, b, alpha, Par::Seq);
            }
        }
    };
}

routines!(f32);
routines!(f64);
