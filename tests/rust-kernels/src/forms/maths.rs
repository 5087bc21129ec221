//! Kernels that call float methods and another crate.

use glam::{Quat, Vec3};

macro_rules! every_method {
    ($x:ident) => {{
        let (x, small) = ($x, $x / 16.0);
        let (huge, down, up) =
            ((x * -1e20).rem_euclid(7.0), (-x).div_euclid(2.0), (-x).div_euclid(-2.0));
        [
            [x.sqrt(), x.mul_add(x, 1.0), x.floor(), x.ceil(), x.round(), x.trunc(), x.fract()],
            [x.exp(), x.exp2(), small.exp_m1(), x.ln(), x.log2(), x.log10(), x.ln_1p()],
            [x.sin(), x.cos(), x.tan(), small.asin(), small.acos(), x.atan(), x.atan2(2.0)],
            [x.sinh(), x.cosh(), x.tanh(), x.asinh(), (x + 1.0).acosh(), small.atanh(), x.cbrt()],
            [x.powi(-3), x.powf(1.5), x.hypot(3.0), x.log(3.0), x.sin_cos().1, x.recip(), x % 0.75],
            [x.round_ties_even(), x.div_euclid(-2.0), x.rem_euclid(-2.0), x.abs(), huge, down, up],
        ]
    }};
}

/// Every method of `f32`, for an `x` between 0 and 16.
#[atmi::kernel(cpu, gpu)]
pub fn single(#[each] x: &f32, #[each] results: &mut [[f32; 7]; 6]) {
    let x = *x;
    *results = every_method!(x);
}

/// The same for `f64`.
#[atmi::kernel(cpu, gpu)]
pub fn double(#[each] x: &f64, #[each] results: &mut [[f64; 7]; 6]) {
    let x = *x;
    *results = every_method!(x);
}

/// Turns each point about `axis`.
#[atmi::kernel(cpu, gpu)]
pub fn rotate(axis: Vec3, angle: f32, #[each] point: &mut Vec3) {
    *point = Quat::from_axis_angle(axis.normalize(), angle) * *point;
}

/// The `%` of each pair, in both widths.
#[atmi::kernel(cpu, gpu)]
pub fn remainders(#[each] pair: &[f64; 2], #[each] rests: &mut [f64; 2]) {
    let [x, y] = *pair;
    *rests = [(x as f32 % y as f32).into(), x % y];
}
