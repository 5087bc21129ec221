//! Tests on real ranks. Each starts this program again under `mpirun`.

mod data;
mod divergence;
mod embedding;
mod failure;
mod families;
mod job;
mod programs;
mod resources;
mod tracing;

#[atmi::kernel(cpu)]
fn add(x: &[u64], y: &mut [u64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += x);
}

#[atmi::kernel(cpu)]
fn increment(#[each] y: &mut u64) {
    *y += 1;
}

#[atmi::kernel(cpu)]
fn explode(_y: &mut [u64]) {
    panic!("the fuse is lit");
}

#[track_caller]
fn assert_says(text: impl std::fmt::Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
