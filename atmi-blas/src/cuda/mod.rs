//! Host functions that call cuBLAS and cuSOLVER.

mod blas;
mod library;
mod operand;
mod packed;
mod solver;

pub use blas::{gemm, gemm_transposed, has_cublas, syrk, trsm};
pub use solver::{has_cusolver, potrf};

use atmi::cuda::Queue;
use std::ffi::{c_int, c_void};

pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// To a handle, a stream, a scalar on the host or elements on the device.
type Pointer = *const c_void;

/// The functions that create a handle, set its stream and destroy it.
type Life = (
    unsafe extern "C" fn(*mut Pointer) -> c_int,
    unsafe extern "C" fn(Pointer, Pointer) -> c_int,
    unsafe extern "C" fn(Pointer) -> c_int,
);

/// The table for `T`, of those for `f32` and `f64`.
fn api_for<T, Api>(apis: &Result<[Api; 2], String>) -> Result<&Api> {
    Ok(&apis.as_ref().map_err(String::as_str)?[usize::from(size_of::<T>() == size_of::<f64>())])
}

fn check(call: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{call} gave status {status}").into()) }
}

/// A library's handle, which serves one queue.
struct Handle {
    pointer: Pointer,
    destroy: unsafe extern "C" fn(Pointer) -> c_int,
}

// SAFETY: these libraries let a handle move between threads.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    ///
    /// The functions do as [`Life`] says, and the handle becomes a state of `queue`.
    unsafe fn new(library: &str, queue: &Queue<'_>, life: Life) -> Result<Handle> {
        let ((create, set_stream, destroy), mut pointer) = (life, std::ptr::null());
        // SAFETY: the caller's promise.
        check(library, unsafe { create(&mut pointer) }).map_err(|error| {
            format!("{error} at its start; the GPU may be full, or the driver too old for it")
        })?;
        let handle = Handle { pointer, destroy };
        // SAFETY: a stream outlives its queue's states.
        check(library, unsafe { set_stream(pointer, queue.stream()) })?;
        Ok(handle)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the promise of `new`. A queue drops its states after its work.
        unsafe { (self.destroy)(self.pointer) };
    }
}
