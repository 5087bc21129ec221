//! Buffers: their memory, their views, and their copies on GPUs.

pub mod buffer;
pub mod footprint;
pub mod replicas;
pub mod storage;
pub mod strided;
