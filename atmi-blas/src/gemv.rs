//! The product of a matrix and a vector: `y = alpha a x + beta y`.
//!
//! It is a [`gemm`](crate::gemm) of one column. A [`Vector`] is a buffer, or one row or column of a
//! matrix.
//!
//! ```
//! let rt = atmi::Runtime::new()?;
//! let a = rt.buffer(vec![1.0f32, 2.0, 3.0, 4.0]).matrix(2, 2, atmi::Order::RowMajor)?;
//! let y = rt.zeroed(2)?;
//! atmi_blas::gemv::launch(&rt, 1.0, &a, &a.view(.., 1..2), 0.0, &y)?;
//! assert_eq!(*y.read()?, [10.0, 22.0]);
//! # Ok::<(), atmi::Error>(())
//! ```

use crate::{Operands, Product, Real, Vector};
use atmi::family::{Family, FamilyLaunch};
use atmi::{Result, Runtime, Strided, Task};
use std::borrow::Cow;

/// Launches it, wherever it will finish first.
///
/// # Errors
///
/// If the sizes do not agree, or `y` overlaps another operand.
pub fn launch<'a, T: Real>(
    rt: &Runtime,
    alpha: T,
    a: &'a Strided<'_, T, 2>,
    x: impl Vector<'a, T>,
    beta: T,
    y: impl Vector<'a, T>,
) -> Result<Task<()>> {
    task(alpha, a, x, beta, y).launch(rt)
}

/// Describes its task. Set the place or pin a [`Cut`](crate::Cut), and then launch it or tune it.
pub fn task<'a, T: Real>(
    alpha: T,
    a: &'a Strided<'_, T, 2>,
    x: impl Vector<'a, T>,
    beta: T,
    y: impl Vector<'a, T>,
) -> FamilyLaunch<'a, Product<T>> {
    let (a, b, c) = (Cow::Borrowed(a), x.into_column(), y.into_column());
    Product::call(Operands { name: "gemv", alpha, a, b, beta, c })
}
