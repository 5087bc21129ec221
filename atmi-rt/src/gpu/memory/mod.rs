//! Where a GPU's memory and pinned host memory come from.

pub mod pinned;
pub mod pool;
