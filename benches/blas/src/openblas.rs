//! OpenBLAS, loaded from the file that the command line names.

use anyhow::{Context, Result};
use libloading::Library;
use std::ffi::c_void;

/// Fortran takes everything by address.
type P = *const c_void;

/// Some routines of a build with 32-bit integers.
pub struct OpenBlas {
    library: &'static Library,
}

/// `xPOTRF`.
pub type Potrf = unsafe extern "C" fn(P, P, P, P, P);
/// `xTRSM`.
pub type Trsm = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P);
/// `xSYRK`.
pub type Syrk = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P);
/// `xGEMM`.
pub type Gemm = unsafe extern "C" fn(P, P, P, P, P, P, P, P, P, P, P, P, P);

/// The address of a value, or of the first element of a slice.
pub fn by<T: ?Sized>(value: &T) -> P {
    std::ptr::from_ref(value).cast()
}

impl OpenBlas {
    /// Loads it for good, and has it use so many threads.
    pub fn load(file: &str, threads: usize) -> Result<OpenBlas> {
        // SAFETY: the user says that it is OpenBLAS.
        let library = unsafe { Library::new(file) }.with_context(|| format!("loading {file}"))?;
        let this = OpenBlas { library: Box::leak(Box::new(library)) };
        // SAFETY: `cblas.h` declares it so.
        unsafe {
            this.get::<unsafe extern "C" fn(i32)>("openblas_set_num_threads")?(threads as i32)
        };
        Ok(this)
    }

    /// A function, under its own name or the one that SciPy's build gives it.
    ///
    /// # Safety
    ///
    /// `F` is its type.
    pub unsafe fn get<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise. The library is never unloaded.
        let get = |name: &str| unsafe { self.library.get::<F>(name.as_bytes()) };
        Ok(*get(&format!("scipy_{name}")).or_else(|_| get(name))?)
    }
}
