//! Matrices and volumes, as a body sees them.

#[cfg(feature = "ndarray")]
mod array;
mod exclusive;
#[expect(missing_docs, reason = "`Geometry` is for the runtime and generated code")]
mod geometry;
mod raw;
mod shape;
mod shared;

pub use exclusive::{MatrixMut, StridedMut, VolumeMut};
pub use geometry::{Geometry, Order};
pub use raw::RawStrided;
pub use shape::Shape;
pub use shared::{MatrixRef, StridedRef, VolumeRef};
