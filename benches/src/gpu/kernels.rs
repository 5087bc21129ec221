//! The kernels of `kernels/graphs.cu`. Their Rust bodies give the same values without spinning,
//! and serve the serial reference and the simulated device.

use super::bodies;
pub use bodies::mix;
use std::slice::from_mut;

#[atmi::kernel(cpu, gpu = "update")]
pub fn update(task: u32, _grain_ns: u32, output: &mut u64) {
    bodies::update(task, from_mut(output));
}

#[atmi::kernel(cpu, gpu = "combine")]
pub fn combine(task: u32, _grain_ns: u32, a: &u64, b: &u64, output: &mut u64) {
    bodies::combine(task, &[*a], &[*b], from_mut(output));
}

#[atmi::kernel(cpu, gpu = "overwrite")]
pub fn overwrite(task: u32, _grain_ns: u32, a: &u64, b: &u64, c: &u64, #[out] output: &mut u64) {
    bodies::overwrite(task, &[*a], &[*b], &[*c], from_mut(output));
}

#[atmi::kernel(cpu, gpu = "assign")]
pub fn assign(value: u64, #[out] output: &mut u64) {
    *output = value;
}

#[atmi::kernel(cpu, gpu = "stir")]
pub fn stir(value: u64, output: &mut u64) {
    *output = mix(*output, value);
}

#[atmi::kernel(cpu, gpu = "nothing")]
pub fn nothing() {}
