//! The kernels: those of the conformance suite, Rust bodies for GPUs, and a few more.

mod bodies;
#[path = "../../../tests/conformance/kernels.rs"]
#[allow(dead_code, reason = "only some are used here")]
mod conformance;

pub use {bodies::*, conformance::*};

use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled};
use atmi::{Buffer, Context, Place, Result};
use hsa_stand_in::StandIn;

#[atmi::kernel(cpu, gpu = "absorb_tile")]
#[expect(clippy::too_many_arguments, reason = "it takes any strides")]
pub fn absorb_tile(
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
    *y = y.wrapping_mul(3).wrapping_add(*x);
}

pub fn register(amd: &StandIn) {
    crate::models::register(amd);
    amd.model("absorb_tile", |launch| {
        let [x_down, x_across, y_down, y_across, rows, columns] =
            [1, 2, 4, 5, 6, 7].map(|at| launch.argument::<u64>(at) as usize);
        let (x, y) = (launch.buffer::<u64>(0), launch.buffer::<u64>(3));
        for [j, i, _] in launch.items().map(|item| item.index) {
            if i < rows && j < columns {
                let (at, x) = (i * y_down + j * y_across, x.get(i * x_down + j * x_across));
                y.set(at, y.get(at).wrapping_mul(3).wrapping_add(x));
            }
        }
    });
}

/// As [`step()`], by children at `place` and by fork-join.
#[atmi::kernel(cpu, fallible)]
pub fn step_by_children(ctx: &Context, tag: u64, place: Place, y: &mut [u64]) -> Result<()> {
    let (forked, lent) = y.split_at_mut(y.len() / 3);
    let (left, right) = forked.split_at_mut(forked.len() / 2);
    let each = |part: &mut [u64]| part.iter_mut().for_each(|y| *y = mix(*y, tag));
    ctx.join(|| each(left), || each(right));
    ctx.scope(|scope| {
        let lent = scope.borrow_mut(lent);
        let mut parts = lent.chunks(lent.len().div_ceil(3));
        parts.try_for_each(|part| step::task(tag, &part).on(place).launch(scope).map(drop))
    })
}

#[atmi::kernel(cpu)]
pub fn step_by_future(#[future] tag: u64, y: &mut [u64]) {
    y.iter_mut().for_each(|y| *y = mix(*y, tag));
}

/// Gives `tag` once `_x` can be read.
#[atmi::kernel(cpu)]
pub fn pass_on(tag: u64, _x: &[u64]) -> u64 {
    tag
}

/// [`step()`] as a family, with one cut for the CPU and one for GPUs.
pub struct Steps;

impl Family for Steps {
    const NAME: &'static str = "Steps";
    type Arguments<'a> = (u64, &'a Buffer<u64>);
    type Shape = usize;
    /// Whether it is for GPUs.
    type Cut = bool;

    fn shape((_, y): &Self::Arguments<'_>) -> usize {
        y.len()
    }

    fn cuts() -> Vec<bool> {
        vec![false, true]
    }

    fn fits(cut: bool, device: &Device<'_>) -> bool {
        cut == device.gpu.is_some()
    }

    fn instance(_: bool, (tag, y): &Self::Arguments<'_>, it: Instance<'_>) -> Result<Launched> {
        it.launch(step::task(*tag, y))
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let y = sample.output(len, |index| index as u64)?;
        sample.run((1, &y))
    }
}
