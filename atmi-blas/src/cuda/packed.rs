//! Views that BLAS cannot take as they lie go through the queue's workspace, line by line.

use super::operand::Operand;
use super::{Result, blas};
use crate::Real;
use atmi::Order;
use atmi::cuda::{DeviceMatrix, DeviceMatrixMut, Queue};
use std::ffi::c_int;

/// The matrix itself, or else a copy with no gaps.
pub fn input<T: Real>(queue: &mut Queue<'_>, matrix: &DeviceMatrix<'_, T>) -> Result<Operand> {
    if let Some(operand) = Operand::of(matrix) {
        return Ok(operand);
    }
    let room = queue.workspace::<T>(matrix.len())?.as_mut_ptr();
    let [down, across] = matrix.strides();
    let order = if across < down { Order::RowMajor } else { Order::ColumnMajor };
    let packed = Operand::dense(room.cast(), matrix.extents(), order)?;
    // SAFETY: the view and the workspace are this task's.
    each_line(matrix, packed, |len, line, step, copy| unsafe {
        blas::copy(queue, len, (line, step), (copy, 1))
    })?;
    Ok(packed)
}

/// Has `call` queue work that updates the matrix.
pub fn update<T: Real>(
    queue: &mut Queue<'_>,
    matrix: &DeviceMatrixMut<'_, T>,
    call: impl FnOnce(&mut Queue<'_>, Operand) -> Result<()>,
) -> Result<()> {
    let operand = input(queue, matrix)?;
    call(queue, operand)?;
    if operand.pointer == matrix.as_ptr().cast() {
        return Ok(());
    }
    // SAFETY: as in `input`, and the task may write the view.
    each_line(matrix, operand, |len, line, step, copy| unsafe {
        blas::copy(queue, len, (copy, 1), (line, step))
    })
}

/// Gives each line's length, its start and step in the view, and its start in the copy.
fn each_line<T>(
    matrix: &DeviceMatrix<'_, T>,
    packed: Operand,
    mut visit: impl FnMut(c_int, *mut T, usize, *mut T) -> Result<()>,
) -> Result<()> {
    let (axis, strides, (len, lines)) =
        (usize::from(packed.flipped), matrix.strides(), packed.stored());
    (0..lines as usize).try_for_each(|line| {
        let start = matrix.as_ptr().wrapping_add(line * strides[1 - axis]);
        let copy = packed.pointer.cast::<T>().wrapping_add(line * len as usize);
        visit(len, start.cast_mut(), strides[axis], copy.cast_mut())
    })
}
