//! The product of two matrices: `c = alpha a b + beta c`.
//!
//! Each may have any strides, so `a.transposed()` multiplies by a transpose. If beta is zero, `c` is
//! not read, and if alpha is zero, `a` and `b` do not count.
//!
//! ```
//! use atmi::Order::RowMajor;
//!
//! let rt = atmi::Runtime::new()?;
//! let a = rt.buffer(vec![1.0, 2.0, 3.0, 4.0]).matrix(2, 2, RowMajor)?;
//! let c = rt.zeroed::<f64>(4)?.matrix(2, 2, RowMajor)?;
//! atmi_blas::gemm::launch(&rt, 1.0, &a, &a.transposed(), 0.0, &c)?;
//! assert_eq!(c.read()?[(0, 1)], 11.0);
//! # Ok::<(), atmi::Error>(())
//! ```

use crate::{Operands, Product, Real};
use atmi::family::{Family, FamilyLaunch};
use atmi::{Result, Runtime, Strided, Task};
use std::borrow::Cow::Borrowed;

/// Launches it, wherever it will finish first.
///
/// # Errors
///
/// If the sizes do not agree, or `c` overlaps another operand.
#[inline]
pub fn launch<T: Real>(
    rt: &Runtime,
    alpha: T,
    a: &Strided<'_, T, 2>,
    b: &Strided<'_, T, 2>,
    beta: T,
    c: &Strided<'_, T, 2>,
) -> Result<Task<()>> {
    task(alpha, a, b, beta, c).launch(rt)
}

/// Describes its task. Set the place or pin a [`Cut`](crate::Cut), and then launch it or tune it.
#[inline]
pub fn task<'a, T: Real>(
    alpha: T,
    a: &'a Strided<'_, T, 2>,
    b: &'a Strided<'_, T, 2>,
    beta: T,
    c: &'a Strided<'_, T, 2>,
) -> FamilyLaunch<'a, Product<T>> {
    Product::call(operands(alpha, a, b, beta, c))
}

#[inline]
pub(crate) fn operands<'a, T>(
    alpha: T,
    a: &'a Strided<'a, T, 2>,
    b: &'a Strided<'a, T, 2>,
    beta: T,
    c: &'a Strided<'a, T, 2>,
) -> Operands<'a, T> {
    Operands { name: "gemm", alpha, a: Borrowed(a), b: Borrowed(b), beta, c: Borrowed(c) }
}
