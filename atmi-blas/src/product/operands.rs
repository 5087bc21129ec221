//! The arguments of a product, and what the choice of a cut sees of them.

use super::cut::VECTOR_BYTES;
use crate::Real;
use atmi::{Error, Order, Result, Strided, View};
use std::borrow::Cow;

pub type Matrix<'a, T> = Strided<'a, T, 2>;

/// The arguments of [`gemm`](crate::gemm) or [`gemv`](crate::gemv).
pub struct Operands<'a, T> {
    pub(crate) name: &'static str,
    pub(crate) alpha: T,
    pub(crate) a: Cow<'a, Matrix<'a, T>>,
    pub(crate) b: Cow<'a, Matrix<'a, T>>,
    pub(crate) beta: T,
    pub(crate) c: Cow<'a, Matrix<'a, T>>,
}

/// The sizes and layouts of a product, once it has been turned so that its result is in column
/// order, or is one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductShape {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) a: Layout,
    pub(super) b: Layout,
    pub(super) c: Layout,
    /// Beta is not zero.
    pub(super) adds: bool,
}

/// Which of a matrix's elements are neighbours in memory. The outer dimension of `b` is that of
/// its columns, and for the others that of their rows. An odd stride is no multiple of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Outer,
    OddOuter,
    Inner,
    OddInner,
    Scattered,
}

impl Layout {
    #[inline]
    fn of<T>(matrix: &Matrix<'_, T>, outer: usize) -> Layout {
        let (extents, strides, inner) = (matrix.extents(), matrix.strides(), 1 - outer);
        let is_contiguous =
            |axis: usize| strides[axis] == 1 || extents[axis] <= 1 || extents[1 - axis] == 0;
        let is_odd = |axis: usize| !strides[axis].is_multiple_of(VECTOR_BYTES / size_of::<T>());
        // A single line counts as contiguous both ways, and is best read along its length.
        match (is_contiguous(outer), is_contiguous(inner)) {
            (true, is_both) if !is_both || extents[outer] >= extents[inner] => {
                if is_odd(inner) {
                    Layout::OddOuter
                } else {
                    Layout::Outer
                }
            }
            (_, true) if is_odd(outer) => Layout::OddInner,
            (_, true) => Layout::Inner,
            (_, false) => Layout::Scattered,
        }
    }

    pub fn gains_by_packing(self) -> bool {
        !matches!(self, Layout::Outer | Layout::Scattered)
    }

    pub fn is_packed(self, packs: bool) -> bool {
        self == Layout::Scattered || packs && self.gains_by_packing()
    }

    /// As a kernel gets it.
    pub fn is_along_outer(self, packs: bool) -> bool {
        matches!(self, Layout::Outer | Layout::OddOuter) || self.is_packed(packs)
    }
}

impl<T: Real> Operands<'_, T> {
    /// Whether our kernels are given `cᵀ = alpha bᵀ aᵀ + beta cᵀ`.
    #[inline]
    pub(super) fn are_turned(&self) -> bool {
        match (self.c.extents(), self.c.strides()) {
            ([_, 1], _) => false,
            ([1, _], _) => true,
            (_, [down, across]) => down > across,
        }
    }

    #[inline]
    pub(super) fn shape(&self) -> ProductShape {
        let ([m, n], k, adds) = (self.c.extents(), self.a.columns(), self.beta != T::from(0.0));
        let (a, b) = (Layout::of(&self.a, 0), Layout::of(&self.b, 1));
        match self.are_turned() {
            true => ProductShape { m: n, n: m, k, a: b, b: a, c: Layout::of(&self.c, 1), adds },
            false => ProductShape { m, n, k, a, b, c: Layout::of(&self.c, 0), adds },
        }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        let ([m, k], [depth, n], [rows, columns]) =
            (self.a.extents(), self.b.extents(), self.c.extents());
        let is_gemv = self.name == "gemv";
        if (k, m, n) == (depth, rows, columns) && (n == 1 || !is_gemv) {
            return Ok(());
        }
        let (b, c) = if is_gemv { ("x", "y") } else { ("b", "c") };
        let rule = if is_gemv { "k x 1 and m x 1" } else { "k x n and m x n" };
        Err(Error::invalid(format!(
            "cannot launch `{}`: `a` is {m} x {k}, `{b}` is {depth} x {n} and `{c}` is {rows} x \
             {columns}, but they must be m x k, {rule}",
            self.name
        )))
    }
}

/// A buffer, or a matrix of one row or one column with any stride.
pub trait Vector<'a, T> {
    #[doc(hidden)]
    fn into_column(self) -> Cow<'a, Matrix<'a, T>>;
}

impl<'a, 'scope: 'a, T> Vector<'a, T> for &'a View<'scope, T> {
    fn into_column(self) -> Cow<'a, Matrix<'a, T>> {
        Cow::Owned(
            self.matrix(self.len(), 1, Order::ColumnMajor).expect("it has that many elements"),
        )
    }
}

impl<'a, 'scope: 'a, T> Vector<'a, T> for &'a Matrix<'scope, T> {
    fn into_column(self) -> Cow<'a, Matrix<'a, T>> {
        if self.rows() == 1 && self.columns() != 1 {
            Cow::Owned(self.transposed())
        } else {
            Cow::Borrowed(self)
        }
    }
}
