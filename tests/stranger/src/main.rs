//! A first program, with a CUDA kernel and a Rust one.

mod bodies;

use atmi::{Place, Runtime};

#[atmi::kernel(cpu, gpu = "saxpy")]
fn saxpy(a: f32, #[each] x: &f32, #[each] y: &mut f32, #[len(y)] _n: u32) {
    *y += a * x;
}

fn main() -> atmi::Result<()> {
    let mut rt = Runtime::new()?;
    if rt.gpus().is_empty() {
        rt = Runtime::builder().simulated_gpus(1, 1 << 20).build()?;
    }
    let (x, y) = (rt.buffer(vec![1.0; 1000]), rt.buffer(vec![0.0; 1000]));
    for place in [Place::Cpu, Place::Gpu(0)] {
        saxpy::task(2.0, &x, &y).on(place).launch(&rt)?;
        bodies::square::task(&y).on(place).launch(&rt)?;
    }
    assert_eq!(*y.read()?, [36.0; 1000]);
    println!("right on the CPU and on {}", rt.gpus()[0].name);
    rt.wait_all()
}
