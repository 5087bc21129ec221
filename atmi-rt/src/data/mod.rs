//! Buffers: their memory, their views, and their copies on GPUs.

mod causes;
pub mod create;
mod cut;
pub mod footprint;
pub mod guard;
pub mod immutable;
pub mod index;
pub mod parcel;
pub mod replicas;
pub mod scope;
pub mod storage;
pub mod strided;
pub mod transfer;
mod validity;
pub mod view;
