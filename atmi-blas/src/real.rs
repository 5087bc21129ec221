//! The types of elements.

use atmi_blas_cpu::Routines;
use std::fmt::Debug;

/// `f32` or `f64`.
pub trait Real:
    Sealed + Routines + atmi::Pod + Send + Sync + Debug + PartialOrd + From<f32> + Into<f64>
{
}

impl Real for f32 {}
impl Real for f64 {}

/// cuBLAS would take any other type for one of these.
pub trait Sealed {}

impl Sealed for f32 {}
impl Sealed for f64 {}
