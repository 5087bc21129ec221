//! Two tasks. The second reads what the first writes, so it runs after it.

#[atmi::kernel(cpu, gpu = "saxpy")] // runs for each element, on the CPU cores or a GPU
pub(crate) fn saxpy(a: f32, #[each] x: &f32, #[each] y: &mut f32, #[len(y)] _n: u32) {
    *y += a * x;
}

#[atmi::kernel(cpu)] // runs once, on the whole slice
pub(crate) fn sum(y: &[f32]) -> f32 {
    y.iter().sum()
}

fn main() -> atmi::Result<()> {
    let rt = atmi::Runtime::new()?;
    let (x, y) = (rt.buffer(vec![1.0; 1000]), rt.buffer(vec![2.0; 1000]));
    saxpy::launch(&rt, 3.0, &x, &y)?;
    let total = sum::launch(&rt, &y)?;
    println!("the sum is {}", total.wait()?);
    Ok(())
}
