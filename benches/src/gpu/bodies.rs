//! The kernels of the GPU graphs as Rust bodies. Their bounds checks stay, so they may panic.

mod gpu_hash;

pub use gpu_hash::mix;

#[atmi::kernel(cpu, gpu)]
pub fn update(task: u32, output: &mut [u64]) {
    output[0] = mix(task.into(), output[0]);
}

#[atmi::kernel(cpu, gpu)]
pub fn combine(task: u32, a: &[u64], b: &[u64], output: &mut [u64]) {
    output[0] = [output[0], a[0], b[0]].into_iter().fold(task.into(), mix);
}

#[atmi::kernel(cpu, gpu)]
pub fn overwrite(task: u32, a: &[u64], b: &[u64], c: &[u64], #[out] output: &mut [u64]) {
    output[0] = [a[0], b[0], c[0]].into_iter().fold(task.into(), mix);
}
