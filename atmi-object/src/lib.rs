//! Reads GPU code objects into one model.
//!
//! [`read`] finds the [`Image`]s in a file, [`rank`] orders them for a device, and
//! [`Image::kernel`] finds a kernel by the name that its source gave it.
//!
//! ```
//! use atmi_object::{ArgumentKind, DeviceTarget};
//!
//! let images = atmi_object::read(
//!     b".version 8.0 .target sm_80 .address_size 64
//!       .visible .entry _Z5scalePff(.param .u64 x, .param .f32 by) { ret; }",
//! )?;
//! let device = DeviceTarget::Nvidia { sm: 90, driver_version: 12040 };
//! let best = atmi_object::rank(&images, &device)[0];
//! let scale = images[best].kernel("scale")?;
//! assert_eq!(scale.arguments[0].kind, ArgumentKind::Pointer);
//! assert_eq!(scale.arguments[1].type_name.as_deref(), Some("float"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod c_type;
mod container;
mod demangle;
mod elf;
mod error;
mod fields;
mod find;
mod identify;
mod launch;
pub mod limits;
mod model;
mod ptx;
mod target;
mod variables;
mod walk;

pub use error::{Error, Result};
pub use find::{FindError, find_kernel};
pub use launch::{AmdLaunch, HiddenArgument, HiddenKind, KernelRole};
pub use model::{Argument, ArgumentKind, Format, Image, Kernel, Number, Vector};
pub use ptx::waits::{FIRST_WITH_WAITS, with_waits};
pub use target::{
    AmdDevice, AmdTarget, DeviceTarget, Feature, Mismatch, NvidiaTarget, Portability, PtxVersion,
    Rank, Target, rank,
};
pub use variables::Variable;
pub use walk::{Images, images, read};
