//! What an atmi kernel body sees, on every target. Programs use it through the `atmi` crate.
#![no_std]
#![cfg_attr(atmi_gpu, allow(internal_features), feature(core_float_math, ffi_const, rustc_attrs))]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx, asm_experimental_arch))]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu, core_intrinsics, gpu_intrinsics))]

#[doc(hidden)]
pub mod cpu;
mod embedded;
#[cfg(atmi_gpu)]
#[doc(hidden)]
pub mod gpu;
mod grid;
mod group;
mod item;
#[doc(hidden)]
pub mod lookup;
mod memory;
pub mod op;
#[doc(hidden)]
pub mod print;
#[doc(hidden)]
pub mod signature;
mod strided;
#[doc(hidden)]
pub mod wire;

#[doc(hidden)]
pub use embedded::Embedded;
pub use grid::{Dims, Grid};
#[cfg(atmi_gpu)]
pub use group::Workspace;
pub use group::{Group, Member, Phase, Private, Token};
#[doc(hidden)]
pub use group::{GroupNeeds, LocalMemory, ReductionNeeds};
pub use item::Item;
pub use memory::{
    Atomic, AtomicInteger, AtomicNumber, Each, Global, GroupCell, Local, PerGroup, ReadOnly,
    Scatter, Slot, Window,
};
#[cfg(feature = "ndarray")]
pub use ndarray;
#[doc(hidden)]
pub use strided::{Geometry, RawStrided};
pub use strided::{
    MatrixMut, MatrixRef, Order, Shape, StridedMut, StridedRef, VolumeMut, VolumeRef,
};
