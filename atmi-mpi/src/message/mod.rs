//! Messages between ranks, from the tasks that send and receive them down to the MPI calls.

pub mod exchange;
pub mod packet;
pub mod post;
pub mod service;
pub mod wire;
