//! The kernels of the GPU graphs as Rust bodies. Their bounds checks stay, so they may panic.

/// What the workloads on a GPU use in place of `hash::fold`.
pub fn mix(hash: u64, value: u64) -> u64 {
    let hash = (hash ^ (hash >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9).wrapping_add(value);
    (hash ^ (hash >> 32)).wrapping_mul(0x94d0_49bb_1331_11eb).wrapping_add(1)
}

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
