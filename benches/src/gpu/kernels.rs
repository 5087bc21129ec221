//! The kernels of `kernels/graphs.cu`. Their Rust bodies give the same values without spinning,
//! and serve the serial reference and the simulated device.

pub use crate::hash::mix_in as mix;

#[atmi::kernel(cpu, gpu = "update")]
pub fn update(task: u32, _grain_ns: u32, output: &mut u64) {
    *output = mix(task.into(), *output);
}

#[atmi::kernel(cpu, gpu = "combine")]
pub fn combine(task: u32, _grain_ns: u32, a: &u64, b: &u64, output: &mut u64) {
    *output = [*output, *a, *b].into_iter().fold(task.into(), mix);
}

#[atmi::kernel(cpu, gpu = "overwrite")]
pub fn overwrite(task: u32, _grain_ns: u32, a: &u64, b: &u64, c: &u64, #[out] output: &mut u64) {
    *output = [*a, *b, *c].into_iter().fold(task.into(), mix);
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
