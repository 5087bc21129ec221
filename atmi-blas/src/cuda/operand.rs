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

pub fn narrow(size: usize) -> Result<c_int> {
    Ok(c_int::try_from(size).map_err(|_| format!("cuBLAS cannot take a size of {size}"))?)
}

impl Operand {
    /// None if it has no stride of 1, or is too large.
    pub fn of<T>(matrix: &DeviceMatrix<'_, T>) -> Option<Operand> {
        let order = matrix.order()?;
        let dense = Operand::dense(matrix.as_ptr().cast(), matrix.extents(), order).ok()?;
        Some(Operand { stride: narrow(matrix.stride(order)?).ok()?, ..dense })
    }

    /// A matrix with no gaps.
    pub fn dense(pointer: Pointer, [rows, columns]: [usize; 2], order: Order) -> Result<Operand> {
        let (rows, columns, flipped) = (narrow(rows)?, narrow(columns)?, order == Order::RowMajor);
        let stride = if flipped { columns } else { rows }.max(1);
        Ok(Operand { pointer, rows, columns, stride, flipped })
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
