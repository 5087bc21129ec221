#[atmi::kernel(cpu)]
fn constant(#[constant("c")] _: f32) {}

fn main() {}
