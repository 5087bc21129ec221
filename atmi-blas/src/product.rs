//! The product of two matrices.

use crate::{Real, cuda, host};
use atmi::{MatrixMut, MatrixRef};

/// `c = alpha a b + beta c`. What a factor of zero multiplies is not read.
#[atmi::kernel(
    cpu,
    cuda(call = cuda::gemm, name = "cublas", when = cuda::has_cublas),
    requires = c.extents() == [a.rows(), b.columns()] && a.columns() == b.rows(),
)]
pub fn gemm<T: Real>(alpha: T, a: MatrixRef<T>, b: MatrixRef<T>, beta: T, c: MatrixMut<T>) {
    host::gemm(alpha, a, b, beta, c);
}
