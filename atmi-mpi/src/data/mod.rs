//! Distributed buffers: who owns each element, and who has a copy of it.

pub mod cache;
pub mod copies;
mod create;
pub mod layout;
pub mod reduction;
pub mod spread;
