//! The kernels of a tiled Cholesky factorisation, one for each kind of [`Step`](crate::Step).
//!
//! Each runs on one core, or is a call of cuBLAS or cuSOLVER. Tiles may be in either order.

use crate::host::{Part, view, view_mut};
use crate::{NotPositiveDefinite, Real, cuda};
use atmi::{MatrixMut, MatrixRef};

/// Replaces the lower triangle of `a` with its Cholesky factor.
///
/// An error counts the columns of `a` from `first_column`.
#[atmi::kernel(
    cpu,
    cuda(call = cuda::potrf, name = "cusolver", when = cuda::has_cusolver),
    fallible,
    requires = a.rows() == a.columns(),
)]
pub fn potrf<T: Real>(first_column: usize, a: MatrixMut<T>) -> Result<(), NotPositiveDefinite> {
    T::potrf(view_mut(a)).map_err(|column| NotPositiveDefinite { column: first_column + column })
}

/// `a = a l⁻ᵀ`, for the lower triangle of `l`.
#[atmi::kernel(
    cpu,
    cuda(call = cuda::trsm, name = "cublas", when = cuda::has_cublas),
    requires = l.extents() == [a.columns(); 2],
)]
pub fn trsm<T: Real>(l: MatrixRef<T>, a: MatrixMut<T>) {
    T::trsm(view(l), view_mut(a));
}

/// `c -= a aᵀ`, in the lower triangle of `c`.
#[atmi::kernel(
    cpu,
    cuda(call = cuda::syrk, name = "cublas", when = cuda::has_cublas),
    requires = c.extents() == [a.rows(); 2],
)]
pub fn syrk<T: Real>(a: MatrixRef<T>, c: MatrixMut<T>) {
    T::syrk(view(a), view_mut(c));
}

/// `c -= a bᵀ`.
#[atmi::kernel(
    cpu,
    cuda(call = cuda::gemm_transposed, name = "cublas", when = cuda::has_cublas),
    requires = c.extents() == [a.rows(), b.rows()] && a.columns() == b.columns(),
)]
pub fn gemm<T: Real>(a: MatrixRef<T>, b: MatrixRef<T>, c: MatrixMut<T>) {
    Part::new(view(a), view(b).transpose(), view_mut(c)).multiply(T::from(-1.0), T::from(1.0));
}
