//! A task runtime for CPUs and GPUs.
//!
//! Mark a function with [`kernel`] and launch it on a [`Runtime`]. What depends on what follows
//! from how each function uses its [`Buffer`]s, so every task sees the data that it would have seen
//! had the functions been called one after another.
//!
//! ```
//! #[atmi::kernel(cpu)]
//! fn saxpy(a: f32, #[each] x: &f32, #[each] y: &mut f32) {
//!     *y += a * x;
//! }
//!
//! let rt = atmi::Runtime::new()?;
//! let (x, y) = (rt.buffer(vec![1.0; 1000]), rt.buffer(vec![2.0; 1000]));
//! saxpy::launch(&rt, 3.0, &x, &y)?;
//! saxpy::task(0.5, &x, &y).on(atmi::Place::Cpu).launch(&rt)?;
//! assert_eq!(y.read()?[0], 5.5);
//! # Ok::<(), atmi::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Choose a place, a grid, a priority or extra edges | [`Launch`] |
//! | Work on matrices, volumes and their tiles | [`Matrix`], [`Tiles`], [`MatrixRef`] |
//! | Use barriers, local memory, atomics or reductions | [`Group`], [`Scatter`], [`op`] |
//! | Wait for a task, await it or cancel it | [`Task`], [`Event`] |
//! | Wait for, order or cancel a set of tasks | [`TaskGroup`] |
//! | Start a task later, or complete one from outside | [`Deferred`], [`Promise`] |
//! | Record launches once and replay them | [`Runtime::record`], [`Recording`] |
//! | Launch from a task, or on borrowed slices | [`Context`], [`Scope`] |
//! | Call cuBLAS or another library, and share memory with it | [`cuda`] |
//! | Pass several buffers as one argument | [`Args`] |
//! | Give a kernel parameters that tune themselves | [`family`] |
//! | Load GPU code at run time | [`Module`], [`AssembledKernel`] |
//! | Choose threads and devices, or record a trace | [`Builder`] |
//!
//! GPU code is embedded by the `atmi-build` crate, from `build.rs`. The features `cuda` and `hsa`,
//! both on by default, add the NVIDIA and AMD back ends. Their drivers are loaded at run time, so
//! one program serves machines with and without them. The feature `ndarray` takes that crate's
//! arrays in and gives them out, with no copy.
#![cfg_attr(atmi_gpu, no_std)]

#[cfg(not(atmi_gpu))]
#[doc(hidden)]
mod support;

#[cfg(feature = "ndarray")]
pub use atmi_kernel::ndarray;
pub use atmi_kernel::{
    Atomic, AtomicInteger, AtomicNumber, Dims, Each, Global, Grid, Group, GroupCell, Item, Local,
    MatrixMut, MatrixRef, Member, Order, PerGroup, Phase, Private, ReadOnly, Scatter, Shape, Slot,
    StridedMut, StridedRef, Token, VolumeMut, VolumeRef, Window, op,
};
#[cfg(not(atmi_gpu))]
pub use atmi_macros::{Args, kernel};
#[cfg(atmi_gpu)]
pub use atmi_macros::{
    ArgsOnGpu as Args, kernel_on_gpu as kernel, println_on_gpu as kernel_println,
};
#[cfg(not(atmi_gpu))]
pub use atmi_rt::*;
pub use bytemuck::{Pod, Zeroable};

/// Prints a line from a kernel, on whichever device it runs, as `println!` does.
///
/// A GPU prints numbers, `bool`, `char`, `str`, and arrays and slices of them. Its lines appear
/// when the task ends, each of them whole.
#[cfg(not(atmi_gpu))]
#[macro_export]
macro_rules! kernel_println {
    ($($arguments:tt)*) => { $crate::__private::println!($($arguments)*) };
}

/// What generated code uses.
#[doc(hidden)]
pub mod __private {
    /// Names the type of a field of an `Args` struct, or of that field's elements.
    pub trait Field<const INDEX: usize> {
        type Type;
    }

    pub use atmi_kernel::RawStrided;
    #[cfg(atmi_gpu)]
    pub use atmi_kernel::{LocalMemory, Workspace, gpu};
    #[cfg(not(atmi_gpu))]
    pub use {crate::support::*, atmi_rt::stub::*, std::println};
}
