//! cuSOLVER.

use super::library::functions;
use super::operand::Operand;
use super::{Handle, Pointer, Result, blas, check};
use crate::{NotPositiveDefinite, Real};
use atmi::DeviceInfo;
use atmi::cuda::{DeviceMatrixMut, Queue};
use std::ffi::c_int;
use std::sync::LazyLock;

type Int = c_int;
type P = Pointer;

functions!(Api {
    create = "cusolverDnCreate"(*mut P),
    destroy = "cusolverDnDestroy"(P),
    set_stream = "cusolverDnSetStream"(P, P),
    potrf_size = "cusolverDn?potrf_bufferSize"(P, Int, Int, P, Int, *mut Int),
    potrf = "cusolverDn?potrf"(P, Int, Int, P, Int, P, Int, *mut Int),
});

/// For `f32` and for `f64`.
static APIS: LazyLock<Result<[Api; 2], String>> = LazyLock::new(|| {
    let library = atmi::cuda::Library::load_supported("cusolver", &[(12, 13), (11, 11)])?;
    // SAFETY: `cusolverDn.h` declares them so.
    unsafe { Ok([Api::bind(library, "S")?, Api::bind(library, "D")?]) }
});

/// Says why cuSOLVER cannot be used, if it cannot.
pub fn has_cusolver(device: &DeviceInfo) -> Result<(), String> {
    blas::has_cublas(device)?;
    APIS.as_ref().map(drop).map_err(String::clone)
}

struct Cusolver(Handle);

/// Replaces the lower triangle of `a` with its Cholesky factor.
pub fn potrf<T: Real>(
    queue: &mut Queue<'_>,
    first_column: usize,
    a: DeviceMatrixMut<'_, T>,
) -> Result<()> {
    super::packed::update(queue, &a, |queue, a| factorise::<T>(queue, first_column, a))
}

fn factorise<T: Real>(queue: &mut Queue<'_>, first_column: usize, a: Operand) -> Result<()> {
    let side = a.rows as usize;
    assert_eq!(a.rows, a.columns);
    if side == 0 {
        return Ok(());
    }
    let api = super::api_for::<T, _>(&APIS)?;
    let Cusolver(Handle { pointer: handle, .. }) = queue.state(|queue| {
        // SAFETY: the functions go together.
        unsafe { Handle::new("cuSOLVER", queue, (api.create, api.set_stream, api.destroy)) }
            .map(Cusolver)
    })?;
    let (fill, mut len) = (a.lower(), 0);
    // SAFETY: it writes one integer.
    check("cuSOLVER's potrf_bufferSize", unsafe {
        (api.potrf_size)(*handle, fill, a.rows, a.pointer, a.stride, &mut len)
    })?;
    let workspace = queue.workspace::<T>(len.try_into()?)?.as_mut_ptr().cast();

    // cuSOLVER's status misses a NaN in row order, and an infinity in either. The diagonal has both.
    let failure = move |column| NotPositiveDefinite { column: first_column + column };
    let pivots = queue.report(side, move |pivots: &[T]| {
        let is_good = |pivot: f64| pivot > 0.0 && pivot.is_finite();
        pivots.iter().position(|&it| !is_good(it.into())).map(failure).map_or(Ok(()), Err)
    })?;
    let status = queue.status(move |order| failure(order.unsigned_abs() as usize - 1))?;
    // SAFETY: the view and the workspace are this task's, and the report has room for a diagonal.
    unsafe {
        let outcome =
            (api.potrf)(*handle, fill, a.rows, a.pointer, a.stride, workspace, len, status);
        check("cuSOLVER's potrf", outcome)?;
        blas::copy(queue, a.rows, (a.pointer.cast(), a.stride as usize + 1), (pivots, 1))
    }
}
