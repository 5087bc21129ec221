//! A matrix in the terms of BLAS, which knows only column order and 32-bit sizes.

use super::{Pointer, Result};
use atmi::Order;
use atmi::cuda::DeviceMatrix;
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub struct Operand {
    pub pointer: Pointer,
    pub rows: c_int,
    pub columns: c_int,
    /// The leading dimension.
    pub stride: c_int,
    /// It is in row order, so BLAS sees its transpose.
    pub flipped: bool,
}

impl Operand {
    pub fn of<T>(matrix: &DeviceMatrix<'_, T>) -> Result<Operand> {
        let narrow = |size: usize| {
            c_int::try_from(size).map_err(|_| format!("cuBLAS cannot take a size of {size}"))
        };
        let in_order = |order| Some((order, matrix.stride(order)?));
        let (order, stride) = matrix.order().and_then(in_order).ok_or_else(|| {
            format!("cuBLAS cannot take the strides {:?}, of which none is 1", matrix.strides())
        })?;
        Ok(Operand {
            pointer: matrix.as_ptr().cast(),
            rows: narrow(matrix.rows())?,
            columns: narrow(matrix.columns())?,
            stride: narrow(stride)?,
            flipped: order == Order::RowMajor,
        })
    }

    pub fn transposed(self) -> Operand {
        Operand { rows: self.columns, columns: self.rows, flipped: !self.flipped, ..self }
    }

    /// The rows and columns that BLAS sees.
    pub fn stored(self) -> (c_int, c_int) {
        if self.flipped { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// The elements from one row to the next.
    pub fn step(self) -> c_int {
        if self.flipped { self.stride } else { 1 }
    }

    /// The `cublasOperation_t` that gives it from what BLAS sees.
    pub fn operation(self) -> c_int {
        self.flipped.into()
    }

    /// The `cublasFillMode_t` of its lower triangle.
    pub fn lower(self) -> c_int {
        self.flipped.into()
    }
}
