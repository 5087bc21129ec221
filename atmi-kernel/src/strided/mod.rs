//! Matrices and volumes, as a body sees them.

#[expect(missing_docs, reason = "`Geometry` is for the runtime and generated code")]
mod geometry;

pub use geometry::{Geometry, Order};
