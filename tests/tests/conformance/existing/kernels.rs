//! The Rust side of `kernels/existing.cu`, and its models for the HSA stand-in.

use atmi::{Pod, Zeroable};
use hsa_stand_in::{Launch, Memory, StandIn};
use std::ops::AddAssign;

/// As a C struct, it has padding after the first field and after the last.
#[derive(atmi::Args)]
pub struct Particles<'a> {
    pub turns: u8,
    #[each]
    pub x: &'a mut f64,
    #[each]
    pub v: &'a f32,
    pub dt: f64,
    #[len(x)]
    pub n: u16,
}

#[atmi::kernel(cpu, gpu = "drift_flat")]
pub fn drift_flat(#[args] p: Particles) {
    *p.x += f64::from(p.turns) * p.dt * f64::from(*p.v);
}

#[atmi::kernel(cpu, gpu = "drift_struct")]
pub fn drift_struct(sign: i32, #[args(by_value)] p: Particles, boost: f32) {
    drift_flat(Particles { dt: f64::from(sign) * f64::from(boost) * p.dt, ..p });
}

#[atmi::kernel(cpu, gpu = "polynomial")]
pub fn polynomial(#[constant("coefficients")] c: [u32; 3], #[each] y: &mut u32, #[len(y)] _n: u32) {
    *y = c[2].wrapping_mul(*y).wrapping_add(c[1]).wrapping_mul(*y).wrapping_add(c[0]);
}

#[atmi::kernel(cpu, gpu = "look_up", grid = y.len())]
pub fn look_up(
    y: &mut [u32],
    #[constant("table::entries")] entries: [u32; 4096],
    #[len(y)] _n: u32,
    #[constant("coefficients")] c: [u32; 3],
) {
    y.iter_mut().for_each(|y| *y = entries[*y as usize % 4096].wrapping_add(c[0]));
}

#[atmi::kernel(
    cpu,
    gpu = "repeat_add<{}>",
    instances(<f32, 2>, <f64, 3>, <i64, 4> = "long long, 4")
)]
pub fn repeat_add<T: AddAssign + Copy, const TIMES: i32>(
    amount: T,
    #[each] y: &mut T,
    #[len(y)] _n: u32,
) {
    (0..TIMES).for_each(|_| *y += amount);
}

#[atmi::kernel(cpu, gpu = "reverse_all", grid = 256, group = 256, local_bytes = 4 * y.len())]
pub fn reverse_all(y: &mut [u32], #[len(y)] _n: u32) {
    y.reverse();
}

fn update<T: Pod>(y: Memory<'_, T>, length: impl Into<u32>, body: impl Fn(usize, &mut T)) {
    for index in 0..length.into() as usize {
        let mut element = y.get(index);
        body(index, &mut element);
        y.set(index, element);
    }
}

fn repeat_model<T: AddAssign + Pod, const TIMES: i32>(launch: &Launch<'_>) {
    let (amount, n) = (launch.argument(0), launch.argument::<u32>(2));
    update(launch.buffer(1), n, |_, y| repeat_add::<T, TIMES>(amount, y, 0));
}

pub fn register(amd: &StandIn) {
    amd.model("_Z10drift_flathPdPKfdt", |launch| {
        let (turns, v, dt) = (launch.argument(0), launch.buffer(2), launch.argument(3));
        update(launch.buffer(1), launch.argument::<u16>(4), |i, x| {
            drift_flat(Particles { turns, x, v: &v.get(i), dt, n: 0 });
        });
    });
    amd.model("_Z12drift_structi9Particlesf", |launch| {
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        struct InC([u8; 8], u64, u64, f64, [u16; 4]);
        let InC([turns, ..], x, v, dt, [n, ..]) = launch.argument(1);
        let (sign, v, boost) = (launch.argument(0), launch.memory(v), launch.argument(2));
        update(launch.memory(x), n, |i, x| {
            drift_struct(sign, Particles { turns, x, v: &v.get(i), dt, n }, boost);
        });
    });
    amd.model("polynomial", |launch| {
        let c = launch.variable("coefficients").get(0);
        update(launch.buffer(0), launch.argument::<u32>(1), |_, y| polynomial(c, y, 0));
    });
    amd.model("look_up", |launch| {
        let entries = launch.variable("_ZN5table7entriesE").get(0);
        let c = launch.variable("coefficients").get(0);
        update(launch.buffer(0), launch.argument::<u32>(1), |_, y| {
            look_up(std::slice::from_mut(y), entries, 0, c);
        });
    });
    amd.model("_Z10repeat_addIfLi2EEvT_PS0_j", repeat_model::<f32, 2>);
    amd.model("_Z10repeat_addIdLi3EEvT_PS0_j", repeat_model::<f64, 3>);
    amd.model("_Z10repeat_addIxLi4EEvT_PS0_j", repeat_model::<i64, 4>);
    amd.model("reverse_all", |launch| {
        let (y, n) = (launch.buffer::<u32>(0), launch.argument::<u32>(1) as usize);
        assert!(launch.local_bytes >= 4 * n);
        let all: Vec<_> = (0..n).map(|index| y.get(index)).collect();
        all.into_iter().rev().enumerate().for_each(|(index, value)| y.set(index, value));
    });
}
