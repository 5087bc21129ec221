//! The Rust side of `foreign.cu`, and its models for the HSA stand-in.

use super::fold_tile_in_rust;
use hsa_stand_in::{Launch, StandIn};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[derive(atmi::Args)]
pub struct Folding<'a> {
    pub factor: u8,
    #[each]
    pub x: &'a u64,
    #[each]
    pub y: &'a mut u64,
    #[len(y)]
    pub _n: u32,
}

#[atmi::kernel(cpu, gpu = "fold")]
pub fn fold(#[args(by_value)] it: Folding) {
    *it.y = it.y.wrapping_mul(it.factor.into()).wrapping_add(*it.x);
}

#[atmi::kernel(cpu, gpu = "fold_tile")]
#[expect(clippy::too_many_arguments, reason = "it takes any strides")]
pub fn fold_tile(
    #[each]
    #[matrix]
    x: &u64,
    #[stride(x, 0)] _x_down: u64,
    #[stride(x, 1)] _x_across: u64,
    #[each]
    #[matrix]
    y: &mut u64,
    #[stride(y, 0)] _y_down: u64,
    #[stride(y, 1)] _y_across: u64,
    #[rows(y)] _rows: u64,
    #[columns(y)] _columns: u64,
) {
    fold_tile_in_rust(x, y);
}

#[atmi::kernel(cpu, gpu = "fold_volume")]
#[expect(clippy::too_many_arguments, reason = "it takes any strides")]
pub fn fold_volume(
    #[each]
    #[volume]
    x: &u64,
    #[stride(x, 0)] _x_deep: u64,
    #[stride(x, 1)] _x_down: u64,
    #[stride(x, 2)] _x_across: u64,
    #[each]
    #[volume]
    y: &mut u64,
    #[stride(y, 0)] _y_deep: u64,
    #[stride(y, 1)] _y_down: u64,
    #[stride(y, 2)] _y_across: u64,
    #[extent(y, 0)] _planes: u64,
    #[extent(y, 1)] _rows: u64,
    #[extent(y, 2)] _columns: u64,
) {
    fold_tile_in_rust(x, y);
}

#[atmi::kernel(cpu, gpu = "add_constant")]
pub fn add_constant(#[constant("addend")] tag: u64, #[each] y: &mut u64, #[len(y)] _n: u32) {
    *y = y.wrapping_add(tag);
}

/// Adds `tag` if the scratch buffer has been prepared.
#[atmi::kernel(cpu, gpu = "add_by_scratch", grid = y.len())]
pub fn add_by_scratch(tag: u64, #[scratch] ones: &mut [u8], y: &mut [u64], #[len(y)] _n: u32) {
    y.iter_mut().for_each(|y| *y = y.wrapping_add(tag.wrapping_mul(ones[0].into())));
}

static LENT_SCRATCH: AtomicUsize = AtomicUsize::new(0);

pub fn prepare_scratch(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte += 1);
    LENT_SCRATCH.fetch_add(1, SeqCst);
}

pub fn drain_scratch(bytes: &mut [u8]) {
    assert!(bytes.iter().all(|&byte| byte == 1), "the scratch buffer has {bytes:?}");
    LENT_SCRATCH.fetch_sub(1, SeqCst);
}

/// The scratch buffers that have been prepared and not drained.
pub fn lent_scratch() -> usize {
    LENT_SCRATCH.load(SeqCst)
}

pub fn register(amd: &StandIn) {
    crate::models::register(amd);
    amd.model("fold_tile", |launch| fold_strided(launch, 2));
    amd.model("fold_volume", |launch| fold_strided(launch, 3));
    amd.model("fold", |launch| {
        let [factor, x, y, n] = launch.argument::<[u64; 4]>(0);
        let (x, y) = (launch.memory::<u64>(x), launch.memory(y));
        for at in 0..n as u32 as usize {
            let mut element = y.get(at);
            fold(Folding { factor: factor as u8, x: &x.get(at), y: &mut element, _n: 0 });
            y.set(at, element);
        }
    });
    amd.model("add_constant", |launch| add(launch, 0, launch.variable("addend").get(0)));
    amd.model("add_by_scratch", |launch| {
        let one = launch.buffer::<u8>(1).get(0);
        add(launch, 2, launch.argument::<u64>(0).wrapping_mul(one.into()));
    });
}

/// The buffer's length is the next argument.
fn add(launch: &Launch<'_>, buffer: usize, addend: u64) {
    let (y, len) = (launch.buffer::<u64>(buffer), launch.argument::<u32>(buffer + 1));
    (0..len as usize).for_each(|at| y.set(at, y.get(at).wrapping_add(addend)));
}

fn fold_strided(launch: &Launch<'_>, axes: usize) {
    // The grid's x is the last axis.
    let numbers = |first: usize, absent| {
        let number = |axis: usize| launch.argument::<u64>(first + axes - 1 - axis) as usize;
        [0, 1, 2].map(|axis| if axis < axes { number(axis) } else { absent })
    };
    let (x, y) = (launch.buffer::<u64>(0), launch.buffer::<u64>(axes + 1));
    let (strides, extents) = ([1, axes + 2].map(|at| numbers(at, 0)), numbers(2 * axes + 2, 1));
    for index in launch.items().map(|item| item.index) {
        if (0..3).all(|axis| index[axis] < extents[axis]) {
            let [from, to] = strides.map(|it| (0..3).map(|axis| index[axis] * it[axis]).sum());
            y.set(to, y.get(to).wrapping_mul(3).wrapping_add(x.get(from)));
        }
    }
}
