//! cuBLAS. Its default mode of arithmetic never rounds `f32` to TF32.

use super::library::functions;
use super::operand::{Operand, narrow};
use super::packed::{input, update};
use super::{Handle, Pointer, Result, check};
use crate::Real;
use atmi::DeviceInfo;
use atmi::cuda::{DeviceMatrix, DeviceMatrixMut, Queue};
use std::ffi::c_int;
use std::sync::LazyLock;

const NON_UNIT_DIAGONAL: c_int = 0;

type Int = c_int;
type P = Pointer;

functions!(Api {
    create = "cublasCreate_v2"(*mut P),
    destroy = "cublasDestroy_v2"(P),
    set_stream = "cublasSetStream_v2"(P, P),
    copy = "cublas?copy_v2"(P, Int, P, Int, P, Int),
    gemv = "cublas?gemv_v2"(P, Int, Int, Int, P, P, Int, P, Int, P, P, Int),
    gemm = "cublas?gemm_v2"(P, Int, Int, Int, Int, Int, P, P, Int, P, Int, P, P, Int),
    syrk = "cublas?syrk_v2"(P, Int, Int, Int, Int, P, P, Int, P, P, Int),
    trsm = "cublas?trsm_v2"(P, Int, Int, Int, Int, Int, Int, P, P, Int, P, Int),
});

/// For `f32` and for `f64`.
static APIS: LazyLock<Result<[Api; 2], String>> = LazyLock::new(|| {
    let library = atmi::cuda::Library::load_supported("cublas", &[(13, 13), (12, 12), (11, 11)])?;
    // SAFETY: `cublas_api.h` declares them so.
    unsafe { Ok([Api::bind(library, "S")?, Api::bind(library, "D")?]) }
});

/// Says why cuBLAS cannot be used, if it cannot.
pub fn has_cublas(_: &DeviceInfo) -> Result<(), String> {
    APIS.as_ref().map(drop).map_err(String::clone)
}

struct Cublas(Handle);

/// The functions for `T`, and the queue's handle.
fn prepare<T: Real>(queue: &mut Queue<'_>) -> Result<(&'static Api, Pointer)> {
    let api = super::api_for::<T, _>(&APIS)?;
    let Cublas(handle) = queue.state(|queue| {
        // SAFETY: the functions go together.
        unsafe { Handle::new("cuBLAS", queue, (api.create, api.set_stream, api.destroy)) }
            .map(Cublas)
    })?;
    Ok((api, handle.pointer))
}

fn scalar<T>(value: &T) -> Pointer {
    std::ptr::from_ref(value).cast()
}

/// `c = alpha a b + beta c`. What a factor of zero multiplies is not read.
pub fn gemm<T: Real>(
    queue: &mut Queue<'_>,
    alpha: T,
    a: DeviceMatrix<'_, T>,
    b: DeviceMatrix<'_, T>,
    beta: T,
    c: DeviceMatrixMut<'_, T>,
) -> Result<()> {
    let (a, b) = (input(queue, &a)?, input(queue, &b)?);
    update(queue, &c, |queue, c| multiply(queue, alpha, [a, b, c], beta))
}

/// `c -= a bᵀ`.
pub fn gemm_transposed<T: Real>(
    queue: &mut Queue<'_>,
    a: DeviceMatrix<'_, T>,
    b: DeviceMatrix<'_, T>,
    c: DeviceMatrixMut<'_, T>,
) -> Result<()> {
    let (a, b) = (input(queue, &a)?, input(queue, &b)?.transposed());
    update(queue, &c, |queue, c| multiply(queue, T::from(-1.0), [a, b, c], T::from(1.0)))
}

fn multiply<T: Real>(
    queue: &mut Queue<'_>,
    alpha: T,
    [a, b, c]: [Operand; 3],
    beta: T,
) -> Result<()> {
    assert_eq!((a.rows, a.columns, b.columns), (c.rows, b.rows, c.columns));
    let (api, handle) = prepare::<T>(queue)?;
    let depth = if alpha == T::from(0.0) { 0 } else { a.columns };
    let (alpha, beta) = (scalar(&alpha), scalar(&beta));
    // With no depth, `gemv` would return without scaling.
    let is_vector = (c.rows == 1 || c.columns == 1) && depth > 0;
    let transpose = if is_vector { c.columns != 1 } else { c.flipped };
    let [a, b, c] = if transpose { [b, a, c].map(Operand::transposed) } else { [a, b, c] };
    if is_vector {
        let (op, (m, n), x, y) = (a.operation(), a.stored(), b.pointer, c.pointer);
        // SAFETY: the shapes agree, and the views are this task's. It reads the scalars at once.
        return check("cuBLAS's gemv", unsafe {
            (api.gemv)(handle, op, m, n, alpha, a.pointer, a.stride, x, b.step(), beta, y, c.step())
        });
    }
    // SAFETY: as above.
    check("cuBLAS's gemm", unsafe {
        (api.gemm)(
            handle,
            a.operation(),
            b.operation(),
            c.rows,
            c.columns,
            depth,
            alpha,
            a.pointer,
            a.stride,
            b.pointer,
            b.stride,
            beta,
            c.pointer,
            c.stride,
        )
    })
}

/// `c -= a aᵀ`, in the lower triangle of `c`.
pub fn syrk<T: Real>(
    queue: &mut Queue<'_>,
    a: DeviceMatrix<'_, T>,
    c: DeviceMatrixMut<'_, T>,
) -> Result<()> {
    let a = input(queue, &a)?;
    update(queue, &c, |queue, c| subtract_square::<T>(queue, a, c))
}

fn subtract_square<T: Real>(queue: &mut Queue<'_>, a: Operand, c: Operand) -> Result<()> {
    assert_eq!((c.rows, c.columns), (a.rows, a.rows));
    let (api, handle) = prepare::<T>(queue)?;
    let factors = [-1.0, 1.0].map(T::from);
    let ([alpha, beta], n, k) = (factors.each_ref().map(scalar), a.rows, a.columns);
    let (fill, op) = (c.lower(), a.operation());
    // SAFETY: the shapes agree, and the views are this task's. It reads the scalars at once.
    check("cuBLAS's syrk", unsafe {
        (api.syrk)(handle, fill, op, n, k, alpha, a.pointer, a.stride, beta, c.pointer, c.stride)
    })
}

/// `a = a l⁻ᵀ`, for the lower triangle of `l`.
pub fn trsm<T: Real>(
    queue: &mut Queue<'_>,
    l: DeviceMatrix<'_, T>,
    a: DeviceMatrixMut<'_, T>,
) -> Result<()> {
    let l = input(queue, &l)?;
    update(queue, &a, |queue, a| solve::<T>(queue, l, a))
}

fn solve<T: Real>(queue: &mut Queue<'_>, l: Operand, a: Operand) -> Result<()> {
    assert_eq!((l.rows, l.columns), (a.columns, a.columns));
    let (api, handle) = prepare::<T>(queue)?;
    // In row order, it is `aᵀ = l⁻¹ aᵀ`.
    let on_the_right = c_int::from(!a.flipped);
    let op = if a.flipped { l } else { l.transposed() }.operation();
    let (one, (m, n)) = (T::from(1.0), a.stored());
    // SAFETY: the shapes agree, and the views are this task's. It reads the scalar at once.
    check("cuBLAS's trsm", unsafe {
        (api.trsm)(
            handle,
            on_the_right,
            l.lower(),
            op,
            NON_UNIT_DIAGONAL,
            m,
            n,
            scalar(&one),
            l.pointer,
            l.stride,
            a.pointer,
            a.stride,
        )
    })
}

/// Copies `len` elements. Each end is its first element, and the step to the next.
///
/// # Safety
///
/// This task's work may read the one, and write the other.
pub unsafe fn copy<T: Real>(
    queue: &mut Queue<'_>,
    len: c_int,
    (from, from_step): (*const T, usize),
    (to, to_step): (*mut T, usize),
) -> Result<()> {
    let ((api, handle), steps) = (prepare::<T>(queue)?, (narrow(from_step)?, narrow(to_step)?));
    // SAFETY: the caller's promise.
    check("cuBLAS's copy", unsafe {
        (api.copy)(handle, len, from.cast(), steps.0, to.cast(), steps.1)
    })
}
