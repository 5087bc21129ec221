#[atmi::kernel(cpu, gpu)]
pub fn square(#[each] y: &mut f32) {
    *y *= *y;
}
