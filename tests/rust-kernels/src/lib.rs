//! Kernels whose bodies are compiled for GPUs.
#![no_std]
#![forbid(unsafe_code)]

pub mod debugging;
pub mod forms;
pub mod splitting;
